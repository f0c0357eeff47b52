//! Asks git about a repository's objects, through a stand-in that has no grafts, replace refs or config. Blocks.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use foldhash::HashMap;

use super::graph::{Divergence, Graph};
use crate::audit::change::Move;
use crate::audit::objects::Objects;
use crate::call::Call;
use crate::disk;
use crate::error::{Code, IoContext, Result};
use crate::git::{Isolated, StandIn};
use crate::text::Text;

const MAX_COMMITS: usize = 100_000;
const ONE_TOO_MANY: &str = "--max-count=100001";
/// One git lists the newest commits for all moved refs. A ref whose move reaches past them gets a git of its own.
const LISTED_PER_TIP: usize = 500;
const MAX_LISTED: usize = 250_000;

pub type Ends<'a> = (&'a Text, &'a Text);

#[derive(Clone)]
pub struct Journey {
    pub movement: Move,
    pub commits: Option<usize>,
    pub paths: Option<Vec<Text>>,
}

pub struct History<'a> {
    /// `None` if git might hang on the objects.
    stand_in: Option<StandIn>,
    is_shallow: bool,
    call: &'a Call,
}

impl<'a> History<'a> {
    pub fn open(objects: &Objects, git: &Isolated, call: &'a Call) -> Result<Self> {
        let stand_in = objects
            .is_readable
            .then(|| git.stand_in(&objects.dir.to_path_buf(), objects.kind(), false))
            .transpose()?;
        let is_shallow = !objects.shallow.is_empty();
        if let Some(StandIn { dir, .. }) = stand_in.as_ref().filter(|_| is_shallow) {
            std::fs::write(dir.path().join("shallow"), lines(&objects.shallow))
                .during("write to", dir.path())?;
        }
        Ok(Self { stand_in, is_shallow, call })
    }

    /// `None` if git could not answer, as when an object is missing.
    pub fn ask(&self, args: &[&str], input: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let Some(stand_in) = self.stand_in.as_ref().filter(|_| !input.is_empty()) else { return Ok(None) };
        match stand_in.read(args).input(input).run(self.call) {
            Err(error) if matches!(error.code, Code::GitFailed | Code::NotARepository) => Ok(None),
            output => Ok(Some(output?.stdout)),
        }
    }

    /// The type of each object, or "missing". Empty if git could not answer.
    pub fn types<'t>(&self, ids: impl Iterator<Item = &'t Text>) -> Result<HashMap<&'t Text, Text>> {
        let ids: BTreeSet<_> = ids.collect();
        let listing = self.ask(
            &["cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)"],
            lines(ids.iter().copied()),
        )?;
        let listing = listing.unwrap_or_default();
        let types = listing.lines().map(|line| line.rsplit_str(" ").next().unwrap_or_default().into());
        Ok(ids.into_iter().zip(types).collect())
    }

    /// How each ref got from one id to the other.
    pub fn journeys<'t>(&self, moves: &BTreeSet<Ends<'t>>) -> Result<BTreeMap<Ends<'t>, Journey>> {
        self.follow(moves, true)
    }

    pub fn fast_forwards<'t>(&self, moves: &BTreeSet<Ends<'t>>) -> Result<BTreeSet<Ends<'t>>> {
        let journeys = self.follow(moves, false)?.into_iter();
        Ok(journeys
            .filter(|(_, journey)| journey.movement == Move::FastForward)
            .map(|(ends, _)| ends)
            .collect())
    }

    fn follow<'t>(
        &self,
        moves: &BTreeSet<Ends<'t>>,
        with_paths: bool,
    ) -> Result<BTreeMap<Ends<'t>, Journey>> {
        let types = self.types(moves.iter().flat_map(|(from, to)| [*from, *to]))?;
        let type_of = |id: &Text| types.get(id).map_or(&b""[..], |name| name);
        let are_commits = |(from, to): &Ends<'_>| type_of(from) == b"commit" && type_of(to) == b"commit";
        let between_commits: Vec<_> = moves.iter().copied().filter(are_commits).collect();

        let tips: BTreeSet<_> = between_commits.iter().flat_map(|(from, to)| [*from, *to]).collect();
        let most = MAX_LISTED.min(tips.len() * LISTED_PER_TIP).max(2 * tips.len());
        let list = ["rev-list", "--timestamp", "--parents", &format!("--max-count={most}"), "--stdin"];
        let listing = self.ask(&list, lines(tips))?.unwrap_or_default();
        let graph = Graph::parse(&listing, listing.lines().count() == most);

        let lack_a_start =
            moves.iter().filter(|(from, to)| type_of(from) == b"missing" && type_of(to) == b"commit");
        let are_all_whole = self.is_whole(lack_a_start.map(|(_, to)| *to))?;

        let moves: Vec<_> = moves.iter().copied().collect();
        let found = disk::in_parallel(&moves, 8, |batch| {
            self.call.check()?;
            let judge = |&(from, to): &Ends<'_>| match (type_of(from), type_of(to)) {
                (b"commit", b"commit") => {
                    let divergence = graph.divergence(from, to);
                    Ok(movement(if divergence.is_some() { divergence } else { self.divergence(from, to)? }))
                }
                // The old commit has been pruned. If the new history is whole without it, that was a rewrite.
                (b"missing", b"commit") if !(are_all_whole || self.is_whole([to])?) => {
                    Ok((Move::Unknown, None))
                }
                (_, b"missing" | b"") => Ok((Move::Unknown, None)),
                _ => Ok((Move::Rewritten, None)),
            };
            batch.iter().map(judge).collect()
        })?;
        let mut paths = self.paths(if with_paths { &between_commits } else { &[] })?;
        let journey =
            |(ends, (movement, commits))| (ends, Journey { movement, commits, paths: paths.remove(&ends) });
        Ok(moves.into_iter().zip(found).map(journey).collect())
    }

    fn divergence(&self, from: &Text, to: &Text) -> Result<Option<Divergence>> {
        let range = [&**from, b"...", to, b"\n"].concat();
        let listing = self.ask(&["rev-list", "--left-right", ONE_TOO_MANY, "--stdin"], range)?;
        Ok(listing.map(|listing| Divergence {
            dropped: listing.find_iter("<").count(),
            added: listing.find_iter(">").count(),
        }))
    }

    /// Whether every commit that the tips lead to is there.
    fn is_whole<'t>(&self, tips: impl IntoIterator<Item = &'t Text>) -> Result<bool> {
        if self.is_shallow {
            return Ok(false);
        }
        let listing = self.ask(&["rev-list", ONE_TOO_MANY, "--stdin"], lines(tips))?;
        Ok(listing.is_some_and(|listing| listing.lines().count() <= MAX_COMMITS))
    }

    fn paths<'t>(&self, moves: &[Ends<'t>]) -> Result<BTreeMap<Ends<'t>, Vec<Text>>> {
        // On each line git takes the second commit for the parent of the first.
        let pairs: Vec<Text> = moves.iter().map(|(from, to)| [&***to, from].join(&b' ').into()).collect();
        let diff = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--always", "--stdin"];
        let listing = self.ask(&diff, lines(&pairs))?.unwrap_or_default();
        let mut fields = listing.split_str("\0");
        let mut lists = Vec::<Vec<Text>>::new();
        while let Some(field) = fields.next().filter(|field| !field.is_empty()) {
            match lists.last_mut().filter(|_| field.starts_with(b":")) {
                Some(paths) => paths.extend(fields.next().map(Text::from)),
                None => lists.push(Vec::new()),
            }
        }
        Ok(if lists.len() == moves.len() {
            moves.iter().copied().zip(lists).collect()
        } else {
            BTreeMap::new()
        })
    }
}

fn movement(divergence: Option<Divergence>) -> (Move, Option<usize>) {
    match divergence.filter(|found| found.dropped + found.added <= MAX_COMMITS) {
        Some(Divergence { dropped: 0, added }) => (Move::FastForward, Some(added)),
        Some(Divergence { added, .. }) => (Move::Rewritten, Some(added)),
        None => (Move::Unknown, None),
    }
}

pub fn lines<'t>(items: impl IntoIterator<Item = &'t Text>) -> Vec<u8> {
    items.into_iter().flat_map(|item| item.iter().copied().chain([b'\n'])).collect()
}

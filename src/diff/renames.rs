//! Pairs deleted files with new ones as git does: identical files, then namesakes, then the best scores. Blocks.

use std::cmp::Reverse;
use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use gix_hash::{Kind, ObjectId};

use super::file_pair::{Content, Contents, FilePair, ReadSide, Side, with_contents};
use super::lines::is_binary;
use super::similarity::{FULL_SCORE, Fingerprint, SpanIndex};
use crate::call::Call;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Mode};

const LEAST_SCORE: u32 = FULL_SCORE / 2;
/// The only two files of one name are paired if they are this alike, even if another file is closer.
const NAMESAKE_SCORE: u32 = FULL_SCORE / 4 * 3;
/// Among identical files, git looks at this many for one of the same name.
const IDENTICAL_CANDIDATES: usize = 100;
/// A new file stays unpaired once its best few sources have gone to others.
const SIMILAR_CANDIDATES: usize = 4;

/// The positions of a deleted file and a new one in a list of changes, and how alike they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rename {
    pub source: usize,
    pub target: usize,
    score: u32,
}

impl Rename {
    pub fn percent(self) -> u8 {
        u8::try_from(100 * self.score / FULL_SCORE).unwrap_or(100)
    }
}

pub struct RenameSearch<'a, C> {
    /// Sorted by path.
    pub changes: &'a [FilePair],
    pub contents: &'a C,
    pub kind: Kind,
    /// As `diff.renameLimit`: past its square of pairs, only identical files and namesakes are paired. 0 is no limit.
    pub limit: u32,
    /// Whether a last line without a newline counts, as it does from git 2.44.
    pub counts_last_line: bool,
    pub call: &'a Call,
}

impl<C: Contents> RenameSearch<'_, C> {
    pub fn run(&self) -> Result<Vec<Rename>> {
        let lacking = |side: Side| -> Vec<_> {
            let only_lacks =
                |change: &FilePair| change.before.xor(change.after).is_some() && change.on(side).is_none();
            (0..self.changes.len()).filter(|at| only_lacks(&self.changes[*at])).collect()
        };
        let [mut sources, mut targets] = [Side::After, Side::Before].map(lacking);
        let mut renames = Vec::new();
        for round in [Self::identical, Self::namesakes, Self::similar] {
            if sources.is_empty() || targets.is_empty() {
                break;
            }
            let mut paired = HashSet::default();
            for rename in round(self, &sources, &targets)? {
                if !paired.contains(&rename.source) && paired.insert(rename.target) {
                    paired.insert(rename.source);
                    renames.push(rename);
                }
            }
            sources.retain(|at| !paired.contains(at));
            targets.retain(|at| !paired.contains(at));
        }
        Ok(renames)
    }

    fn name(&self, at: usize) -> &[u8] {
        self.changes[at].path.name()
    }

    fn identical(&self, sources: &[usize], targets: &[usize]) -> Result<Vec<Rename>> {
        let mut free: HashMap<_, VecDeque<_>> = HashMap::default();
        for (source, identity) in sources.iter().zip(self.identities(sources, Side::Before)?) {
            free.entry(identity).or_default().push_back(*source);
        }
        let pair = |(&target, identity): (&usize, Option<_>)| {
            let same = free.get_mut(&Some(identity?))?;
            let mut first_few = same.iter().take(IDENTICAL_CANDIDATES);
            let namesake = first_few.position(|source| self.name(*source) == self.name(target));
            Some(Rename { source: same.remove(namesake.unwrap_or(0))?, target, score: FULL_SCORE })
        };
        Ok(targets.iter().zip(self.identities(targets, Side::After)?).filter_map(pair).collect())
    }

    /// The type and the id of each file. `None` for one that is gone or too large to hash.
    fn identities(&self, files: &[usize], side: Side) -> Result<Vec<Option<(Mode, ObjectId)>>> {
        with_contents(files, self.contents, self.call, |at, read| {
            let change = &self.changes[*at];
            let Some(version) = change.on(side) else { return Ok(None) };
            let mode = if version.mode.is_file() { Mode::FILE } else { version.mode };
            if let Some(id) = version.id {
                return Ok(Some((mode, id)));
            }
            let Content::Bytes(bytes) = read(change, side)? else { return Ok(None) };
            Ok(Some((mode, ContentId::of(self.kind, &bytes).during("hash", &change.path.to_path_buf())?.0)))
        })
    }

    fn namesakes(&self, sources: &[usize], targets: &[usize]) -> Result<Vec<Rename>> {
        let [only_source, only_target] = [sources, targets].map(|files| {
            let mut only = HashMap::default();
            for at in files {
                only.entry(self.name(*at)).and_modify(|only| *only = None).or_insert(Some(*at));
            }
            only
        });
        let pair_of = |at: &usize| only_source[self.name(*at)].zip(*only_target.get(self.name(*at))?);
        let pairs: Vec<_> = sources.iter().filter_map(pair_of).collect();
        let mut renames = with_contents(&pairs, self.contents, self.call, |&(source, target), read| {
            let index = SpanIndex::of(vec![self.fingerprint(source, Side::Before, read)?])?;
            let score = index.scores(&self.fingerprint(target, Side::After, read)?, NAMESAKE_SCORE)[0];
            Ok(Rename { source, target, score })
        })?;
        renames.retain(|rename| rename.score >= NAMESAKE_SCORE);
        Ok(renames)
    }

    /// The best sources of each target, the best pair first.
    fn similar(&self, sources: &[usize], targets: &[usize]) -> Result<Vec<Rename>> {
        let Self { contents, limit, call, .. } = *self;
        if limit != 0 && sources.len() as u64 * targets.len() as u64 > u64::from(limit).pow(2) {
            return Ok(Vec::new());
        }
        let index =
            with_contents(sources, contents, call, |at, read| self.fingerprint(*at, Side::Before, read));
        let index = SpanIndex::of(index?)?;
        let names: Vec<_> = sources.iter().map(|at| self.name(*at)).collect();
        let best = with_contents(targets, contents, call, |&target, read| {
            let scores = index.scores(&self.fingerprint(target, Side::After, read)?, LEAST_SCORE);
            let name = self.name(target);
            let ranks = scores.into_iter().zip(&names).map(|(score, other)| (score, *other == name));
            let rename =
                |((score, keeps_name), at)| (Rename { source: sources[at], target, score }, keeps_name);
            Ok(best_few(ranks).map(|kept| kept.map(rename)))
        })?;
        let mut best: Vec<_> =
            best.into_iter().flatten().flatten().filter(|(it, _)| it.score >= LEAST_SCORE).collect();
        best.sort_by_key(|(rename, keeps_name)| Reverse((rename.score, *keeps_name)));
        Ok(best.into_iter().map(|(rename, _)| rename).collect())
    }

    /// Only regular files can be alike without being identical.
    fn fingerprint(&self, at: usize, side: Side, read: &mut ReadSide<'_>) -> Result<Fingerprint> {
        let change = &self.changes[at];
        if change.on(side).is_some_and(|version| version.mode.is_file())
            && let Content::Bytes(bytes) = read(change, side)?
        {
            let is_text = !change.is_binary.unwrap_or_else(|| is_binary(&bytes));
            return Fingerprint::of(&bytes, is_text, self.counts_last_line, self.call);
        }
        Ok(Fingerprint::default())
    }
}

/// The highest ranks with their positions. Each takes the slot of the first lowest one, and the slots' order breaks ties.
fn best_few<R: Ord + Copy>(ranks: impl Iterator<Item = R>) -> [Option<(R, usize)>; SIMILAR_CANDIDATES] {
    let mut slots = [None; SIMILAR_CANDIDATES];
    let rank_in = |slot: Option<(R, usize)>| slot.map(|(rank, _)| rank);
    let mut lowest = 0;
    for (position, rank) in ranks.enumerate() {
        if Some(rank) > rank_in(slots[lowest]) {
            slots[lowest] = Some((rank, position));
            lowest = (0..SIMILAR_CANDIDATES).min_by_key(|at| rank_in(slots[*at])).unwrap_or(0);
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_better_source_takes_the_slot_of_the_first_lowest() {
        for (ranks, positions) in [
            (&[5, 7][..], &[0, 1][..]),
            (&[5, 5, 5, 5, 5], &[0, 1, 2, 3]),
            (&[0, 9, 0, 0, 9], &[4, 1, 2, 3]),
            (&[3, 2, 1, 4, 9, 9], &[0, 5, 4, 3]),
        ] {
            let kept: Vec<_> = best_few(ranks.iter()).into_iter().flatten().map(|(_, at)| at).collect();
            assert_eq!(kept, positions, "{ranks:?}");
        }
    }
}

//! Tells the commits that a pull, a merge or a rebase only brought in from those that were made here. Blocks.
//!
//! Nothing in a commit says which it is, so this goes by what git wrote to HEAD's reflog.

use bstr::ByteSlice;
use foldhash::HashSet;
use gix_hash::ObjectId;

use super::{CommitWithParents, leading_ids};
use crate::call::Call;
use crate::error::Result;
use crate::git::{CommitId, HeadEntry, HeadReflog, Repo};

/// Other people's work: what differs between two commits.
pub struct Arrival {
    /// `None` if `to` shares no history with what was here.
    pub from: Option<CommitId>,
    pub to: CommitId,
}

/// What an entry of the reflog says of its new commit.
#[derive(Debug, PartialEq, Eq)]
enum Event {
    Made,
    /// It was made, and its later parents were brought.
    Merged,
    Brought,
    /// It is a task's work, put on top of this commit that was brought.
    Synced(CommitId),
    Other,
}

fn event_of(message: &[u8]) -> Event {
    let (action, detail) = message.split_once_str(": ").unwrap_or((message, b""));
    let is_step = |steps: &[&str]| steps.iter().any(|step| action.ends_with(step.as_bytes()));
    match action.fields().next().unwrap_or_default() {
        b"commit" if is_step(&["(merge)"]) => Event::Merged,
        b"commit" | b"cherry-pick" | b"revert" | b"am" => Event::Made,
        b"initial" => Event::Brought,
        b"pull" | b"merge" | b"rebase" => match detail {
            _ if is_step(&["(start)"]) => Event::Brought,
            _ if is_step(&["(finish)", "(abort)", "(reset)"]) => Event::Other,
            _ if is_step(&[")"]) => Event::Made,
            _ if detail.starts_with(b"Fast-forward") => Event::Brought,
            _ if detail.starts_with(b"Merge made by") => Event::Merged,
            _ => Event::Other,
        },
        b"gitkeel" => match detail.strip_prefix(b"sync onto ") {
            Some(onto) => leading_ids(onto).next().map_or(Event::Other, Event::Synced),
            None if detail.starts_with(b"land ") => Event::Brought,
            None => Event::Other,
        },
        _ => Event::Other,
    }
}

/// The step of a rebase that the entry records, such as `pick`.
fn rebase_step(message: &[u8]) -> Option<&[u8]> {
    let (action, _) = message.split_once_str(": ")?;
    let step = action.strip_suffix(b")")?.rsplit_once_str(" (")?.1;
    (action.starts_with(b"rebase") || action.starts_with(b"pull")).then_some(step)
}

/// What the rest of a rebase that was open before `entries` has replayed, and the entries after its end.
pub fn split_after_rebase(entries: &[HeadEntry]) -> (Vec<Arrival>, &[HeadEntry]) {
    let ends =
        |entry: &HeadEntry| matches!(rebase_step(&entry.message), Some(b"finish" | b"abort" | b"start"));
    let (own, later) = entries.split_at(entries.iter().position(ends).map_or(entries.len(), |end| end + 1));
    let steps = own.iter().filter(|entry| rebase_step(&entry.message).is_some() && entry.old != entry.new);
    (steps.map(|entry| Arrival { from: Some(entry.old.into()), to: entry.new.into() }).collect(), later)
}

impl HeadReflog {
    /// Those of `commits` that were not made in this work tree. They are listed children first.
    pub fn made_elsewhere(&self, commits: Vec<CommitWithParents>) -> Vec<CommitId> {
        let (mut made, mut replayed) = (HashSet::default(), HashSet::default());
        for entry in &self.0 {
            match event_of(&entry.message) {
                Event::Made | Event::Merged => drop(made.insert(entry.new)),
                Event::Synced(_) => drop(replayed.insert(entry.new)),
                Event::Brought | Event::Other => {}
            }
        }
        let mut elsewhere = Vec::new();
        for CommitWithParents { id, parents } in commits {
            let is_replayed = replayed.contains(&id.0);
            // A sync has one entry for the whole line of commits that it has copied.
            if let ([parent], true) = (&parents[..], is_replayed) {
                replayed.insert(parent.0);
            }
            if !is_replayed && !made.contains(&id.0) {
                elsewhere.push(id);
            }
        }
        elsewhere
    }
}

impl Repo {
    /// What arrived during `entries`, in order. It is in the history of one of `has`, and of none of `had`.
    /// `also` names commits that were brought without such an entry.
    pub fn arrivals(
        &self,
        entries: &[HeadEntry],
        [had, has, also]: [&[CommitId]; 3],
        call: &Call,
    ) -> Result<Vec<Arrival>> {
        let mut made = Vec::new();
        let mut brought = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.new.is_null()) {
            let commit = CommitId::from(entry.new);
            match event_of(&entry.message) {
                Event::Made => made.push(commit),
                Event::Merged => {
                    brought.extend(self.parents(&commit, call)?.into_iter().skip(1));
                    made.push(commit);
                }
                Event::Brought => brought.push(commit),
                Event::Synced(onto) => brought.push(onto),
                Event::Other => {}
            }
        }
        let mut known = had.to_vec();
        let mut pending: Vec<_> = brought.into_iter().chain(also.iter().cloned()).rev().collect();
        let mut seen = HashSet::default();
        let mut arrivals = Vec::new();
        while let Some(tip) = pending.pop() {
            if !seen.insert(tip.clone())
                || !self.any_contains(has, &tip, call)?
                || self.any_contains(&known, &tip, call)?
            {
                continue;
            }
            if made.contains(&tip) {
                pending.extend(self.parents(&tip, call)?);
                continue;
            }
            let from = match self.replaced_upstream(entries, &tip, call) {
                Some(old)
                    if self.any_contains(&known, &old, call)? && !self.contains(&tip, &old, call)? =>
                {
                    Some(old)
                }
                _ => self.last_known(&tip, &known, &made, call)?,
            };
            arrivals.push(Arrival { from, to: tip.clone() });
            known.push(tip);
        }
        Ok(arrivals)
    }

    /// The commit that a `pull --rebase` onto `tip` took its picks from. After a forced push, `tip` lacks it.
    fn replaced_upstream(&self, entries: &[HeadEntry], tip: &CommitId, call: &Call) -> Option<CommitId> {
        let is = |entry: &HeadEntry, step: &[u8]| rebase_step(&entry.message) == Some(step);
        let starts = |entry: &HeadEntry| {
            entry.message.starts_with(b"pull") && is(entry, b"start") && CommitId::from(entry.new) == *tip
        };
        let [start, steps @ ..] = &entries[entries.iter().position(starts)?..] else { return None };
        let picks = &steps[..steps.iter().position(|entry| is(entry, b"finish"))?];
        let history = self.history(call)?;
        let parent_if_picked = |id: ObjectId, pick: &HeadEntry| {
            let [original, copy] = [history.commit(&id)?, history.commit(&pick.new)?];
            let author =
                |bytes: &'_ [u8]| bytes.lines().find(|line| line.starts_with(b"author ")).map(Vec::from);
            let message = |bytes: &'_ [u8]| bytes.split_once_str("\n\n").map(|(_, message)| message.to_vec());
            let is_same = author(&original.bytes) == author(&copy.bytes)
                && message(&original.bytes) == message(&copy.bytes);
            original.parents.first().copied().filter(|_| is_same)
        };
        picks.iter().rev().try_fold(start.old, parent_if_picked).map(CommitId::from)
    }

    /// The newest commit in the history of `tip` that was here before it came.
    fn last_known(
        &self,
        tip: &CommitId,
        known: &[CommitId],
        made: &[CommitId],
        call: &Call,
    ) -> Result<Option<CommitId>> {
        let mut candidates = Vec::new();
        for known in known {
            candidates.extend(self.merge_base(tip, known, call)?);
        }
        // A commit that was made here and pushed can come back under someone else's.
        for made in made.iter().rev() {
            if self.contains(tip, made, call)? {
                candidates.push(made.clone());
                break;
            }
        }
        let mut newest = None;
        for candidate in candidates {
            if !self.any_contains(newest.as_slice(), &candidate, call)? {
                newest = Some(candidate);
            }
        }
        Ok(newest)
    }

    fn any_contains(&self, tips: &[CommitId], commit: &CommitId, call: &Call) -> Result<bool> {
        for tip in tips {
            if self.contains(tip, commit, call)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A commit that has been pruned has none.
    pub fn parents(&self, commit: &CommitId, call: &Call) -> Result<Vec<CommitId>> {
        let read = || self.history(call)?.commit(&commit.0);
        if let Some(commit) = read() {
            return Ok(commit.parents.into_iter().map(CommitId::from).collect());
        }
        let listing = self.without_hooks(&["rev-parse", &format!("{commit}^@")], call)?.output()?;
        Ok(leading_ids(&listing.streams.stdout).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pull_a_merge_or_a_rebase_brings_a_commit() {
        for (message, expected) in [
            ("commit: pull: Fast-forward", Event::Made),
            ("commit (amend): x", Event::Made),
            ("commit (merge): x", Event::Merged),
            ("pull -q https://host/x main: Fast-forward", Event::Brought),
            ("initial pull", Event::Brought),
            ("merge side: Merge made by the 'ort' strategy.", Event::Merged),
            ("pull --rebase (start): checkout abc", Event::Brought),
            ("rebase (pick): Fast-forward the clock", Event::Made),
            ("rebase (finish): returning to refs/heads/main", Event::Other),
            ("reset: moving to origin/main", Event::Other),
            ("checkout: moving from a to b", Event::Other),
        ] {
            assert_eq!(event_of(message.as_bytes()), expected, "{message}");
        }
    }
}

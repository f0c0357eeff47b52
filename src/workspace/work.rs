//! Which commits of a task's branch are its own, and have yet to land.

use super::job::Job;
use super::outcome::{Flow, Halt, Lack};
use crate::error::Result;

pub struct Work {
    pub tip: String,
    /// Oldest first, along first parents: each with that parent.
    pub commits: Vec<(String, Option<String>)>,
    /// False if merging the tip would also bring in what has landed in another form, or what the base has dropped.
    pub can_merge: bool,
    pub has_merges: bool,
    /// Whether some of it is in the base.
    pub has_landed: bool,
}

impl Job<'_> {
    pub fn work(&self, tip: &str, onto: Option<&str>) -> Result<Work> {
        let mut settled = self.record.forks.clone();
        for landing in &self.record.landings {
            let is_in = match (&landing.commit, onto) {
                (None, _) => true,
                (Some(commit), Some(onto)) => self.contains(onto, commit)?,
                (Some(_), None) => false,
            };
            settled.extend(is_in.then(|| landing.tip.clone()));
        }
        let list = |excluded: &[String]| {
            let excluded: Vec<_> = excluded.iter().map(String::as_str).chain(onto).collect();
            self.git(&[
                "rev-list",
                "--ignore-missing",
                "--first-parent",
                "--reverse",
                "--parents",
                tip,
                "--not",
            ])
            .args(&excluded)
            .args(&["--"])
            .text()
        };
        let own = list(&settled)?;
        let can_merge = settled.iter().all(|commit| Some(commit.as_str()) == onto) || own == list(&[])?;
        let commits: Vec<_> = own
            .lines()
            .map(|line| line.split(' ').map(String::from))
            .filter_map(|mut ids| Some((ids.next()?, ids.next())))
            .collect();
        let merged_by_hand = || -> Result<bool> {
            let forks: Vec<_> = self.record.forks.iter().map(String::as_str).collect();
            Ok(!self
                .git(&["rev-list", "--ignore-missing", "--max-count=1", tip, "--not"])
                .args(&forks)
                .args(&["--"])
                .text()?
                .is_empty())
        };
        let has_landed = settled.len() > self.record.forks.len() || (commits.is_empty() && merged_by_hand()?);
        Ok(Work {
            tip: tip.into(),
            has_merges: own.lines().any(|line| line.split(' ').count() > 2),
            commits,
            can_merge,
            has_landed,
        })
    }

    /// Whether the base has all that the work would bring, as after a squash that someone else made.
    pub fn adds_nothing(&self, work: &Work, onto: &str) -> Flow<bool> {
        let Some((_, start)) = work.commits.first() else { return Ok(true) };
        let merged = if work.can_merge {
            self.merge(onto, &work.tip)
        } else {
            self.pick(onto, start.as_deref(), &work.tip)
        };
        match merged {
            Ok(tree) => Ok(tree == self.tree_of(onto)?),
            Err(Halt::With(_)) => Ok(false),
            Err(failed) => Err(failed),
        }
    }

    /// In a shallow clone git takes the oldest commit that it has for a root, and would merge wrongly.
    pub fn check_depth(&self, work: &Work, onto: &str) -> Flow<()> {
        if self.project.common_dir.join("shallow").exists()
            && !self.record.forks.is_empty()
            && self.git(&["merge-base", onto, &work.tip]).ask()?.is_none()
        {
            return Err(Halt::unavailable(
                Lack::Shallow,
                "This shallow clone lacks the history that joins the task to its base. Run `git fetch --unshallow`.",
            ));
        }
        Ok(())
    }
}

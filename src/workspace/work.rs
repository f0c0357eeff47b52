//! Which commits of a task's branch are its own, and have yet to land.

use std::collections::HashSet;

use super::job::Job;
use super::outcome::{Block, Flow, Halt, Outcome, Unavailability};
use super::record::Landing;
use crate::error::Result;

pub struct Work {
    pub tip: String,
    /// Oldest first, along first parents.
    pub commits: Vec<Commit>,
    /// False if merging the tip would also bring in what has landed in another form, or what the base has dropped.
    pub can_merge: bool,
    /// The commit of the base by which some of it has landed.
    pub landed_as: Option<String>,
    /// The last tip that has landed by a commit which the branch lacks.
    last_unmergeable: Option<String>,
}

pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// Whether it is a merge whose other side has none of the task's work.
    pub merges_base: bool,
}

impl Work {
    pub fn has_merges(&self) -> bool {
        self.commits.iter().any(|commit| commit.parents.len() > 1)
    }

    /// What the first commit builds on.
    pub fn start(&self) -> Option<&str> {
        Some(self.commits.first()?.parents.first()?)
    }
}

impl Job<'_> {
    pub fn work(&self, tip: &str, onto: Option<&str>) -> Flow<Work> {
        self.work_after(&self.record.landings.iter().collect::<Vec<_>>(), tip, onto)
    }

    /// The work, if there is some and a merge would land just that. The cost does not grow with earlier merges.
    pub fn mergeable_work(&self, tip: &str, onto: &str) -> Flow<Option<Work>> {
        let others: Vec<_> = self.record.landings.iter().filter(|landing| !landing.is_merge).collect();
        let work = self.work_after(&others, tip, Some(onto))?;
        Ok((work.can_merge && !work.commits.is_empty()).then_some(work))
    }

    fn work_after(&self, landings: &[&Landing], tip: &str, onto: Option<&str>) -> Flow<Work> {
        let is_in_base = |commit: &str| onto.map_or(Ok(false), |onto| self.contains(onto, commit));
        let mut landed_as = None;
        if let Some(commit) = &self.record.landed_as {
            if is_in_base(commit)? {
                landed_as = Some(commit.clone());
            } else if self.contains(tip, commit)? {
                // That work can no longer be told from the base's, so going on would drop it.
                return Err(Halt::blocked(Block::BranchMoved, Vec::new()));
            }
        }
        let forks: Vec<_> = self.record.forks.iter().map(String::as_str).collect();
        let mut settled = forks.clone();
        // A merge must not bring in these. It may bring in a squashed tip along with its squash.
        let mut unmergeable = forks.clone();
        let mut last_unmergeable = None;
        let published = landings.iter().filter_map(|landing| landing.commit.as_deref());
        let in_base = onto.map_or(Ok(HashSet::new()), |onto| {
            self.git.ancestors_among(onto, published.collect(), self.call)
        })?;
        let outside_tip = self.git.unreachable_among(tip, &in_base, self.call)?;
        for landing in landings {
            let commit = landing.commit.as_deref();
            if commit.is_some_and(|commit| !in_base.contains(commit)) {
                continue;
            }
            landed_as = commit.or(onto).map(String::from);
            settled.push(&landing.tip);
            if commit.is_none_or(|commit| outside_tip.contains(commit)) {
                unmergeable.push(&landing.tip);
                last_unmergeable = Some(&landing.tip);
            }
        }
        let outside = |excluded: &[&str]| self.history(tip, &[excluded, onto.as_slice()].concat());
        let unsettled = outside(&settled)?;
        // The unmergeable commits are among the settled ones, so if those make no difference, neither do these.
        let can_merge = unmergeable.iter().all(|commit| Some(*commit) == onto) || {
            let unlanded = outside(&[])?;
            unlanded == unsettled || (unmergeable != settled && unlanded == outside(&unmergeable)?)
        };
        let commits = along_first_parents(&unsettled);
        if landed_as.is_none() && commits.is_empty() && !self.history(tip, &forks)?.is_empty() {
            landed_as = Some(tip.into());
        }
        Ok(Work {
            tip: tip.into(),
            commits,
            can_merge,
            landed_as,
            last_unmergeable: last_unmergeable.cloned(),
        })
    }

    /// A line for each commit with its parents, children first.
    fn history(&self, tip: &str, excluded: &[&str]) -> Result<String> {
        let list =
            self.git(&["rev-list", "--ignore-missing", "--topo-order", "--parents", "--stdin", tip, "--"]);
        list.input(excluded.iter().flat_map(|commit| ["^", commit, "\n"]).collect::<String>()).text()
    }

    /// Whether the base has all that the work would bring, as after a squash that someone else made.
    pub fn adds_nothing(&self, work: &Work, onto: &str) -> Flow<bool> {
        if work.commits.is_empty() {
            return Ok(true);
        }
        let merged = if work.can_merge {
            self.merge(onto, &work.tip)
        } else {
            self.pick(onto, work.start(), &work.tip)
        };
        match merged {
            Ok(tree) if tree == self.tree_of(onto)? => self.check_amendment(work, onto).map(|()| true),
            Ok(_) | Err(Halt::With(_)) => Ok(false),
            Err(failed) => Err(failed),
        }
    }

    /// An amendment that only takes back part of what has landed merges as no change, and would be lost.
    pub fn check_amendment(&self, work: &Work, onto: &str) -> Flow<()> {
        let Some(amended) = work.last_unmergeable.as_deref() else { return Ok(()) };
        if self.resolve(amended)?.is_none() || self.contains(&work.tip, amended)? {
            return Ok(());
        }
        let tree = self.pick_apart(onto, amended, &work.tip)?;
        let paths: Vec<_> =
            self.git.changes(Some(onto), &tree, self.call)?.into_iter().map(|change| change.path).collect();
        if paths.is_empty() {
            Ok(())
        } else {
            Err(Halt::With(Outcome::Conflict { paths, onto: onto.into() }))
        }
    }

    /// The work, if none of it is left to land.
    pub fn landed_work(&self, tip: &str, onto: &str) -> Result<Option<Work>> {
        let landed =
            self.work(tip, Some(onto)).and_then(|work| Ok(self.adds_nothing(&work, onto)?.then_some(work)));
        landed.or_else(|halt| match halt {
            Halt::With(_) => Ok(None),
            Halt::Failed(error) => Err(error),
        })
    }

    /// In a shallow clone git takes the oldest commit that it has for a root, and would merge wrongly.
    pub fn check_depth(&self, work: &Work, onto: &str) -> Flow<()> {
        if self.project.common_dir.join("shallow").exists()
            && !self.record.forks.is_empty()
            && self.git(&["merge-base", onto, &work.tip]).ask()?.is_none()
        {
            return Err(Halt::unavailable(
                Unavailability::Shallow,
                "This shallow clone lacks the history that joins the task to its base. Run `git fetch --unshallow`.",
            ));
        }
        Ok(())
    }
}

fn along_first_parents(history: &str) -> Vec<Commit> {
    let own: HashSet<_> = history.lines().filter_map(|line| line.split(' ').next()).collect();
    let mut commits: Vec<Commit> = Vec::new();
    for line in history.lines() {
        let mut ids = line.split(' ').map(String::from);
        let (id, parents): (_, Vec<_>) = (ids.next().unwrap_or_default(), ids.collect());
        if commits.last().is_none_or(|child| child.parents.first() == Some(&id)) {
            let merges_base = matches!(parents.as_slice(), [_, other] if !own.contains(other.as_str()));
            commits.push(Commit { id, parents, merges_base });
        }
    }
    commits.reverse();
    commits
}

//! Moving a task onto the newest base.

use std::collections::BTreeSet;

use super::checkout::untracked_in_the_way;
use super::job::Job;
use super::outcome::{Block, Flow, Halt, Outcome, says};
use crate::error::Result;

impl Job<'_> {
    pub fn sync(&mut self) -> Flow<Outcome> {
        self.finish_moving()?;
        let tip = self.settled_tip()?;
        let onto = match self.newest_base()? {
            (_, Some(unavailable)) => return Err(unavailable),
            (None, None) => return Ok(Outcome::Current),
            (Some(onto), None) => onto,
        };
        let (mut rebased, mut landed_as) = (onto.clone(), None);
        if let Some(tip) = &tip {
            let work = self.work(tip, Some(&onto))?;
            self.check_depth(&work, &onto)?;
            landed_as.clone_from(&work.landed_as);
            if work.can_merge && self.contains(tip, &onto)? {
                rebased.clone_from(tip);
            } else if self.adds_nothing(&work, &onto)? {
                landed_as = if work.commits.is_empty() { landed_as } else { Some(onto.clone()) };
            } else if work.has_merges() && work.can_merge {
                // A rebase would meet again the conflicts that those merges resolved.
                let message = format!("Merge branch '{}' into {}\n", self.record.base, self.record.branch);
                rebased = self.commit_tree(&self.merge(&onto, tip)?, &[tip, &onto]).input(message).text()?;
            } else {
                rebased = self.replay(&work, &onto)?;
            }
        }
        let has_moved = tip.as_ref() != Some(&rebased);
        let from = tip.unwrap_or_default();
        self.record.landed_as = landed_as;
        if has_moved {
            self.move_to(&from, &rebased, &onto)?;
            self.record.landings.retain(|landing| landing.recipe.is_some());
        }
        if has_moved || self.record.forks != [onto.as_str()] {
            self.record.forks = vec![onto];
            self.save()?;
        }
        Ok(if has_moved { Outcome::Updated { from, to: rebased } } else { Outcome::Current })
    }

    /// `from` is empty before the first commit.
    fn move_to(&mut self, from: &str, to: &str, onto: &str) -> Flow<()> {
        let start = Some(from).filter(|from| !from.is_empty());
        let changes = self.changes(start, to)?;
        let mut in_the_way = if changes.is_empty() { Vec::new() } else { self.local_changes(&self.git)? };
        in_the_way.extend(untracked_in_the_way(&self.dir(), &changes));
        if !in_the_way.is_empty() {
            return Err(Halt::blocked(Block::LocalChanges, in_the_way));
        }
        let call = self.call.commit()?;
        let job = Job::new(self.project, self.record, &call)?;
        job.record.moving = Some((from.into(), to.into()));
        job.record.forks.push(onto.into());
        job.save()?;
        // read-tree takes a file that was merely touched for a changed one.
        job.git(&["update-index", "-q", "--refresh"]).slow().output()?;
        let start_tree = start.map_or_else(|| job.empty_tree(), |start| Ok(start.into()))?;
        let read_tree =
            job.git(&["read-tree", "-m", "-u", "--no-recurse-submodules", &start_tree, to]).slow();
        let output = read_tree.clone().output()?;
        let is_refusal =
            says(&output, &["not uptodate", "would be overwritten", "would be removed", "index.lock"]);
        if output.succeeded() {
            job.swap_ref(&job.branch_ref(), start, to)?;
        } else if !is_refusal {
            return Err(read_tree.read.failure(output).into());
        }
        job.record.moving = None;
        job.save()?;
        if output.succeeded() { Ok(()) } else { Err(Halt::blocked(Block::LocalChanges, Vec::new())) }
    }

    /// After a crash between writing the files and moving the branch.
    pub fn finish_moving(&mut self) -> Result<()> {
        let Some((from, to)) = self.record.moving.clone() else { return Ok(()) };
        let start = Some(from.as_str()).filter(|from| !from.is_empty());
        self.git_dir()?;
        if self.tip()?.as_deref() == start
            && self.git.target_of("HEAD", self.call)? == Some(self.branch_ref())
        {
            let changes = self.changes(start, &to)?;
            let is_index_there = self.git(&["diff-index", "--cached", "--quiet", &to, "--"]).ask()?.is_some();
            let written =
                [self.local_changes(&self.git)?, untracked_in_the_way(&self.dir(), &changes)].concat();
            let meant: BTreeSet<_> = changes.iter().map(|(_, path)| path).collect();
            let is_half_written =
                !is_index_there && !written.is_empty() && written.iter().all(|path| meant.contains(path));
            if is_half_written {
                // In case someone has edited one of those files since.
                self.back_up(&self.inspect()?)?;
                self.git(&["read-tree", "--reset", "-u", "--no-recurse-submodules", &to]).slow().run()?;
            }
            if is_index_there || is_half_written {
                self.swap_ref(&self.branch_ref(), start, &to)?;
            }
        }
        self.record.moving = None;
        self.save()
    }
}

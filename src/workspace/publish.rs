//! The compare-and-swap that moves a base. After a failure the base is read again, rather than git's words trusted.

use std::path::PathBuf;

use bstr::ByteSlice;

use super::checkout::{Blockers, Checkout};
use super::job::Job;
use super::names;
use super::outcome::{Block, Flow, Halt, Outcome};
use super::ref_change::{RefChange, Swap};
use crate::error::Result;
use crate::git::{Operation, linked_git_dirs, read_small, repository_at};
use crate::ledger;
use crate::text::Text;

/// Another push may hold the remote's lock on the branch, and not have moved it yet.
const CONTENDED_TRIES: usize = 3;

/// A rebase or a bisection detaches HEAD, and names in one of these the branch that it comes back to.
const RETURN_FILES: [&str; 4] =
    ["rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs", "BISECT_START"];

/// Where a branch is checked out.
pub enum Holder {
    At {
        dir: PathBuf,
        git_dir: PathBuf,
    },
    /// In the middle of a merge, a rebase or the like; or its folder is away.
    Busy,
}

impl Job<'_> {
    pub fn change_of_base(&self, from: Option<String>, to: String) -> RefChange {
        let reason = format!("gitkeel: land {}", self.record.branch);
        RefChange { name: names::head(&self.record.base), from, to, reason, runs_hooks: true }
    }

    pub fn push_base(&self, remote: &str, change: &RefChange) -> Flow<Swap> {
        self.send_what_is_needed(remote, change.from.as_deref(), &change.to)?;
        let mut tries = 0;
        loop {
            let pushed = self.push(remote, &self.record.base, change.from.as_deref(), Some(&change.to))?;
            let Some(refusal) = pushed else { return Ok(Swap::Done) };
            let now = match self.fetch_base(remote) {
                Err(Halt::With(_)) => return Err(refusal.halt()),
                now => now?,
            };
            if let Some(swap) = change.outcome_at(now.as_deref(), &self.git, self.call)? {
                return Ok(swap);
            }
            tries += 1;
            if tries == CONTENDED_TRIES || !refusal.is_contention() {
                return Err(refusal.halt());
            }
        }
    }

    /// `None` if the base is checked out and is to be left alone. The caller holds the repository's lock.
    pub fn move_base(&self, change: &RefChange, updates_checkout: bool) -> Flow<Option<Swap>> {
        if let Some(swap) = change.outcome(&self.git, self.call)? {
            return Ok(Some(swap));
        }
        match self.holder_of(&self.record.base)? {
            None => change.apply(&self.git, &self.project.common_dir, self.call).map(Some),
            // Moving only the ref would stage the reverse, and the user's next commit would undo the landing.
            Some(_) if !updates_checkout => Ok(None),
            Some(Holder::At { dir, git_dir }) => self.fast_forward(dir, git_dir, change).map(Some),
            Some(Holder::Busy) => Err(Halt::blocked(Block::OperationInProgress, Vec::new())),
        }
    }

    /// Leaves the checkout as `git merge --ff-only` would.
    fn fast_forward(&self, dir: PathBuf, git_dir: PathBuf, change: &RefChange) -> Flow<Swap> {
        let Self { project, call, .. } = *self;
        let git = project.git.within(&dir, &git_dir).with_config(call)?;
        if git.has_open_operation(&git_dir, call)? {
            return Err(Halt::blocked(Block::OperationInProgress, Vec::new()));
        }
        // The index is noted on both sides of the move, since an audit can begin or end during it.
        let index = git_dir.join("index");
        ledger::note_file(&project.common_dir, &index, change.from.as_deref(), Some(&change.to));
        let checkout = Checkout { project, dir, git_dir, git: git.clone(), call };
        let swap = checkout.move_branch(change, Blockers::ChangesInTheWay)?;
        ledger::note_file(&project.common_dir, &index, Some(&change.to), Some(&change.to));
        if swap == Swap::Done {
            // The work has landed, whatever becomes of the hook.
            let _ = git.run_hook("post-merge", &["0"], None, &call.unstoppable());
        }
        Ok(swap)
    }

    pub fn holder_of(&self, branch: &str) -> Result<Option<Holder>> {
        let name = names::head(branch);
        let common_dir = &self.project.common_dir;
        for git_dir in linked_git_dirs(common_dir)?.iter().chain([common_dir]) {
            for file in RETURN_FILES {
                let content = read_small(&git_dir.join(file))?.unwrap_or_default();
                if content.lines().any(|line| line == name.as_bytes() || line == branch.as_bytes()) {
                    return Ok(Some(Holder::Busy));
                }
            }
        }
        let mut dir = PathBuf::new();
        let mut found = Vec::new();
        for line in self.git(&["worktree", "list", "--porcelain", "-z"]).records()? {
            match line.split_once_str(" ") {
                Some((b"worktree", path)) => dir = Text::from(path).to_path_buf(),
                Some((b"branch", branch)) if branch == name.as_bytes() => found.push(dir.clone()),
                _ => {}
            }
        }
        let Some(dir) = found.pop() else { return Ok(None) };
        Ok(Some(match repository_at(&dir)? {
            Some(git_dir) if found.is_empty() && Operation::from_files(&git_dir).is_none() => {
                Holder::At { dir, git_dir }
            }
            _ => Holder::Busy,
        }))
    }

    pub fn landing_branch(&self) -> String {
        format!("gitkeel-landing/{}", self.record.branch)
    }

    /// Whether the landing branch is at a commit of this task's making, and in nobody's work tree.
    pub fn owns_landing_branch(&self, commit: &str) -> Result<bool> {
        let is_ours = self.record.landings.iter().any(|landing| landing.commit.as_deref() == Some(commit));
        Ok(is_ours && self.holder_of(&self.landing_branch())?.is_none())
    }

    pub fn defer(&mut self, commit: String, recipe: String) -> Flow<Outcome> {
        self.record
            .landings
            .retain(|landing| landing.commit.as_ref() != Some(&commit) || landing.recipe.is_none());
        if let Some(landing) = self.record.landings.last_mut() {
            landing.recipe = Some(recipe);
        }
        self.save()?;
        let branch = self.landing_branch();
        let earlier = self.resolve(&names::head(&branch))?;
        match &earlier {
            Some(earlier) if *earlier == commit => {}
            Some(earlier) if !self.owns_landing_branch(earlier)? => {
                return Err(Halt::blocked(Block::BranchMoved, Vec::new()));
            }
            _ => {
                let change = RefChange::own(names::head(&branch), earlier, commit.clone());
                self.note(&change.name, change.from.as_deref(), Some(&commit));
                change.apply(&self.git, &self.project.common_dir, self.call)?.or_blocked()?;
            }
        }
        Ok(Outcome::Deferred { commit, branch })
    }
}

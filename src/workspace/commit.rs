//! Committing all that is in the worktree.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::index;
use super::job::Job;
use super::outcome::{Block, Flow, Halt, Outcome, Rejecter};
use super::submodules::Drift;
use crate::git::{CommitAttempt, Mode, RawChange, check_message, submodule_warnings};
use crate::path;
use crate::status::Selection;
use crate::text::Text;

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    exclude: Option<Vec<Text>>,
}

/// What is staged, once the pointers that the task did not move are taken out again.
#[derive(Default)]
struct Staged {
    has_changes: bool,
    /// Repositories that go in as a bare link, without their files or an entry in `.gitmodules`.
    embedded: Vec<Text>,
    /// Submodules with work that the commit cannot hold.
    left_out: BTreeSet<Text>,
}

impl Job<'_> {
    pub fn commit(&mut self, options: &CommitOptions) -> Flow<Outcome> {
        check_message("message", &options.message)?;
        let excluded = options
            .exclude
            .iter()
            .flatten()
            .map(|path| path::within(&self.dir(), path))
            .collect::<Result<Vec<_>, _>>()?;
        self.recover()?;
        let tip = self.settled_tip()?;
        // As after a `stash pop`. Staging them would commit the conflict markers.
        let unmerged = self.unmerged_paths()?;
        if !unmerged.is_empty() {
            return Err(Halt::blocked(Block::OperationInProgress, unmerged));
        }
        self.add_all(&excluded)?;
        let mut staged = self.sort_out_pointers(&self.git.staged_changes(tip.as_deref(), self.call)?)?;
        let excluded = Selection::exactly(excluded);
        for submodule in index::submodules(&self.git.index_entries(self.call)?) {
            if !excluded.contains(submodule) && self.has_work_inside(submodule)? {
                staged.left_out.insert(submodule.clone());
            }
        }
        match staged {
            Staged { has_changes: true, .. } => Ok(Outcome::Committed {
                commit: self.commit_index(&options.message, tip.as_deref())?,
                warnings: submodule_warnings(&staged.embedded, &staged.left_out)
                    .into_iter()
                    .chain(self.missing_hooks())
                    .collect(),
            }),
            Staged { left_out, .. } if left_out.is_empty() => Ok(Outcome::Clean),
            Staged { left_out, .. } => {
                Err(Halt::blocked(Block::LocalChanges, left_out.into_iter().collect()))
            }
        }
    }

    fn add_all(&self, excluded: &[Text]) -> Flow<()> {
        let pathspecs = |magic: &str| -> Vec<u8> {
            let pathspec =
                |path: &Text| [magic.as_bytes(), if path.is_empty() { b"." } else { path }, b"\0"].concat();
            excluded.iter().flat_map(pathspec).collect()
        };
        let from_input = ["--pathspec-from-file=-", "--pathspec-file-nul"];
        let git_dir = self.git_dir()?;
        let add = self.git(&["add", "--all", "--sparse", "--no-ignore-errors"]).args(&from_input);
        let add = add.input([b".\0", &*pathspecs(":(exclude,literal)")].concat()).slow();
        let output = index::try_change(&add, &git_dir)?;
        // Git stages the rest, and then exits with 1 for an excluded path that is also ignored.
        if !(output.succeeded() || (output.exit.code == Some(1) && !excluded.is_empty())) {
            return Err(add.read.failure(output).into());
        }
        if excluded.is_empty() {
            return Ok(());
        }
        index::change(
            &self.git(&["reset", "--quiet"]).args(&from_input).input(pathspecs(":(literal)")),
            &git_dir,
        )
    }

    fn sort_out_pointers(&self, changes: &[RawChange]) -> Flow<Staged> {
        let mut staged = Staged::default();
        let mut unstaged = Vec::new();
        for RawChange { path, before, after, .. } in changes {
            let stays_out = match (before.mode, after.mode) {
                (Mode::GITLINK, Mode::GITLINK) => {
                    let drift = self.drift(path, before.id, Some(after.id))?;
                    staged.left_out.extend((drift == Some(Drift::Diverged)).then(|| path.clone()));
                    matches!(drift, Some(Drift::Stale | Drift::Diverged))
                }
                (Mode::NONE, Mode::GITLINK) if self.is_left_over(path)? => {
                    staged.left_out.extend(self.has_work_inside(path)?.then(|| path.clone()));
                    true
                }
                (_, Mode::GITLINK) => {
                    let is_registered = self.is_registered(path)?;
                    staged.embedded.extend((!is_registered).then(|| path.clone()));
                    false
                }
                _ => false,
            };
            unstaged.extend(stays_out.then_some((path, *before)));
        }
        staged.has_changes = unstaged.len() < changes.len();
        if !unstaged.is_empty() {
            index::change(&self.git.set_entries(unstaged, self.call), &self.git_dir()?)?;
        }
        Ok(staged)
    }

    fn commit_index(&self, message: &[u8], tip: Option<&str>) -> Flow<String> {
        match self.git.commit(message, tip, &self.git_dir()?, &self.project.common_dir, self.call)? {
            CommitAttempt::Made(commit) => Ok(commit),
            CommitAttempt::Rejected(output) => Err(Halt::rejected(Rejecter::Hook, &output)),
            CommitAttempt::IndexLocked => Err(Halt::blocked(Block::OperationInProgress, Vec::new())),
            CommitAttempt::HeadMoved => Err(Halt::blocked(Block::BranchMoved, Vec::new())),
        }
    }
}

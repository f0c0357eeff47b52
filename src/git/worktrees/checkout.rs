//! Adding worktrees, and having git write their files.

use std::path::Path;

use crate::call::Call;
use crate::error::Result;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{CommitId, GitCommand, Repo};
use crate::repo_path::RepoPathBuf;
use crate::text;

/// Put before a filter's command, which may use files of the real work tree, such as `.lfsconfig` or a script.
const IN_THE_WORK_TREE: &[u8] = br#"cd "$GITKEEL_WORK_TREE" || exit; GIT_WORK_TREE=$GITKEEL_WORK_TREE; "#;

impl Repo {
    /// Registers a worktree at `dir`, with a detached HEAD and no files.
    pub fn add_empty_worktree(&self, dir: &Path, commit: &CommitId, call: &Call) -> Result<()> {
        let add = self.without_hooks(&["worktree", "add", "--quiet", "--detach", "--no-checkout"], call)?;
        add.arg(dir).arg(commit).run()
    }

    /// Makes the index and the files of a new worktree those of HEAD.
    pub fn check_out_head(&self, call: &Call) -> Result<()> {
        self.check_out(&["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"], call)
    }

    /// Writes every file of the index into an empty folder.
    pub fn check_out_index(&self, call: &Call) -> Result<()> {
        self.check_out(&["checkout-index", "--all", "--index"], call)
    }

    fn check_out(&self, args: &[&str], call: &Call) -> Result<()> {
        let mut command = self.without_hooks(args, call)?.network_timeout();
        let config = self.config(call)?;
        // Workers write plain files after filtered ones, so a filter that is a tracked script would be missing.
        if !config.has("checkout.workers") && !config.has_custom_filter() {
            // Zero stands for one on each core.
            command = command.config("checkout.workers", "0");
        }
        let attempt = command.attempt()?;
        attempt.map(drop).map_err(|failed| match failed.into_error() {
            error if error.is_killed_git() || !self.index_lock_file().exists() => error,
            _ => self.index_lock_error(),
        })
    }

    /// Records the stat of each file that git finds clean.
    pub fn refresh_index(&self, call: &Call) -> Result<()> {
        self.without_hooks(&["update-index", "-q", "--refresh"], call)?.network_timeout().run()
    }

    /// Moves the index from `from` to `to`, and writes the files that change into `empty_dir`.
    /// Sparse rules apply.
    pub fn check_out_changes(
        &self,
        from: Option<&CommitId>,
        to: &CommitId,
        empty_dir: &Path,
        call: &Call,
    ) -> Result<()> {
        self.writing_into(empty_dir, &["read-tree", "-m", "-u", "--no-recurse-submodules"], call)?
            .arg(self.or_empty_tree(from.map(|from| from.0))?)
            .arg(to)
            .run()
    }

    /// Writes the index's files at `paths` into `empty_dir`.
    pub fn check_out_into(&self, paths: &[&RepoPathBuf], empty_dir: &Path, call: &Call) -> Result<()> {
        let args = ["checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin"];
        self.writing_into(empty_dir, &args, call)?.input(text::as_records(paths)).run()
    }

    /// A command that takes `dir` for the work tree, while its filters run in the real one.
    fn writing_into<'a>(&self, dir: &Path, args: &[&str], call: &'a Call) -> Result<TimedCommand<'a>> {
        let config = self.config(call)?;
        let with_filters = |git: GitCommand| {
            let git = git.env("GITKEEL_WORK_TREE", self.root.as_path());
            let filters = config.smudge_filters();
            filters.fold(git, |git, (key, filter)| git.config(key, [IN_THE_WORK_TREE, filter].concat()))
        };
        Ok(self.over(dir).without_hooks(args, call)?.with(with_filters).network_timeout())
    }
}

//! Taking away the checkout of a submodule that a sync drops, renames or replaces with files. Everything here blocks.

use std::fs;
use std::path::PathBuf;

use gix_hash::ObjectId;

use super::index;
use super::job::Job;
use crate::error::{Error, IoContext, Result};
use crate::git::{Mode, repository_at};
use crate::status::{IgnoreSubmodules, Ignored, StatusOptions};
use crate::text::Text;
use crate::{disk, path};

impl Job<'_> {
    /// Empties the folder of each submodule that `to` lacks, if it holds nothing but its commit's files.
    pub fn empty_dropped_submodules(&self, from: &str, to: &str) -> Result<()> {
        if !self.record.has_submodules || !self.git_dir()?.join("modules").exists() {
            return Ok(());
        }
        for change in self.git.changes(Some(from), to, self.call)? {
            let is_dropped = change.before.mode == Mode::GITLINK && change.after.mode != Mode::GITLINK;
            let mut git_dirs = Vec::new();
            if is_dropped && self.holds_only(&change.path, change.before.id, &mut git_dirs)? {
                let dir = path::on_disk(&self.dir(), &change.path);
                self.move_to_trash(&dir)?;
                fs::create_dir(&dir).during("create", &dir)?;
                // Without its index, a git directory is free for a checkout elsewhere.
                for index in git_dirs.iter().map(|git_dir| git_dir.join("index")) {
                    disk::if_present(disk::remove_file(&index)).during("remove", &index)?;
                }
            }
        }
        Ok(())
    }

    /// Adds the git directories of the submodule and of its own to `git_dirs`. They stay, with any commits in them.
    fn holds_only(&self, path: &Text, commit: ObjectId, git_dirs: &mut Vec<PathBuf>) -> Result<bool> {
        let dir = path::on_disk(&self.dir(), path);
        let Some(git_dir) = repository_at(&dir)?.filter(|_| dir.join(".git").is_file()) else {
            return Ok(false);
        };
        let git = self.git.within(&dir, &git_dir);
        let Some(engine) = Error::unless_broken(index::engine(&git, self.call))? else { return Ok(false) };
        let options = StatusOptions {
            ignored: Some(Ignored::Traditional),
            ignore_submodules: Some(IgnoreSubmodules::None),
            ..StatusOptions::without_renames(None)
        };
        let status = engine.entries(&options, self.call)?;
        let is_clean = status.entries.is_empty() && status.warnings.is_empty();
        if !is_clean || git.resolve("HEAD", self.call)? != Some(commit.to_string()) {
            return Ok(false);
        }
        git_dirs.push(git_dir);
        for (inner, entry) in git.index_entries(self.call)? {
            let inner = path::join(path, &inner);
            let is_empty = || disk::entries(&self.dir(), &inner).is_ok_and(|entries| entries.is_empty());
            let may_hold_work = entry.is_assumed_unchanged
                || entry.skips_worktree
                || (entry.blob.mode == Mode::GITLINK
                    && !is_empty()
                    && !self.holds_only(&inner, entry.blob.id, git_dirs)?);
            if may_hold_work {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

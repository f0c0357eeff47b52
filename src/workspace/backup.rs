//! Finding the work that only a worktree has, and saving it as a commit.

use std::fs;

use bstr::ByteSlice;

use super::job::Job;
use crate::disk::{self, ScratchFile};
use crate::error::{IoContext, Result};
use crate::git::{IndexEntry, Mode, Step, repository_at};
use crate::path;
use crate::status::{IgnoreSubmodules, Kind, StatusOptions, has_entries};
use crate::text::Text;

pub struct Inspection {
    /// A copy, in which no flag hides a file from git.
    index: ScratchFile,
    /// Whether git would list anything, whatever the user's config says.
    pub is_dirty: bool,
    untracked_repositories: Vec<Text>,
}

impl<'a> Job<'a> {
    fn with_index(&self, index: &ScratchFile, args: &[&str]) -> Step<'a> {
        self.git(args)
            .with(|read| read.index_file(&index.path().join("index")).config("core.splitIndex", "false"))
            .slow()
    }

    pub fn inspect(&self) -> Result<Inspection> {
        let (dir, original, index) =
            (self.dir(), self.git_dir()?.join("index"), self.project.scratch.directory()?);
        let copy = || {
            // Git distrusts the entries that are as new as the index, so the copy keeps its time.
            let (modified, copy) = (original.metadata()?.modified()?, index.path().join("index"));
            fs::copy(&original, &copy)?;
            fs::File::options().write(true).open(copy)?.set_modified(modified)
        };
        disk::if_present(copy()).during("copy", &original)?;

        let mut worktree = self.git.worktree(self.call)?;
        worktree.index_file = index.path().join("index");
        // What cannot be read may hold work too.
        let Some(entries) = worktree.index() else {
            return Ok(Inspection { index, is_dirty: true, untracked_repositories: Vec::new() });
        };
        let is_hidden = |entry: &IndexEntry<'_>| {
            let is_present =
                || entry.mode() != Mode::TREE && path::on_disk(&dir, entry.path).symlink_metadata().is_ok();
            if entry.skips_worktree() { is_present() } else { entry.is_assumed_unchanged() }
        };
        let hidden = entries.entries(entries.all()).filter(is_hidden);
        let hidden: Vec<u8> = hidden.flat_map(|entry| [entry.path, b"\0"].concat()).collect();
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"].into_iter().filter(|_| !hidden.is_empty())
        {
            self.with_index(&index, &["update-index", flag, "-z", "--stdin"]).input(hidden.clone()).run()?;
        }

        let options = StatusOptions {
            ignore_submodules: Some(IgnoreSubmodules::None),
            ..StatusOptions::without_renames(None)
        };
        let status = match self.entries_of(worktree, &options) {
            Err(error) if error.is_stop() => return Err(error),
            status => status.ok(),
        };
        let mut is_dirty = status.as_ref().is_none_or(|status| {
            has_entries(status).unwrap_or(true)
                || status.warnings.iter().any(|warning| warning.contains_str("Permission denied"))
        });
        for submodule in entries.submodules() {
            let inner = path::on_disk(&dir, submodule);
            if let Some(git_dir) = repository_at(&inner) {
                let unpushed = ["rev-list", "--max-count=1", "--all", "--not", "--remotes", "--tags"];
                is_dirty |=
                    !self.git.within(&inner, &git_dir).quietly(&unpushed, self.call).text()?.is_empty();
            }
        }
        let untracked =
            status.iter().flat_map(|status| &status.entries).filter(|entry| entry.kind == Kind::Untracked);
        let repositories = untracked.filter_map(|entry| entry.path.strip_suffix(b"/"));
        Ok(Inspection { index, is_dirty, untracked_repositories: repositories.map(Text::from).collect() })
    }

    /// A ref to a commit of the files. Its parents are the branch, HEAD and, as with a stash, the index.
    pub fn back_up(&self, inspection: &Inspection) -> Result<String> {
        let index = &inspection.index;
        let mut parents: Vec<_> = [self.tip()?, self.resolve("HEAD")?].into_iter().flatten().collect();
        parents.dedup();
        // With conflicts there is no such tree, and the files hold both sides.
        let staged = self.with_index(index, &["write-tree"]).output()?;
        let excluded = inspection
            .untracked_repositories
            .iter()
            .flat_map(|path| [b":(exclude,literal)", &**path, b"\0"].concat());
        let add = self.with_index(
            index,
            &["add", "--all", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"],
        );
        add.input(b".\0".iter().copied().chain(excluded).collect::<Vec<_>>()).run()?;
        let tree = self.with_index(index, &["write-tree"]).text()?;
        let staged = Some(staged.streams.stdout.trim().to_str_lossy())
            .filter(|staged_tree| staged.succeeded() && **staged_tree != tree);
        if let Some(staged) = staged {
            parents.push(self.bookkeeping_commit(&staged, &[], "What was staged")?);
        }
        let parents: Vec<_> = parents.iter().map(String::as_str).collect();
        self.keep(&self.bookkeeping_commit(&tree, &parents, &format!("Backup of {}", self.record.branch))?)
    }

    pub fn keep(&self, commit: &str) -> Result<String> {
        let name = format!("refs/gitkeel/backups/{}/{:.12}", self.record.id, commit);
        self.git(&["update-ref", &name, commit]).run().map(|()| name)
    }
}

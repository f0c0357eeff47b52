//! Questions about trees and the index, and its changes to the index.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::diff::{RAW, raw_changes};
use super::quote::quote;
use super::stage_records::{StageRecord, malformed};
use super::{Blob, CommitId, GitCommand, IndexUpdate, Mode, RawChange, Repo, TreeId};
use crate::call::Call;
use crate::disk::{self, Scratch, ScratchFile};
use crate::error::{IoContext, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// What the index holds at one path, as `git ls-files` lists it.
#[derive(Clone, Copy)]
pub struct LsFilesEntry {
    pub blob: Blob,
    pub is_unmerged: bool,
    pub skips_worktree: bool,
    pub is_assumed_unchanged: bool,
}

/// Sets or clears one of the flags that tell git not to look at an entry's file.
#[derive(Clone, Copy)]
pub enum FlagChange {
    SkipWorktree,
    NoSkipWorktree,
    AssumeUnchanged,
    NoAssumeUnchanged,
}

impl LsFilesEntry {
    fn of(record: StageRecord<'_>) -> Result<(RepoPathBuf, Self)> {
        let listed = Self {
            blob: record.blob()?,
            is_unmerged: record.stage != 0,
            skips_worktree: record.skips_worktree(),
            is_assumed_unchanged: record.is_assumed_unchanged(),
        };
        Ok((record.path.into(), listed))
    }
}

const PATHSPECS_FROM_INPUT: &[&str] = &["--pathspec-from-file=-", "--pathspec-file-nul"];

/// Input for `PATHSPECS_FROM_INPUT`, with `magic` before each path. The empty path is the whole work tree.
fn pathspec_records<'p>(magic: &str, paths: impl IntoIterator<Item = &'p RepoPathBuf>) -> Vec<u8> {
    let record =
        |path: &RepoPathBuf| [magic.as_bytes(), if path.is_empty() { b"." } else { path }, b"\0"].concat();
    paths.into_iter().flat_map(record).collect()
}

impl Repo {
    pub fn tree_of(&self, commit: &CommitId, call: &Call) -> Result<TreeId> {
        self.without_hooks(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")], call)?
            .text()
            .map(TreeId::new)
    }

    /// A revision to compare with: `commit`, or before the first commit the empty tree.
    pub fn commit_or_empty_tree(&self, commit: Option<&str>) -> Result<String> {
        commit.map_or_else(|| Ok(self.empty_tree()?.to_string()), |commit| Ok(commit.into()))
    }

    /// Each path that differs between two commits or trees.
    pub fn changes(&self, from: Option<&str>, to: &str, call: &Call) -> Result<Vec<RawChange>> {
        let from = self.commit_or_empty_tree(from)?;
        let diff = self.without_hooks(&["diff-tree", "-r"], call)?.args(RAW).args(&[&from, to, "--"]);
        raw_changes(&diff.with(GitCommand::unlimited).bytes()?)
    }

    /// Each path at which the index differs from `commit`.
    pub fn staged_changes(&self, commit: Option<&str>, call: &Call) -> Result<Vec<RawChange>> {
        let commit = self.commit_or_empty_tree(commit)?;
        let diff =
            self.without_hooks(&["diff-index", "--cached", "-r"], call)?.args(RAW).args(&[&commit, "--"]);
        raw_changes(&diff.with(GitCommand::unlimited).bytes()?)
    }

    /// The changes at `path` from each commit to the next, in order.
    pub fn changes_along(
        &self,
        commits: &[CommitId],
        path: &RepoPath,
        call: &Call,
    ) -> Result<Vec<RawChange>> {
        // Git takes the second commit of a line for the parent of the first.
        let pairs = commits.windows(2).flat_map(|pair| format!("{} {}\n", pair[1], pair[0]).into_bytes());
        let diff = self.without_hooks(&["diff-tree", "-r", "--stdin", "--no-commit-id"], call)?.args(RAW);
        let mut changes = raw_changes(
            &diff.with(|command| command.paths([path])).input(pairs.collect::<Vec<_>>()).bytes()?,
        )?;
        changes.retain(|change| *change.path == *path);
        Ok(changes)
    }

    /// Every file of the index, a sparse one's too.
    pub fn index_entries(&self, call: &Call) -> Result<BTreeMap<RepoPathBuf, LsFilesEntry>> {
        let output = self
            .without_hooks(&["ls-files", "-z", "--stage", "-v"], call)?
            .with(GitCommand::unlimited)
            .bytes()?;
        StageRecord::parse_all(&output).map(|record| LsFilesEntry::of(record?)).collect()
    }

    pub fn unmerged_paths(&self, call: &Call) -> Result<Vec<RepoPathBuf>> {
        let output = self.without_hooks(&["ls-files", "-z", "--unmerged"], call)?.bytes()?;
        let paths = StageRecord::parse_all(&output).map(|record| Ok(record?.path.into()));
        let mut paths = paths.collect::<Result<Vec<RepoPathBuf>>>()?;
        paths.dedup();
        Ok(paths)
    }

    /// A runner whose index is a copy of the one in `git_dir`, which lasts as long as the file returned.
    pub fn with_index_copy(&self, git_dir: &Path, scratch: &Scratch) -> Result<(Self, ScratchFile)> {
        let original = git_dir.join("index");
        let file = scratch.file().during("copy", &original)?;
        let copy = || {
            // Git distrusts the entries that are as new as the index, so the copy keeps its time.
            let modified = original.metadata()?.modified()?;
            fs::copy(&original, file.path())?;
            fs::File::options().write(true).open(file.path())?.set_modified(modified)
        };
        disk::if_present(copy()).during("copy", &original)?;
        Ok((self.with_index(file.path()), file))
    }

    /// Makes the index hold `commit`. The entries that stay the same keep their stat data and flags.
    pub fn reset_index(&self, commit: Option<&str>, call: &Call) -> Result<()> {
        let source = commit.map_or(vec!["--empty"], |commit| vec!["--reset", commit]);
        self.without_hooks(&["read-tree", "--no-recurse-submodules"], call)?
            .args(&source)
            .network_timeout()
            .run()
    }

    /// Stages each file as it is on disk.
    pub fn stage_files(&self, paths: &[&RepoPath], call: &Call) -> Result<()> {
        let stage =
            self.without_hooks(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], call)?;
        stage.input(text::as_records(paths)).network_timeout().run()
    }

    /// Stages every change, as `git add --all` does, except at the `excluded` paths.
    pub fn add_all<'a>(&self, excluded: &[RepoPathBuf], call: &'a Call) -> Result<IndexUpdate<'a>> {
        let add = self
            .without_hooks(&["add", "--all", "--sparse", "--no-ignore-errors"], call)?
            .args(PATHSPECS_FROM_INPUT);
        let add = add
            .input([b".\0", &*pathspec_records(":(exclude,literal)", excluded)].concat())
            .network_timeout();
        // Git stages the rest, and then exits with 1 for an excluded path that is also ignored.
        Ok(IndexUpdate::new(add).accepting_exit_code_1(!excluded.is_empty()))
    }

    /// Gives the entries at `paths` back their state in HEAD.
    pub fn unstage<'a>(&self, paths: &[RepoPathBuf], call: &'a Call) -> Result<IndexUpdate<'a>> {
        let reset = self.without_hooks(&["reset", "--quiet"], call)?.args(PATHSPECS_FROM_INPUT);
        Ok(IndexUpdate::new(reset.input(pathspec_records(":(literal)", paths))))
    }

    /// Sets each entry, or removes it where its mode is `NONE`.
    pub fn set_entries<'a>(
        &self,
        entries: Vec<(&RepoPathBuf, Blob)>,
        call: &'a Call,
    ) -> Result<IndexUpdate<'a>> {
        self.set_stages(entries.into_iter().map(|(path, blob)| (path, blob, 0)).collect(), call)
    }

    /// As `set_entries`, each with its stage. A removal takes all the stages of its path.
    pub fn set_stages<'a>(
        &self,
        mut entries: Vec<(&RepoPathBuf, Blob, u8)>,
        call: &'a Call,
    ) -> Result<IndexUpdate<'a>> {
        // Removals go first, so that a file and a directory can trade places.
        entries.sort_by_key(|(_, blob, _)| blob.mode != Mode::NONE);
        let record = |(path, Blob { mode, id }, stage): (&RepoPathBuf, Blob, u8)| {
            [format!("{:o} {id} {stage}\t", mode.0).as_bytes(), path, b"\0"].concat()
        };
        let input: Vec<u8> = entries.into_iter().flat_map(record).collect();
        let set =
            self.without_hooks(&["update-index", "-z", "--index-info"], call)?.input(input).network_timeout();
        // In a sparse index, git would add the entry beside that of its collapsed directory.
        Ok(IndexUpdate::new(set.config("index.sparse", "false")))
    }

    /// Gives new entries their files' stat data. That only makes later statuses faster, so a caller may ignore a
    /// failure.
    pub fn refresh<'a>(&self, call: &'a Call) -> Result<IndexUpdate<'a>> {
        let refresh = self
            .without_hooks(&["update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh"], call)?;
        Ok(IndexUpdate::new(refresh.network_timeout()))
    }

    /// As `git add -N`, for files that exist.
    pub fn intend_to_add<'a>(&self, paths: &[&RepoPathBuf], call: &'a Call) -> Result<IndexUpdate<'a>> {
        let add = self
            .without_hooks(&["add", "--intent-to-add", "--force", "--sparse"], call)?
            .args(PATHSPECS_FROM_INPUT);
        Ok(IndexUpdate::new(add.input(pathspec_records(":(literal)", paths.iter().copied()))))
    }

    pub fn set_flag<'a>(
        &self,
        change: FlagChange,
        paths: &[&RepoPathBuf],
        call: &'a Call,
    ) -> Result<IndexUpdate<'a>> {
        let flag = match change {
            FlagChange::SkipWorktree => "--skip-worktree",
            FlagChange::NoSkipWorktree => "--no-skip-worktree",
            FlagChange::AssumeUnchanged => "--assume-unchanged",
            FlagChange::NoAssumeUnchanged => "--no-assume-unchanged",
        };
        let set = self.without_hooks(&["update-index", flag, "-z", "--stdin"], call)?;
        Ok(IndexUpdate::new(set.input(text::as_records(paths)).network_timeout()))
    }

    /// The untracked files that the gitignore patterns in `list` match. A nested repository ends in "/".
    pub fn untracked_files_matching(&self, list: &Path, call: &Call) -> Result<Vec<RepoPathBuf>> {
        let matching =
            self.without_hooks(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"], call)?;
        let listing = matching.with(|command| command.arg(list).unlimited()).network_timeout().bytes()?;
        Ok(text::records(&listing).map(RepoPathBuf::from).collect())
    }

    /// Stores the index as a tree.
    pub fn write_tree(&self, call: &Call) -> Result<TreeId> {
        self.without_hooks(&["write-tree"], call)?.network_timeout().text().map(TreeId::new)
    }

    /// As `write_tree`, but `None` if git cannot make a tree, as when there are conflicts.
    pub fn index_tree(&self, call: &Call) -> Result<Option<TreeId>> {
        let output = self.without_hooks(&["write-tree"], call)?.network_timeout().output()?;
        Ok(output.succeeded().then(|| TreeId::new(output.streams.stdout.trim().to_str_lossy())))
    }

    /// Stores each file's bytes as they are, without running any filter.
    pub fn store_files(&self, files: &[PathBuf], call: &Call) -> Result<Vec<ObjectId>> {
        let line = |file: &PathBuf| [quote(&Text::from(file.as_path()), true), b"\n".into()].concat();
        let store = self.without_hooks(&["hash-object", "-w", "--no-filters", "--stdin-paths"], call)?;
        let ids = store.input(files.iter().flat_map(line).collect::<Vec<_>>()).network_timeout().lines()?;
        let ids: Vec<_> = ids.iter().filter_map(|id| ObjectId::from_hex(id.as_bytes()).ok()).collect();
        if ids.len() == files.len() { Ok(ids) } else { Err(malformed()) }
    }
}

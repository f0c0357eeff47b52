//! Questions about trees and the index that git answers, and its changes to a private index.

use std::fs;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::raw::{RAW, raw_changes};
use crate::git::quote::quote;

use crate::call::Call;
use crate::disk::{self, Scratch, ScratchFile};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{CommitId, GitCommand, RawChange, Repo, Selection, TreeId};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

impl Repo {
    pub fn tree_of(&self, commit: &CommitId, call: &Call) -> Result<TreeId> {
        if let Some(tree) = self.history(call).and_then(|history| history.tree_of(commit.0)) {
            return Ok(tree.into());
        }
        let parse = self.without_hooks(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")], call)?;
        TreeId::from_git(parse.bytes()?)
    }

    /// What to compare with: a commit or a tree, or before the first commit the empty tree.
    pub(in crate::git) fn or_empty_tree(&self, id: Option<ObjectId>) -> Result<ObjectId> {
        id.map_or_else(|| self.empty_tree(), Ok)
    }

    /// Each path at which the index differs from the commit or tree `base`.
    pub fn staged_changes(&self, base: Option<ObjectId>, call: &Call) -> Result<Vec<RawChange>> {
        let diff = self.without_hooks(&["diff-index", "--cached", "-r", "--ita-invisible-in-index"], call)?;
        let diff = diff.args(RAW).arg(self.or_empty_tree(base)?).arg("--");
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

    /// The blobs under `limit` bytes that the commits or trees `tips` lead to, and `known` do not.
    pub fn small_blobs_outside(
        &self,
        tips: &[ObjectId],
        known: &[CommitId],
        limit: u64,
        call: &Call,
    ) -> Result<Vec<ObjectId>> {
        let filter = format!("--filter=combine:object:type=blob+blob:limit={limit}");
        let args = [
            "rev-list",
            "--ignore-missing",
            "--objects",
            "--no-object-names",
            "--filter-provided-objects",
            &filter,
            "--stdin",
        ];
        let lines = tips
            .iter()
            .map(|tip| format!("{tip}\n"))
            .chain(known.iter().map(|commit| format!("^{commit}\n^{commit}^{{tree}}\n")));
        let ids =
            self.without_hooks(&args, call)?.input(lines.collect::<String>()).network_timeout().lines()?;
        Ok(ids.iter().filter_map(|id| ObjectId::from_hex(id.as_bytes()).ok()).collect())
    }

    /// This repository with a copy of its index in `scratch`, which lasts as long as the file returned.
    pub fn with_index_copy(&self, scratch: &Scratch) -> Result<(Self, ScratchFile)> {
        let original = &self.index_file;
        let file = scratch.file().during("copy", original)?;
        let copy = || {
            // Git distrusts the entries that are as new as the index, so the copy keeps its time.
            let mut source = disk::open_regular(original)?;
            let mut target = fs::File::create(file.path())?;
            std::io::copy(&mut source, &mut target)?;
            target.set_modified(source.metadata()?.modified()?)
        };
        disk::if_present(copy()).during("copy", original)?;
        Ok((self.with_index(file.path()), file))
    }

    /// Stages each file in a private index, as it is on disk.
    pub fn stage_files(&self, paths: &[&RepoPath], call: &Call) -> Result<()> {
        let stage =
            self.without_hooks(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], call)?;
        stage.input(text::as_records(paths)).network_timeout().run()
    }

    /// Stages every change in a private index, as `git add --all` does, except at the `excluded` paths. A file goes in
    /// even if its line endings would not survive a round trip.
    pub fn add_all(&self, excluded: &[RepoPathBuf], call: &Call) -> Result<()> {
        let add = self.without_hooks(&["add", "--all", "--sparse", "--no-ignore-errors"], call)?;
        let exclusions =
            excluded.iter().flat_map(|path| [b":(exclude,literal)", path.as_bytes(), b"\0"].concat());
        let add =
            add.args(&["--pathspec-from-file=-", "--pathspec-file-nul"]).config("core.safecrlf", "false");
        let add = add.input(b".\0".iter().copied().chain(exclusions).collect::<Vec<_>>()).network_timeout();
        // Git stages the rest, and then exits with 1 for an excluded path that is also ignored.
        if excluded.is_empty() { add.run() } else { add.ask_bytes().map(drop) }?;

        // From 2.54, `git add` passes over a moved submodule whose `ignore` is "all", and no setting overrides that.
        let (index, excluded) = (self.whole_index(call)?, Selection::exactly(excluded.iter().cloned()));
        let is_checked_out = |path: &RepoPath| {
            index.get(path).is_some_and(|entry| !entry.is_hidden())
                && path.on_disk(&self.root).join(".git").exists()
        };
        let submodules: Vec<_> =
            index.submodules().filter(|path| !excluded.contains(path) && is_checked_out(path)).collect();
        if submodules.is_empty() { Ok(()) } else { self.stage_files(&submodules, call) }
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
        TreeId::from_git(self.without_hooks(&["write-tree"], call)?.network_timeout().bytes()?)
    }

    /// As `write_tree`, but `None` if git cannot make a tree, as when there are conflicts.
    pub fn index_tree(&self, call: &Call) -> Result<Option<TreeId>> {
        let output = self.without_hooks(&["write-tree"], call)?.network_timeout().output()?;
        output.succeeded().then(|| TreeId::from_git(&output.streams.stdout)).transpose()
    }

    /// Stores each file's bytes as they are, without running any filter.
    pub fn store_files(&self, files: &[PathBuf], call: &Call) -> Result<Vec<ObjectId>> {
        let line = |file: &PathBuf| [quote(&Text::from(file.as_path()), true), b"\n".into()].concat();
        let store = self.without_hooks(&["hash-object", "-w", "--no-filters", "--stdin-paths"], call)?;
        let ids = store.input(files.iter().flat_map(line).collect::<Vec<_>>()).network_timeout().lines()?;
        let ids: Vec<_> = ids.iter().filter_map(|id| ObjectId::from_hex(id.as_bytes()).ok()).collect();
        if ids.len() == files.len() {
            Ok(ids)
        } else {
            Err(Error::new(Code::GitFailed, "The output of git hash-object is malformed."))
        }
    }
}

//! Updates the user's index after a commit from a private one, keeping whatever else is staged there. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::apply::{FileContent, PatchTarget, StagedFiles};
use crate::call::Call;
use crate::diff::{self, Touching};
use crate::error::{Code, Error, Result};
use crate::git::{Blob, Mode, RawChange, Repo, wait_for_index};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::Selection;

/// The commit exists by now, so another git's lock is waited for longer than usual.
const LOCK_PATIENCE: Duration = Duration::from_secs(10);

pub struct CatchUp<'a> {
    repo: &'a Repo,
    /// The paths that were committed whole. Their entries are replaced, whatever was staged there.
    whole: Selection,
    /// The old path of each renamed file.
    pub origins: BTreeMap<RepoPathBuf, RepoPathBuf>,
    /// The staged files with the patch applied, for use where the commit's lines and the staged ones cannot be merged.
    pub patched: BTreeMap<RepoPathBuf, FileContent>,
}

#[derive(Default)]
pub struct IndexUpdates {
    entries: Vec<(RepoPathBuf, Blob)>,
    merged: Vec<(RepoPathBuf, FileContent)>,
    /// The paths whose staged edits cannot be kept beside the commit's.
    pub conflicts: Vec<RepoPathBuf>,
}

impl<'a> CatchUp<'a> {
    pub fn new(repo: &'a Repo, whole: Selection) -> Self {
        Self { repo, whole, origins: BTreeMap::new(), patched: BTreeMap::new() }
    }

    /// Brings in the changes from `old_head` to HEAD, including any that hooks made. Returns the paths in
    /// conflict, whose entries stay as they are.
    pub fn run(&self, git: &Repo, old_head: Option<&str>, call: &Call) -> Result<Vec<RepoPathBuf>> {
        let git_dir = &self.repo.git_dir;
        let changes = git.changes(old_head, "HEAD", call)?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        while Instant::now() < deadline {
            if !wait_for_index(git_dir) {
                continue;
            }
            let staged = StagedFiles::of_user(self.repo, git, call)?;
            let IndexUpdates { mut entries, merged, conflicts } = self.plan(&changes, &staged, call)?;
            entries.extend(staged.store(merged.iter().map(|(path, file)| (path, Some(file))))?);
            if !self.whole.is_nothing() {
                let differing = git.staged_changes(Some("HEAD"), call)?.into_iter();
                entries.extend(
                    differing.filter(|it| self.whole.contains(&it.path)).map(|it| (it.path, it.before)),
                );
            }
            if staged.set(&entries, call)? {
                return git.refresh(call)?.succeeds().map(|_| conflicts);
            }
        }
        Err(Error::new(Code::Locked, "another git keeps it locked"))
    }

    /// Works out the new entries for the commit's `changes`. Nothing is written.
    pub fn plan(&self, changes: &[RawChange], staged: &StagedFiles<'_>, call: &Call) -> Result<IndexUpdates> {
        let in_index = |path: &RepoPathBuf| staged.entries.get(path).map(|entry| entry.blob);
        let by_path: BTreeMap<_, _> = changes.iter().map(|change| (&*change.path, change)).collect();
        let moved: BTreeSet<_> = self.origins.values().collect();
        let has_gone =
            |path: &RepoPath| by_path.get(path).is_some_and(|change| change.after.mode == Mode::NONE);
        let mut updates = IndexUpdates::default();
        for RawChange { path, before, after, .. } in
            changes.iter().filter(|change| !self.whole.contains(&change.path))
        {
            // A staged edit of a renamed file moves with it.
            let origin =
                self.origins.get(path).filter(|origin| has_gone(origin) && before.mode == Mode::NONE);
            let base = origin.map_or(*before, |origin| by_path[&**origin].before).if_present();
            let ours = in_index(path).or_else(|| in_index(origin?));
            let mut in_the_way = staged.files_under(path)?;
            in_the_way.extend(
                path.ancestors().map(RepoPathBuf::from).filter(|directory| in_index(directory).is_some()),
            );

            if in_index(path) == after.if_present() {
                continue;
            }
            if after.mode != Mode::NONE && !in_the_way.iter().all(|path| has_gone(path)) {
                updates.conflicts.push(path.clone());
            } else if ours == base || (after.mode == Mode::NONE && moved.contains(path)) {
                updates.entries.push((path.clone(), *after));
            } else if let Some(merged) = self.merge(path, [base, ours, after.if_present()], staged, call)? {
                updates.merged.push((path.clone(), merged));
            } else {
                updates.conflicts.push(path.clone());
            }
        }
        Ok(updates)
    }

    /// The file with both the staged edit and the commit's. `None` if there is no such file.
    fn merge(
        &self,
        path: &RepoPath,
        blobs: [Option<Blob>; 3],
        staged: &StagedFiles<'_>,
        call: &Call,
    ) -> Result<Option<FileContent>> {
        let [base, ours, committed] = blobs.map(|blob| blob.map(|blob| staged.read(path, blob)).transpose());
        let (Some(base), Some(ours), Some(committed)) = (base?, ours?, committed?) else { return Ok(None) };
        if !base.mode.has_type_of(committed.mode) || !ours.mode.has_type_of(committed.mode) {
            return Ok(None);
        }
        let mode = if ours.mode == base.mode { committed.mode } else { ours.mode };
        let is_text =
            mode.is_file() && ![&base, &ours, &committed].iter().any(|file| diff::is_binary(&file.bytes));
        let bytes = if base.bytes == ours.bytes {
            Some(committed.bytes)
        } else if base.bytes == committed.bytes {
            Some(ours.bytes)
        } else if is_text {
            diff::merge(&base.bytes, [&ours.bytes, &committed.bytes], Touching::Merge, self.repo, call)?
        } else {
            None
        };
        Ok(bytes.map(|bytes| FileContent { mode, bytes }).or_else(|| self.patched.get(path).cloned()))
    }
}

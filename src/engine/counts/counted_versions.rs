//! Which versions `git diff HEAD` compares, worked out from a status's entries. Everything here blocks.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::versions::{ContentRules, Version, Versions};
use crate::disk::{self, FileKind, Stat};
use crate::engine::attributes::conversion::Conversion;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::reader::Reader;
use crate::engine::request::StatusRequest;
use crate::error::Result;
use crate::git::{Blob, IndexEntry, Mode};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Entry, Kind, StatusCode};
use crate::text;

const ENTRIES_PER_BATCH: usize = 64;

impl Reader<'_> {
    /// A file that is gone or cannot be looked at is left out.
    pub(in crate::engine) fn untracked_versions(&self, paths: &[RepoPathBuf]) -> Result<Versions> {
        let versions = disk::in_parallel(paths, ENTRIES_PER_BATCH, |batch| {
            self.call.check()?;
            let mut cursor = AttributesCursor::new(self);
            let versions = |path: &RepoPathBuf| {
                let (on_disk, rules) =
                    (Some(self.stat_of_content(path)?), self.content_rules(path, &mut cursor));
                let mode = if on_disk?.kind == FileKind::Symlink { Mode::SYMLINK } else { Mode::FILE };
                Some((path.clone(), [None, Some(Version { mode, id: None, on_disk, in_index: None, rules })]))
            };
            Ok(batch.iter().filter_map(versions).collect())
        })?;
        Ok(versions.into_iter().collect())
    }

    /// The versions in the commit `head` and in the work tree. `None` if only git can tell.
    pub(in crate::engine) fn tracked_versions(
        &self,
        entries: &[Entry],
        head: Option<ObjectId>,
        request: &StatusRequest,
    ) -> Result<Option<Versions>> {
        // A status lists a staged submodule even where the config hides it from a diff.
        let is_staged_submodule = |entry: &Entry| {
            entry
                .tracked
                .as_ref()
                .is_some_and(|it| it.submodule.is_some() && it.index != StatusCode::Unchanged)
        };
        if request.query.ignore_submodules.is_none()
            && entries.iter().any(is_staged_submodule)
            && self.may_hide_submodules(head)
        {
            return Ok(None);
        }
        let found = disk::in_parallel(entries, ENTRIES_PER_BATCH, |batch| {
            self.call.check()?;
            let mut cursor = AttributesCursor::new(self);
            Ok(batch.iter().map(|entry| self.versions_of(entry, head, &mut cursor)).collect())
        })?;
        let mut versions = Versions::new();
        for (entry, found) in entries.iter().zip(found) {
            let Some([before, after]) = found else { return Ok(None) };
            // A path can be both the source of a rename and a file that is marked for adding.
            let old = versions.entry(entry.original_path().unwrap_or(&entry.path).clone()).or_default();
            old[0] = old[0].or(before);
            versions.entry(entry.path.clone()).or_default()[1] = after;
        }
        Ok(Some(versions))
    }

    /// The old version is that of the entry's original path, if it has one.
    fn versions_of(
        &self,
        entry: &Entry,
        head: Option<ObjectId>,
        cursor: &mut AttributesCursor<'_>,
    ) -> Option<[Option<Version>; 2]> {
        let (path, tracked) = (&entry.path, entry.tracked.as_ref()?);
        let details = tracked.details.as_ref()?;
        let is_unmerged = entry.kind == Kind::Unmerged;
        let staged = self.inputs.index.get(path);
        let before = match tracked.index {
            _ if is_unmerged => self.committed(head, path)?,
            // A status shows a missing file that is marked for adding as an empty one of HEAD's.
            StatusCode::Unchanged if staged.is_some_and(IndexEntry::is_intent_to_add) => None,
            _ => details.blob(0),
        };
        let rules = self.content_rules(path, cursor);
        let old_rules = entry.original_path().map_or(rules, |source| self.content_rules(source, cursor));
        let stored = |Blob { mode, id }, rules| Version::stored(mode, id, rules);
        let in_index = details.blob(1);
        let after = match details.mode_on_disk() {
            Mode::NONE => None,
            Mode::GITLINK if is_unmerged => return None,
            Mode::GITLINK => Some(stored(self.checked_out(entry, before, in_index)?, rules)),
            _ if tracked.worktree == StatusCode::Unchanged => {
                // Git reads a clean file in place of its blob. That matters if an edit has left its stat unchanged.
                let is_plain = |rules: ContentRules| rules.conversion == Conversion::None;
                let is_read = rules.is_some_and(is_plain)
                    && before.map(|it| it.id) != in_index.map(|it| it.id)
                    && staged.is_some_and(|it| !it.is_hidden());
                let on_disk = is_read
                    .then(|| self.stat_of_content(path))
                    .flatten()
                    .filter(|stat| stat.kind == FileKind::File);
                Some(Version { on_disk, ..stored(in_index?, rules) })
            }
            mode => {
                let on_disk = Some(self.stat_of_content(path)?);
                Some(Version { mode, id: None, on_disk, in_index: in_index.map(|blob| blob.id), rules })
            }
        };
        Some([before.map(|blob| stored(blob, old_rules)), after])
    }

    fn stat_of_content(&self, path: &RepoPath) -> Option<Stat> {
        self.root.directory.stat(path).ok().filter(|stat| stat.kind.has_content())
    }

    /// A submodule's commit. Only whether it equals another matters, so the null id stands for one that equals none.
    fn checked_out(&self, entry: &Entry, before: Option<Blob>, staged: Option<Blob>) -> Option<Blob> {
        let tracked = entry.tracked.as_ref()?;
        let is_submodule = |blob: &Blob| blob.mode == Mode::GITLINK;
        let staged = staged.filter(is_submodule);
        if staged.is_some() && !tracked.submodule?.commit_changed {
            return staged;
        }
        // Back at HEAD's commit, a submodule counts as changed only if git finds it dirty.
        if let Some(before) = before.filter(|before| is_submodule(before) && Some(*before) != staged) {
            self.repo.submodule_head(&entry.path, self.call).ok()?.filter(|id| *id != before.id)?;
        }
        Some(Blob { mode: Mode::GITLINK, id: self.inputs.index.hash_kind().null() })
    }

    /// False if neither the config nor `.gitmodules` can have set a submodule's `ignore` to `all`.
    fn may_hide_submodules(&self, head: Option<ObjectId>) -> bool {
        let config = &self.inputs.config;
        let is_setting = |key: &&[u8]| key.ends_with(b".ignore") || *key == b"diff.ignoresubmodules";
        let hides = |line: &[u8]| {
            line.to_ascii_lowercase().contains_str("ignore")
                && !["none", "untracked", "dirty"]
                    .iter()
                    .any(|value| line.trim_end().ends_with_str(value) && line.find_byteset("#;").is_none())
        };
        let file = RepoPath::new(b".gitmodules");
        let in_file = match self
            .stat_of_content(file)
            .filter(|stat| stat.kind == FileKind::File && stat.size < 1 << 20)
        {
            Some(stat) => self.root.read(file, &stat).is_none_or(|text| text.lines().any(hides)),
            None => {
                self.root.directory.stat(file).is_ok()
                    || self.inputs.index.get(file).is_some()
                    || self.committed(head, file) != Some(None)
            }
        };
        in_file
            || config
                .keys()
                .filter(is_setting)
                .any(|key| config.get(key).is_some_and(|value| &**value == b"all"))
    }

    /// The file or submodule that a commit has at `path`, if any. `None` if only git can tell.
    #[expect(clippy::option_option, reason = "the outer one is the engine's way to leave an answer to git")]
    fn committed(&self, commit: Option<ObjectId>, path: &RepoPath) -> Option<Option<Blob>> {
        let Some(commit) = commit else { return Some(None) };
        let key = text::digest(&(commit, path));
        if let Some(known) = self.caches.committed.get(&key) {
            return Some(known);
        }
        let objects = self.repo.local_objects();
        let found = objects.entry_at(objects.tree_of_commit(&commit)?, path)?;
        let found = found.filter(|blob| blob.mode != Mode::TREE);
        self.caches.committed.insert(key, found);
        Some(found)
    }
}

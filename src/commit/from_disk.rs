//! Stores the selected files as they are on disk, as `git add` would.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::SystemTime;

use super::committer::Committer;
use super::plan::NewEntry;
use crate::call::Call;
use crate::disk::{self, Directory, FileKind, Stat};
use crate::engine::{Conversion, FileAttributes};
use crate::error::{Error, IoContext, Result};
use crate::git::{Blob, CleanFile, ContentId, Index, IndexEntry, Mode, Selection, is_withheld_warning};
use crate::probe::Probe;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Entry, IgnoreSubmodules, Kind, StatusCode, StatusOptions};

/// A larger file is left to git, which streams it.
const IN_MEMORY_BYTES: u64 = 16 << 20;
/// How many files are worth a thread.
const BATCH: usize = 16;

/// What a status of the selected paths has found.
#[derive(Default)]
pub struct DiskChanges {
    /// Each path that differs between HEAD, the index and the disk, as it is on disk.
    pub entries: Vec<(RepoPathBuf, NewEntry)>,

    /// Submodules with work that no commit here can hold.
    pub with_work_inside: Vec<RepoPathBuf>,
    pub warnings: Vec<String>,
}

impl Committer<'_> {
    /// Reads and stores what has changed among `selection`, except at the `excluded` paths.
    pub fn read_disk(
        &mut self,
        selection: &Selection,
        excluded: &Selection,
        submodules: IgnoreSubmodules,
    ) -> Result<DiskChanges> {
        let call = &self.step();
        let options =
            StatusOptions { ignore_submodules: Some(submodules), ..StatusOptions::without_renames(None) };
        let mut status = self.engine.entries_in(selection.clone(), &options, call)?;
        status.entries.retain(|entry| !excluded.contains(entry.path.without_slash()));
        let index = self.index_at(status.entries.iter().map(|entry| entry.path.without_slash()))?;
        self.plan.left_out = self.leave_out_local_files(&mut status.entries, selection, &index)?;
        let root = Directory::open(&self.repo.root).during("open", &self.repo.root)?;

        let mut found = DiskChanges::default();
        let mut entries = BTreeMap::new();
        let mut to_read = BTreeMap::new();
        for Entry { path: listed, tracked, kind, .. } in &status.entries {
            let path = RepoPathBuf::from(listed.without_slash());
            if listed.ends_with(b"/") {
                // Git cannot stage a repository that has no commit, so the null id stands for that.
                let id = self.repo.submodule_head(&path, call)?.unwrap_or(index.hash_kind().null());
                entries.insert(path, Some(Blob { mode: Mode::GITLINK, id }).into());
                continue;
            }
            let has_work_inside =
                tracked.as_ref().and_then(|it| it.submodule).is_some_and(|it| it.modified || it.untracked);
            found.with_work_inside.extend(has_work_inside.then(|| path.clone()));
            // In a conflict the codes are those of the two sides, and say nothing of the file.
            let stat =
                match tracked.as_ref().filter(|_| *kind != Kind::Unmerged).map(|tracked| tracked.worktree) {
                    Some(StatusCode::Deleted) => None,
                    Some(StatusCode::Unchanged) => {
                        entries.insert(path.clone(), index.staged_blob(&path).into());
                        continue;
                    }
                    _ => disk::if_present(root.stat(&path))
                        .during("look at", &path.on_disk(&self.repo.root))?,
                };
            match stat {
                None => drop(entries.insert(path, None.into())),
                // A sandbox masks a name by mounting a device on it. That says nothing of the file behind.
                Some(stat) if stat.kind == FileKind::Special => {
                    entries.extend(tracked.as_ref().map(|_| (path.clone(), index.staged_blob(&path).into())));
                }
                Some(stat) => drop(to_read.insert(path, stat)),
            }
        }
        // A status passes over a file that is assumed unchanged, but whoever names it means it.
        for path in selection.paths().filter(|path| {
            index.get(path).is_some_and(|entry| entry.value().is_assumed_unchanged && entry.mode().is_blob())
        }) {
            let stat =
                root.stat(path).ok().filter(|stat| matches!(stat.kind, FileKind::File | FileKind::Symlink));
            to_read.extend(stat.map(|stat| (path.to_owned(), stat)));
        }
        entries.extend(self.store_files(&root, &index, &to_read, call)?);
        found.entries = entries.into_iter().collect();
        found.warnings = status
            .warnings
            .iter()
            .filter(|warning| !is_withheld_warning(warning))
            .map(|warning| String::from_utf8_lossy(warning).into_owned())
            .collect();
        Ok(found)
    }

    /// Fails on a named path that git has no file at. Otherwise a commit would silently lack a mistyped or an ignored one.
    pub fn check_known(&self, selection: &Selection, found: &DiskChanges) -> Result<()> {
        let named = || selection.paths().filter(|path| !path.is_empty());
        let index = self.index_at(named())?;
        let changed = Selection::exactly(
            found
                .entries
                .iter()
                .map(|(path, _)| path)
                .chain(&self.plan.left_out)
                .map(|path| path.without_slash().into()),
        );
        let is_known = |path: &&RepoPath| changed.touches(path) || index.tracks(path, false);
        let Some(path) = named().find(|path| !is_known(path)) else { return Ok(()) };
        let problem = "It is missing, ignored, empty or inside another repository.";
        Err(Error::invalid(format!("Invalid `paths`: git has no file at {path}. {problem}")).at(path))
    }

    /// `files` have the stats that they had before any was read.
    fn store_files(
        &self,
        root: &Directory,
        index: &Index,
        files: &BTreeMap<RepoPathBuf, Stat>,
        call: &Call,
    ) -> Result<Vec<(RepoPathBuf, NewEntry)>> {
        let Self { repo, engine, .. } = *self;
        let inputs = engine.inputs(call)?;
        // Only git refuses a conversion of line endings that a checkout would not undo.
        let checks_line_endings = inputs.config.boolean("core.safecrlf", false) == Some(true);
        let is_for_git = |(stat, attributes): (&Stat, &FileAttributes)| match stat.kind {
            FileKind::File if attributes.conversion == Conversion::Other => true,
            FileKind::File => {
                stat.size > IN_MEMORY_BYTES
                    || (checks_line_endings && attributes.conversion != Conversion::None)
            }
            kind => kind != FileKind::Symlink,
        };
        let described = files.iter().zip(engine.attributes_of(files.keys(), call)?);
        let (for_git, own): (Vec<_>, Vec<_>) =
            described.partition(|((_, stat), attributes)| is_for_git((stat, attributes)));

        let objects = repo.object_writer(call)?;
        let store = |&((path, stat), attributes): &((&RepoPathBuf, &Stat), FileAttributes)| {
            let file = &path.on_disk(&repo.root);
            let is_settled = stat.settled_by(SystemTime::now());
            let Some(bytes) = disk::if_present(read(root, path, stat)).during("read", file)? else {
                return Ok((path.clone(), None.into()));
            };
            let mode =
                inputs.settings.mode_on_disk(index.get(path).map_or(Mode::NONE, IndexEntry::mode), stat);
            let content =
                if mode.is_file() { attributes.to_blob(repo, path, &bytes, call)? } else { (&*bytes).into() };
            let blob = objects.blob(mode, &content)?;
            let clean = match () {
                () if is_settled => CleanFile::WithStat(*stat),
                () if content.len() == bytes.len() => CleanFile::WithBytes(ContentId(blob.id)),
                () => CleanFile::WithBytes(ContentId::of(objects.kind, &bytes).during("hash", file)?),
            };
            Ok((path.clone(), NewEntry { blob: Some(blob), file: Some(clean) }))
        };
        let mut stored = disk::in_parallel(&own, BATCH, |batch| batch.iter().map(store).collect())?;
        objects.flush()?;
        if !for_git.is_empty() {
            stored.extend(
                self.store_by_git(&for_git.into_iter().map(|(file, _)| file).collect::<Vec<_>>(), call)?,
            );
        }
        Ok(stored)
    }

    /// Has git stage the files in a copy of the index, where the staged entry decides their line endings and modes.
    fn store_by_git(
        &self,
        files: &[(&RepoPathBuf, &Stat)],
        call: &Call,
    ) -> Result<Vec<(RepoPathBuf, NewEntry)>> {
        let mut probe = Probe::new(self.repo, None, call)?;
        let mut known_by = Vec::new();
        for &(path, stat) in files {
            known_by.push(if stat.settled_by(SystemTime::now()) {
                Some(CleanFile::WithStat(*stat))
            } else {
                probe.look(path, u64::MAX)?.state.content().map(CleanFile::WithBytes)
            });
        }
        let (private, _file) = self.repo.with_index_copy(&self.repo.scratch)?;
        let paths = || files.iter().map(|(path, _)| *path);
        private.stage_files(&paths().map(|path| &**path).collect::<Vec<_>>(), call)?;
        let staged = private.index_covering(&Selection::exactly(paths().cloned()), call)?;
        let blob_of =
            |path| staged.staged_blob(path).or_else(|| staged.staged_blob(&staged.in_known_case(path)));
        Ok(paths()
            .zip(known_by)
            .map(|(path, file)| (path.clone(), NewEntry { blob: blob_of(path), file }))
            .collect())
    }
}

fn read(root: &Directory, path: &RepoPath, stat: &Stat) -> std::io::Result<Vec<u8>> {
    if stat.kind == FileKind::Symlink {
        return root.read_link(path);
    }
    let mut bytes = Vec::new();
    root.open_file(path)?.read_to_end(&mut bytes).map(|_| bytes)
}

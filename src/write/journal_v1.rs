//! Reads a journal of version 1, and turns it into one of today's.

use std::path::Path;

use serde::Deserialize;

use super::directories;
use super::files::look;
use super::folder::Folder;
use super::journal::{FileStep, Journal};
use super::slot;
use crate::call::Call;
use crate::disk;
use crate::disk::record::{self, LoadedRecord};
use crate::error::{IoContext, Result};
use crate::git::{Blob, ContentId, EntryChange, EntryValue, Mode, RefChange, Repo, remove_abandoned_locks};
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JournalV1 {
    work_tree: Text,
    change: RefChange,
    files: Vec<FileV1>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileV1 {
    number: usize,
    path: RepoPathBuf,
    old: VersionV1,
    new: VersionV1,
    #[serde(rename = "isRespelling")]
    is_case_rename: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionV1 {
    mode: Mode,
    id: ContentId,
    skips_worktree: bool,
    on_disk: PathState,
}

/// `None` unless the file is a whole journal of version 1.
pub(super) fn load(file: &Path) -> Result<Option<JournalV1>> {
    Ok(match record::load::<JournalV1>(file, u64::MAX)? {
        LoadedRecord::Whole(journal) if journal.files.iter().all(|file| file.path.is_safe()) => Some(journal),
        _ => None,
    })
}

impl VersionV1 {
    fn entries(self) -> Vec<EntryValue> {
        let blob = Blob { mode: self.mode, id: self.id.0 }.if_present();
        Vec::from_iter(
            blob.map(|blob| EntryValue { skips_worktree: self.skips_worktree, ..EntryValue::plain(blob) }),
        )
    }
}

impl JournalV1 {
    pub fn without_files(&self) -> Journal {
        Journal { work_tree: self.work_tree.clone(), change: Some(self.change.clone()), ..Journal::default() }
    }

    /// Copies its files into slots, and only then replaces it, so that a kill meanwhile leaves it whole.
    pub fn migrate(self, repo: &Repo, folder: &mut Folder, call: &Call) -> Result<Journal> {
        // That version had git write the index, so a kill can have left git's own lock.
        remove_abandoned_locks(&[repo.index_lock_file()], &repo.common_dir, call)?;
        let mut journal = Journal { id: disk::random_name()?, ..self.without_files() };
        let mut tree = Probe::new(repo, None, call)?;
        let mut submodules = Vec::new();
        for FileV1 { number, path, old, new, is_case_rename } in self.files {
            let waiting = path.on_disk(&folder.path.join("new"));
            let displaced = folder.path.join("old").join(number.to_string());
            let has_file = |file: &Path| file.symlink_metadata().is_ok_and(|found| !found.is_dir());
            // Between file systems that version copied, so a file can be both waiting and in place, or half copied.
            let has_room = has_file(&displaced) || old.on_disk == PathState::Absent;
            let is_copied = has_room && !is_case_rename && look(&mut tree, &path)? == new.on_disk;
            let half_copied = format!(".gitkeel-{:032x}.tmp", xxhash_rust::xxh3::xxh3_128(path.name()));
            let _ = tree.cursor.locate(&path).and_then(|(directory, _)| directory.remove_file(half_copied));

            let mut area = 0;
            let sources = [Some(&waiting).filter(|_| !is_copied), Some(&displaced)];
            for (source, name) in
                sources.into_iter().zip([journal.new_slot(number), journal.old_slot(number)])
            {
                area =
                    slot::fill(folder, &mut tree.cursor, &repo.root, (&path, &name), &journal.id, |slot| {
                        source
                            .filter(|source| has_file(source))
                            .map_or(Ok(()), |source| slot.copy_in(source).during("copy", source))
                    })?;
            }
            if [old, new].iter().any(|version| version.on_disk != PathState::Absent) {
                journal.files.push(FileStep {
                    number,
                    path: path.clone(),
                    old: old.on_disk,
                    new: new.on_disk,
                    area,
                });
            }
            if (old.mode == Mode::GITLINK) != (new.mode == Mode::GITLINK) && !new.skips_worktree {
                submodules.push((path.clone(), new.mode == Mode::GITLINK));
            }
            journal
                .index
                .changes
                .insert(path, EntryChange { old: old.entries(), new: new.entries(), file: None });
        }
        // It did not record directories. Each that a new file needs may be its own, and goes again only if it is empty.
        journal.directories = directories::implied_by(&journal.files, &submodules, |_| Ok(None))?;
        journal.save(&folder.journal_file()).map(|()| journal)
    }
}

//! Decides which stat data an entry may have, since git calls a file clean by that alone. Everything here blocks.

use super::entry::{EntryValue, IndexEntry, StatData};
use crate::call::Call;
use crate::disk::{Directory, FileKind, Stat};
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Repo};
use crate::repo_path::RepoPath;

/// How to know a file that is clean, though a conversion may make its bytes differ from its blob's.
#[derive(Clone, Copy)]
pub enum CleanFile {
    /// It still has this stat, which had settled before it was read.
    WithStat(Stat),
    /// Its raw bytes have this id.
    WithBytes(ContentId),
}

pub(super) struct Refresher<'a> {
    root: Directory,
    call: &'a Call,
}

impl<'a> Refresher<'a> {
    /// How many files are worth a thread.
    pub const BATCH: usize = 64;

    pub fn new(repo: &Repo, call: &'a Call) -> Result<Self> {
        Ok(Self { root: Directory::open(&repo.root).during("open", &repo.root)?, call })
    }

    /// The stat of the file at `path`, if the file is what `value` stands for.
    pub fn stat_if_clean(
        &self,
        path: &RepoPath,
        value: EntryValue,
        file: Option<CleanFile>,
    ) -> Result<Option<StatData>> {
        self.call.check()?;
        let (Some(blob), 0, Ok(stat)) = (value.content(), value.stage, self.root.stat(path)) else {
            return Ok(None);
        };
        let is_clean = match file.unwrap_or(CleanFile::WithBytes(blob)) {
            CleanFile::WithStat(known) => known == stat,
            CleanFile::WithBytes(id) => self.has_bytes(path, &stat, id),
        };
        Ok(is_clean.then(|| StatData::of(&stat)))
    }

    /// Whether the file of a racy entry has its recorded stat, but perhaps other content. Only the old index's time
    /// has kept git from trusting that stat.
    pub fn hides_edit(&self, entry: IndexEntry<'_>) -> Result<bool> {
        self.call.check()?;
        let (Some(blob), Ok(stat)) = (entry.value().content(), self.root.stat(entry.path)) else {
            return Ok(false);
        };
        let [recorded, now] = [entry.stat(), StatData::of(&stat)].map(|stat| (stat.size, stat.mtime.0));
        Ok(recorded == now && !self.has_bytes(entry.path, &stat, blob))
    }

    fn has_bytes(&self, path: &RepoPath, stat: &Stat, id: ContentId) -> bool {
        let kind = id.0.kind();
        let found = match stat.kind {
            FileKind::Symlink => {
                self.root.read_link(path).and_then(|target| ContentId::of(kind, &target)).map(Some)
            }
            FileKind::File => self
                .root
                .open_file(path)
                .and_then(|file| ContentId::of_copy(kind, stat.size, file, std::io::sink(), self.call)),
            FileKind::Directory | FileKind::Special => Ok(None),
        };
        found.is_ok_and(|found| found == Some(id))
    }
}

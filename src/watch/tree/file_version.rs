//! Tells one version of a file from another, in eight bytes. Everything here blocks.

use std::hash::BuildHasher;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::fast::FixedState;

use crate::disk::{self, FileKind, Stamp, Stat};

const MAX_HASHED_BYTES: u64 = 1 << 20;
/// Set in every version, which is thus never zero.
const PRESENT: NonZeroU64 = NonZeroU64::MIN;
const HAS_CONTENT: u64 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VersionDetail {
    /// The stat alone, which is enough where an event reports each write. That is never so for a file with several links.
    Stamp,
    /// The stat, and also the content of a file so new that another write could leave its stat unchanged.
    ContentIfRacy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileVersion(NonZeroU64);

impl FileVersion {
    pub fn of(stat: &Stat, detail: VersionDetail, file: impl FnOnce() -> PathBuf) -> Self {
        if (detail == VersionDetail::ContentIfRacy || stat.has_other_names)
            && stat.kind == FileKind::File
            && !stat.settled_by(SystemTime::now())
        {
            return Self::with_content(stat, &file());
        }
        Self(PRESENT | (FixedState::default().hash_one(Stamp::from(stat)) & !HAS_CONTENT))
    }

    fn with_content(stat: &Stat, file: &Path) -> Self {
        let content = disk::read_start(file, MAX_HASHED_BYTES).ok();
        Self(PRESENT | HAS_CONTENT | FixedState::default().hash_one((Stamp::from(stat), content)))
    }

    /// Whether the file has changed between this version and a later one.
    pub fn differs_from(self, later: Self, file: impl FnOnce() -> PathBuf) -> bool {
        let has_content = |version: Self| version.0.get() & HAS_CONTENT != 0;
        if has_content(self) && !has_content(later) {
            let file = file();
            return !Stat::of(&file).is_ok_and(|stat| Self::with_content(&stat, &file) == self);
        }
        self != later
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::FileTime;

    #[test]
    fn a_write_that_leaves_a_racy_stamp_as_it_was_is_a_change() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().join("file");
        std::fs::write(&file, "1").unwrap();
        let stat = Stat::of(&file).unwrap();
        let racy = Stat { ctime: FileTime { seconds: i64::from(u32::MAX), nanoseconds: 0 }, ..stat };
        let version = || FileVersion::of(&racy, VersionDetail::ContentIfRacy, || file.clone());
        let first = version();
        let settled = FileVersion::of(&stat, VersionDetail::Stamp, || file.clone());
        assert!(!first.differs_from(version(), || file.clone()));
        assert!(!FileVersion::with_content(&stat, &file).differs_from(settled, || file.clone()));
        std::fs::write(&file, "2").unwrap();
        assert!(first.differs_from(version(), || file.clone()));
    }
}

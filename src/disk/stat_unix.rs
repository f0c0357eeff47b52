//! A file's stat on Unix.

use std::fs::File;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use rustix::fs::AtFlags;

use super::{FileTime, Stat};

impl Stat {
    /// A symlink at `path` is not followed.
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from(&rustix::fs::lstat(path)?))
    }

    /// Of what a symlink at `path` leads to.
    pub fn of_target(path: &Path) -> io::Result<Self> {
        Ok(Self::from(&rustix::fs::stat(path)?))
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        Ok(Self::from(&rustix::fs::fstat(file)?))
    }

    /// As `of`, for one name in `directory`.
    pub fn of_entry(directory: &Dir, name: &Path) -> io::Result<Self> {
        Ok(Self::from(&rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)?))
    }
}

impl From<&rustix::fs::Stat> for Stat {
    #[allow(
        clippy::cast_lossless,
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        clippy::unnecessary_cast,
        reason = "the fields' types differ between systems"
    )]
    fn from(stat: &rustix::fs::Stat) -> Self {
        Self {
            kind: rustix::fs::FileType::from_raw_mode(stat.st_mode).into(),
            permissions: stat.st_mode as u32 & 0o7777,
            size: stat.st_size as u64,
            mtime: FileTime { seconds: stat.st_mtime as i64, nanoseconds: stat.st_mtime_nsec as u32 },
            ctime: FileTime { seconds: stat.st_ctime as i64, nanoseconds: stat.st_ctime_nsec as u32 },
            inode: stat.st_ino as u64,
            uid: stat.st_uid,
            gid: stat.st_gid,
            has_other_names: stat.st_nlink > 1,
        }
    }
}

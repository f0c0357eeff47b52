//! Stats many names in one directory without resolving the directory's path for each.

use std::io;
use std::path::Path;

/// What git's index would record of a file: the low 32 bits of each.
#[derive(PartialEq, Eq)]
pub struct SizeAndTime {
    pub size: u32,
    pub modified_seconds: u32,
}

#[cfg(unix)]
pub struct Directory(std::os::fd::OwnedFd);

#[cfg(unix)]
impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        use rustix::fs::{Mode, OFlags};
        Ok(Self(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?))
    }

    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "git truncates them too")]
    pub fn stat(&self, name: &[u8]) -> io::Result<SizeAndTime> {
        let stat = rustix::fs::statat(&self.0, name, rustix::fs::AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(SizeAndTime { size: stat.st_size as u32, modified_seconds: stat.st_mtime as u32 })
    }
}

#[cfg(windows)]
pub struct Directory(std::path::PathBuf);

#[cfg(windows)]
impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(path.to_owned()))
    }

    #[expect(clippy::cast_possible_truncation, reason = "git truncates them too")]
    pub fn stat(&self, name: &[u8]) -> io::Result<SizeAndTime> {
        let metadata = crate::path::on_disk(&self.0, name).symlink_metadata()?;
        let modified = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        Ok(SizeAndTime { size: metadata.len() as u32, modified_seconds: modified.as_secs() as u32 })
    }
}

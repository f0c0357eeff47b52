//! What `lstat` says of a path, in the terms that git's index uses on each system.

use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// File times come from a clock that can lag the system's by this much.
pub const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same, where a file system keeps whole seconds only.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    /// A FIFO, a socket or a device.
    Special,
}

impl FileKind {
    pub fn is_directory(self) -> bool {
        self == Self::Directory
    }

    /// Whether git can track it.
    pub fn has_content(self) -> bool {
        matches!(self, Self::File | Self::Symlink)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: u32,
}

impl FileTime {
    /// Whether any write made after `moment` must give a file a later time than this.
    pub fn settled_by(self, moment: SystemTime) -> bool {
        let tick = if self.nanoseconds == 0 { COARSE_CLOCK_TICK } else { CLOCK_TICK };
        self < Self::from(moment - tick)
    }
}

impl From<SystemTime> for FileTime {
    fn from(time: SystemTime) -> Self {
        let since_epoch = time.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { seconds: since_epoch.as_secs().cast_signed(), nanoseconds: since_epoch.subsec_nanos() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stat {
    pub kind: FileKind,
    pub permissions: u32,
    pub size: u64,
    pub mtime: FileTime,
    /// On Windows, as in git, the time of creation.
    pub ctime: FileTime,
    pub inode: u64,
    pub uid: u32,
    pub gid: u32,
    /// Whether it has several hard links. Stable Rust cannot tell on Windows.
    pub has_other_names: bool,
}

impl Stat {
    pub fn of(path: &Path) -> io::Result<Self> {
        #[cfg(unix)]
        return Ok(Self::from(&rustix::fs::lstat(path)?));
        #[cfg(windows)]
        return Ok(Self::from(&path.symlink_metadata()?));
    }

    /// Whether any write made after `moment` must give the file another stat.
    pub fn settled_by(&self, moment: SystemTime) -> bool {
        if cfg!(windows) { self.mtime } else { self.ctime }.settled_by(moment)
    }
}

#[cfg(unix)]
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

#[cfg(windows)]
impl From<&std::fs::Metadata> for Stat {
    fn from(metadata: &std::fs::Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_symlink() => FileKind::Symlink,
            kind if kind.is_dir() => FileKind::Directory,
            _ => FileKind::File,
        };
        Self {
            kind,
            permissions: if metadata.permissions().readonly() { 0o444 } else { 0o644 },
            size: metadata.len(),
            mtime: metadata.modified().unwrap_or(UNIX_EPOCH).into(),
            ctime: metadata.created().unwrap_or(UNIX_EPOCH).into(),
            inode: 0,
            uid: 0,
            gid: 0,
            has_other_names: false,
        }
    }
}

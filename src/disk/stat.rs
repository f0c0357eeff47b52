//! What `lstat` says of a path, in the same terms on every system.

#[cfg_attr(unix, path = "stat_unix.rs")]
#[cfg_attr(windows, path = "stat_windows.rs")]
pub(super) mod system;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// File times come from a clock that can lag the system's by this much.
const CLOCK_TICK: Duration = Duration::from_millis(20);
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

/// Returns once every later write gives a file a time of `moment` or more. It blocks for a tick at most.
pub fn wait_for_file_clock(moment: SystemTime) {
    #[cfg(target_os = "linux")]
    let has_passed = || {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
        FileTime { seconds: now.tv_sec, nanoseconds: now.tv_nsec.try_into().unwrap_or(0) } >= moment.into()
    };
    #[cfg(not(target_os = "linux"))]
    let has_passed = || false;
    while !has_passed() && moment.elapsed().is_ok_and(|elapsed| elapsed < CLOCK_TICK) {
        std::thread::sleep(CLOCK_TICK / 100);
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
    /// The last change of the content or the metadata, which a program that puts `mtime` back moves too.
    pub ctime: FileTime,
    /// Git for Windows records this in place of `ctime`.
    #[cfg(windows)]
    pub created: FileTime,
    /// On Windows, the file id.
    pub inode: u64,
    pub uid: u32,
    pub gid: u32,
    /// Whether it has several hard links. Always false on Windows, whose listings do not tell.
    pub has_other_names: bool,
}

impl Stat {
    /// Whether any write made after `moment` must give the file another stat.
    pub fn settled_by(&self, moment: SystemTime) -> bool {
        self.ctime.settled_by(moment)
    }
}

//! Telling from metadata alone whether files have changed.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// File times come from a clock that can lag the system's by this much.
pub const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same, where a file system keeps whole seconds only.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub modified: SystemTime,
    changed: Duration,
    size: u64,
    inode: u64,
}

impl Stamp {
    /// Follows symlinks. `None` if there is nothing to be seen at `path`.
    pub fn of(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::from)
    }

    /// Whether the file has changed since `moment`, though its modification time says otherwise.
    pub fn hides_change_since(&self, moment: SystemTime) -> bool {
        self.modified < moment && UNIX_EPOCH + self.changed >= moment
    }

    /// Whether any write made after `moment` must give the file another stamp.
    fn settled_by(&self, moment: SystemTime) -> bool {
        let tick = if self.changed.subsec_nanos() == 0 { COARSE_CLOCK_TICK } else { CLOCK_TICK };
        self.changed + tick < moment.duration_since(UNIX_EPOCH).unwrap_or_default()
    }
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let modified = metadata.modified().unwrap_or(UNIX_EPOCH);
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            let seconds = metadata.ctime().try_into().unwrap_or_default();
            (Duration::new(seconds, metadata.ctime_nsec().try_into().unwrap_or_default()), metadata.ino())
        };
        #[cfg(windows)]
        let (changed, inode) = (modified.duration_since(UNIX_EPOCH).unwrap_or_default(), 0);
        Self { modified, changed, size: metadata.len(), inode }
    }
}

/// The stamps of the files that something was worked out from.
#[derive(Clone, Default)]
pub struct Stamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    settled: bool,
}

impl Stamps {
    /// `read_at` is a moment no later than the reading of the files' content.
    pub fn take(paths: impl IntoIterator<Item = PathBuf>, read_at: SystemTime) -> Self {
        let stamped = |path: PathBuf| (Stamp::of(&path), path);
        let files: Vec<_> = paths.into_iter().map(stamped).map(|(stamp, path)| (path, stamp)).collect();
        let settled = files.iter().filter_map(|(_, stamp)| *stamp).all(|stamp| stamp.settled_by(read_at));
        Self { files, settled }
    }

    /// True only if no file has changed. False can also mean that it is too soon to tell.
    pub fn hold(&self) -> bool {
        self.settled && !self.differ()
    }

    /// True only if a file has changed.
    pub fn differ(&self) -> bool {
        self.files.iter().any(|(path, stamp)| Stamp::of(path) != *stamp)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_hold_only_for_settled_unchanged_files() {
        let dir = tempfile::tempdir().unwrap();
        let paths = [dir.path().join("present"), dir.path().join("absent")];
        let before_the_write = SystemTime::now();
        std::fs::write(&paths[0], "1").unwrap();

        let too_soon = Stamps::take(paths.clone(), before_the_write);
        assert!(!too_soon.hold() && !too_soon.differ());

        let settled = Stamps::take(paths.clone(), SystemTime::now() + 2 * COARSE_CLOCK_TICK);
        assert!(settled.hold());
        std::fs::write(&paths[1], "").unwrap();
        assert!(!settled.hold() && settled.differ());
    }
}

//! Telling from metadata alone whether files have changed.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::{FileTime, Stat};

const MAX_COMPARED_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub modified: SystemTime,
    changed: Duration,
    size: u64,
    inode: u64,
}

impl Stamp {
    /// Follows symlinks. `None` if there is nothing to be seen at `path`.
    pub fn of(path: &Path) -> Option<Self> {
        Stat::of_target(path).ok().as_ref().map(Self::from)
    }

    /// Where a file system keeps whole seconds only, a change that may be later than `moment` counts.
    pub fn changed_since(&self, moment: SystemTime) -> bool {
        if self.changed.subsec_nanos() == 0 {
            !self.settled_by(moment)
        } else {
            UNIX_EPOCH + self.changed >= moment
        }
    }

    /// Changes whenever the stamp does, and reads the same in every release.
    pub fn summary(&self) -> String {
        format!("{} {} {}", self.size, self.inode, self.changed.as_nanos())
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn inode(&self) -> u64 {
        self.inode
    }

    /// Whether any write made after `moment` must give the file another stamp.
    pub fn settled_by(&self, moment: SystemTime) -> bool {
        FileTime::from(UNIX_EPOCH + self.changed).settled_by(moment)
    }
}

impl From<&Stat> for Stamp {
    fn from(stat: &Stat) -> Self {
        let since_epoch =
            |time: FileTime| Duration::new(time.seconds.try_into().unwrap_or_default(), time.nanoseconds);
        Self {
            modified: UNIX_EPOCH + since_epoch(stat.mtime),
            changed: since_epoch(stat.ctime),
            size: stat.size,
            inode: stat.inode,
        }
    }
}

/// The stamps of some files, taken before they are read, to tell later whether the result is still current.
#[derive(Default)]
pub struct Stamps(Vec<(PathBuf, Option<Stamp>, Doubt)>);

/// A file written within the last clock tick could be written again without getting a new stamp.
enum Doubt {
    None,
    UnlessContentIs(Vec<u8>),
    Lasting,
}

impl Stamps {
    pub fn take(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let now = SystemTime::now();
        let stamped = |path: PathBuf| {
            let stamp = Stamp::of(&path);
            let doubt = match stamp {
                Some(stamp) if !stamp.settled_by(now) && path.is_file() => {
                    content(&path).map_or(Doubt::Lasting, Doubt::UnlessContentIs)
                }
                _ => Doubt::None,
            };
            (path, stamp, doubt)
        };
        // The null device is the usual way to say "no file", and every write to it can change its stamp.
        Self(paths.into_iter().filter(|path| path != Path::new("/dev/null")).map(stamped).collect())
    }

    /// The stamps of files that have been read since `began`. `None` if one may have changed after that.
    pub fn take_afterwards(paths: impl IntoIterator<Item = PathBuf>, began: SystemTime) -> Option<Self> {
        let stamps = Self::take(paths);
        let is_older = |stamp: &Stamp| stamp.settled_by(began);
        stamps.0.iter().all(|(_, stamp, _)| stamp.as_ref().is_none_or(is_older)).then_some(stamps)
    }

    pub fn and(mut self, mut other: Self) -> Self {
        self.0.append(&mut other.0);
        self
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().map(|(path, ..)| path)
    }

    /// True only if no file has changed. False can also mean that there is no telling.
    pub fn are_current(&self) -> bool {
        let is_settled = |(path, _, doubt): &(PathBuf, _, Doubt)| match doubt {
            Doubt::None => true,
            Doubt::UnlessContentIs(earlier) => content(path).as_ref() == Some(earlier),
            Doubt::Lasting => false,
        };
        !self.differ() && self.0.iter().all(is_settled)
    }

    /// True only if a file has changed.
    pub fn differ(&self) -> bool {
        self.0.iter().any(|(path, stamp, _)| Stamp::of(path) != *stamp)
    }
}

fn content(path: &Path) -> Option<Vec<u8>> {
    super::read_start(path, MAX_COMPARED_BYTES as u64)
        .ok()
        .filter(|content| content.len() < MAX_COMPARED_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_are_current_until_a_file_appears_or_changes_however_soon() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("file");
        for round in 0..200 {
            let stamps = Stamps::take([path.clone()]);
            assert!(stamps.are_current());
            std::fs::write(&path, [round]).unwrap();
            assert!(!stamps.are_current());
        }
    }
}

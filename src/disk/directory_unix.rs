//! An open directory, in which names are looked up without resolving the directory's path for each.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::names::Gathered;
use super::{FileKind, Names, Stat};

const TO_LIST: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
/// Opening a FIFO must not wait for a writer.
const TO_READ: OFlags = OFlags::NONBLOCK.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

pub struct Directory(OwnedFd);

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, TO_LIST, Mode::empty())?))
    }

    /// Opens a directory at any depth below this one. A symlink at `path` is `NotADirectory`.
    pub fn open_below(&self, path: &[u8]) -> io::Result<Self> {
        let path = if path.is_empty() { b"." } else { path };
        match fs::openat(&self.0, path, TO_LIST | OFlags::NOFOLLOW, Mode::empty()) {
            Err(Errno::LOOP) => Err(io::ErrorKind::NotADirectory.into()),
            opened => Ok(Self(opened?)),
        }
    }

    /// Opens a file for reading, and fails for a symlink.
    pub fn open_file(&self, path: &[u8]) -> io::Result<File> {
        Ok(fs::openat(&self.0, path, TO_READ | OFlags::NOFOLLOW, Mode::empty())?.into())
    }

    pub fn read_link(&self, path: &[u8]) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(&self.0, path, Vec::new())?.into_bytes())
    }

    /// A symlink at `path` is not followed.
    pub fn stat(&self, path: &[u8]) -> io::Result<Stat> {
        Ok(Stat::from(&fs::statat(&self.0, path, AtFlags::SYMLINK_NOFOLLOW)?))
    }

    /// A listing holds no stat here, so this is `stat`.
    pub fn listed_stat(&self, name: &[u8]) -> io::Result<Stat> {
        self.stat(name)
    }

    pub fn own_stat(&self) -> io::Result<Stat> {
        Ok(Stat::from(&fs::fstat(&self.0)?))
    }

    /// Lists the directory. Call it only once, since a second call would read on from where the first ended.
    pub fn list(&self) -> io::Result<Names> {
        let mut names = Gathered::default();
        self.for_each_entry(|name, kind| {
            let kind = match kind {
                _ if matches!(name, b"." | b"..") => return Ok(()),
                // Some file systems leave the type out of a listing.
                FileType::Unknown => crate::disk::if_present(self.stat(name))?.map(|stat| stat.kind),
                kind => Some(kind.into()),
            };
            kind.inspect(|kind| names.push(name, *kind));
            Ok(())
        })?;
        Ok(names.sorted())
    }

    /// Reads straight from the descriptor, which spares opening the directory again and a copy of each name.
    #[cfg(target_os = "linux")]
    fn for_each_entry(&self, mut visit: impl FnMut(&[u8], FileType) -> io::Result<()>) -> io::Result<()> {
        let mut buffer = [std::mem::MaybeUninit::uninit(); 16 << 10];
        let mut entries = fs::RawDir::new(&self.0, &mut buffer);
        while let Some(entry) = entries.next().transpose()? {
            visit(entry.file_name().to_bytes(), entry.file_type())?;
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    fn for_each_entry(&self, mut visit: impl FnMut(&[u8], FileType) -> io::Result<()>) -> io::Result<()> {
        fs::Dir::read_from(&self.0)?.try_for_each(|entry| {
            let entry = entry?;
            visit(entry.file_name().to_bytes(), entry.file_type())
        })
    }
}

impl From<FileType> for FileKind {
    fn from(kind: FileType) -> Self {
        match kind {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Directory,
            FileType::Symlink => Self::Symlink,
            _ => Self::Special,
        }
    }
}

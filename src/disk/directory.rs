//! An open directory, in which names are looked up without resolving the directory's path for each.

use std::fs::File;
use std::io;
use std::path::Path;

use super::names::Gathered;
use super::{FileKind, Names, Stat};

#[cfg(unix)]
pub use unix::Directory;
#[cfg(windows)]
pub use windows::Directory;

#[cfg(unix)]
mod unix {
    use std::os::fd::OwnedFd;

    use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
    use rustix::io::Errno;

    use super::{File, FileKind, Gathered, Names, Path, Stat, io};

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

        /// Fails for a symlink.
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

        pub fn own_stat(&self) -> io::Result<Stat> {
            Ok(Stat::from(&fs::fstat(&self.0)?))
        }

        /// Call it once: it reads on from where the last call ended.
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
}

#[cfg(windows)]
mod windows {
    use std::path::PathBuf;

    use bstr::ByteVec;

    use super::{File, FileKind, Gathered, Names, Path, Stat, io};
    use crate::path::on_disk;

    pub struct Directory(PathBuf);

    impl Directory {
        pub fn open(path: &Path) -> io::Result<Self> {
            path.metadata().map(|_| Self(path.to_owned()))
        }

        /// Opens a directory at any depth below this one. A symlink at `path` is `NotADirectory`.
        pub fn open_below(&self, path: &[u8]) -> io::Result<Self> {
            if path.is_empty() || self.stat(path)?.kind == FileKind::Directory {
                return Ok(Self(on_disk(&self.0, path)));
            }
            Err(io::ErrorKind::NotADirectory.into())
        }

        pub fn open_file(&self, path: &[u8]) -> io::Result<File> {
            File::open(on_disk(&self.0, path))
        }

        /// With the forward slashes that git stores.
        pub fn read_link(&self, path: &[u8]) -> io::Result<Vec<u8>> {
            let target = Vec::from_path_lossy(&on_disk(&self.0, path).read_link()?).into_owned();
            Ok(target.into_iter().map(|byte| if byte == b'\\' { b'/' } else { byte }).collect())
        }

        /// A symlink at `path` is not followed.
        pub fn stat(&self, path: &[u8]) -> io::Result<Stat> {
            Stat::of(&on_disk(&self.0, path))
        }

        pub fn own_stat(&self) -> io::Result<Stat> {
            Ok(Stat::from(&self.0.metadata()?))
        }

        pub fn list(&self) -> io::Result<Names> {
            let mut names = Gathered::default();
            for entry in self.0.read_dir()? {
                let entry = entry?;
                names.push(&Vec::from_os_str_lossy(&entry.file_name()), Stat::from(&entry.metadata()?).kind);
            }
            Ok(names.sorted())
        }
    }
}

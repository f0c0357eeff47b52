//! An open directory in which files are read, made, renamed and deleted by name.

use std::io;
use std::path::Path;

#[cfg(unix)]
pub use cap_std::fs::Dir;
use cap_std::fs::File;
#[cfg(windows)]
pub use windows::Dir;

pub fn open_dir(path: &Path) -> io::Result<Dir> {
    let dir = cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
    #[cfg(windows)]
    let dir = Dir::new(dir, path.to_owned());
    Ok(dir)
}

/// Opens a file for reading. It fails for a symlink, and never waits for a FIFO's writer.
#[cfg(unix)]
pub fn open_entry(directory: &Dir, name: &Path) -> io::Result<File> {
    use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
    directory
        .open_with(name, cap_std::fs::OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))
}

/// Opens a file for reading, and fails for a symlink.
///
/// Asking Windows not to follow would also bypass what fetches a cloud file or rebuilds a deduplicated one.
#[cfg(windows)]
pub fn open_entry(directory: &Dir, name: &Path) -> io::Result<File> {
    match super::Stat::of_entry(directory, name)?.kind {
        super::FileKind::File => super::open_regular(&directory.path_of(name)).map(File::from_std),
        super::FileKind::Symlink => Err(io::ErrorKind::PermissionDenied.into()),
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

#[cfg(windows)]
mod windows {
    use std::path::{Path, PathBuf};
    use std::{fs, io};

    /// On Windows cap-std changes files by a path that it derives from the handle, and on a share it derives a wrong
    /// one. These methods stand in for those, with the path that was opened. The handle keeps that from being renamed.
    pub struct Dir {
        handle: cap_std::fs::Dir,
        path: PathBuf,
    }

    impl std::ops::Deref for Dir {
        type Target = cap_std::fs::Dir;

        fn deref(&self) -> &Self::Target {
            &self.handle
        }
    }

    #[expect(clippy::disallowed_methods, reason = "the callers retry")]
    impl Dir {
        pub(super) fn new(handle: cap_std::fs::Dir, path: PathBuf) -> Self {
            Self { handle, path }
        }

        pub fn path_of(&self, name: impl AsRef<Path>) -> PathBuf {
            self.path.join(name)
        }

        pub fn open_dir_nofollow(&self, name: &Path) -> io::Result<Self> {
            Ok(Self::new(cap_fs_ext::DirExt::open_dir_nofollow(&self.handle, name)?, self.path_of(name)))
        }

        pub fn read_dir(&self, name: &Path) -> io::Result<fs::ReadDir> {
            self.path_of(name).read_dir()
        }

        /// Fails for a junction and any other link to an absolute path, which could not be made again as it was.
        pub fn read_link_contents(&self, name: impl AsRef<Path>) -> io::Result<PathBuf> {
            let target = self.path_of(name).read_link().ok().filter(|target| !target.has_root());
            target.ok_or_else(|| io::Error::new(io::ErrorKind::PermissionDenied, "it is no relative symlink"))
        }

        pub fn create_dir(&self, name: impl AsRef<Path>) -> io::Result<()> {
            fs::create_dir(self.path_of(name))
        }

        pub fn rename(
            &self,
            name: impl AsRef<Path>,
            target: &Self,
            new_name: impl AsRef<Path>,
        ) -> io::Result<()> {
            fs::rename(self.path_of(name), target.path_of(new_name))
        }

        pub fn remove_file(&self, name: impl AsRef<Path>) -> io::Result<()> {
            fs::remove_file(self.path_of(name))
        }

        pub fn remove_dir(&self, name: impl AsRef<Path>) -> io::Result<()> {
            fs::remove_dir(self.path_of(name))
        }

        pub fn remove_file_or_symlink(&self, name: &Path) -> io::Result<()> {
            use std::os::windows::fs::FileTypeExt;
            let leads_to_directory = self.path_of(name).symlink_metadata()?.file_type().is_symlink_dir();
            if leads_to_directory { self.remove_dir(name) } else { self.remove_file(name) }
        }
    }
}

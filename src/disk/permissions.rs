//! Permission bits and owners. Windows has only a read-only flag, which stands for the owner's write bit.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::Path;

use cap_std::fs::Metadata;

use super::open_dir::Dir;

pub const PRIVATE_DIRECTORY: u32 = 0o700;

/// Options for writing a file that only its owner can read.
pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true);
    options
}

/// Creates a directory that only its owner can enter, with any missing parents.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, PRIVATE_DIRECTORY);
    builder.recursive(true).create(path)
}

/// Closes a directory to everyone but its owner. Another user's directory, or a disk without modes, is left as it is.
#[cfg_attr(
    windows,
    expect(unused_variables, clippy::unnecessary_wraps, reason = "rights are left to Windows")
)]
pub fn make_private(directory: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = directory.metadata()?.permissions().mode();
        if mode & 0o077 != 0 {
            let closed = std::fs::set_permissions(directory, PermissionsExt::from_mode(mode & !0o077));
            let is_impossible =
                |kind| matches!(kind, io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported);
            return closed.or_else(|error| if is_impossible(error.kind()) { Ok(()) } else { Err(error) });
        }
    }
    Ok(())
}

pub fn mode(metadata: &Metadata) -> u32 {
    #[cfg(unix)]
    return cap_std::fs::MetadataExt::mode(metadata) & 0o7777;
    #[cfg(windows)]
    return if metadata.permissions().readonly() { 0o444 } else { 0o644 };
}

#[cfg(unix)]
pub fn set_mode(directory: &Dir, name: &Path, mode: u32) -> io::Result<()> {
    directory.set_permissions(name, cap_std::fs::PermissionsExt::from_mode(mode))
}

#[cfg(windows)]
pub fn set_mode(directory: &Dir, name: &Path, mode: u32) -> io::Result<()> {
    let path = directory.path_of(name);
    let mut permissions = path.symlink_metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    std::fs::set_permissions(path, permissions)
}

/// Gives a new file the owner and group of `model`, as far as this process may.
#[cfg_attr(windows, expect(unused_variables, reason = "a new file's owner is left to Windows"))]
pub fn copy_owner(model: &Metadata, directory: &Dir, name: &Path) {
    #[cfg(unix)]
    {
        use cap_std::fs::MetadataExt;
        use rustix::fs::{AtFlags, Gid, Uid, chownat};
        let user = Some(Uid::from_raw(model.uid()));
        let group = Some(Gid::from_raw(model.gid()));
        let _ = chownat(directory, name, user, group, AtFlags::SYMLINK_NOFOLLOW)
            .or_else(|_| chownat(directory, name, None, group, AtFlags::SYMLINK_NOFOLLOW));
    }
}

/// Gives a file that was made elsewhere what it would have got in `parent`: that directory's group if it passes its group
/// on, and on Linux its default ACL. As much is done as this process may.
#[cfg_attr(
    windows,
    expect(unused_variables, clippy::unnecessary_wraps, reason = "a new file's rights are left to Windows")
)]
pub fn inherit(parent: &Dir, directory: &Dir, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use cap_std::fs::MetadataExt;
        use rustix::fs::{AtFlags, Gid, chownat};
        const SET_GROUP_ID: u32 = 0o2000;
        let model = parent.dir_metadata()?;
        let passes_group_on = cfg!(target_os = "macos") || model.mode() & SET_GROUP_ID != 0;
        let group = if passes_group_on { Gid::from_raw(model.gid()) } else { rustix::process::getegid() };
        let _ = chownat(directory, name, None, Some(group), AtFlags::SYMLINK_NOFOLLOW);
    }
    #[cfg(target_os = "linux")]
    if let (Ok(parent), Ok(file)) = (parent.open("."), super::open_entry(directory, name)) {
        let asked = if mode(&file.metadata()?) & 0o100 == 0 { 0o666 } else { 0o777 };
        if acl::replace(&file, acl::read(&parent, acl::DEFAULT)) {
            set_mode(directory, name, mode(&file.metadata()?) & asked)?;
        }
    }
    Ok(())
}

/// Gives a new file the ACL of the file `model`, or none if that has none. Without its ACL, a file's mode would give
/// its whole group the rights that the ACL gave to a few.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "ACLs are handled only on Linux"))]
pub fn copy_acl(model: (&Dir, &Path), directory: &Dir, name: &Path) {
    #[cfg(target_os = "linux")]
    if let (Ok(model), Ok(file)) = (super::open_entry(model.0, model.1), super::open_entry(directory, name)) {
        acl::replace(&file, acl::read(&model, acl::ACCESS));
    }
}

/// The flags that `chattr` sets on a directory, and that its new files inherit. Zero where there are none to read.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux is asked"))]
pub fn inode_flags(directory: &Path) -> u32 {
    #[cfg(target_os = "linux")]
    if let Some(flags) =
        std::fs::File::open(directory).ok().and_then(|open| rustix::fs::ioctl_getflags(open).ok())
    {
        // The file system sets these two itself, for a large and for a tiny directory.
        const INDEXED: u32 = 0x1000;
        const INLINE: u32 = 0x1000_0000;
        return flags.bits() & !(INDEXED | INLINE);
    }
    0
}

/// The names and values of a directory's extended attributes, which on Linux hold its ACLs.
#[cfg(unix)]
pub fn extended_attributes(directory: &Path) -> std::io::Result<Vec<Vec<u8>>> {
    let mut names = [0; 1024];
    let length = match rustix::fs::llistxattr(directory, &mut names) {
        Err(rustix::io::Errno::NOTSUP) => 0,
        listed => listed?,
    };
    let with_value = |name: &[u8]| {
        let mut value = [0; 4096];
        let length = rustix::fs::lgetxattr(directory, name, &mut value)?;
        Ok([name, b"\0", &value[..length]].concat())
    };
    names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(with_value).collect()
}

#[cfg(windows)]
#[expect(clippy::unnecessary_wraps, reason = "it can fail on other systems")]
pub fn extended_attributes(_: &Path) -> std::io::Result<Vec<Vec<u8>>> {
    Ok(Vec::new())
}

/// Keeps the files that are made in `directory` from getting an ACL that it has inherited.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "ACLs are handled only on Linux"))]
pub fn drop_default_acl(directory: &Path) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::removexattr(directory, acl::DEFAULT);
}

#[cfg(target_os = "linux")]
mod acl {
    use std::os::fd::AsFd;

    use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};

    pub const ACCESS: &str = "system.posix_acl_access";
    pub const DEFAULT: &str = "system.posix_acl_default";

    pub fn read(file: impl AsFd, which: &str) -> Option<Vec<u8>> {
        let mut acl = [0; 4096];
        fgetxattr(file, which, &mut acl).ok().map(|length| acl[..length].into())
    }

    /// Whether the file has an ACL afterwards.
    pub fn replace(file: impl AsFd, acl: Option<Vec<u8>>) -> bool {
        let is_set = acl.is_some_and(|acl| fsetxattr(&file, ACCESS, &acl, XattrFlags::empty()).is_ok());
        if !is_set {
            let _ = fremovexattr(file, ACCESS);
        }
        is_set
    }
}

/// Whether this process may add to the directory `name`. Windows finds out by trying.
#[cfg_attr(windows, expect(unused_variables, reason = "there is nothing to ask"))]
pub fn is_writable(parent: &Dir, name: &Path) -> bool {
    #[cfg(unix)]
    return rustix::fs::accessat(parent, name, rustix::fs::Access::WRITE_OK, rustix::fs::AtFlags::EACCESS)
        .is_ok();
    #[cfg(windows)]
    return true;
}

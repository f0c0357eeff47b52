//! Tells mounts apart, and recognizes file systems whose events and directory times cannot be relied on.

use std::io;
use std::path::Path;

use super::open_dir::Dir;

/// A device with one of its mounts. A file can be renamed only between directories that have the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MountId(u64, u64);

impl MountId {
    pub fn of(directory: &Dir) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let mount =
            rustix::fs::statx(directory, "", rustix::fs::AtFlags::EMPTY_PATH, rustix::fs::StatxFlags::MNT_ID)
                .map_or(0, |found| found.stx_mnt_id);
        #[cfg(not(target_os = "linux"))]
        let mount = 0;
        Ok(Self(cap_fs_ext::MetadataExt::dev(&directory.dir_metadata()?), mount))
    }
}

/// The kind of file system at `path`, if changes to it can bypass this machine's kernel.
#[cfg(target_os = "linux")]
pub fn remote_file_system(path: &Path) -> Option<&'static str> {
    // The magic numbers are those of statfs(2).
    Some(match i128::from(rustix::fs::statfs(path).ok()?.f_type) & 0xFFFF_FFFF {
        0x6969 => "NFS",
        0x517B | 0xFF53_4D42 | 0xFE53_4D42 => "SMB",
        0x0102_1997 => "9p (WSL or a virtual machine's share)",
        0x5346_4846 => "WSL",
        0x6573_5546 => "FUSE",
        0x00C3_6400 => "Ceph",
        0x5346_414F | 0x6B41_4653 => "AFS",
        0x7375_7245 => "Coda",
        0x0BD0_0BD0 => "Lustre",
        0x4750_4653 => "GPFS",
        0x0116_1970 => "GFS2",
        0x7461_636F => "OCFS2",
        0x786F_4256 => "VirtualBox share",
        _ => return None,
    })
}

#[cfg(target_os = "macos")]
pub fn remote_file_system(path: &Path) -> Option<&'static str> {
    (rustix::fs::statfs(path).ok()?.f_flags & libc::MNT_LOCAL.cast_unsigned() == 0).then_some("network")
}

#[cfg(windows)]
pub fn remote_file_system(path: &Path) -> Option<&'static str> {
    use std::path::{Component, Prefix};
    match crate::path::real(path).ok()?.components().next()? {
        Component::Prefix(prefix) if matches!(prefix.kind(), Prefix::UNC(..)) => Some("network"),
        _ => None,
    }
}

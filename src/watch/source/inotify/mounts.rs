//! The mounts that this process sees. inotify says nothing when one comes or goes.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::Mutex;

use bstr::ByteSlice;

use crate::call::lock;
use crate::text::{self, Text};

const TABLE: &str = "/proc/self/mountinfo";

pub struct MountTable {
    file: File,
    changes: Mutex<u64>,
}

impl MountTable {
    pub fn open() -> Option<Self> {
        Some(Self { file: File::open(TABLE).ok()?, changes: Mutex::default() })
    }

    /// A number that grows whenever a mount changes. Touches no file system.
    pub fn version(&self) -> u64 {
        let mut changes = lock(&self.changes);
        let mut asked = libc::pollfd { fd: self.file.as_raw_fd(), events: libc::POLLPRI, revents: 0 };
        // SAFETY: the pointer is to one `pollfd`, whose descriptor is open.
        let ready = unsafe { libc::poll(&raw mut asked, 1, 0) };
        *changes += u64::from(ready != 0);
        *changes
    }
}

/// Each mount point, with a digest of what is mounted there.
pub fn read_mounts() -> Option<Vec<(PathBuf, u128)>> {
    Some(std::fs::read(TABLE).ok()?.split_str("\n").filter_map(parse).collect())
}

fn parse(line: &[u8]) -> Option<(PathBuf, u128)> {
    let [id, _parent, device, source, point] = *line.split_str(" ").collect::<Vec<_>>().first_chunk()?;
    let escapes = [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", r"\")];
    let point = escapes.iter().fold(point.to_vec(), |point, (escape, byte)| point.replace(escape, byte));
    // An id is used again as soon as it is free.
    Some((Text::from(point).to_path_buf(), text::digest(&(id, device, source))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_is_unescaped_once() {
        let (point, _) = parse(br"36 35 98:0 /a /b\040c\134040 rw - ext4 /dev/x rw").unwrap();
        assert_eq!(point, PathBuf::from(r"/b c\040"));
        assert_eq!(parse(b""), None);
    }
}

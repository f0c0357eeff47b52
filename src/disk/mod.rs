//! Looking at the file system without hanging on it or trusting it too far.

mod directory;
mod mount;
mod scratch;
mod stamp;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use directory::Directory;
pub use mount::remote_file_system;
pub use scratch::{Scratch, ScratchFile};
pub use stamp::{CLOCK_TICK, Stamp, Stamps};

/// Opens a regular file. Anything else is an error: reading a FIFO or a device might never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    let file = options.read(true).open(path)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("not a regular file")) }
}

/// The first `limit` bytes of a regular file.
pub fn read_start(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

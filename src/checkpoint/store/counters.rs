//! The store's next checkpoint number and its size, which spare each save from listing the store.
//!
//! The counters live in the lock file and are rewritten in place, which works on a full disk too.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

#[derive(Clone, Copy)]
pub struct Counters {
    pub next_number: u64,
    /// Raised before each write, so a crash can leave it too high but never too low.
    pub used_bytes: u64,
}

impl Counters {
    pub fn read(mut file: &File) -> Option<Self> {
        let mut text = String::new();
        file.read_to_string(&mut text).ok()?;
        let (next_number, used_bytes) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Self { next_number: next_number.parse().ok()?, used_bytes: used_bytes.parse().ok()? })
    }

    pub fn write(self, mut file: &File) -> io::Result<()> {
        file.rewind()?;
        file.write_all(format!("{:020} {:020}\n", self.next_number, self.used_bytes).as_bytes())
    }
}

//! Tells one version of the index file from another.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::SystemTime;

use super::entry::StatData;
use crate::disk::{Stamp, Stat};

/// The shortest checksum.
const TAIL_BYTES: usize = 20;

#[derive(Clone, PartialEq, Eq)]
pub struct IndexStamp {
    stamp: Stamp,
    /// The checksum's end, which tells apart two versions written within one clock tick.
    tail: [u8; TAIL_BYTES],
}

impl IndexStamp {
    pub(super) fn of(mut file: &File) -> io::Result<Self> {
        let stat = Stat::of_open(file)?;
        let mut tail = [0; TAIL_BYTES];
        if let Some(start) = stat.size.checked_sub(TAIL_BYTES as u64) {
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut tail)?;
        }
        Ok(Self { stamp: Stamp::from(&stat), tail })
    }

    /// Whether any index that is written after `moment` must have another stamp.
    pub(super) fn is_reliable_from(&self, moment: SystemTime) -> bool {
        // With `index.skipHash` the checksum is all zeros, and only the stat can tell.
        self.tail != [0; TAIL_BYTES] || self.stamp.settled_by(moment)
    }

    pub(super) fn written(&self) -> (u32, u32) {
        StatData::time(self.stamp.modified.into())
    }
}

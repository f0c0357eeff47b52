//! Searches `packed-refs`. A sorted file is bisected, so its size hardly matters. Blocks.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use bstr::ByteSlice;

use super::record::{IfCertain, Search, first_block_to_read};
use crate::disk;

const HEADER: &[u8] = b"# pack-refs with:";
const BLOCK_BYTES: u64 = 8192;

pub fn search(dir: &Path, search: &mut Search<'_>) -> IfCertain<()> {
    let Some(file) = disk::if_present(disk::open_regular(&dir.join("packed-refs"))).ok()? else {
        return Some(());
    };
    let blocks = file.metadata().ok()?.len().div_ceil(BLOCK_BYTES);
    let mut packed = PackedRefs { reader: BufReader::new(file), line: Vec::new() };
    let first_line = packed.reader.fill_buf().ok()?.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let is_sorted = first_line.starts_with(HEADER) && first_line.contains_str(" sorted ");
    if is_sorted && blocks > 1 {
        let first = first_block_to_read(blocks, |block| {
            packed.go_to(block)?;
            Some(packed.next_ref()?.is_some_and(|(_, name)| name < search.wanted))
        })?;
        packed.go_to(first)?;
    }
    while let Some((hex, name)) = packed.next_ref()? {
        if search.wants(name) {
            search.add(name, search.value_of_hex(hex)?);
        } else if is_sorted && search.ends_before(name) {
            break;
        }
    }
    Some(())
}

struct PackedRefs {
    reader: BufReader<File>,
    line: Vec<u8>,
}

impl PackedRefs {
    /// Skips the block's first line, which is the header or may have begun in the block before.
    fn go_to(&mut self, block: u64) -> IfCertain<()> {
        self.reader.seek(SeekFrom::Start(block * BLOCK_BYTES)).ok()?;
        self.read_line()
    }

    fn read_line(&mut self) -> IfCertain<()> {
        self.line.clear();
        (&mut self.reader).take(BLOCK_BYTES).read_until(b'\n', &mut self.line).ok()?;
        // A file that was cut short may have lost the wanted ref.
        self.line.last().is_none_or(|last| *last == b'\n').then_some(())
    }

    /// The next ref's id in hex and its name.
    fn next_ref(&mut self) -> IfCertain<Option<(&[u8], &[u8])>> {
        self.read_line()?;
        while self.line.starts_with(b"^") || self.line.starts_with(HEADER) {
            self.read_line()?;
        }
        let Some(line) = self.line.strip_suffix(b"\n") else { return Some(None) };
        let (hex, name) = line.split_at(line.find_byte(b' ')?);
        (matches!(hex.len(), 40 | 64) && !name.ends_with(b"\r")).then_some(Some((hex, &name[1..])))
    }
}

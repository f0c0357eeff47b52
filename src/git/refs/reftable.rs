//! Searches a stack of reftables, whose format is in git's `technical/reftable` page. Blocks.
//!
//! Git pads its blocks of refs to one size, so they are bisected and the table's index is not needed.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};

use super::record::{HeadEntry, IfCertain, RefValue, ReflogMark, Search, first_block_to_read};
use crate::{disk, path};

/// After its copy of the header, the footer has five positions and a checksum.
const FOOTER_FIELD_BYTES: usize = 44;

pub fn search(dir: &Path, search: &mut Search<'_>) -> IfCertain<()> {
    for table in tables(dir)?.iter().rev() {
        if !search.is_complete() {
            Table::open(table, search.hash)?.search(search)?;
        }
    }
    Some(())
}

/// The update index of the last change to any ref.
pub fn last_update(dir: &Path) -> IfCertain<u64> {
    Some(big_endian(&read_at(&disk::open_regular(tables(dir)?.last()?).ok()?, 16, 8)?))
}

/// HEAD's reflog, oldest first.
pub fn head_log(dir: &Path, hash: Kind) -> IfCertain<Vec<HeadEntry>> {
    let mut entries = BTreeMap::new();
    for table in tables(dir)? {
        Table::open(&table, hash)?.read_head_log(&mut entries)?;
    }
    Some(entries.into_values().flatten().collect())
}

/// The files of the stack, oldest first.
fn tables(dir: &Path) -> IfCertain<Vec<PathBuf>> {
    let dir = dir.join("reftable");
    let list = disk::read_start(&dir.join("tables.list"), 1 << 20).ok()?;
    Some(list.strip_suffix(b"\n")?.split_str("\n").map(|name| path::join(&dir, name)).collect())
}
struct Table {
    file: File,
    hash: Kind,
    header_bytes: usize,
    block_bytes: u64,
    /// Where the blocks of refs end, together with the lower levels of their index.
    end: u64,
    /// Where the blocks of reflogs start. 0 if they come first, or there are none.
    logs: u64,
}

impl Table {
    fn open(path: &Path, hash: Kind) -> IfCertain<Self> {
        let file = disk::open_regular(path).ok()?;
        let (magic, header_bytes) = if hash == Kind::Sha1 { (b"REFT\x01", 24) } else { (b"REFT\x02", 28) };
        let footer_bytes = (header_bytes + FOOTER_FIELD_BYTES) as u64;
        let footer_start = file.metadata().ok()?.len().checked_sub(footer_bytes)?;
        let footer = read_at(&file, footer_start, footer_bytes)?;
        let (covered, checksum) = footer.split_last_chunk()?;
        let mut crc = flate2::Crc::new();
        crc.update(covered);
        let block_bytes = big_endian(&footer[5..8]);
        if !footer.starts_with(magic) || crc.sum() != u32::from_be_bytes(*checksum) || block_bytes == 0 {
            return None;
        }
        let field = |nth: usize| big_endian(&footer[header_bytes + 8 * nth..][..8]);
        let [index, objects, logs] = [field(0), field(1) >> 5, field(3)];
        let end = [index, objects, logs].into_iter().find(|start| *start != 0).unwrap_or(footer_start);
        Some(Self { file, hash, header_bytes, block_bytes, end, logs })
    }

    fn search(&self, search: &mut Search<'_>) -> IfCertain<()> {
        let blocks = self.end.div_ceil(self.block_bytes);
        // A table of reflogs alone has no padded blocks.
        if blocks > 1 && self.block(0)?.is_empty() {
            return Some(());
        }
        let first = first_block_to_read(blocks, |nth| {
            let (block, mut name) = (self.block(nth)?, Vec::new());
            if !block.is_empty() {
                self.next_ref(&mut &block[..], &mut name)?;
            }
            Some(!block.is_empty() && *name < *search.wanted)
        })?;
        for nth in first..blocks {
            let (block, mut name) = (self.block(nth)?, Vec::new());
            let mut rest = &block[..];
            while !rest.is_empty() {
                let value = self.next_ref(&mut rest, &mut name)?;
                if search.wants(&name) {
                    search.add(&name, value);
                } else if search.ends_before(&name) {
                    return Some(());
                }
            }
        }
        Some(())
    }

    /// Adds HEAD's entries by their update index. `None` stands for one that this table deletes.
    fn read_head_log(&self, entries: &mut BTreeMap<u64, Option<HeadEntry>>) -> IfCertain<()> {
        let mut position = if self.logs == 0 { self.header_bytes as u64 } else { self.logs };
        loop {
            let header = read_at(&self.file, position, 4)?;
            if header[0] != b'g' {
                return Some(());
            }
            let mut inflater = flate2::bufread::ZlibDecoder::new(BufReader::new(&self.file));
            let mut block = Vec::new();
            inflater.by_ref().take(big_endian(&header[1..])).read_to_end(&mut block).ok()?;
            position += 4 + inflater.total_in();
            let (block, restart_count) = block.split_last_chunk()?;
            let end = block.len().checked_sub(3 * usize::from(u16::from_be_bytes(*restart_count)))?;
            let (mut rest, mut key) = (&block[..end], Vec::new());
            while !rest.is_empty() {
                let is_deletion = next_key(&mut rest, &mut key)? == 0;
                let (name, reversed_index) = key.split_last_chunk()?;
                let index = u64::MAX - u64::from_be_bytes(*reversed_index);
                let entry = if is_deletion { None } else { Some(self.next_log_entry(&mut rest, index)?) };
                match name.cmp(b"HEAD\0") {
                    std::cmp::Ordering::Less => {}
                    std::cmp::Ordering::Equal => drop(entries.insert(index, entry)),
                    std::cmp::Ordering::Greater => return Some(()),
                }
            }
        }
    }

    fn next_log_entry(&self, rest: &mut &[u8], position: u64) -> IfCertain<HeadEntry> {
        let mut id = || ObjectId::try_from(rest.split_off(..self.hash.len_in_bytes())?).ok();
        let [old, new] = [id()?, id()?];
        let text = |rest: &mut &[u8]| {
            varint(rest).and_then(|length| Some(rest.split_off(..length)?.trim_ascii_end().to_vec()))
        };
        let _name_and_email = [text(rest)?, text(rest)?];
        let seconds = varint(rest)? as u64;
        let _zone = rest.split_off(..2)?;
        Some(HeadEntry { mark: ReflogMark { position, line: None }, old, new, seconds, message: text(rest)? })
    }

    /// The records of a block of refs. Empty for a block of an index or of reflogs.
    fn block(&self, nth: u64) -> IfCertain<Vec<u8>> {
        let position = nth * self.block_bytes;
        let bytes = read_at(&self.file, position, self.block_bytes.min(self.end - position))?;
        let start = if nth == 0 { self.header_bytes } else { 0 };
        match bytes.get(start) {
            Some(b'r') => {}
            Some(b'i' | b'g') | None => return Some(Vec::new()),
            Some(_) => return None,
        }
        let length = big_endian(bytes.get(start + 1..start + 4)?).try_into().ok()?;
        let (block, padding) = bytes.split_at_checked(length)?;
        let (block, restart_count) = block.split_last_chunk()?;
        let end = block.len().checked_sub(3 * usize::from(u16::from_be_bytes(*restart_count)))?;
        padding.iter().all(|byte| *byte == 0).then(|| Some(block.get(start + 4..end)?.to_vec()))?
    }

    fn next_ref(&self, rest: &mut &[u8], name: &mut Vec<u8>) -> IfCertain<RefValue> {
        let value_type = next_key(rest, name)?;
        let _update_index = varint(rest)?;
        let id_bytes = self.hash.len_in_bytes();
        match value_type {
            0 => Some(RefValue::Missing),
            // The second id is what a tag peels to.
            count @ (1 | 2) => {
                ObjectId::try_from(&rest.split_off(..count * id_bytes)?[..id_bytes]).ok().map(RefValue::Id)
            }
            3 => varint(rest).and_then(|length| Some(RefValue::Symbolic(rest.split_off(..length)?.into()))),
            _ => None,
        }
    }
}

/// Reads a record's key, which shares a beginning with the last one in `key`. Gives the type of its value.
fn next_key(rest: &mut &[u8], key: &mut Vec<u8>) -> IfCertain<usize> {
    let shared = varint(rest).filter(|shared| *shared <= key.len())?;
    let length_and_type = varint(rest)?;
    key.truncate(shared);
    key.extend_from_slice(rest.split_off(..length_and_type >> 3)?);
    Some(length_and_type & 7)
}

fn read_at(mut file: &File, position: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length.try_into().ok()?];
    file.seek(SeekFrom::Start(position)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
    Some(bytes)
}

fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut number = 0_usize;
    loop {
        let byte = *rest.split_off_first()?;
        number |= usize::from(byte & 0x7F);
        if byte < 0x80 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(0x80)?;
    }
}

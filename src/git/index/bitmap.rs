//! The bitmaps in the index's extensions.

use bstr::ByteSlice;

/// The positions that an EWAH bitmap holds, all below `limit`, and the bytes after it.
pub fn set_bits(bytes: &[u8], limit: usize) -> Option<(Vec<usize>, &[u8])> {
    let (bitmap, rest) = gix_bitmap::ewah::decode(bytes).ok()?;
    let mut positions = Vec::new();
    bitmap.for_each_set_bit(|position| (position < limit).then(|| positions.push(position)))?;
    Some((positions, rest))
}

/// Reads the `FSMN` extension: the monitor's token, and the positions of the entries that were not clean.
pub fn fsmonitor(extension: &[u8], entry_count: usize) -> Option<(&[u8], Vec<usize>)> {
    let (token, rest) = extension.strip_prefix(&2_u32.to_be_bytes())?.split_once_str("\0")?;
    Some((token, set_bits(rest.get(4..)?, entry_count)?.0))
}

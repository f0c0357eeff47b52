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

/// An EWAH bitmap of the sorted `positions`, as one run of literal words.
pub fn encode(positions: &[usize]) -> Vec<u8> {
    let bits = positions.last().map_or(0, |last| last + 1);
    let mut words = vec![0_u64; 1 + bits.div_ceil(64)];
    words[0] = (bits.div_ceil(64) as u64) << 33;
    for position in positions {
        words[1 + position / 64] |= 1 << (position % 64);
    }
    let encoded: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    [&count(bits)[..], &count(words.len()), &encoded, &count(0)].concat()
}

/// A count or a length, as the index stores one. No index that is read here is large enough to overflow it.
pub fn count(number: usize) -> [u8; 4] {
    u32::try_from(number).unwrap_or(u32::MAX).to_be_bytes()
}

//! The body of a `GIT binary patch`: deflated bytes, in lines of base 85. Pure.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;

/// Git calls a larger file binary without looking. Here it also has no patch, and takes none.
pub const MAX_FILE_BYTES: u64 = 512 << 20;

const DIGITS: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line's first letter says how many bytes it holds.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The length that a delta's copy instruction means when it gives 0.
const LONGEST_COPY: usize = 0x10000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BinaryHunk {
    Literal(Vec<u8>),
    /// Instructions for making the content from that of the other side, as in a pack.
    Delta(Vec<u8>),
}

impl BinaryHunk {
    /// `None` if this is a delta of other content than `source`.
    pub fn content(&self, source: &[u8]) -> Option<Vec<u8>> {
        match self {
            Self::Literal(content) => Some(content.clone()),
            Self::Delta(delta) => apply_delta(delta, source),
        }
    }

    pub(super) fn literal_mut(&mut self) -> Option<&mut Vec<u8>> {
        if let Self::Literal(content) = self { Some(content) } else { None }
    }
}

pub fn write_literal(out: &mut Vec<u8>, content: &[u8]) {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    let deflated = encoder.write_all(content).and_then(|()| encoder.finish());
    out.extend(format!("literal {}\n", content.len()).bytes());
    for line in deflated.expect("a vector takes every write").chunks(LENGTHS.len()) {
        out.push(LENGTHS[line.len() - 1]);
        for group in line.chunks(4) {
            let mut padded = [0; 4];
            padded[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(padded);
            out.extend([4, 3, 2, 1, 0].map(|power| DIGITS[(number / 85_u32.pow(power) % 85) as usize]));
        }
        out.push(b'\n');
    }
    out.push(b'\n');
}

/// Appends the bytes of one line to `deflated`. `None` if the line is malformed.
pub fn decode_line(line: &[u8], deflated: &mut Vec<u8>) -> Option<()> {
    let (letter, digits) = line.split_first()?;
    let length = memchr::memchr(*letter, LENGTHS)? + 1;
    (digits.len() == length.div_ceil(4) * 5).then_some(())?;
    let end = deflated.len() + length;
    for group in digits.chunks(5) {
        let number = group.iter().try_fold(0_u32, |number, digit| {
            number.checked_mul(85)?.checked_add(memchr::memchr(*digit, DIGITS)?.try_into().ok()?)
        })?;
        deflated.extend(number.to_be_bytes());
    }
    deflated.truncate(end);
    Some(())
}

/// `None` unless the data inflates to exactly `size` bytes.
pub fn inflate(deflated: &[u8], size: u64) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    ZlibDecoder::new(deflated).take(size + 1).read_to_end(&mut content).ok()?;
    (content.len() as u64 == size).then_some(content)
}

fn apply_delta(mut delta: &[u8], source: &[u8]) -> Option<Vec<u8>> {
    (take_size(&mut delta)? == source.len()).then_some(())?;
    let size = take_size(&mut delta).filter(|size| *size as u64 <= MAX_FILE_BYTES)?;
    let mut content = Vec::new();
    while let Some(&instruction) = delta.split_off_first() {
        let piece = if instruction & 0x80 == 0 {
            delta.split_off(..usize::from(instruction))?
        } else {
            let offset = take_bytes(&mut delta, instruction & 0x0F)?;
            let length = take_bytes(&mut delta, instruction >> 4 & 0x07)?;
            source.get(offset..)?.get(..if length == 0 { LONGEST_COPY } else { length })?
        };
        (content.len() + piece.len() <= size).then(|| content.extend_from_slice(piece))?;
    }
    (content.len() == size).then_some(content)
}

/// Reads seven bits from each byte, the lowest first, up to a byte whose top bit is clear.
fn take_size(delta: &mut &[u8]) -> Option<usize> {
    let mut size = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = delta.split_off_first()?;
        size |= usize::from(byte & 0x7F) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}

/// Reads a little-endian number. Only the bytes whose bit is set in `present` are stored, and the others are 0.
fn take_bytes(delta: &mut &[u8], present: u8) -> Option<usize> {
    let mut stored = (0..4).filter(|byte| present >> byte & 1 == 1);
    stored.try_fold(0, |number, byte| Some(number | usize::from(*delta.split_off_first()?) << (8 * byte)))
}

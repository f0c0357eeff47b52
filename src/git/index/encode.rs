//! Writes an index file, as gitformat-index(5) describes it.

use std::io::{self, Write};

use gix_hash::Kind;
use sha1::Digest;

use super::bitmap::count;
use super::entry::{EXTENDED, IndexEntry, LONGEST_NAME};
use super::table::IndexFormat;

const BUFFER_BYTES: usize = 128 << 10;

/// An extension's signature and its body.
pub type Extension = (&'static [u8; 4], Vec<u8>);

pub fn encode<'a>(
    entries: impl Iterator<Item = IndexEntry<'a>> + Clone,
    extensions: &[Extension],
    format: &IndexFormat,
    kind: Kind,
    mut out: impl Write,
) -> io::Result<()> {
    let has_extended_flags = || entries.clone().any(|entry| entry.extended_flags != 0);
    let version = if format.has_compressed_paths { 4 } else { 2 + usize::from(has_extended_flags()) };
    let mut checksum = if format.skips_hash { Checksum::Zeros(kind) } else { Checksum::new(kind) };
    let mut buffer = [*b"DIRC", count(version), count(entries.clone().count())].concat();
    let mut previous: &[u8] = b"";
    for entry in entries {
        write_entry(&mut buffer, entry, format.has_compressed_paths.then_some(previous));
        previous = entry.path;
        if buffer.len() >= BUFFER_BYTES {
            checksum.update(&buffer);
            out.write_all(&buffer)?;
            buffer.clear();
        }
    }
    for (signature, body) in extensions {
        buffer.extend([&signature[..], &count(body.len()), body].concat());
    }
    checksum.update(&buffer);
    buffer.extend(checksum.finish()?);
    out.write_all(&buffer)
}

/// With the `previous` path, as in version 4, only the end in which the entry's path differs is written.
fn write_entry(out: &mut Vec<u8>, entry: IndexEntry<'_>, previous: Option<&[u8]>) {
    let start = out.len();
    let length = u16::try_from(entry.path.len()).unwrap_or(LONGEST_NAME).min(LONGEST_NAME);
    let flags = entry.flags() & !(LONGEST_NAME | EXTENDED) | length;
    out.extend_from_slice(entry.before_flags());
    if entry.extended_flags == 0 {
        out.extend(flags.to_be_bytes());
    } else {
        out.extend([flags | EXTENDED, entry.extended_flags].map(u16::to_be_bytes).as_flattened());
    }
    let Some(previous) = previous else {
        out.extend_from_slice(entry.path);
        return out.resize(start + (out.len() - start + 1).next_multiple_of(8), 0);
    };
    let shared = previous.iter().zip(entry.path.iter()).take_while(|(left, right)| left == right).count();
    write_varint(out, previous.len() - shared, 0);
    out.extend_from_slice(&entry.path[shared..]);
    out.push(0);
}

/// Writes the higher digits first. Each but the last has `mark` set.
fn write_varint(out: &mut Vec<u8>, value: usize, mark: u8) {
    if value >> 7 > 0 {
        write_varint(out, (value >> 7) - 1, 0x80);
    }
    out.push(value.to_le_bytes()[0] & 0x7F | mark);
}

/// The checksum only guards against damage, so SHA-1 goes without the costly search for collisions.
enum Checksum {
    Zeros(Kind),
    Sha1(sha1::Sha1),
    Other(Box<gix_hash::Hasher>),
}

impl Checksum {
    fn new(kind: Kind) -> Self {
        if kind == Kind::Sha1 {
            Self::Sha1(sha1::Sha1::new())
        } else {
            Self::Other(gix_hash::hasher(kind).into())
        }
    }

    fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Zeros(_) => {}
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Other(hasher) => hasher.update(bytes),
        }
    }

    fn finish(self) -> io::Result<Vec<u8>> {
        match self {
            Self::Zeros(kind) => Ok(kind.null().as_bytes().into()),
            Self::Sha1(hasher) => Ok(hasher.finalize().to_vec()),
            Self::Other(hasher) => Ok(hasher
                .try_finalize()
                .map_err(|cause| io::Error::other(cause.to_string()))?
                .as_bytes()
                .into()),
        }
    }
}

//! Git's patch format: reading it and writing it. Pure.

mod binary;
mod file_patch;
mod header;
mod hunk_reader;
mod limits;
mod lines;
mod parse;
mod prefixes;
mod reader;
mod submodule;
#[cfg(test)]
mod tests;
mod write;

pub use self::binary::{BinaryHunk, MAX_FILE_BYTES};
pub use self::file_patch::{Body, FilePatch, HeaderSide, Hunk, Notes};
pub use self::limits::{Pace, check_memory, has_room_for, try_filled, try_with_capacity};
pub use self::lines::{LineChange, Lines, line_count, narrow, positions};
pub use self::parse::parse;
pub use self::prefixes::strip_prefixes_by_files;
pub use self::submodule::{submodule_commit, submodule_text};
pub use self::write::{FileHeader, Output, Writer, WrittenBody, WrittenHunk, WrittenSide, as_heading};

/// Reads `bytes` as a patch.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    for file in parse(bytes).unwrap_or_default() {
        if let Body::Binary { before: Some(hunk), .. } = file.reversed().body {
            drop(hunk.content(bytes));
        }
    }
}

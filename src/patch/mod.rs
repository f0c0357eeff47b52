//! Git's patch format: reading it and writing it. Pure.

mod binary;
mod file_patch;
mod header;
mod parse;
mod submodule;
#[cfg(test)]
mod tests;
mod write;

pub use self::binary::{BinaryHunk, MAX_FILE_BYTES};
pub use self::file_patch::{Body, FilePatch, HeaderSide, Hunk, HunkSide, LineChange, Notes, positions};
pub use self::parse::parse;
pub use self::submodule::{submodule_commit, submodule_text};
pub use self::write::{FileHeader, Writer, WrittenBody, WrittenHunk, WrittenSide, as_heading};

/// Reads `bytes` as a patch.
#[cfg(any(test, fuzzing))]
pub fn fuzz(bytes: &[u8]) {
    for file in parse(bytes).unwrap_or_default() {
        if let Body::Binary { before: Some(hunk), .. } = file.reversed().body {
            drop(hunk.content(bytes));
        }
    }
}

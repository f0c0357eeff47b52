//! Writes a temporary index, through which git can be asked about files that it does not track.

use gix_hash::ObjectId;

use super::entry::{LONGEST_NAME, MODE_OFFSET, Mode, STAT_BYTES};
use crate::disk::ScratchFile;
use crate::error::{IoContext, Result};
use crate::git::Repo;
use crate::repo_path::RepoPathBuf;

impl Repo {
    /// An index in which each of the sorted `files` must be read from the work tree. Each has its staged blob, if
    /// any, which decides whether its line endings are converted. Blocks.
    pub fn write_index_of_files(&self, files: &[(&RepoPathBuf, Option<ObjectId>)]) -> Result<ScratchFile> {
        let kind = self.hash_kind()?;
        let write = || {
            let file = self.scratch.file()?;
            std::fs::write(file.path(), encode(files, kind)?).map(|()| file)
        };
        write().during("write a temporary index for", &self.root)
    }
}

pub(super) fn encode(
    files: &[(&RepoPathBuf, Option<ObjectId>)],
    kind: gix_hash::Kind,
) -> std::io::Result<Vec<u8>> {
    let count = u32::try_from(files.len()).map_err(std::io::Error::other)?;
    let mut bytes = [*b"DIRC", 2_u32.to_be_bytes(), count.to_be_bytes()].concat();
    let mut stat_data = [0; STAT_BYTES];
    stat_data[MODE_OFFSET..][..4].copy_from_slice(&Mode::FILE.0.to_be_bytes());
    for &(path, id) in files {
        let start = bytes.len();
        bytes.extend(stat_data);
        bytes.extend(id.unwrap_or(kind.empty_blob()).as_bytes());
        bytes.extend(u16::try_from(path.len()).unwrap_or(LONGEST_NAME).min(LONGEST_NAME).to_be_bytes());
        bytes.extend(path.as_bytes());
        bytes.resize(start + (bytes.len() - start + 1).next_multiple_of(8), 0);
    }
    let mut checksum = gix_hash::hasher(kind);
    checksum.update(&bytes);
    bytes.extend(
        checksum.try_finalize().map_err(|cause| std::io::Error::other(cause.to_string()))?.as_bytes(),
    );
    Ok(bytes)
}

//! Contents that a call has worked out, and that neither the store nor git has. Blocks.

use std::path::PathBuf;

use foldhash::HashMap;

use crate::call::Call;
use crate::diff::{self, Touching, is_binary};
use crate::disk::ScratchFile;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Repo};

pub const MAX_MERGED_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct MergedFiles {
    pub files: HashMap<ContentId, PathBuf>,
    directory: Option<ScratchFile>,
}

impl MergedFiles {
    pub fn add(&mut self, repo: &Repo, bytes: &[u8]) -> Result<ContentId> {
        let directory = match &self.directory {
            Some(directory) => directory,
            None => self.directory.insert(repo.scratch.directory()?),
        };
        let id = ContentId::of(repo.hash_kind()?, bytes).during("write to", directory.path())?;
        let file = directory.path().join(id.to_string());
        std::fs::write(&file, bytes).during("write", &file)?;
        self.files.insert(id, file);
        Ok(id)
    }

    /// Adds the text with the changes of both `sides` to `base`. `None` if they conflict, or are no text.
    pub fn merge(
        &mut self,
        repo: &Repo,
        base: &[u8],
        sides: [&[u8]; 2],
        call: &Call,
    ) -> Result<Option<ContentId>> {
        if sides.into_iter().chain([base]).any(is_binary) {
            return Ok(None);
        }
        diff::merge(base, sides, Touching::Conflict, call)?.map(|text| self.add(repo, &text)).transpose()
    }
}

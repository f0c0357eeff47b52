//! The list of the files that were copied into a task. A change here is a change to its format: see `docs/formats.md`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::disk::record::{self, Durability, LoadedRecord};
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::repo_path::RepoPathBuf;

const VERSION: u64 = 1;

/// Each path, with the content that it was given. A symlink's content is its target.
#[derive(Default)]
pub struct Copies(pub BTreeMap<RepoPathBuf, ContentId>);

fn file_in(git_dir: &Path) -> PathBuf {
    git_dir.join("gitkeel/copies.json")
}

pub fn has_record_of_copies(git_dir: &Path) -> bool {
    file_in(git_dir).exists()
}

impl Copies {
    pub fn read(git_dir: &Path) -> Result<Self> {
        let file = file_in(git_dir);
        match record::load::<Vec<_>>(&file, VERSION)? {
            LoadedRecord::Absent => Ok(Self::default()),
            LoadedRecord::Whole(copies) => Ok(Self(copies.into_iter().collect())),
            LoadedRecord::Damaged(fault) => {
                Err(record::damage(&file, &fault, "Delete that file, and start the task again."))
            }
        }
    }

    pub fn save(&self, git_dir: &Path) -> Result<()> {
        let folder = git_dir.join("gitkeel");
        std::fs::create_dir_all(&folder).during("create", &folder)?;
        record::save(&file_in(git_dir), VERSION, &self.0.iter().collect::<Vec<_>>(), Durability::Flushed)
    }
}

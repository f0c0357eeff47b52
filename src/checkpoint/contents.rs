//! Gets a checkpoint's bytes back, from the store or else from git, and checks them against their id. Blocks.

use std::io::Write;
use std::path::PathBuf;

use foldhash::{HashMap, HashSet};
use gix_hash::ObjectId;

use super::context::Context;
use super::lfs::LfsFiles;
use super::merged::MergedFiles;
use super::store::{Store, damaged};
use crate::call::Call;
use crate::disk::{self, ScratchFile};
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Repo};
use crate::repo_path::RepoPath;

/// The blobs that come from git are held in memory, so they are fetched in batches of this size.
const BATCH_BYTES: u64 = 64 << 20;

pub struct ContentReader<'a> {
    store: &'a Store,
    /// Files that are known to hold these contents, such as those of the LFS store.
    elsewhere: HashMap<ContentId, PathBuf>,
    /// A temporary folder with the blobs that came from git.
    fetched: Option<ScratchFile>,
    call: &'a Call,
}

impl<'a> ContentReader<'a> {
    pub fn gather(
        context: &Context<'a>,
        ids: impl Iterator<Item = ContentId>,
        lfs: &LfsFiles<'_>,
        merged: &MergedFiles,
    ) -> Result<Self> {
        let store = context.locked.store;
        let mut elsewhere = lfs.files();
        elsewhere.extend(merged.files.clone());
        let is_missing = |id: &ContentId| !elsewhere.contains_key(id) && store.object_size(*id).is_none();
        let missing = ids.collect::<HashSet<_>>().into_iter().filter(is_missing);
        let from_git = Self::from_git(store, context.repo(), missing, context.call)?;
        Ok(Self { elsewhere, ..from_git })
    }

    /// Fetches each content from git, even if the store has an object with that id.
    pub fn from_git(
        store: &'a Store,
        repo: &Repo,
        ids: impl Iterator<Item = ContentId>,
        call: &'a Call,
    ) -> Result<Self> {
        let elsewhere = HashMap::default();
        let wanted: Vec<_> = ids.map(|id| id.0).collect();
        if wanted.is_empty() || !repo.has_repository {
            return Ok(Self { store, elsewhere, fetched: None, call });
        }
        let sizes = repo.objects(call).sizes(&wanted)?;
        let fetched = repo.scratch.directory()?;
        let mut batches: Vec<(u64, Vec<ObjectId>)> = Vec::new();
        for (id, size) in wanted.into_iter().zip(sizes).filter_map(|(id, size)| Some((id, size?))) {
            match batches.last_mut().filter(|(bytes, _)| bytes + size <= BATCH_BYTES) {
                Some((bytes, ids)) => {
                    *bytes += size;
                    ids.push(id);
                }
                None => batches.push((size, vec![id])),
            }
        }
        for (_, ids) in batches {
            let blobs = repo.objects(call).blobs(&ids)?;
            for (id, blob) in ids.iter().zip(blobs).filter_map(|(id, blob)| Some((id, blob?))) {
                let file = fetched.path().join(id.to_string());
                std::fs::write(&file, blob).during("write", &file)?;
            }
        }
        Ok(Self { store, elsewhere, fetched: Some(fetched), call })
    }

    fn open(&self, id: ContentId) -> Result<Option<(std::fs::File, u64)>> {
        let fetched = self.fetched.iter().map(|fetched| fetched.path().join(id.to_string()));
        for path in self.elsewhere.get(&id).cloned().into_iter().chain(fetched).chain([self.store.object(id)])
        {
            if let Some(file) = disk::if_present(disk::open_regular(&path)).during("read", &path)? {
                let size = file.metadata().during("read", &path)?.len();
                return Ok(Some((file, size)));
            }
        }
        Ok(None)
    }

    pub fn size(&self, id: ContentId) -> Result<Option<u64>> {
        Ok(self.open(id)?.map(|(_, size)| size))
    }

    /// Copies a content to `target`, and fails unless it matches its id. The error names `checkpoint` and `path`.
    pub fn copy(&self, id: ContentId, target: impl Write, checkpoint: &str, path: &RepoPath) -> Result<()> {
        let copied =
            self.open(id)?.map(|(file, size)| ContentId::of_copy(id.0.kind(), size, file, target, self.call));
        let found = copied.transpose().during("copy the saved content of", &path.to_path_buf());
        self.call.check()?;
        if found?.flatten() == Some(id) {
            return Ok(());
        }
        Err(damaged(checkpoint, &format!("the content of {path} is lost or altered")).at(path))
    }

    pub fn read(&self, id: ContentId, checkpoint: &str, path: &RepoPath) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(id, &mut bytes, checkpoint, path).map(|()| bytes)
    }
}

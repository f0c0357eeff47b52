//! Reads the files that checkpoints leave to the LFS store. Blocks.
//!
//! A checkpoint records only the LFS id of such a file, which costs no read. Where two states of a path
//! differ, the file
//! is given an ordinary content id here, so the rest of a diff or a restore need not know of LFS.

use std::collections::BTreeSet;
use std::io::{self, Seek};
use std::path::PathBuf;

use foldhash::HashMap;

use super::manifest::Manifest;
use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, LfsStore, Repo};
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPathBuf;
use crate::status::Selection;

pub struct LfsFiles<'a> {
    repo: &'a Repo,
    call: &'a Call,
    /// The content id for each LFS id. `None` if the LFS object is lost or altered.
    ids: HashMap<ContentId, Option<ContentId>>,
    /// The LFS id and the file of each content that was found intact.
    intact: HashMap<ContentId, (ContentId, PathBuf)>,
}

impl<'a> LfsFiles<'a> {
    pub fn new(repo: &'a Repo, call: &'a Call) -> Self {
        Self { repo, call, ids: HashMap::default(), intact: HashMap::default() }
    }

    /// Applies `resolve` at each selected path that the first manifest concerns, unless all the manifests agree there.
    /// Returns the paths of the first manifest whose content the LFS store has lost.
    pub fn resolve_differing(
        &mut self,
        manifests: &mut [&mut Manifest],
        selection: &Selection,
    ) -> Result<Vec<RepoPathBuf>> {
        let states = manifests.iter().flat_map(|manifest| &manifest.overlay);
        let in_lfs = states.filter(|(_, state)| matches!(state, PathState::Lfs { .. })).map(|(path, _)| path);
        let differs = |path: &&RepoPathBuf| {
            manifests.windows(2).any(|pair| pair[0].recorded(path) != pair[1].recorded(path))
        };
        let is_asked = |path: &&RepoPathBuf| selection.contains(path) && manifests[0].concerns(path);
        let paths: BTreeSet<_> = in_lfs.filter(is_asked).filter(differs).cloned().collect();
        let mut lost = Vec::new();
        for path in paths {
            let was_captured = manifests[0].captured(&path).is_some();
            for state in manifests.iter_mut().filter_map(|manifest| manifest.overlay.get_mut(&path)) {
                *state = self.resolve(*state)?;
            }
            lost.extend((was_captured && manifests[0].captured(&path).is_none()).then_some(path));
        }
        Ok(lost)
    }

    /// Looks for the work tree's files at `paths` in the LFS store, so that `refer_to` knows them. The backup
    /// of a redo then need not copy the LFS files that the undo wrote.
    pub fn look_up<'p>(&mut self, paths: impl Iterator<Item = &'p RepoPathBuf>) -> Result<()> {
        if self.store()?.is_none() {
            return Ok(());
        }
        let mut probe = Probe::new(self.repo, None, self.call)?;
        for path in paths {
            probe.lfs_id(path)?.map(|oid| self.read(oid)).transpose()?;
        }
        Ok(())
    }

    /// An `Lfs` state as a `File`, or as `Unknown` if the LFS store has lost it.
    pub fn resolve(&mut self, state: PathState) -> Result<PathState> {
        let PathState::Lfs { mode, oid } = state else { return Ok(state) };
        if !self.ids.contains_key(&oid) {
            let id = self.read(oid)?;
            self.ids.insert(oid, id);
        }
        Ok(self.ids[&oid].map_or(PathState::Unknown, |id| PathState::File { mode, id }))
    }

    /// Turns a `File` back into an `Lfs` state, if its content was found intact in the LFS store.
    pub fn refer_to(&self, state: PathState) -> PathState {
        match state {
            PathState::File { mode, id } if let Some((oid, _)) = self.intact.get(&id) => {
                PathState::Lfs { mode, oid: *oid }
            }
            _ => state,
        }
    }

    pub fn files(&self) -> HashMap<ContentId, PathBuf> {
        self.intact.iter().map(|(id, (_, file))| (*id, file.clone())).collect()
    }

    fn store(&self) -> Result<Option<LfsStore>> {
        Ok(LfsStore::find(&self.repo.common_dir, &*self.repo.config(self.call)?))
    }

    fn read(&mut self, oid: ContentId) -> Result<Option<ContentId>> {
        let Self { repo, call, .. } = *self;
        let Some(store) = self.store()? else { return Ok(None) };
        let kind = repo.hash_kind()?;
        let path = store.object(oid);
        let hash = |mut file: std::fs::File| {
            let size = file.metadata()?.len();
            if ContentId::for_lfs(size, &file, call)? != Some(oid) {
                return Ok(None);
            }
            file.rewind()?;
            ContentId::of_copy(kind, size, file, io::sink(), call)
        };
        let id = disk::if_present(disk::open_regular(&path).and_then(hash)).during("read", &path)?.flatten();
        call.check()?;
        self.intact.extend(id.map(|id| (id, (oid, path))));
        Ok(id)
    }
}

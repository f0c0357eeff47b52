//! What one scan keeps for the next, besides the hashes. Everything here blocks.

use std::sync::Arc;

use foldhash::HashMap;

use super::comparison::BaseComparison;
use super::ignored::KeyCache;
use super::layout::Layout;
use super::pointers::PointerCache;
use crate::call::Call;
use crate::checkpoint::base::BaseCommit;
use crate::checkpoint::exclusions::Exclusions;
use crate::engine::{ChangeToken, Lease};
use crate::error::{Error, Result};
use crate::git::{Index, Mode, Repo, TreeEntry};
use crate::repo_path::{self, RepoPathBuf};

/// Answers that are kept between scans, so that git need not be started, nor the base commit walked, again.
#[derive(Default)]
pub struct ScanCache {
    pub nested: NestedEngines,
    pub pointers: PointerCache,
    pub keys: KeyCache,
    /// The repository that a plain folder is part of.
    pub enclosing: Option<Lease>,
    /// The outermost paths of a base that a store's `ignore` leaves out.
    excluded: Option<(Arc<BaseCommit>, Arc<Exclusions>, Vec<RepoPathBuf>)>,
}

/// An engine for each nested repository that the last scan entered, by its path.
#[derive(Default)]
pub struct NestedEngines(pub HashMap<RepoPathBuf, Lease>);

/// The repository that git finds from `dir`. `None` if it finds none, or will not open it.
pub fn open_repository(top: &Repo, dir: &std::path::Path, call: &Call) -> Result<Option<Lease>> {
    Error::unless_broken(Lease::open(dir, top.setup(), call))
}

/// The result of the last scan. The next can build on it if the watcher can name all that has changed since.
pub struct PreviousScan {
    pub token: ChangeToken,
    pub comparison: BaseComparison,
    pub layout: Layout,
}

impl ScanCache {
    /// The index of the repository that a plain folder is part of, and the folder's path in it.
    pub fn enclosing_index(
        &mut self,
        folder: &Repo,
        call: &Call,
    ) -> Result<Option<(Arc<Index>, RepoPathBuf)>> {
        if !self.enclosing.as_ref().map_or(Ok(false), |engine| engine.repo.exists())? {
            let may_be_found = folder.root.ancestors().any(|above| above.join(".git").exists());
            self.enclosing = if may_be_found { open_repository(folder, &folder.root, call)? } else { None };
        }
        let index_and_path = |engine: &Lease| {
            engine.repo.index().zip(repo_path::normalize(folder.root.strip_prefix(&engine.repo.root).ok()?))
        };
        Ok(self.enclosing.as_ref().and_then(index_and_path))
    }

    pub fn excluded_from(
        &mut self,
        base: &Arc<BaseCommit>,
        exclusions: &Arc<Exclusions>,
    ) -> Result<&[RepoPathBuf]> {
        let is_current =
            |(of_base, by, _): &(_, _, _)| Arc::ptr_eq(of_base, base) && Arc::ptr_eq(by, exclusions);
        if exclusions.options.is_none() {
            return Ok(&[]);
        }
        if !self.excluded.as_ref().is_some_and(is_current) {
            let path = |entry: &&TreeEntry| entry.path.with_slash_if(entry.mode == Mode::TREE);
            let outermost = exclusions.take_out(&mut base.entries.iter().collect(), path)?;
            self.excluded = Some((base.clone(), exclusions.clone(), outermost));
        }
        Ok(self.excluded.as_ref().map_or(&[], |(_, _, outermost)| outermost))
    }
}

//! What one read of the work tree leaves for the next.

use std::sync::{Arc, Mutex};

use super::attributes::parse::AttributesFile;
use super::memo::{Cache, Memo};
use super::refs::RefState;
use super::staged::change::StagedChange;
use super::sweep::context::SweepCache;
use super::tree_files::TreeFiles;
use crate::call::lock;
use crate::diff::Rename;
use crate::git::Blob;
use crate::status::LineCounts;

/// A digest of a file's stat, its index entry, and every setting that could convert its content.
pub type ContentKey = u128;

/// Whether each file's content is that of its blob.
#[derive(Default)]
pub struct ContentCache {
    pub own: Arc<Memo<ContentKey, bool>>,
    /// Git's answers are kept apart because a filter's output can change, so a `fresh` status must not reuse them.
    pub by_git: Memo<ContentKey, bool>,
}

/// The cached lists of staged changes for one index and one HEAD, keyed by a digest of the options.
#[derive(Default)]
pub struct StagedCache {
    pub of: Option<(u64, Arc<RefState>)>,
    pub answers: Vec<(u128, Arc<[StagedChange]>)>,
}

#[derive(Default)]
pub struct Caches {
    pub refs: Mutex<Option<Arc<RefState>>>,
    pub staged: Mutex<StagedCache>,
    pub listings: Arc<SweepCache>,
    pub attributes_files: Arc<TreeFiles<AttributesFile>>,
    pub comparisons: ContentCache,
    pub line_counts: Memo<u128, LineCounts>,
    pub renames: Memo<u128, Arc<[Rename]>>,
    /// What a commit has at a path.
    pub committed: Memo<u128, Option<Blob>>,
}

impl Caches {
    /// Caches for a caller with other options. They share with these what no git has said, since each such key holds
    /// every setting that bears on its value.
    pub fn for_other_options(&self) -> Self {
        Self {
            listings: self.listings.clone(),
            attributes_files: self.attributes_files.clone(),
            comparisons: ContentCache { own: self.comparisons.own.clone(), ..ContentCache::default() },
            ..Self::default()
        }
    }

    pub fn clear(&self) {
        *lock(&self.refs) = None;
        *lock(&self.staged) = StagedCache::default();
        self.memos().into_iter().for_each(Cache::clear);
    }

    pub fn memos(&self) -> [&dyn Cache; 8] {
        let Self { listings, comparisons, .. } = self;
        [
            &listings.names,
            &listings.rules.0,
            &self.attributes_files.0,
            &*comparisons.own,
            &comparisons.by_git,
            &self.line_counts,
            &self.renames,
            &self.committed,
        ]
    }
}

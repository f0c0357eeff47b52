//! The work-tree engine: what has changed, worked out in this process wherever git's own rules make that certain.
//!
//! `status.rs` has the path that a status takes, and `docs/architecture.md` draws it.

mod attributes;
mod content;
mod conversion;
mod deferred;
mod entries;
mod file_attributes;
mod findings;
mod inputs;
mod judge;
mod line_counts;
mod memo;
mod observe;
mod path_tree;
mod reads;
mod refs;
mod root;
mod settings;
mod sharing;
mod staged;
mod status;
mod sweep;
mod sweep_plan;
#[cfg(test)]
mod tests;
mod tree_files;

use std::sync::{Arc, Mutex, Weak};

use self::attributes::AttributesFile;
pub use self::content::AttributesCursor;
use self::content::Comparisons;
pub use self::conversion::Conversion;
pub use self::file_attributes::FileAttributes;
pub use self::inputs::Inputs;
use self::memo::{Cache, Memo};
pub use self::observe::{ChangeToken, Observation, Watch};
pub use self::path_tree::PathTree;
pub use self::refs::Refs;
use self::root::Root;
use self::sharing::Sharing;
pub use self::staged::Staged;
use self::staged::StagedAnswers;
use self::status::{Baseline, Request};
use self::sweep::{Listings, Sweep};
pub use self::sweep_plan::{
    Descent, ListedDirectory, OnDisk, SweepOutput, SweepPlan, UntrackedFiles, Visitor,
};
use self::tree_files::TreeFiles;
use crate::call::{Call, Scope, lock};
use crate::error::{Error, Result};
use crate::git::{RawChange, RenameDetection, Worktree};
use crate::ignore::GitRules;
use crate::status::{LineCounts, Selection, Status, StatusOptions};
use crate::text::Text;
use crate::trace::Reason;

/// The caches and watchers of one work tree. No lock is held while the disk or git is read, so a slow read delays no
/// other.
pub struct Engine {
    pub worktree: Arc<Worktree>,
    watches: Mutex<Vec<(Weak<dyn Watch>, Scope)>>,
    reads: Sharing<Request, reads::Answer>,
    inputs: Mutex<Option<Arc<Inputs>>>,
    refs: Mutex<Option<Arc<Refs>>>,
    staged: Mutex<StagedAnswers>,
    baseline: Mutex<Option<Arc<Baseline>>>,
    /// Where `has_changes` last found a change.
    last_change: Mutex<Option<Text>>,
    listings: Listings,
    attributes_files: TreeFiles<AttributesFile>,
    comparisons: Comparisons,
    line_counts: Memo<u128, LineCounts>,
}

/// Why the engine leaves a whole answer to git.
pub struct GiveUp(Reason);

type Attempt<T> = std::result::Result<T, GiveUp>;

impl From<Error> for GiveUp {
    fn from(_: Error) -> Self {
        Self(Reason::Error)
    }
}

/// One read of the work tree, under one set of inputs. Its methods block.
pub struct Reader<'a> {
    engine: &'a Engine,
    pub inputs: &'a Inputs,
    root: Root,
    call: &'a Call,
}

impl Engine {
    pub fn new(worktree: Arc<Worktree>) -> Self {
        Self {
            worktree,
            watches: Mutex::default(),
            reads: Sharing::default(),
            inputs: Mutex::default(),
            refs: Mutex::default(),
            staged: Mutex::default(),
            baseline: Mutex::default(),
            last_change: Mutex::default(),
            listings: Listings::default(),
            attributes_files: TreeFiles::default(),
            comparisons: Comparisons::default(),
            line_counts: Memo::default(),
        }
    }

    /// The entries and the warnings of the whole tree. Blocks.
    pub fn entries(&self, options: &StatusOptions, call: &Call) -> Result<Status> {
        self.entries_in(Selection::everything(), options, call)
    }

    /// Blocks.
    pub fn entries_in(&self, selection: Selection, options: &StatusOptions, call: &Call) -> Result<Status> {
        self.answer(&Request::new(options, selection)?.without_branch(), call)
    }

    /// What `start_status` gives, for a caller that is on a blocking thread already. The answer is not shared.
    pub fn status(&self, mut options: StatusOptions, call: &Call) -> Result<Status> {
        let selection = Selection::within(&self.worktree.root, options.paths.take().as_deref())?;
        self.answer(&Request::new(&options, selection)?, call)
    }

    /// How the index differs from HEAD, without renames or conflicts. Blocks.
    pub fn staged_changes(&self, call: &Call) -> Result<Vec<RawChange>> {
        let inputs = self.inputs(call)?;
        let reader = self.reader(&inputs, call)?;
        let refs = reader.refs()?;
        if let Some(Ok(staged)) = inputs.doubt.is_none().then(|| reader.staged(&refs)) {
            return Ok(staged.iter().map(|staged| staged.as_change(inputs.index.hash_kind())).collect());
        }
        self.worktree.diff_index(refs.head.commit, RenameDetection::Off, &[], call)
    }

    /// Lets reads ask `watch` which paths have changed, until the scope `watcher` closes.
    pub fn attach(&self, watch: Weak<dyn Watch>, watcher: &Scope) {
        lock(&self.watches).push((watch, watcher.clone()));
    }

    fn watches(&self) -> Vec<Arc<dyn Watch>> {
        let mut watches = lock(&self.watches);
        watches.retain(|(_, watcher)| !watcher.is_closed());
        watches.iter().filter_map(|(watch, _)| watch.upgrade()).collect()
    }

    /// Blocks.
    pub fn reader<'a>(&'a self, inputs: &'a Inputs, call: &'a Call) -> Result<Reader<'a>> {
        Ok(Reader { engine: self, inputs, root: Root::open(&self.worktree.root)?, call })
    }

    /// The ignore rules of every directory that is not itself ignored. Blocks.
    pub fn ignore_rules(&self, call: &Call) -> Result<GitRules> {
        let inputs = self.inputs(call)?;
        let plan = SweepPlan {
            scope: &PathTree::EVERYTHING,
            untracked: UntrackedFiles::All,
            descent: Descent::IntoRepositories,
        };
        let mut rules = inputs.rules.clone();
        for ListedDirectory { path, rules: list, .. } in
            self.reader(&inputs, call)?.sweep(plan, &())?.directories
        {
            rules.set_directory(&path, list);
        }
        Ok(rules)
    }

    fn caches(&self) -> [&dyn Cache; 6] {
        let Self { listings, comparisons, .. } = self;
        [
            &listings.names,
            &listings.rules.0,
            &self.attributes_files.0,
            &comparisons.own,
            &comparisons.by_git,
            &self.line_counts,
        ]
    }

    /// Frees the caches.
    pub fn release(&self) {
        *lock(&self.inputs) = None;
        *lock(&self.baseline) = None;
        *lock(&self.staged) = StagedAnswers::default();
        self.caches().into_iter().for_each(Cache::clear);
        self.worktree.forget_index();
    }
}

impl Reader<'_> {
    pub fn sweep<V: Visitor>(&self, plan: SweepPlan<'_>, visitor: &V) -> Result<SweepOutput<V::Item>> {
        let Self { engine, inputs, root, call } = self;
        Sweep { worktree: &engine.worktree, root, inputs, listings: &engine.listings, plan, visitor, call }
            .run()
    }

    pub fn refs(&self) -> Result<Arc<Refs>> {
        let known = lock(&self.engine.refs).clone();
        let refs = Refs::load(&self.engine.worktree, &self.inputs.config, known, self.call)?;
        *lock(&self.engine.refs) = Some(refs.clone());
        Ok(refs)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.engine.caches().into_iter().for_each(Cache::prune);
    }
}

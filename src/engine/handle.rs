//! The engine of one work tree: it owns the caches, and starts each read.

use std::sync::{Arc, Mutex, Weak};

use super::caches::{Caches, StagedCache};
use super::incremental::EarlierReads;
use super::inputs::Inputs;
use super::memo::Cache;
use super::observation::{ChangeToken, Observation, Watch};
use super::path_tree::PathTree;
use super::reader::Reader;
use super::refs::RefState;
use super::request::{StatusRequest, TracedStatus};
use super::root::Root;
use super::sharing::Sharing;
use super::sweep::plan::{Descent, ListedDirectory, SweepPlan, UntrackedFiles};
use crate::call::{Call, Scope, lock};
use crate::error::Result;
use crate::git::{RawChange, RenameDetection, Repo};
use crate::ignore::GitRules;

/// The caches and watchers of one work tree. No lock is held while the disk or git is read, so a slow read delays no
/// other.
pub struct Engine {
    pub repo: Arc<Repo>,
    watches: Mutex<Vec<(Weak<dyn Watch>, Scope)>>,
    pub(super) reads: Sharing<StatusRequest, TracedStatus>,
    inputs: Mutex<Option<Arc<Inputs>>>,
    pub(super) earlier: EarlierReads,
    caches: Caches,
}

impl Engine {
    pub fn new(repo: Arc<Repo>) -> Self {
        Self {
            repo,
            watches: Mutex::default(),
            reads: Sharing::default(),
            inputs: Mutex::default(),
            earlier: EarlierReads::default(),
            caches: Caches::default(),
        }
    }

    /// HEAD, and how the index differs from it, without renames or conflicts. Blocks.
    pub fn staged_changes(&self, call: &Call) -> Result<(Arc<RefState>, Vec<RawChange>)> {
        let inputs = self.inputs(call)?;
        let reader = self.reader(&inputs, call)?;
        let refs = reader.refs()?;
        let changes = match inputs.fallback_reason.is_none().then(|| reader.staged(&refs)) {
            Some(Ok(staged)) => {
                staged.iter().map(|staged| staged.as_change(inputs.index.hash_kind())).collect()
            }
            _ => self.repo.diff_index(refs.head.commit, RenameDetection::Off, &[], call)?,
        };
        Ok((refs, changes))
    }

    /// The inputs as they are now, with no help from a watcher.
    pub fn inputs(&self, call: &Call) -> Result<Arc<Inputs>> {
        let known = lock(&self.inputs).clone();
        let inputs = Inputs::load(&self.repo, known, call)?;
        *lock(&self.inputs) = Some(inputs.clone());
        Ok(inputs)
    }

    /// What has changed since `since`, as far as a watcher can tell.
    pub fn observe(&self, since: Option<&ChangeToken>, call: &Call) -> Result<Observation> {
        for watch in self.watches() {
            if let Some(observation) = watch.observe(since, call)? {
                // Older inputs would keep an older index in memory.
                *lock(&self.inputs) = Some(observation.inputs.clone());
                return Ok(observation);
            }
        }
        Ok(Observation::of_everything(self.inputs(call)?, None))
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
        Ok(Reader {
            repo: &self.repo,
            caches: &self.caches,
            inputs,
            root: Root::open(&self.repo.root)?,
            call,
        })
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

    /// Frees the caches.
    pub fn release(&self) {
        *lock(&self.inputs) = None;
        *lock(&self.earlier.baseline) = None;
        *lock(&self.caches.staged) = StagedCache::default();
        self.caches.memos().into_iter().for_each(Cache::clear);
        self.repo.forget_index();
    }
}

//! The engine of one work tree under one set of options: it owns the caches, and starts each read.

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use foldhash::HashMap;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::caches::Caches;
use super::incremental::baseline::EarlierReads;
use super::incremental::observation::{ChangeToken, Coverage, FilesToken, Observation, Watch};
use super::incremental::path_tree::PathTree;
use super::incremental::standing::StandingAnswers;
use super::inputs::Inputs;
use super::reader::Reader;
use super::refs::RefState;
use super::request::{StatusRequest, TracedStatus};
use super::root::Root;
use super::sharing::Sharing;
use super::sweep::plan::{Descent, ListedDirectory, SweepPlan, UntrackedFiles};
use crate::call::{Call, lock};
use crate::error::Result;
use crate::git::{RawChange, RenameDetection, Repo};
use crate::ignore::{GitRules, RulesFile};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Told whenever the last lease on an engine ends.
pub(super) static RELEASED: Notify = Notify::const_new();

/// The caches and watchers of one work tree. No lock is held while the disk or git is read, so a slow read delays no
/// other.
pub struct Engine {
    pub repo: Arc<Repo>,
    /// Shared by all the engines of the work tree.
    watches: Arc<Mutex<Vec<Weak<dyn Watch>>>>,
    pub(super) reads: Sharing<StatusRequest, TracedStatus>,
    inputs: Mutex<Option<Arc<Inputs>>>,
    pub(super) earlier: EarlierReads,
    pub(super) standing: StandingAnswers,
    caches: Caches,
    pub(super) submodules: Mutex<HashMap<RepoPathBuf, Lease>>,
    attachments: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
    pub(super) is_for_proof: bool,
    /// How many leases there are, and when the last one ended.
    leases: Mutex<(usize, Instant)>,
}

/// Keeps an engine, and all that it remembers, from being dropped as idle.
pub struct Lease(Arc<Engine>);

impl Engine {
    pub fn new(repo: Repo) -> Self {
        Self {
            repo: Arc::new(repo),
            watches: Arc::default(),
            reads: Sharing::default(),
            inputs: Mutex::default(),
            earlier: EarlierReads::default(),
            standing: StandingAnswers::default(),
            caches: Caches::default(),
            submodules: Mutex::default(),
            attachments: Mutex::default(),
            is_for_proof: false,
            leases: Mutex::new((0, Instant::now())),
        }
    }

    /// An engine for the same work tree under other options.
    pub(super) fn sibling(&self, repo: Repo) -> Self {
        Self { watches: self.watches.clone(), caches: self.caches.for_other_options(), ..Self::new(repo) }
    }

    /// An engine for the same work tree that asks no watcher and remembers no file's content, for a proof that comes
    /// before a delete. `repo` may have an index of its own.
    pub fn for_proof(&self, repo: Repo) -> Self {
        let caches = Caches { listings: self.caches.listings.clone(), ..Caches::default() };
        Self { caches, is_for_proof: true, ..Self::new(repo) }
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

    /// What has changed since `since`, as far as a watcher can tell whose events give what the caller `needs`.
    pub fn changes_since(
        &self,
        since: Option<&ChangeToken>,
        needs: Coverage,
        call: &Call,
    ) -> Result<Observation> {
        let position = match since.map(|since| &since.files) {
            Some(FilesToken::Watcher(position)) => Some(*position),
            _ => None,
        };
        for watch in self.watches() {
            // A watcher that fails is only of no help. It may have other options, or have closed.
            let observed = watch.observe(&self.repo, position, needs, call);
            call.check()?;
            let Ok(Some(mut changes)) = observed else { continue };
            let is_own = Arc::ptr_eq(&changes.repo, &self.repo);
            let inputs = if is_own { changes.inputs.clone() } else { self.inputs(call)? };
            // Under other rules, a path that the watcher ignores can matter.
            if inputs.digest != changes.inputs.digest || !inputs.config.can_be_followed() {
                continue;
            }
            // Under other options a submodule may have other rules, so only its own engine can vouch for it.
            let unfollowed: Vec<_> =
                inputs.index.submodules().filter(|_| !is_own).map(RepoPathBuf::from).collect();
            let inner_files = changes.inner_files.filter(|_| unfollowed.is_empty());
            changes.dirty.extend(unfollowed);

            return Ok(Observation {
                dirty_ignored: changes.dirty_ignored,
                covered_by: inner_files.map(|files| (watch, files)),
                ..Observation::since(since, inputs, FilesToken::Watcher(changes.now), changes.dirty)
            });
        }
        Ok(Observation::of_everything(self.inputs(call)?))
    }

    /// Lets every read of this work tree ask `watch` which paths have changed, for as long as it lives.
    pub fn attach(&self, watch: &Weak<dyn Watch>) {
        let mut watches = lock(&self.watches);
        if !watches.iter().any(|known| known.ptr_eq(watch)) {
            watches.push(watch.clone());
        }
    }

    pub(super) fn watches(&self) -> Vec<Arc<dyn Watch>> {
        let mut watches = lock(&self.watches);
        watches.retain(|watch| watch.strong_count() > 0);
        watches.iter().filter_map(Weak::upgrade).collect()
    }

    /// What a feature keeps of the work tree, one of each type. It lasts as long as the engine's own caches.
    pub fn attachment<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut attachments = lock(&self.attachments);
        attachments.iter().find_map(|known| known.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::<T>::default();
            attachments.push(new.clone());
            new
        })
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

    /// The ignore rules that bear on `paths`, even those in an ignored directory. Blocks.
    pub fn ignore_rules_at<'p>(
        &self,
        paths: impl Iterator<Item = &'p RepoPath>,
        call: &Call,
    ) -> Result<GitRules> {
        let mut rules = self.inputs(call)?.rules.clone();
        let root = Root::open(&self.repo.root)?;
        for directory in paths.flat_map(RepoPath::ancestors).collect::<BTreeSet<_>>() {
            let file = RulesFile::in_tree(&root.directory, &self.repo.root, &directory.join(b".gitignore"))?;
            rules
                .set_directory(directory, file.into_option().map(|content| rules.parse(directory, &content)));
        }
        Ok(rules)
    }

    /// Makes the next read start from the files alone. Blocks.
    pub(super) fn forget_files(&self) {
        self.forget_results();
        self.repo.reread_index();
    }

    fn forget_results(&self) {
        *lock(&self.inputs) = None;
        *lock(&self.earlier.baseline) = None;
        self.standing.clear();
        self.caches.clear();
    }

    /// Frees all that only this engine uses, and with `is_last` also what the engines of the work tree share.
    pub(super) fn release(&self, is_last: bool) {
        lock(&self.attachments).clear();
        lock(&self.submodules).clear();
        *lock(&self.inputs) = None;
        *lock(&self.earlier.baseline) = None;
        if is_last {
            self.forget_results();
            self.repo.forget_index();
        }
    }

    /// About how many paths the engine remembers, to which its memory is proportional.
    pub(super) fn remembered_paths(&self) -> usize {
        let tracked = lock(&self.inputs).as_ref().map_or(0, |inputs| inputs.index.all().len());
        let inner: usize = lock(&self.submodules).values().map(|inner| inner.remembered_paths()).sum();
        tracked.max(self.caches.listings.names.sum(|names| names.count())) + inner
    }

    /// When the last lease ended. `None` while there is one.
    pub(super) fn idle_since(&self) -> Option<Instant> {
        let (count, since) = *lock(&self.leases);
        (count == 0).then_some(since)
    }
}

impl Lease {
    pub(super) fn on(engine: &Arc<Engine>) -> Self {
        lock(&engine.leases).0 += 1;
        Self(engine.clone())
    }
}

impl Deref for Lease {
    type Target = Arc<Engine>;

    fn deref(&self) -> &Arc<Engine> {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut leases = lock(&self.0.leases);
        *leases = (leases.0 - 1, Instant::now());
        if leases.0 == 0 {
            RELEASED.notify_one();
        }
    }
}

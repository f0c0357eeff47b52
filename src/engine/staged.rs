//! How the index differs from HEAD, kept until either changes. Everything here blocks.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use gix_hash::{ObjectId, oid};

use super::content::AttributesCursor;
use super::refs::Refs;
use super::{Attempt, GiveUp, Reader, settings};
use crate::call::{Call, lock};
use crate::disk::tree_order;
use crate::git::{Blob, CachedTree, Child, Index, Mode, ObjectStore, RawChange, RenameDetection, TreeEntry};
use crate::path;
use crate::status::{Origin, Renames, StatusCode};
use crate::text::{self, Text};
use crate::trace::Reason;

/// The comparison recurses, so a tree deeper than this is left to git.
const MAX_DEPTH: usize = 256;
/// How many results are cached for one index and HEAD. Callers seldom use more sets of options than this.
const KEPT_ANSWERS: usize = 4;

/// The staged half of a path's entry in a status. A conflict has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Staged {
    pub path: Text,
    pub code: StatusCode,
    pub head: Option<Blob>,
    pub index: Option<Blob>,
    pub origin: Option<Origin>,
}

/// The cached lists of staged changes for one index and one HEAD, keyed by a digest of the options.
#[derive(Default)]
pub struct StagedAnswers {
    of: Option<(u64, Arc<Refs>)>,
    answers: Vec<(u128, Arc<[Staged]>)>,
}

impl Reader<'_> {
    /// The staged changes, sorted by path, without rename detection.
    pub fn staged(&self, refs: &Arc<Refs>) -> Attempt<Arc<[Staged]>> {
        self.remembered(refs, 0, || {
            let objects = self.engine.worktree.objects();
            let compare = || Comparison::run(&self.inputs.index, refs.head.commit, &objects, self.call);
            match (!refs.replaces_objects).then(compare).flatten() {
                Some(staged) => Ok(staged),
                None => self.staged_from_git(refs, RenameDetection::Off, &[], Reason::Objects),
            }
        })
    }

    /// The staged changes with renames, which git detects. If `paths` is not empty, git looks only at those.
    pub(super) fn staged_with_renames(
        &self,
        refs: &Arc<Refs>,
        renames: Renames,
        paths: &[Text],
    ) -> Attempt<Arc<[Staged]>> {
        let limit = settings::rename_limit(&self.inputs.config).ok_or(GiveUp(Reason::Config))?;
        let detection = if renames == Renames::Copies {
            RenameDetection::Copies { limit }
        } else {
            RenameDetection::Renames { limit }
        };
        let ask = || self.staged_from_git(refs, detection, paths, Reason::Renames);
        // Git reads a clean-looking file in place of its blob. Without the ctime check that file may have been edited,
        // so the result cannot be cached.
        if !(self.inputs.settings.trust_ctime && self.inputs.settings.check_all_stat) {
            return ask().map(Arc::from);
        }
        // A file's `diff` attribute says whether it is binary, which changes how alike git finds it to another.
        let mut cursor = AttributesCursor::new(self);
        let diff_attribute = |staged: &Staged| Some(cursor.of(&staged.path)?.get("diff").clone());
        match self.staged(refs)?.iter().map(diff_attribute).collect::<Option<Vec<_>>>() {
            Some(attributes) => {
                self.remembered(refs, text::digest(&(renames, paths, attributes, self.inputs.digest)), ask)
            }
            None => ask().map(Arc::from),
        }
    }

    fn remembered(
        &self,
        refs: &Arc<Refs>,
        question: u128,
        answer: impl FnOnce() -> Attempt<Vec<Staged>>,
    ) -> Attempt<Arc<[Staged]>> {
        let serial = self.inputs.index.serial();
        let applies = |known: &StagedAnswers| {
            known.of.as_ref().is_some_and(|of| of.0 == serial && Arc::ptr_eq(&of.1, refs))
        };
        let known = lock(&self.engine.staged);
        if let Some((_, staged)) =
            known.answers.iter().find(|(asked, _)| *asked == question && applies(&known))
        {
            return Ok(staged.clone());
        }
        drop(known);
        let staged: Arc<[_]> = answer()?.into();
        let mut known = lock(&self.engine.staged);
        if !applies(&known) || known.answers.len() >= KEPT_ANSWERS {
            *known = StagedAnswers { of: Some((serial, refs.clone())), answers: Vec::new() };
        }
        known.answers.push((question, staged.clone()));
        Ok(staged)
    }

    fn staged_from_git(
        &self,
        refs: &Refs,
        renames: RenameDetection,
        paths: &[Text],
        reason: Reason,
    ) -> Attempt<Vec<Staged>> {
        self.call.check()?;
        self.call.trace(|trace| trace.reasons.extend([reason]));
        let worktree = &self.engine.worktree;
        let changes = worktree.diff_index(refs.head.commit, renames, paths, self.call)?;
        if self.inputs.index.was_replaced(worktree) {
            return Err(GiveUp(Reason::Index));
        }
        let staged = changes.into_iter().map(Staged::of);
        let mut staged: Vec<_> = staged.collect::<Option<_>>().ok_or(GiveUp(reason))?;
        staged.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(staged)
    }
}

impl Staged {
    pub(super) fn as_change(&self, kind: gix_hash::Kind) -> RawChange {
        let [before, after] = [self.head, self.index].map(|blob| blob.unwrap_or(Blob::none(kind)));
        RawChange { letter: self.code as u8, path: self.path.clone(), before, after, origin: None }
    }

    fn of(change: RawChange) -> Option<Self> {
        Some(Self {
            path: change.path,
            code: StatusCode::from_letter(change.letter)?,
            head: change.before.if_present(),
            index: change.after.if_present(),
            origin: change.origin.map(|(original_path, score)| Origin { original_path, score }),
        })
    }
}

/// Compares HEAD with the index, skipping each tree that the cache-tree shows to be equal. A method returns `None` to
/// leave the comparison to git.
struct Comparison<'a> {
    index: &'a Index,
    objects: &'a ObjectStore<'a>,
    call: &'a Call,
    staged: Vec<Staged>,
}

impl<'a> Comparison<'a> {
    fn run(
        index: &'a Index,
        commit: Option<ObjectId>,
        objects: &'a ObjectStore<'a>,
        call: &'a Call,
    ) -> Option<Vec<Staged>> {
        let tree = match commit {
            Some(commit) => Some(objects.tree_of_commit(&commit)?),
            None => None,
        };
        let cache_tree = index.cache_tree();
        let mut comparison = Self { index, objects, call, staged: Vec::new() };
        comparison.directory(
            b"",
            tree.as_deref(),
            index.all(),
            cache_tree.as_ref().map(|cache| cache.root()),
            0,
        )?;
        Some(comparison.staged)
    }

    fn directory(
        &mut self,
        path: &[u8],
        tree: Option<&oid>,
        entries: Range<usize>,
        cached: Option<CachedTree<'_>>,
        depth: usize,
    ) -> Option<()> {
        if tree.zip(cached).is_some_and(|(tree, cached)| cached.is(tree, entries.len())) {
            return Some(());
        }
        let index = self.index;
        if index.is_collapsed(path) {
            return (Some(index.entry(entries.start).id()) == tree).then_some(());
        }
        (depth < MAX_DEPTH && self.call.check().is_ok()).then_some(())?;
        let committed = tree.map_or(Some(Vec::new()), |tree| self.objects.tree(tree))?;
        let order = |entry: &TreeEntry, name: &[u8], is_directory| {
            tree_order(&entry.path, entry.mode == Mode::TREE, name, is_directory)
        };
        committed
            .is_sorted_by(|left, right| order(left, &right.path, right.mode == Mode::TREE).is_lt())
            .then_some(())?;
        let cached: HashMap<_, _> = cached.into_iter().flat_map(CachedTree::children).collect();

        let mut committed = committed.iter().peekable();
        for child in index.children(path, entries) {
            while let Some(gone) =
                committed.next_if(|entry| order(entry, child.name, child.is_directory).is_lt())
            {
                self.gone(path, gone, depth)?;
            }
            let before = committed.next_if(|entry| order(entry, child.name, child.is_directory).is_eq());
            if child.is_directory {
                let tree = before.map(|entry| entry.id.as_ref());
                let cached = cached.get(child.name).copied();
                self.directory(&path::join(path, child.name), tree, child.entries, cached, depth + 1)?;
            } else {
                self.file(before, &child)?;
            }
        }
        committed.try_for_each(|gone| self.gone(path, gone, depth))
    }

    fn gone(&mut self, directory: &[u8], entry: &TreeEntry, depth: usize) -> Option<()> {
        let path = path::join(directory, &entry.path);
        if entry.mode == Mode::TREE {
            return self.directory(&path, Some(&entry.id), 0..0, None, depth + 1);
        }
        self.record(&path, Some(Blob { mode: entry.mode, id: entry.id }), None);
        Some(())
    }

    fn file(&mut self, before: Option<&TreeEntry>, child: &Child<'_>) -> Option<()> {
        let entry = self.index.entry(child.entries.start);
        (entry.mode().is_blob() || entry.mode() == Mode::GITLINK).then_some(())?;
        if entry.stage() == 0 {
            let after = Blob { mode: entry.mode(), id: entry.id().to_owned() };
            let before = before.map(|before| Blob { mode: before.mode, id: before.id });
            self.record(entry.path, before, (!entry.is_intent_to_add()).then_some(after));
        }
        Some(())
    }

    fn record(&mut self, path: &[u8], head: Option<Blob>, index: Option<Blob>) {
        let code = match (head, index) {
            _ if head == index => return,
            (None, _) => StatusCode::Added,
            (_, None) => StatusCode::Deleted,
            (Some(head), Some(index)) if head.mode.has_type_of(index.mode) => StatusCode::Modified,
            _ => StatusCode::TypeChanged,
        };
        self.staged.push(Staged { path: path.into(), code, head, index, origin: None });
    }
}

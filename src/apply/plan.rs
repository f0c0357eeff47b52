//! Follows a patch from file to file, and finds what each path comes to hold. Nothing is written.

use std::collections::{BTreeMap, BTreeSet};

use super::target::{Existing, FileContent, PatchTarget, TargetKind};
use crate::call::Call;
use crate::error::Result;
use crate::git::Mode;
use crate::patch::{FilePatch, HeaderSide};
use crate::repo_path::{RepoPath, RepoPathBuf};

pub enum PatchPlan {
    /// Sorted by path.
    Updates(Vec<FileUpdate>),
    /// The paths at which the patch does not fit.
    Conflict(Vec<RepoPathBuf>),
}

pub struct FileUpdate {
    pub path: RepoPathBuf,
    pub before: Option<FileContent>,
    pub after: Option<FileContent>,
    /// Where a renamed file came from.
    pub origin: Option<RepoPathBuf>,
}

pub struct PatchedContent {
    pub bytes: Vec<u8>,
    /// Whether, before any conversion, the content was the blob that the patch names as its result.
    pub is_as_named: bool,
}

impl PatchedContent {
    /// Whether the file keeps its path and its mode. Every hunk of a partial patch carries the change of those, which
    /// is undone only with the last hunk.
    pub fn stays(&self, patch: &FilePatch) -> bool {
        patch.notes.is_partial && patch.is_reversed && !self.is_as_named
    }
}

pub trait ContentPatcher {
    /// The content of the file at `source` with the patch applied, or `None` if it does not fit. `mode` is its new mode.
    fn patch_content(
        &self,
        patch: &FilePatch,
        source: &RepoPath,
        file: Option<&FileContent>,
        mode: Mode,
        target: TargetKind,
    ) -> Result<Option<PatchedContent>>;

    fn call(&self) -> &Call;
}

/// A file as the patch has left it.
struct Patched {
    file: FileContent,
    origin: Option<RepoPathBuf>,
}

struct Planner<'a> {
    applier: &'a dyn ContentPatcher,
    target: &'a dyn PatchTarget,
    found: BTreeMap<RepoPathBuf, Existing>,
    /// `None` for a file that has gone.
    results: BTreeMap<RepoPathBuf, Option<Patched>>,
    /// New files whose paths are occupied. A later part of the patch may free them, as when two files trade names.
    waiting: BTreeMap<RepoPathBuf, Patched>,
    /// The copies that a reversed patch deletes, each with its source's path and the content that the source must come to have.
    removed_copies: Vec<(RepoPathBuf, RepoPathBuf, Vec<u8>)>,
}

pub fn plan_patch(
    applier: &dyn ContentPatcher,
    patches: &[FilePatch],
    target: &dyn PatchTarget,
) -> Result<PatchPlan> {
    let mut planner = Planner {
        applier,
        target,
        found: BTreeMap::new(),
        results: BTreeMap::new(),
        waiting: BTreeMap::new(),
        removed_copies: Vec::new(),
    };
    let mut conflicts = BTreeSet::new();
    // As in git, no patch moves a submodule's checkout.
    for patch in
        patches.iter().filter(|patch| !(target.kind() == TargetKind::WorkTree && patch.is_submodule()))
    {
        applier.call().check()?;
        if planner.apply(patch)?.is_none() {
            let named = if patch.is_reversed { patch.paths().next() } else { patch.paths().last() };
            conflicts.extend(named.cloned());
        }
    }
    for (copy, source, bytes) in std::mem::take(&mut planner.removed_copies) {
        let is_redundant = matches!(planner.current(&source)?, Existing::File(file) if file.bytes == bytes);
        conflicts.extend((!is_redundant).then_some(copy));
    }
    conflicts.extend(planner.admit_case_renames());
    conflicts.extend(planner.obstructed()?);
    Ok(if conflicts.is_empty() {
        PatchPlan::Updates(planner.into_updates())
    } else {
        PatchPlan::Conflict(Vec::from_iter(conflicts))
    })
}

impl Planner<'_> {
    fn original(&mut self, path: &RepoPath) -> Result<&Existing> {
        if !self.found.contains_key(path) {
            self.found.insert(path.to_owned(), self.target.get(path)?);
        }
        Ok(&self.found[path])
    }

    fn current(&mut self, path: &RepoPath) -> Result<Existing> {
        match self.results.get(path) {
            Some(result) => {
                Ok(result.as_ref().map_or(Existing::Nothing, |patched| Existing::File(patched.file.clone())))
            }
            None => self.original(path).cloned(),
        }
    }

    fn is_free(&mut self, path: &RepoPath) -> Result<bool> {
        match self.results.get(path) {
            Some(result) => Ok(result.is_none()),
            None => Ok(matches!(self.original(path)?, Existing::Nothing)),
        }
    }

    /// Records the result of one file's patch. `None` if it does not fit.
    fn apply(&mut self, patch: &FilePatch) -> Result<Option<()>> {
        let Some((source, file)) = self.source_of(patch)? else { return Ok(None) };
        let Some(mode) = self.new_mode(patch, file.as_ref()) else { return Ok(None) };
        let found_at = source.or(patch.paths().next()).expect("a patch names a file");
        let patched = self.applier.patch_content(patch, found_at, file.as_ref(), mode, self.target.kind())?;
        let Some(patched) = patched else { return Ok(None) };
        let Some(after) = &patch.after else {
            return Ok(source.filter(|_| patched.bytes.is_empty()).map(|source| self.vacate(source)));
        };
        let stays = patched.stays(patch);
        let mode = file.filter(|_| stays).map_or(mode, |file| file.mode);
        let destination = source.filter(|_| stays).unwrap_or(&after.path);
        let file = FileContent { mode, bytes: patched.bytes };

        let earlier_origin = source.and_then(|source| self.results.get(source)?.as_ref()?.origin.clone());
        match source {
            Some(source) if source == destination => {
                self.results.insert(source.clone(), Some(Patched { file, origin: earlier_origin }));
                Ok(Some(()))
            }
            Some(copy) if patch.is_copy && patch.is_reversed => {
                self.vacate(copy);
                self.removed_copies.push((copy.clone(), destination.clone(), file.bytes));
                Ok(Some(()))
            }
            Some(source) if !patch.is_copy => {
                self.vacate(source);
                self.arrive(destination, Patched { file, origin: earlier_origin.or(Some(source.clone())) })
            }
            _ => self.arrive(destination, Patched { file, origin: None }),
        }
    }

    /// The path and the file that the patch starts from, which a new file lacks. `None` if it is not there.
    fn source_of<'p>(
        &mut self,
        patch: &'p FilePatch,
    ) -> Result<Option<(Option<&'p RepoPathBuf>, Option<FileContent>)>> {
        let Some(HeaderSide { path: source, .. }) = &patch.before else { return Ok(Some((None, None))) };
        // Git makes a copy from the file as it was before any part of the patch.
        if patch.is_copy
            && !patch.is_reversed
            && let Existing::File(file) = self.original(source)?
        {
            return Ok(Some((Some(source), Some(file.clone()))));
        }
        let renamed =
            patch.after.as_ref().map(|after| &after.path).filter(|_| patch.has_body() && !patch.is_copy);
        // Another hunk, or `git mv`, may have made the rename already.
        let source = match renamed {
            Some(renamed) if self.is_free(source)? => renamed,
            _ => source,
        };
        Ok(match self.current(source)? {
            Existing::File(file) => Some((Some(source), Some(file))),
            Existing::Nothing if patch.may_create() => Some((None, None)),
            Existing::Nothing | Existing::Unusable => None,
        })
    }

    /// The file's mode after the patch. `None` if the file is of another type than the patch expects.
    fn new_mode(&self, patch: &FilePatch, file: Option<&FileContent>) -> Option<Mode> {
        let as_kept = |mode| self.target.mode_as_kept(mode);
        let [before, after] = [&patch.before, &patch.after].map(|side| side.as_ref()?.mode.map(as_kept));
        let Some(file) = file else { return Some(after.unwrap_or(Mode::FILE)) };
        let expected = before.or(after).or(patch.has_body().then_some(Mode::FILE));
        let fits = expected.is_none_or(|expected| expected.has_type_of(file.mode));
        fits.then(|| after.filter(|_| after != before).unwrap_or(file.mode))
    }

    fn vacate(&mut self, path: &RepoPath) {
        self.results.insert(path.to_owned(), self.waiting.remove(path));
    }

    fn arrive(&mut self, path: &RepoPath, patched: Patched) -> Result<Option<()>> {
        if self.is_free(path)? {
            self.results.insert(path.to_owned(), Some(patched));
            return Ok(Some(()));
        }
        Ok(self.waiting.insert(path.to_owned(), patched).is_none().then_some(()))
    }

    /// Places each waiting file whose path was occupied only by another spelling, which has since gone.
    /// Returns the other waiting files' paths.
    fn admit_case_renames(&mut self) -> Vec<RepoPathBuf> {
        let gone = self.results.iter().filter(|(_, result)| result.is_none());
        let gone: BTreeMap<_, _> = gone.map(|(path, _)| (path.folded(), path.clone())).collect();
        let mut refused = Vec::new();
        for (path, patched) in std::mem::take(&mut self.waiting) {
            if gone.get(&path.folded()).is_some_and(|gone| self.target.is_same_file(gone, &path)) {
                self.found.insert(path.clone(), Existing::Nothing);
                self.results.insert(path, Some(patched));
            } else {
                refused.push(path);
            }
        }
        refused
    }

    /// The new files that would lie under a file or a symlink, or where a directory still holds files.
    fn obstructed(&mut self) -> Result<Vec<RepoPathBuf>> {
        let is_new = |path: &RepoPathBuf| matches!(self.found.get(path), Some(Existing::Nothing));
        let present = self.results.iter().filter(|(path, result)| result.is_some() && is_new(path));
        let mut obstructed = Vec::new();
        for path in present.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            self.applier.call().check()?;
            let has_gone = |file: &RepoPathBuf| self.results.get(file).is_some_and(Option::is_none);
            let mut has_room = self.target.files_under(&path)?.iter().all(has_gone);
            for directory in path.ancestors().skip(1) {
                has_room = has_room && self.is_free(directory)?;
            }
            obstructed.extend((!has_room).then_some(path));
        }
        Ok(obstructed)
    }

    fn into_updates(mut self) -> Vec<FileUpdate> {
        let update = |(path, result): (RepoPathBuf, Option<Patched>)| {
            let before =
                if let Some(Existing::File(file)) = self.found.remove(&path) { Some(file) } else { None };
            let (after, origin) = result.map(|patched| (patched.file, patched.origin)).unzip();
            (before != after).then(|| FileUpdate { path, before, after, origin: origin.flatten() })
        };
        self.results.into_iter().filter_map(update).collect()
    }
}

//! Decides where a file's hunks belong: by what the file was when they were made, where that can be found, or else by
//! context that fits in one place.

use std::path::PathBuf;

use super::endings::{self, patch_keeping_endings};
use super::history::{AppliedHunks, HunkHistory};
use super::hunks::{Base, Placement};
use super::saved::SavedFiles;
use super::target::TargetKind;
use crate::call::Call;
use crate::engine::Conversion;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Repo};
use crate::patch::{FilePatch, HeaderSide, Hunk, Notes, check_memory, line_count};

const PLACING_BYTES_PER_LINE: usize = 64;

/// What a repository handle remembers that helps to place a hunk exactly.
#[derive(Clone)]
pub struct PatchHints<'a> {
    /// The object folders of its checkpoint stores, which may hold the file that a patch was made from.
    pub checkpoint_folders: Vec<PathBuf>,
    pub history: &'a HunkHistory,
}

/// Reads the work tree's version of the file, in the form of the patch.
pub(super) type ReadWorkTree<'a> = &'a dyn Fn() -> Result<Option<Vec<u8>>>;

pub(super) struct TextPatcher<'a> {
    repo: &'a Repo,
    saved: SavedFiles,
    history: &'a HunkHistory,
    call: &'a Call,
}

impl<'a> TextPatcher<'a> {
    pub fn new(repo: &'a Repo, hints: PatchHints<'a>, call: &'a Call) -> Self {
        Self { repo, saved: SavedFiles::new(hints.checkpoint_folders), history: hints.history, call }
    }

    /// `text` with the hunks of `patch`. `None` if one of them has no certain place.
    pub fn patch(
        &self,
        (patch, hunks): (&FilePatch, &[Hunk]),
        text: &[u8],
        target: TargetKind,
        read_work_tree: ReadWorkTree<'_>,
    ) -> Result<Option<Vec<u8>>> {
        check_memory(3 * text.len() + PLACING_BYTES_PER_LINE * line_count(text))?;
        let placement = Placement::new(hunks, text, patch.notes.ignores_whitespace);
        let is_loose = hunks.iter().any(|hunk| hunk.is_loose);
        let by_context = |trusts_numbers| {
            let is_exact = text.is_empty() || patch.notes != Notes::default() || endings::are_meant(hunks);
            let exact =
                if is_exact || !is_loose { placement.by_context(trusts_numbers, self.call)? } else { None };
            if is_exact || exact.is_some() {
                return Ok(exact);
            }
            let patched = patch_keeping_endings(hunks, text, trusts_numbers, self.call)?;
            // A file that is deleted takes its BOM along.
            Ok(patched
                .map(|bytes| if patch.after.is_none() && bytes == endings::BOM { Vec::new() } else { bytes }))
        };
        if patch.before.is_none() || patch.after.is_none() {
            return by_context(true);
        }
        if is_loose {
            return by_context(patch.before.as_ref().is_some_and(|side| side.id.is_none()));
        }
        let applied = match self.history.get(patch, text) {
            None if self.is_named(text, patch.before.as_ref())? => {
                Some(AppliedHunks::none_yet(patch.is_reversed))
            }
            None if self.is_named(text, patch.after.as_ref())? => return Ok(None),
            applied => applied,
        };
        let original = if applied.is_some() { None } else { self.original_of(patch, hunks)? };
        let is_original = original.as_ref().is_some_and(|original| original.text == text);
        if let Some(applied) = applied.or_else(|| is_original.then(|| AppliedHunks::none_yet(false))) {
            let Some((starts, applied)) = applied.with_hunks(patch, hunks) else { return Ok(None) };
            // Someone who has edited the patch may have left its line numbers behind.
            let Some(patched) = placement.at(&starts) else { return by_context(false) };
            self.history.insert(patch, &patched, applied);
            return Ok(Some(patched));
        }

        // An index lacks the edits that were unstaged when a patch was made of the work tree, and a commit also those
        // that were staged. Any other change to a hunk's context has been made since, and is a conflict.
        let needs_context = |is_of_work_tree: bool| match target {
            TargetKind::WorkTree => true,
            TargetKind::Index => !is_of_work_tree,
            TargetKind::Commit => false,
        };
        let follow = |base: Base, needs_context| {
            let is_guessed = base.is_guessed && !self.is_named(&base.text, patch.before.as_ref())?;
            Ok(placement.following(&Base { is_guessed, ..base }, needs_context))
        };
        if let Some(Original { base, is_of_work_tree, .. }) = original {
            return follow(base, needs_context(is_of_work_tree));
        }
        if target != TargetKind::WorkTree
            && let Some(file) = read_work_tree()?
            && self.is_named(&file, patch.after.as_ref())?
            && let Some(base) = Base::leading_to(hunks, &file, patch.notes.ignores_whitespace)
        {
            return follow(base, false);
        }
        // If the patch names its file, the text is known to be another, whose lines may have moved.
        by_context(patch.before.as_ref().is_some_and(|side| side.id.is_none()))
    }

    /// The file that the patch was made from, if a checkpoint store or git has it.
    fn original_of(&self, patch: &FilePatch, hunks: &[Hunk]) -> Result<Option<Original>> {
        let Some(name) = patch.original_side().and_then(|side| side.id.as_ref()) else { return Ok(None) };
        let usable = |text: Vec<u8>, is_of_work_tree| {
            // The patch may have lost its CRLF on the way to an index.
            [Conversion::Text.normalize(&text), Some(text)].into_iter().flatten().find_map(|text| {
                let base = if patch.is_reversed {
                    Base::leading_to(hunks, &text, false)
                } else {
                    Base::before(hunks, text.clone())
                };
                Some(Original { base: base?, text, is_of_work_tree })
            })
        };
        let saved = self.saved.starting_with(name).find_map(|text| usable(text, true));
        if saved.is_some() {
            return Ok(saved);
        }
        Ok(self.repo.objects(self.call).blob_by_prefix(name)?.and_then(|text| usable(text, false)))
    }

    /// Whether `bytes` are the blob that one side of a patch names.
    pub fn is_named(&self, bytes: &[u8], side: Option<&HeaderSide>) -> Result<bool> {
        let Some(side) = side.filter(|side| side.id.is_some()) else { return Ok(false) };
        let id = ContentId::of(self.repo.hash_kind()?, bytes).during("hash", &side.path.to_path_buf())?;
        Ok(side.is(&id.0))
    }
}

struct Original {
    text: Vec<u8>,
    /// The text that the hunks change: the original itself, or for a reversed patch the original with its changes.
    base: Base,
    is_of_work_tree: bool,
}

//! Patches one file's content, across git's conversions between the work tree's bytes and a blob's.
//!
//! A repository's patch has a blob's form and a checkpoint's has the work tree's, and either can go to either place.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::disk_files::DiskFiles;
use super::history::{AppliedHunks, HunkHistory};
use super::hunks::{self, PositionHint};
use super::saved::SavedFiles;
use super::target::{Existing, FileContent, PatchTarget};
use crate::call::Call;
use crate::diff::{self, Touching};
use crate::engine::{Conversion, Engine, FileAttributes};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{ContentId, Direction, Mode, Repo};
use crate::patch::{BinaryHunk, Body, FilePatch, HeaderSide, Hunk, positions};
use crate::repo_path::{self, RepoPath, RepoPathBuf};

pub struct PatchedContent {
    pub bytes: Vec<u8>,
    /// Whether, before any conversion, the content was the blob that the patch names as its result.
    pub is_as_named: bool,
}

/// The form in which a patch is tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Blob,
    WorkTree,
}

/// Reads the work tree's version of the file, in the form of the patch.
type ReadWorkTree<'a> = Option<&'a dyn Fn() -> Result<Option<Vec<u8>>>>;

/// What a repository handle remembers that helps to place a hunk exactly.
pub struct PatchHints<'a> {
    /// The object folders of its checkpoint stores, which may hold the file that a patch was made from.
    pub checkpoint_folders: Vec<PathBuf>,
    pub history: &'a HunkHistory,
}

/// Applies the files of one patch to their contents.
pub struct Applier<'a> {
    repo: &'a Repo,
    pub work_tree: DiskFiles<'a>,
    /// The attributes of each path that the patch names.
    attributes: HashMap<RepoPathBuf, FileAttributes>,
    saved: SavedFiles,
    history: &'a HunkHistory,
    pub(super) call: &'a Call,
}

impl<'a> Applier<'a> {
    pub fn new(
        engine: &'a Engine,
        patches: &[FilePatch],
        hints: PatchHints<'a>,
        call: &'a Call,
    ) -> Result<Self> {
        let repo = &*engine.repo;
        for patch in patches {
            check_outside_git_dir(patch, repo)?;
        }
        let paths: BTreeSet<_> = patches.iter().flat_map(FilePatch::paths).collect();
        let attributes = engine.attributes_of(paths.iter().copied(), call)?;
        let filtered = paths.iter().zip(&attributes).find(|(_, it)| it.conversion == Conversion::Other);
        // Without its filter a file could be staged unencrypted, or written undecrypted.
        if let Some((&path, _)) = filtered
            && repo.withholds_filters(call)?
        {
            let message =
                format!("Patching {path} takes the repository's filter, which `trusted: false` forbids.");
            return Err(Error::new(Code::Unsupported, message).at(path.clone()));
        }
        Ok(Self {
            repo,
            work_tree: DiskFiles::new(repo, engine.inputs(call)?.settings.symlinks, call),
            attributes: paths.into_iter().cloned().zip(attributes).collect(),
            saved: SavedFiles::new(hints.checkpoint_folders),
            history: hints.history,
            call,
        })
    }

    /// The file's content with the patch applied, or `None` if it does not fit. `mode` is the file's new mode.
    pub(super) fn patch_content(
        &self,
        patch: &FilePatch,
        file: Option<&FileContent>,
        mode: Mode,
        is_in_work_tree: bool,
    ) -> Result<Option<PatchedContent>> {
        let bytes = file.map_or(&[][..], |file| &file.bytes);
        let file_path = if is_in_work_tree { patch.paths().next() } else { patch.paths().last() };
        let file_path = file_path.expect("a patch names a file");
        let is_converted =
            mode.is_file() && patch.has_body() && self.attributes[file_path].conversion != Conversion::None;
        let forms: &[Form] = match (is_converted, patch.notes.is_unconverted) {
            (false, _) if is_in_work_tree => return self.patch_bytes(patch, bytes, None),
            (false, _) => return self.patch_bytes(patch, bytes, Some(&|| self.work_tree_bytes(file_path))),
            (true, true) => &[Form::WorkTree, Form::Blob],
            (true, false) => &[Form::Blob, Form::WorkTree],
        };
        for form in forms {
            let patched = match (form, is_in_work_tree) {
                (Form::WorkTree, true) => self.patch_bytes(patch, bytes, None)?,
                (Form::Blob, true) => self.patch_file_as_blob(patch, file_path, file)?,
                (Form::WorkTree, false) => self.patch_blob_as_file(patch, file_path, file)?,
                (Form::Blob, false) => {
                    self.patch_bytes(patch, bytes, Some(&|| self.work_tree_blob(file_path)))?
                }
            };
            if patched.as_ref().is_some_and(|patched| patch.after.is_some() || patched.bytes.is_empty()) {
                return Ok(patched);
            }
        }
        Ok(None)
    }

    fn patch_file_as_blob(
        &self,
        patch: &FilePatch,
        file_path: &RepoPath,
        file: Option<&FileContent>,
    ) -> Result<Option<PatchedContent>> {
        let bytes = file.map_or(&[][..], |file| &file.bytes);
        let blob = if file.is_some() { self.to_blob(file_path, bytes)? } else { Vec::new() };
        let Some(patched) = self.patch_bytes(patch, &blob, None)? else { return Ok(None) };
        let bytes = match self.attributes[file_path].conversion {
            _ if patch.after.is_none() => Some(patched.bytes),
            Conversion::Other => {
                Some(self.repo.convert(file_path, &patched.bytes, Direction::Smudge, self.call)?)
            }
            _ => self.with_line_endings(patched.bytes, [bytes, &blob], self.attributes[file_path])?,
        };
        Ok(bytes.map(|bytes| PatchedContent { bytes, ..patched }))
    }

    /// Gives `patched` the work tree's line endings. A line that it keeps of `blob` has the ending that it
    /// had in `file`, and a new line gets the file's usual one.
    fn with_line_endings(
        &self,
        patched: Vec<u8>,
        [file, blob]: [&[u8]; 2],
        attributes: FileAttributes,
    ) -> Result<Option<Vec<u8>>> {
        let with_crlf = |text: &[u8]| text.replace("\r\n", "\n").replace("\n", "\r\n");
        let newlines =
            if diff::is_binary(file) && file == blob { 0 } else { memchr::memchr_iter(b'\n', file).count() };
        let is_exempt = attributes.conversion == Conversion::AutoText
            && attributes.conversion.normalize(&with_crlf(&patched)).as_ref() != Some(&patched);
        if is_exempt || (newlines > 0 && file == blob) {
            return Ok(Some(patched));
        }
        if newlines == 0 {
            return Ok(Some(if attributes.checks_out_crlf { with_crlf(&patched) } else { patched }));
        }
        let is_mostly_crlf = 2 * (file.len() - blob.len()) >= newlines;
        let patched_lines: Vec<_> = patched.lines_with_terminator().collect();
        let edits = diff::changed_lines(blob, &patched, self.repo, self.call)?.into_iter().map(|change| {
            let added = patched_lines[positions(&change.after)].concat();
            (positions(&change.before), if is_mostly_crlf { with_crlf(&added) } else { added })
        });
        Ok(diff::splice(&file.lines_with_terminator().collect::<Vec<_>>(), edits))
    }

    fn patch_blob_as_file(
        &self,
        patch: &FilePatch,
        file_path: &RepoPath,
        blob: Option<&FileContent>,
    ) -> Result<Option<PatchedContent>> {
        let conversion = self.attributes[file_path].conversion;
        let bytes = blob.map_or(&[][..], |blob| &blob.bytes);
        if conversion != Conversion::Other {
            // Git converts nothing automatically in a file whose blob has CRLF.
            if conversion == Conversion::AutoText && conversion.normalize(bytes).is_some() {
                return self.patch_bytes(patch, bytes, Some(&|| self.work_tree_bytes(file_path)));
            }
            let normalized = patch.clone().converted(|text| conversion.normalize(text));
            return self.patch_bytes(&normalized, bytes, Some(&|| self.work_tree_blob(file_path)));
        }
        let convert = |bytes: &[u8], direction| self.repo.convert(file_path, bytes, direction, self.call);
        let file = if blob.is_some() { convert(bytes, Direction::Smudge)? } else { Vec::new() };
        match self.patch_bytes(patch, &file, Some(&|| self.work_tree_bytes(file_path)))? {
            Some(patched) if patch.after.is_some() => {
                Ok(Some(PatchedContent { bytes: convert(&patched.bytes, Direction::Clean)?, ..patched }))
            }
            deleted => Ok(deleted),
        }
    }

    fn work_tree_bytes(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        Ok(if let Existing::File(file) = self.work_tree.get(path)? { Some(file.bytes) } else { None })
    }

    /// The work tree's file as git would store it.
    fn work_tree_blob(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        match self.work_tree.get(path)? {
            Existing::File(file) if file.mode.is_file() => self.to_blob(path, &file.bytes).map(Some),
            Existing::File(file) => Ok(Some(file.bytes)),
            Existing::Nothing | Existing::Unusable => Ok(None),
        }
    }

    fn to_blob(&self, path: &RepoPath, bytes: &[u8]) -> Result<Vec<u8>> {
        let FileAttributes { conversion, staged_id, .. } = self.attributes[path];
        if conversion == Conversion::Other {
            return self.repo.convert(path, bytes, Direction::Clean, self.call);
        }
        let staged_blob = || staged_id.map_or(Ok(None), |id| self.repo.objects(self.call).blob(&id));
        Ok(conversion.to_blob(bytes, staged_blob)?.unwrap_or_else(|| bytes.into()))
    }

    /// Patches `bytes`, which have the same form as the patch. `None` if it does not fit.
    fn patch_bytes(
        &self,
        patch: &FilePatch,
        bytes: &[u8],
        read_work_tree: ReadWorkTree<'_>,
    ) -> Result<Option<PatchedContent>> {
        let patched = match &patch.body {
            Body::Text(hunks) if hunks.is_empty() => Some(bytes.into()),
            Body::Text(hunks) => self.patch_text(patch, hunks, bytes, read_work_tree)?,
            Body::Binary { before, after } => {
                let is_expected = patch.before.is_none()
                    || self.is_named(bytes, patch.before.as_ref())?
                    || matches!(before, Some(BinaryHunk::Literal(expected)) if expected == bytes);
                after.as_ref().filter(|_| is_expected).and_then(|after| after.content(bytes))
            }
        };
        let Some(bytes) = patched else { return Ok(None) };
        let is_as_named = patch.notes.is_partial && self.is_named(&bytes, patch.after.as_ref())?;
        Ok(Some(PatchedContent { bytes, is_as_named }))
    }

    fn patch_text(
        &self,
        patch: &FilePatch,
        hunks: &[Hunk],
        text: &[u8],
        read_work_tree: ReadWorkTree<'_>,
    ) -> Result<Option<Vec<u8>>> {
        let by_line_numbers = || hunks::apply(patch, hunks, text, PositionHint::LineNumbers, self.call);
        if patch.before.is_none() || patch.after.is_none() {
            return by_line_numbers();
        }
        let applied = match self.history.get(patch, text) {
            None if self.is_named(text, patch.before.as_ref())? => {
                Some(AppliedHunks::none_yet(patch.is_reversed))
            }
            None if self.is_named(text, patch.after.as_ref())? => return Ok(None),
            applied => applied,
        };
        let original = if applied.is_some() { None } else { self.original_of(patch, hunks)? };
        if let Some(applied) =
            applied.or_else(|| (original.as_deref() == Some(text)).then(|| AppliedHunks::none_yet(false)))
        {
            let Some((starts, applied)) = applied.with_hunks(patch, hunks) else { return Ok(None) };
            // Someone who has edited the patch may have left its line numbers behind.
            let Some(patched) = hunks::apply(patch, hunks, text, PositionHint::Exact(&starts), self.call)?
            else {
                return by_line_numbers();
            };
            self.history.insert(patch, &patched, applied);
            return Ok(Some(patched));
        }
        if let Some(original) = &original {
            let changes = diff::changed_lines(original, text, self.repo, self.call)?;
            let patched =
                hunks::apply(patch, hunks, text, PositionHint::ChangesSinceOriginal(&changes), self.call)?;
            if patched.is_some() {
                return Ok(patched);
            }
        }
        // A hunk without context would seem to be in any file.
        let has_context = hunks.iter().all(|hunk| hunk.context() != [0, 0]);
        if let Some(read_work_tree) = read_work_tree.filter(|_| !patch.is_reversed)
            && let Some(edited) = read_work_tree()?
            && (has_context || self.is_named(&edited, patch.after.as_ref())?)
            && let Some(without) = self.patch_bytes(&patch.clone().reversed(), &edited, None)?
        {
            // The work tree's file already has the patch, so a merge can take just those changes, even if the
            // context has been edited.
            let merged = diff::merge(&without.bytes, [text, &edited], Touching::Merge, self.repo, self.call)?;
            return Ok(merged.filter(|merged| merged != text));
        }
        if original.is_some() { Ok(None) } else { by_line_numbers() }
    }

    /// The file that the patch was made from, if git or a checkpoint store has it.
    fn original_of(&self, patch: &FilePatch, hunks: &[Hunk]) -> Result<Option<Vec<u8>>> {
        let Some(name) = patch.original_side().and_then(|side| side.id.as_ref()) else { return Ok(None) };
        let in_git = self.repo.objects(self.call).blob_by_prefix(name)?;
        let saved = self.saved.starting_with(name);
        // The patch may have lost its CRLF on the way to an index.
        let forms =
            in_git.into_iter().chain(saved).flat_map(|text| [Conversion::Text.normalize(&text), Some(text)]);
        Ok(forms.flatten().find(|text| hunks::were_made_from(patch, hunks, text)))
    }

    fn is_named(&self, bytes: &[u8], side: Option<&HeaderSide>) -> Result<bool> {
        let Some(side) = side.filter(|side| side.id.is_some()) else { return Ok(false) };
        let id = ContentId::of(self.repo.hash_kind()?, bytes).during("hash", &side.path.to_path_buf())?;
        Ok(side.is(&id.0))
    }
}

/// The git directory can lie in the work tree under a name other than `.git`.
fn check_outside_git_dir(patch: &FilePatch, repo: &Repo) -> Result<()> {
    let git_dirs = [&repo.git_dir, &repo.common_dir].map(|dir| dir.strip_prefix(&repo.root).ok());
    for git_dir in git_dirs.into_iter().flatten().filter_map(repo_path::normalize) {
        let git_dir = git_dir.folded().as_prefix();
        if let Some(path) = patch.paths().find(|path| path.folded().as_prefix().starts_with(&git_dir)) {
            let message = format!("Invalid `patch` at line {}: {path} is in the git directory.", patch.line);
            return Err(Error::invalid(message).at(path.clone()));
        }
    }
    Ok(())
}

//! Patches one file's content, across git's conversions between the work tree's bytes and a blob's.
//!
//! A repository's patch has a blob's form and a checkpoint's has the work tree's, and either can go to either place.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::disk_files::DiskFiles;
use super::plan::{ContentPatcher, PatchedContent};
use super::target::{Existing, FileContent, PatchTarget, TargetKind};
use super::text::{PatchHints, ReadWorkTree, TextPatcher};
use crate::call::Call;
use crate::diff;
use crate::engine::{Conversion, Engine, FileAttributes};
use crate::error::{Code, Error, Result};
use crate::git::{Direction, Mode, Repo};
use crate::patch::{BinaryHunk, Body, FilePatch, Lines, positions};
use crate::repo_path::{self, RepoPath, RepoPathBuf};

/// The form in which a patch is tried.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Blob,
    WorkTree,
}

/// Applies the files of one patch to their contents.
pub struct Applier<'a> {
    repo: &'a Repo,
    pub work_tree: DiskFiles<'a>,
    /// The attributes of each path that the patch names.
    attributes: HashMap<RepoPathBuf, FileAttributes>,
    text: TextPatcher<'a>,
    call: &'a Call,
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

        // Without its filter a file could be staged unencrypted, or written undecrypted.
        if let Some((&path, _)) = paths.iter().zip(&attributes).find(|(_, it)| it.is_withheld) {
            let message = format!(
                "Patching {path} takes the repository's filter, which may not run. If you trust it, pass `trusted: true`."
            );
            return Err(Error::new(Code::Unsupported, message).at(path.clone()));
        }
        Ok(Self {
            repo,
            work_tree: DiskFiles::new(repo, engine.inputs(call)?.settings.symlinks, call),
            attributes: paths.into_iter().cloned().zip(attributes).collect(),
            text: TextPatcher::new(repo, hints, call),
            call,
        })
    }

    fn is_converted_differently(&self, source: &RepoPath, destination: &RepoPath) -> bool {
        source != destination && !self.attributes[source].converts_like(self.attributes[destination])
    }

    /// A file that moves from one conversion to another is left to git.
    fn conversion_between(&self, source: &RepoPath, destination: &RepoPath) -> Conversion {
        let ends = [source, destination].map(|path| self.attributes[path].conversion);
        let is_mixed = ends != [Conversion::None; 2] && self.is_converted_differently(source, destination);
        if is_mixed { Conversion::Other } else { ends[0] }
    }

    fn patch_file_as_blob(
        &self,
        patch: &FilePatch,
        [source, destination]: [&RepoPath; 2],
        file: Option<&FileContent>,
    ) -> Result<Option<PatchedContent>> {
        let bytes = file.map_or(&[][..], |file| &file.bytes);
        let blob = if file.is_some() { self.to_blob(source, bytes)? } else { Vec::new() };
        let patched = self.patch_on_disk(patch, &blob)?;
        let Some(patched) = patched.filter(|it| patch.after.is_some() || it.bytes.is_empty()) else {
            return Ok(None);
        };
        let destination = if patched.stays(patch) { source } else { destination };
        let bytes = match self.conversion_between(source, destination) {
            Conversion::Other => {
                let wanted = patch.after.as_ref().map(|_| &*patched.bytes);
                self.past_filter([source, destination], file.map(|_| [bytes, &blob]), wanted)?
            }
            Conversion::None => Some(patched.bytes),
            _ if patch.after.is_none() => Some(patched.bytes),
            _ => self.with_line_endings(patched.bytes, [bytes, &blob], self.attributes[source])?,
        };
        Ok(bytes.map(|bytes| PatchedContent { bytes, ..patched }))
    }

    /// The file for the blob `wanted`, or nothing if the file is deleted, with all that a filter left out when it made
    /// `blob` of `file`. No patch and no blob holds that. `None` if it cannot be kept.
    fn past_filter(
        &self,
        [source, destination]: [&RepoPath; 2],
        old: Option<[&[u8]; 2]>,
        wanted: Option<&[u8]>,
    ) -> Result<Option<Vec<u8>>> {
        let smudge = |path, blob: &[u8]| self.repo.convert(path, blob, Direction::Smudge, self.call);
        let new = wanted.map(|blob| smudge(destination, blob)).transpose()?.unwrap_or_default();
        let Some([file, blob]) =
            old.filter(|[file, blob]| self.attributes[source].may_be_filtered && file != blob)
        else {
            return Ok(Some(new));
        };
        let without_hidden = smudge(source, blob)?;
        if without_hidden == file {
            return Ok(Some(new));
        }
        let Some(wanted) = wanted.filter(|_| !diff::is_binary(file)) else { return Ok(None) };
        match diff::merge(&without_hidden, [file, &new], diff::Touching::Merge, self.call)? {
            Some(merged) if self.to_blob(destination, &merged)? == wanted => Ok(Some(merged)),
            _ => Ok(None),
        }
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
        let patched_lines = Lines::new(&patched)?;
        let edits = diff::changed_lines(blob, &patched, self.call)?.into_iter().map(|change| {
            let added = patched_lines.text_of(positions(&change.after));
            (positions(&change.before), if is_mostly_crlf { with_crlf(added) } else { added.to_vec() })
        });
        Ok(diff::splice(file.lines_with_terminator(), edits))
    }

    fn patch_blob_as_file(
        &self,
        patch: &FilePatch,
        [source, file_path]: [&RepoPath; 2],
        blob: Option<&FileContent>,
        target: TargetKind,
    ) -> Result<Option<PatchedContent>> {
        let conversion = self.conversion_between(source, file_path);
        let bytes = blob.map_or(&[][..], |blob| &blob.bytes);
        if conversion != Conversion::Other {
            // Git converts nothing automatically in a file whose blob has CRLF.
            if conversion == Conversion::AutoText && conversion.normalize(bytes).is_some() {
                return self.patch_bytes(patch, bytes, target, &|| self.work_tree_bytes(file_path));
            }
            let normalized = patch.clone().converted(|text| conversion.normalize(text));
            return self.patch_bytes(&normalized, bytes, target, &|| self.work_tree_blob(file_path));
        }
        let convert = |path, bytes: &[u8], direction| self.repo.convert(path, bytes, direction, self.call);
        let file = if blob.is_some() { convert(source, bytes, Direction::Smudge)? } else { Vec::new() };
        match self.patch_bytes(patch, &file, target, &|| self.work_tree_bytes(file_path))? {
            Some(patched) if patch.after.is_some() => {
                let stored_at = if patched.stays(patch) { source } else { file_path };
                Ok(Some(PatchedContent {
                    bytes: convert(stored_at, &patched.bytes, Direction::Clean)?,
                    ..patched
                }))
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
        Ok(self.attributes[path].to_blob(self.repo, path, bytes, self.call)?.into_owned())
    }

    fn patch_on_disk(&self, patch: &FilePatch, bytes: &[u8]) -> Result<Option<PatchedContent>> {
        self.patch_bytes(patch, bytes, TargetKind::WorkTree, &|| Ok(None))
    }

    /// Patches `bytes`, which have the same form as the patch. `None` if it does not fit.
    fn patch_bytes(
        &self,
        patch: &FilePatch,
        bytes: &[u8],
        target: TargetKind,
        read_work_tree: ReadWorkTree<'_>,
    ) -> Result<Option<PatchedContent>> {
        let patched = match &patch.body {
            Body::Text(hunks) if hunks.is_empty() => Some(bytes.into()),
            Body::Text(hunks) => self.text.patch((patch, hunks), bytes, target, read_work_tree)?,
            Body::Binary { before, after } => {
                let is_expected = patch.before.is_none()
                    || self.text.is_named(bytes, patch.before.as_ref())?
                    || matches!(before, Some(BinaryHunk::Literal(expected)) if expected == bytes);
                after.as_ref().filter(|_| is_expected).and_then(|after| after.content(bytes))
            }
        };
        let Some(bytes) = patched else { return Ok(None) };
        let is_as_named = patch.notes.is_partial && self.text.is_named(&bytes, patch.after.as_ref())?;
        Ok(Some(PatchedContent { bytes, is_as_named }))
    }
}

impl ContentPatcher for Applier<'_> {
    fn patch_content(
        &self,
        patch: &FilePatch,
        source: &RepoPath,
        file: Option<&FileContent>,
        mode: Mode,
        target: TargetKind,
    ) -> Result<Option<PatchedContent>> {
        let is_in_work_tree = target == TargetKind::WorkTree;
        let bytes = file.map_or(&[][..], |file| &file.bytes);
        let file_path = patch.after.as_ref().map_or(source, |after| &after.path);
        let conversion = self.conversion_between(source, file_path);
        // A checkpoint's rename says that the bytes on disk are equal, which the two blobs need not be.
        let needs_new_blob = !is_in_work_tree
            && patch.notes.is_unconverted
            && self.is_converted_differently(source, file_path);
        let is_converted =
            mode.is_file() && (patch.has_body() || needs_new_blob) && conversion != Conversion::None;
        let forms: &[Form] = match (is_converted, patch.notes.is_unconverted) {
            (false, _) => return self.patch_bytes(patch, bytes, target, &|| self.work_tree_bytes(file_path)),
            (true, true) => &[Form::WorkTree, Form::Blob],
            (true, false) => &[Form::Blob, Form::WorkTree],
        };
        for form in forms {
            let patched = match (form, is_in_work_tree) {
                (Form::WorkTree, true) => self.patch_on_disk(patch, bytes)?,
                (Form::Blob, true) => self.patch_file_as_blob(patch, [source, file_path], file)?,
                (Form::WorkTree, false) => {
                    self.patch_blob_as_file(patch, [source, file_path], file, target)?
                }
                (Form::Blob, false) => {
                    self.patch_bytes(patch, bytes, target, &|| self.work_tree_blob(file_path))?
                }
            };
            if patched.as_ref().is_some_and(|patched| patch.after.is_some() || patched.bytes.is_empty()) {
                return Ok(patched);
            }
        }
        Ok(None)
    }

    fn call(&self) -> &Call {
        self.call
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

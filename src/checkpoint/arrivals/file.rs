//! Applies a change between two blobs to a checkpoint's file, which holds raw bytes. It runs no filter. Blocks.

use bstr::ByteSlice;

use crate::checkpoint::base::UsualModes;
use crate::checkpoint::contents::ContentReader;
use crate::checkpoint::context::Context;
use crate::checkpoint::lfs::LfsFiles;
use crate::checkpoint::merged::{MAX_MERGED_BYTES, MergedFiles};
use crate::diff::is_binary;
use crate::engine::{Conversion, FileAttributes};
use crate::error::Result;
use crate::git::{Blob, ContentId, LfsPointer, MAX_POINTER_BYTES, Mode, Objects, RawChange};
use crate::probe::PathState;
use crate::repo_path::RepoPath;

/// Whose blobs a change names. Only those of the top repository can be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Top,
    Submodule,
}

/// How a blob is written to disk.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Raw,
    /// With LF or with CRLF.
    Text {
        prefers_crlf: bool,
    },
    Lfs,
    Unknown,
}

pub struct FileMerger<'a, 'l> {
    context: &'a Context<'a>,
    checkpoint: &'a str,
    usual: UsualModes,
    lfs: &'a LfsFiles<'l>,
    merged: &'a mut MergedFiles,
    objects: Objects<'a>,
    has_modes: bool,
}

impl<'a, 'l> FileMerger<'a, 'l> {
    pub fn new(
        context: &'a Context<'a>,
        checkpoint: &'a str,
        usual: UsualModes,
        lfs: &'a LfsFiles<'l>,
        merged: &'a mut MergedFiles,
    ) -> Result<Self> {
        let (repo, call) = (context.repo(), context.call);
        let has_modes = repo.config(call)?.boolean("core.filemode", true) != Some(false);
        Ok(Self { context, checkpoint, usual, lfs, merged, objects: repo.objects(call), has_modes })
    }

    /// What `then` becomes with the change. `later` is the file at the turn's end. `None` if the two conflict.
    pub fn apply(
        &mut self,
        change: &RawChange,
        origin: Origin,
        attributes: FileAttributes,
        [then, later]: [PathState; 2],
    ) -> Result<Option<PathState>> {
        let RawChange { path, before, after, .. } = change;
        if !then.is_known() || !later.is_known() {
            return Ok(Some(PathState::Unknown));
        }
        let form = match attributes.conversion {
            _ if origin == Origin::Submodule => Form::Unknown,
            _ if after.mode == Mode::SYMLINK => Form::Raw,
            _ if attributes.is_lfs => Form::Lfs,
            Conversion::None => Form::Raw,
            Conversion::Text | Conversion::AutoText => {
                Form::Text { prefers_crlf: attributes.checks_out_crlf }
            }
            Conversion::Other => Form::Unknown,
        };
        let mode = self.mode_after(change, [then, later]);
        let state =
            if self.stands_for(then, *before, form, path)? || self.stands_for(then, *after, form, path)? {
                if self.stands_for(later, *after, form, path)? {
                    Some(later)
                } else {
                    self.checked_out(*after, form, path)?
                }
            } else {
                self.merge(change, then, form)?.map(|id| PathState::File { mode, id })
            };
        Ok(state.map(|state| match state {
            PathState::File { id, .. } => PathState::File { mode, id },
            PathState::Lfs { oid, .. } => PathState::Lfs { mode, oid },
            other => other,
        }))
    }

    /// Git gives a file that it writes new permissions, so those at the turn's end stay if only they differ.
    fn mode_after(&self, change: &RawChange, states: [PathState; 2]) -> u32 {
        let [then, later] = states.map(|state| match state {
            PathState::File { mode, .. } | PathState::Lfs { mode, .. } => Some(mode),
            _ => None,
        });
        let kind =
            then.filter(|_| change.before.mode == change.after.mode).map_or(change.after.mode, Mode::of_file);
        let usual = if kind == Mode::EXECUTABLE { self.usual.executable } else { self.usual.file };
        [later, then]
            .into_iter()
            .flatten()
            .find(|mode| !self.has_modes || Mode::of_file(*mode) == kind)
            .unwrap_or(usual)
    }

    /// Whether git would call the file unchanged from `blob`.
    fn stands_for(&self, state: PathState, blob: Blob, form: Form, path: &RepoPath) -> Result<bool> {
        Ok(match (state, form) {
            _ if blob.mode == Mode::NONE || state == PathState::Absent => {
                blob.mode == Mode::NONE && state == PathState::Absent
            }
            _ if state.content() == Some(ContentId(blob.id)) => true,
            (PathState::Lfs { oid, .. }, Form::Lfs) => self.pointer(blob, path)? == Some(oid),
            (PathState::File { id, .. }, Form::Text { .. }) => {
                let converted =
                    self.read(blob, path)?.map(|text| ContentId::of(id.0.kind(), &with_crlf(text)).ok());
                converted.flatten() == Some(id)
            }
            _ => false,
        })
    }

    /// The caller sets the mode.
    fn checked_out(&mut self, blob: Blob, form: Form, path: &RepoPath) -> Result<Option<PathState>> {
        let file = |id| PathState::File { mode: 0, id };
        Ok(match form {
            _ if blob.mode == Mode::NONE => Some(PathState::Absent),
            Form::Unknown => None,
            _ if blob.mode == Mode::SYMLINK => Some(PathState::Symlink { id: ContentId(blob.id) }),
            Form::Lfs => self.pointer(blob, path)?.map(|oid| PathState::Lfs { mode: 0, oid }),
            Form::Raw | Form::Text { prefers_crlf: false } => Some(file(ContentId(blob.id))),
            Form::Text { prefers_crlf: true } => {
                let text = self.read(blob, path)?.map(with_crlf);
                text.map(|text| self.merged.add(self.context.repo(), &text)).transpose()?.map(file)
            }
        })
    }

    fn merge(&mut self, change: &RawChange, then: PathState, form: Form) -> Result<Option<ContentId>> {
        let RawChange { path, before, after, .. } = change;
        let (PathState::File { id, .. }, Form::Raw | Form::Text { .. }) = (then, form) else {
            return Ok(None);
        };
        if !before.mode.is_file() || !after.mode.is_file() {
            return Ok(None);
        }
        let contents = ContentReader::gather(self.context, [id].into_iter(), self.lfs, self.merged)?;
        let (Some(base), Some(theirs), ..=MAX_MERGED_BYTES) =
            (self.read(*before, path)?, self.read(*after, path)?, contents.size(id)?.unwrap_or_default())
        else {
            return Ok(None);
        };
        let ours = contents.read(id, self.checkpoint, path)?;
        let has_crlf = form != Form::Raw && ours.contains_str("\r\n");
        let [base, theirs] = [base, theirs].map(|text| if has_crlf { with_crlf(text) } else { text });
        self.merged.merge(self.context.repo(), &base, [&ours, &theirs], self.context.call)
    }

    /// `None` for a blob that is too large, or that a partial clone lacks.
    fn read(&self, blob: Blob, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.read_up_to(blob, MAX_MERGED_BYTES, path)
    }

    fn pointer(&self, blob: Blob, path: &RepoPath) -> Result<Option<ContentId>> {
        Ok(self
            .read_up_to(blob, MAX_POINTER_BYTES, path)?
            .and_then(|bytes| Some(LfsPointer::parse(&bytes)?.oid)))
    }

    fn read_up_to(&self, blob: Blob, limit: u64, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let read = self.objects.blob_up_to(&blob.id, limit, path);
        Ok(self.context.repo().unless_unfetched(read, self.context.call)?.flatten())
    }
}

/// Git leaves a binary file alone, and one that has a CR already.
fn with_crlf(text: Vec<u8>) -> Vec<u8> {
    if text.contains(&b'\r') || is_binary(&text) { text } else { text.replace("\n", "\r\n") }
}

//! A parsed patch. Pure.

use bstr::ByteSlice;
use gix_hash::oid;

use super::binary::BinaryHunk;
use super::lines::LineChange;
use crate::git::Mode;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// The part of a patch that concerns one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePatch {
    /// `None` if the patch creates the file.
    pub before: Option<HeaderSide>,
    /// `None` if the patch deletes the file.
    pub after: Option<HeaderSide>,
    /// Whether the file at the old path stays, if the paths differ.
    pub is_copy: bool,
    /// Whether the path of a plain patch may still begin with a folder that is only a prefix, as `a/` is.
    pub may_have_prefix: bool,
    pub body: Body,
    pub notes: Notes,
    /// Whether the two sides have traded places since the patch was read.
    pub is_reversed: bool,
    /// The number of the header's first line.
    pub line: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HeaderSide {
    pub path: RepoPathBuf,
    pub mode: Option<Mode>,
    /// The blob's id in hex, usually shortened.
    pub id: Option<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// Empty if the content stays as it is.
    Text(Vec<Hunk>),
    /// The hunk that produces each side's content. A patch that cannot be reversed has no `before`.
    Binary { before: Option<BinaryHunk>, after: Option<BinaryHunk> },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hunk {
    pub before: HunkSide,
    pub after: HunkSide,
    /// The changed lines, by position in `before` and `after`. The lines between them are context.
    pub changes: Vec<LineChange>,
    /// What follows the numbers in its `@@` line: often the start of the function that it is in.
    pub heading: Vec<u8>,
    /// Whether its `@@` line had no numbers, or wrong counts. Its starts then say nothing.
    pub is_loose: bool,
    /// How many of its last lines were empty in the patch, and so may only have set it off from what follows.
    pub blank_tail: usize,
}

/// One side of a hunk, with its context.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HunkSide {
    /// The position of its first line in the file, from 0.
    pub start: usize,
    pub text: Vec<u8>,
}

/// Facts that git's format cannot express. Each is a comment line after the file's hunks, which git skips.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes {
    /// The patch has the work tree's bytes, of a file that git converts on its way into a blob.
    pub is_unconverted: bool,
    /// The patch is one of several hunks, which all carry the file's rename or change of mode.
    pub is_partial: bool,
    /// The context is the old file's, and differs from the new file's in whitespace.
    pub ignores_whitespace: bool,
}

impl Notes {
    pub(super) fn lines(&mut self) -> [(&'static [u8], &mut bool); 3] {
        [
            (b"# gitkeel: work tree bytes", &mut self.is_unconverted),
            (b"# gitkeel: one hunk of several", &mut self.is_partial),
            (b"# gitkeel: whitespace ignored", &mut self.ignores_whitespace),
        ]
    }
}

impl FilePatch {
    pub fn paths(&self) -> impl Iterator<Item = &RepoPathBuf> {
        self.before.iter().chain(&self.after).map(|side| &side.path)
    }

    pub fn is_submodule(&self) -> bool {
        self.before.iter().chain(&self.after).any(|side| side.mode == Some(Mode::GITLINK))
    }

    pub fn has_body(&self) -> bool {
        !matches!(&self.body, Body::Text(hunks) if hunks.is_empty())
    }

    /// Whether it also creates a file that is missing, as in git a patch does that only adds to an empty one.
    pub fn may_create(&self) -> bool {
        let is_unnamed =
            |(before, after): (&HeaderSide, &HeaderSide)| before.id.is_none() && before.path == after.path;
        let adds_all = |hunk: &Hunk| hunk.before.text.is_empty() && hunk.before.start == 0;
        self.before.as_ref().zip(self.after.as_ref()).is_some_and(is_unnamed)
            && matches!(&self.body, Body::Text(hunks) if matches!(&hunks[..], [only] if adds_all(only)))
    }

    /// The side that the patch was made from, whichever way it now points.
    pub fn original_side(&self) -> Option<&HeaderSide> {
        if self.is_reversed { self.after.as_ref() } else { self.before.as_ref() }
    }

    pub fn reversed(mut self) -> Self {
        std::mem::swap(&mut self.before, &mut self.after);
        match &mut self.body {
            Body::Binary { before, after } => std::mem::swap(before, after),
            Body::Text(hunks) => *hunks = hunks.drain(..).map(Hunk::reversed).collect(),
        }
        Self { is_reversed: !self.is_reversed, ..self }
    }

    /// Passes every piece of content through `convert`, which must keep the number of lines.
    pub fn converted(mut self, convert: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Self {
        let contents: Vec<_> = match &mut self.body {
            Body::Text(hunks) => {
                hunks.iter_mut().flat_map(|hunk| [&mut hunk.before.text, &mut hunk.after.text]).collect()
            }
            Body::Binary { before, after } => {
                before.iter_mut().chain(after).filter_map(BinaryHunk::literal_mut).collect()
            }
        };
        for content in contents {
            if let Some(converted) = convert(content) {
                *content = converted;
            }
        }
        self
    }
}

impl Hunk {
    pub fn reversed(self) -> Self {
        let changes = self.changes.iter().map(LineChange::invert).collect();
        Self { before: self.after, after: self.before, changes, ..self }
    }

    /// The hunk is then loose, since its counts included those lines.
    pub fn without_blank_tail(mut self) -> Self {
        for text in [&mut self.before.text, &mut self.after.text] {
            let blank: usize =
                text.lines_with_terminator().rev().take(self.blank_tail).map(<[u8]>::len).sum();
            text.truncate(text.len() - blank);
        }
        Self { blank_tail: 0, is_loose: self.is_loose || self.blank_tail > 0, ..self }
    }

    /// The number of lines before its first change, and after its last.
    pub fn context(&self) -> [usize; 2] {
        let length = self.before.text.lines_with_terminator().count();
        let leading = self.changes.first().map_or(0, |first| first.before.start as usize);
        [leading, self.changes.last().map_or(0, |last| length - last.before.end as usize)]
    }
}

impl HeaderSide {
    /// Whether the patch names this blob.
    pub fn is(&self, id: &oid) -> bool {
        self.id.as_ref().is_some_and(|prefix| id.to_string().as_bytes().starts_with(prefix))
    }
}

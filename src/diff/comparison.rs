//! One file's two versions, compared. Blocks.

use super::file_pair::{Content, FilePair, FileSpec};
use super::lines::{changes_between, count_lines, counts_of, is_binary, stripped};
use super::options::DiffOptions;
use super::result::{FileDiff, Patches};
use crate::call::Call;
use crate::error::{Code, IoContext, Result};
use crate::git::{ContentId, Repo};
use crate::patch::{self, FileHeader, LineChange, Output, Writer, WrittenBody};
use crate::repo_path::RepoPath;
use crate::status::{FileChange, FileEvent, LineCounts};

/// A binary file up to this size is deflated to see whether its patch fits, however small the limit.
const ALWAYS_TRIED_BYTES: usize = 1 << 20;

pub struct FileComparison<'a> {
    options: &'a DiffOptions,
    repo: &'a Repo,
    call: &'a Call,
    change: &'a FilePair,
    versions: [Option<FileSpec>; 2],
    /// `None` if either is too large to read.
    contents: Option<[&'a [u8]; 2]>,
    counts: LineCounts,
    /// `None` unless patches of a text are wanted, and it has few enough lines.
    lines: Option<Vec<LineChange>>,
}

impl<'a> FileComparison<'a> {
    /// `None` if there is no difference to list.
    pub fn new(
        options: &'a DiffOptions,
        repo: &'a Repo,
        call: &'a Call,
        change: &'a FilePair,
        before: &'a Content,
        after: &'a Content,
    ) -> Result<Option<Self>> {
        let versions = [(change.before, before), (change.after, after)]
            .map(|(version, content)| version.filter(|_| !matches!(content, Content::Gone)));
        let [old, new] = [before, after].map(|content| match content {
            Content::Bytes(bytes) => Some(bytes.as_slice()),
            Content::Gone => Some(&b""[..]),
            Content::TooLarge => None,
        });
        let contents = old.zip(new).map(<[_; 2]>::from);
        let mut comparison =
            Self { options, repo, call, change, versions, contents, counts: LineCounts::Binary, lines: None };
        let is_text =
            |texts: &[&[u8]; 2]| !change.is_binary.unwrap_or_else(|| texts.iter().copied().any(is_binary));
        if let Some(texts) = contents.filter(is_text) {
            comparison.compare_lines(texts)?;
        }
        let [old_mode, new_mode] = versions.map(|version| version.map(|version| version.mode));
        let is_listed = old_mode != new_mode
            || change.origin.is_some()
            || change.has_new_permissions
            || (comparison.counts != LineCounts::NONE && (old != new || old.is_none()));
        Ok((is_listed && versions != [None, None]).then_some(comparison))
    }

    fn compare_lines(&mut self, texts: [&[u8]; 2]) -> Result<()> {
        let Self { options, call, .. } = *self;
        let stripped =
            (options.ignore_whitespace == Some(true)).then(|| stripped(texts, call)).transpose()?;
        let compared = stripped.as_ref().map_or(texts, |[old, new]| [old, new]);
        if options.wants_patches() {
            self.lines = unless_too_large(changes_between(compared, stripped.as_ref().map(|_| texts), call))?;
        }
        self.counts = match &self.lines {
            Some(lines) => counts_of(lines),
            None => count_lines(compared, call)?,
        };
        Ok(())
    }

    pub fn summary(&self) -> FileDiff {
        let event = FileChange::between(self.versions[0].is_some(), self.versions[1].is_some());
        // A renamed file that has gone since it was listed is the deletion of its source.
        let path = if event == FileChange::Unlink { self.change.old_path() } else { &self.change.path };
        let original_path = Some(self.change.old_path()).filter(|old| *old != path).cloned();
        FileDiff {
            change: FileEvent { path: path.clone(), event },
            original_path,
            lines: self.counts,
            patches: Patches::default(),
        }
    }

    /// `None` if none are wanted, or they are over `limit`.
    pub fn patches(&self, limit: usize) -> Result<Option<Patches>> {
        let options = self.options;
        let wants_patch = options.patch == Some(true);
        let is_binary = self.counts == LineCounts::Binary;
        if !wants_patch && (is_binary || !options.wants_patches()) {
            return Ok(options.wants_patches().then(Patches::default));
        }
        let Some([old, new]) = self.contents else { return Ok(None) };
        let is_whole = old != new && (is_binary || old.is_empty() || new.is_empty());
        let is_omitted = is_binary && old != new && options.binary == Some(false);
        if is_whole && !is_omitted && old.len() + new.len() > limit.max(ALWAYS_TRIED_BYTES) {
            return Ok(None);
        }
        let body = match &self.lines {
            Some(lines) => WrittenBody::Text([old, new], lines),
            None if is_omitted => WrittenBody::Omitted,
            None if is_binary => WrittenBody::Binary([old, new]),
            None => return Ok(None),
        };
        let writer = Writer::new(self.header(self.versions_with_ids([old, new])?), body, options.context())?;
        let out = &mut Output::new(limit, self.call);
        let mut write = || {
            Ok(Patches {
                patch: wants_patch.then(|| writer.patch(out)).transpose()?,
                hunks: if options.hunks == Some(true) { writer.hunks(out)? } else { None },
                ..Patches::default()
            })
        };
        unless_too_large(write())
    }

    fn versions_with_ids(&self, contents: [&[u8]; 2]) -> Result<[Option<FileSpec>; 2]> {
        let repo = self.repo;
        let mut versions = self.versions;
        for (version, content) in versions.iter_mut().zip(contents) {
            if let Some(FileSpec { id: id @ None, .. }) = version {
                let hashed = ContentId::of(repo.hash_kind()?, content);
                *id = Some(hashed.during("hash", &self.change.path.to_path_buf())?.0);
            }
        }
        Ok(versions)
    }

    fn header(&self, [before, after]: [Option<FileSpec>; 2]) -> FileHeader<'a> {
        let at = |path: &'a RepoPath, FileSpec { mode, id }| patch::WrittenSide { path, mode, id };
        FileHeader {
            before: before.map(|version| at(self.change.old_path(), version)),
            after: after.map(|version| at(&self.change.path, version)),
            similarity: self.change.origin.as_ref().map_or(0, |(_, similarity)| *similarity),
            is_unconverted: self.change.is_unconverted,
        }
    }
}

fn unless_too_large<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == Code::OutputLimit => Ok(None),
        result => result.map(Some),
    }
}

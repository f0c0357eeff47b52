//! Compares a file's content with its blob, when the stat cannot tell, and remembers the outcome. Everything here blocks.

use std::sync::Arc;

use super::attributes::{Attributes, AttributesFile};
use super::conversion::{self, Conversion};
use super::{Reader, memo::Memo};
use crate::disk::{FileKind, Stat};
use crate::error::Result;
use crate::git::{ContentId, IndexEntry};
use crate::ignore::RulesFile;
use crate::path;
use crate::text::{self, Text};
use crate::trace::Reason;

/// A larger file is hashed as it is read, and left to git if its line endings may be converted.
const IN_MEMORY_BYTES: u64 = 16 << 20;

/// A digest of a file's stat, its index entry, and every setting that could convert its content.
pub type ContentKey = u128;

/// Whether each file's content is that of its blob.
#[derive(Default)]
pub struct Comparisons {
    pub own: Memo<ContentKey, bool>,
    /// Git's answers are kept apart because a filter's output can change, so a `fresh` status must not reuse them.
    pub by_git: Memo<ContentKey, bool>,
}

pub enum Comparison {
    Same,
    Different,
    /// Git must be asked. The key, if there is one, is where its answer can be cached.
    Ask(Reason, Option<ContentKey>),
}

/// Which earlier comparisons may stand in for a new one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recall {
    Nothing,
    Own,
    All,
}

/// Looks up the attributes of one path after another. It keeps the `.gitattributes` files above the last path, since
/// the next path usually shares them.
pub struct AttributesCursor<'a> {
    reader: &'a Reader<'a>,
    in_tree: Vec<(Text, Option<Arc<AttributesFile>>)>,
}

impl<'a> AttributesCursor<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, in_tree: Vec::new() }
    }

    /// `None` if only git can tell.
    pub(super) fn of(&mut self, path: &[u8]) -> Option<Attributes<'_>> {
        let known = self.in_tree.iter().zip(path::ancestors(path));
        let shared = known.take_while(|((known, _), directory)| **known == **directory).count();
        self.in_tree.truncate(shared);
        for directory in path::ancestors(path).skip(shared) {
            self.in_tree.push((directory.into(), self.file_in(directory)));
        }
        self.reader.inputs.attributes.of(path, &self.in_tree)
    }

    fn file_in(&self, directory: &[u8]) -> Option<Arc<AttributesFile>> {
        let Reader { engine, root, inputs, .. } = self.reader;
        let file = path::join(directory, b".gitattributes");
        let dialect = inputs.rules.dialect();
        let parse = |content: Vec<u8>| Arc::new(AttributesFile::parse(&content, dialect));
        let parsed = match engine.attributes_files.read(root, &file, dialect, parse) {
            Ok(RulesFile::Read(parsed)) => Some(parsed),
            Ok(RulesFile::Unusable) | Err(_) => None,
            // Git falls back on the staged file. Its rules for that differ in a conflict or a sparse checkout, so those
            // go to git.
            Ok(RulesFile::Absent) => {
                let entry = inputs.index.get(&file)?;
                let is_plain =
                    entry.stage() == 0 && entry.mode().is_file() && !inputs.settings.sparse_checkout;
                let content = is_plain.then(|| engine.worktree.objects().blob(entry.id())).flatten();
                content.filter(|content| content.first().is_none_or(u8::is_ascii)).map(parse)
            }
        };
        Some(parsed.unwrap_or_else(|| Arc::new(AttributesFile::for_git())))
    }
}

/// A tracked file whose stat leaves open whether it has changed.
pub struct Candidate {
    pub position: usize,
    pub stat: Stat,
    /// Whether git is to be asked if the content differs.
    pub asks_if_different: bool,
}

impl Reader<'_> {
    /// Compares the file with its blob. The flag says whether the file had to be read.
    pub(super) fn compare(
        &self,
        candidate: &Candidate,
        recall: Recall,
        cursor: &mut AttributesCursor<'_>,
    ) -> Result<(Comparison, bool)> {
        let Candidate { stat, .. } = candidate;
        let entry = self.inputs.index.entry(candidate.position);
        let Some(attributes) = cursor.of(entry.path) else {
            return Ok((Comparison::Ask(Reason::Attributes, None), false));
        };
        let conversion = self.conversion(stat, &attributes);
        let key = self.content_key(entry, stat, &attributes);
        let can_remember = self.root.can_remember(stat);
        let comparisons = &self.engine.comparisons;
        let ask = |reason| {
            let key = can_remember.then(|| self.verdict_key(entry, key));
            match key.filter(|_| recall == Recall::All).and_then(|key| comparisons.by_git.get(&key)) {
                Some(true) => Comparison::Same,
                Some(false) => Comparison::Different,
                None => Comparison::Ask(reason, key),
            }
        };

        if conversion == Conversion::Other || (conversion != Conversion::None && stat.size > IN_MEMORY_BYTES)
        {
            return Ok((ask(Reason::Conversion), false));
        }
        let known = comparisons.own.get(&key).filter(|_| recall >= Recall::Own);
        let is_same = known.or_else(|| self.has_content_of(entry, stat, conversion));
        self.call.check()?;
        if let (None, Some(is_same), true) = (known, is_same, can_remember) {
            comparisons.own.insert(key, is_same);
        }
        let comparison = match is_same {
            Some(true) => Comparison::Same,
            Some(false) if candidate.asks_if_different => ask(Reason::Timestamps),
            Some(false) => Comparison::Different,
            None => Comparison::Ask(Reason::Unreadable, None),
        };
        Ok((comparison, known.is_none()))
    }

    pub(super) fn conversion(&self, stat: &Stat, attributes: &Attributes<'_>) -> Conversion {
        match stat.kind {
            FileKind::Symlink => Conversion::None,
            _ => Conversion::of(attributes, self.inputs.settings, &self.inputs.config),
        }
    }

    /// Whether the file's blob can differ from its bytes only in line endings, as far as the config and attributes
    /// show.
    pub fn converts_line_endings_at_most(
        &self,
        path: &[u8],
        stat: &Stat,
        cursor: &mut AttributesCursor<'_>,
    ) -> bool {
        self.inputs.settings.filters.would_change_size(stat.size)
            && cursor.of(path).is_some_and(|attributes| !conversion::names_rewrite(&attributes))
    }

    fn content_key(&self, entry: IndexEntry<'_>, stat: &Stat, attributes: &Attributes<'_>) -> ContentKey {
        text::digest(&(entry.path, stat, entry.id(), attributes, self.inputs.digest))
    }

    /// The key for git's answer. Git may call a file clean by its recorded stat alone, so that and its raciness are
    /// included.
    fn verdict_key(&self, entry: IndexEntry<'_>, content_key: ContentKey) -> ContentKey {
        text::digest(&(content_key, entry.stat(), self.inputs.index.raciness(entry)))
    }

    /// As `verdict_key`, from a new stat of the file and a new lookup of its attributes.
    pub(super) fn verdict_key_now(
        &self,
        path: &[u8],
        cursor: &mut AttributesCursor<'_>,
    ) -> Option<ContentKey> {
        let stat = self.root.directory.stat(path).ok()?;
        let entry = self.inputs.index.get(path)?;
        Some(self.verdict_key(entry, self.content_key(entry, &stat, &cursor.of(path)?)))
    }

    /// `None` if the file cannot be read.
    fn has_content_of(&self, entry: IndexEntry<'_>, stat: &Stat, conversion: Conversion) -> Option<bool> {
        let kind = entry.id().kind();
        if stat.size > IN_MEMORY_BYTES {
            let file = self.root.directory.open_file(entry.path).ok()?;
            let id = ContentId::of_copy(kind, stat.size, file, std::io::sink(), self.call).ok()??;
            return Some(id.0 == entry.id());
        }
        let bytes = self.root.read(entry.path, stat)?;
        let is_blob = |bytes: &[u8]| ContentId::of(kind, bytes).ok().map(|id| id.0 == entry.id());
        match conversion.normalize(&bytes) {
            // With `text=auto` git leaves a file alone if its blob has CRLF, so the unconverted bytes can match too.
            Some(normalized) => {
                Some(is_blob(&normalized)? || (conversion == Conversion::AutoText && is_blob(&bytes)?))
            }
            None => is_blob(&bytes),
        }
    }
}

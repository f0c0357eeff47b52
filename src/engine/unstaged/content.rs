//! Compares a file's content with its blob, when the stat cannot tell, and remembers the outcome. Everything here blocks.

use crate::disk::{FileKind, Stat};
use crate::engine::attributes::conversion::{self, Conversion};
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::attributes::parse::{AttributeValue, Attributes};
use crate::engine::caches::ContentKey;
use crate::engine::reader::Reader;
use crate::error::Result;
use crate::git::{self, ContentId, IndexEntry};
use crate::repo_path::RepoPath;
use crate::text;
use crate::trace::Reason;

/// A larger file is hashed as it is read, and left to git if its line endings may be converted.
const IN_MEMORY_BYTES: u64 = 16 << 20;

pub enum ContentVerdict {
    Same,
    Different,
    /// Git must be asked. The key, if there is one, is where its answer can be cached.
    Ask(Reason, Option<ContentKey>),
}

/// A tracked file whose stat leaves open whether it has changed.
pub struct ContentCandidate {
    pub position: usize,
    pub stat: Stat,
    /// Whether git is to be asked if the content differs.
    pub asks_if_different: bool,
}

impl Reader<'_> {
    /// Compares the file with its blob. No earlier comparison stands in if it `was_written`. The flag
    /// says whether the file had to be read.
    pub(in crate::engine) fn compare(
        &self,
        candidate: &ContentCandidate,
        was_written: bool,
        cursor: &mut AttributesCursor<'_>,
    ) -> Result<(ContentVerdict, bool)> {
        let ContentCandidate { stat, .. } = candidate;
        let entry = self.inputs.index.entry(candidate.position);
        let Some(attributes) = cursor.of(entry.path) else {
            return Ok((ContentVerdict::Ask(Reason::Attributes, None), false));
        };
        let conversion = self.conversion(stat, &attributes);
        let key = self.content_key(entry, stat, &attributes);
        let can_remember = self.root.can_remember(stat);
        let comparisons = &self.caches.comparisons;
        let ask = |reason| {
            let key = can_remember.then(|| self.verdict_key(entry, key));
            match key.filter(|_| !was_written).and_then(|key| comparisons.by_git.get(&key)) {
                Some(true) => ContentVerdict::Same,
                Some(false) => ContentVerdict::Different,
                None => ContentVerdict::Ask(reason, key),
            }
        };

        if conversion == Conversion::Other && self.withheld_filter(&attributes).is_some() {
            return Ok((ContentVerdict::Different, false));
        }
        let is_lfs = conversion == Conversion::Other && self.is_lfs(&attributes);
        let is_too_large = conversion != Conversion::None && stat.size > IN_MEMORY_BYTES;
        if !is_lfs && (conversion == Conversion::Other || is_too_large) {
            return Ok((ask(Reason::Conversion), false));
        }
        let known = comparisons.own.get(&key).filter(|_| !was_written);
        let is_same = known.or_else(|| self.has_content_of(entry, stat, conversion));
        self.call.check()?;
        if let Some(is_same) = is_same
            && known.is_none()
            && can_remember
        {
            comparisons.own.insert(key, is_same);
        }
        let comparison = match is_same {
            Some(true) => ContentVerdict::Same,
            Some(false) if candidate.asks_if_different => ask(Reason::Timestamps),
            Some(false) => ContentVerdict::Different,
            None if is_lfs => ask(Reason::Conversion),
            None => ContentVerdict::Ask(Reason::Unreadable, None),
        };
        Ok((comparison, known.is_none()))
    }

    /// Whether all that converts the file is Git LFS's own filter. A pointer has no line ending to convert.
    pub(in crate::engine) fn is_lfs(&self, attributes: &Attributes<'_>) -> bool {
        matches!(attributes.get("filter"), AttributeValue::Is(name) if **name == *b"lfs")
            && ["ident", "working-tree-encoding"]
                .iter()
                .all(|name| *attributes.get(name) == AttributeValue::Unspecified)
            && git::has_standard_lfs_filter(&self.inputs.config)
            && self.withheld_filter(attributes).is_none()
    }

    /// `None` if that is left to git.
    pub(in crate::engine) fn lfs_blob(&self, path: &RepoPath, stat: &Stat) -> Option<Vec<u8>> {
        git::lfs_blob(self.root.directory.open_file(path).ok()?, stat.size, self.call).ok()?
    }

    fn conversion(&self, stat: &Stat, attributes: &Attributes<'_>) -> Conversion {
        match stat.kind {
            FileKind::Symlink => Conversion::None,
            _ => Conversion::of(attributes, self.inputs.settings, &self.inputs.config),
        }
    }

    /// Whether the file's blob can differ from its bytes only in line endings, as far as the config and attributes
    /// show.
    pub fn converts_line_endings_at_most(
        &self,
        path: &RepoPath,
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
    pub(in crate::engine) fn verdict_key_now(
        &self,
        path: &RepoPath,
        cursor: &mut AttributesCursor<'_>,
    ) -> Option<ContentKey> {
        let stat = self.root.directory.stat(path).ok()?;
        let entry = self.inputs.index.get(path)?;
        Some(self.verdict_key(entry, self.content_key(entry, &stat, &cursor.of(path)?)))
    }

    /// `None` if the file cannot be read. Of the `Other` conversions, only that of LFS comes here.
    fn has_content_of(&self, entry: IndexEntry<'_>, stat: &Stat, conversion: Conversion) -> Option<bool> {
        let kind = entry.id().kind();
        let is_blob = |bytes: &[u8]| ContentId::of(kind, bytes).ok().map(|id| id.0 == entry.id());
        if conversion == Conversion::Other {
            return is_blob(&self.lfs_blob(entry.path, stat)?);
        }
        if stat.size > IN_MEMORY_BYTES {
            let file = self.root.directory.open_file(entry.path).ok()?;
            let id = ContentId::of_copy(kind, stat.size, file, std::io::sink(), self.call).ok()??;
            return Some(id.0 == entry.id());
        }
        let bytes = self.root.read(entry.path, stat)?;
        match conversion.normalize(&bytes) {
            // With `text=auto` git leaves a file alone if its blob has CRLF, so the unconverted bytes can match too.
            Some(normalized) => {
                Some(is_blob(&normalized)? || (conversion == Conversion::AutoText && is_blob(&bytes)?))
            }
            None => is_blob(&bytes),
        }
    }
}

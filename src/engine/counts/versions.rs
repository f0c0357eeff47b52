//! The two versions of each changed file, read and paired as `git diff` would. Everything here blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use gix_hash::ObjectId;

use crate::diff::{Content, Contents, FilePair, FileSpec, Rename, RenameSearch, Side};
use crate::disk::{FileKind, Stat};
use crate::engine::attributes::conversion::Conversion;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::attributes::parse::AttributeValue;
use crate::engine::reader::Reader;
use crate::error::{Code, Error, Result};
use crate::git::{LocalObjects, Mode};
use crate::patch::has_room_for;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text;

/// A larger file is left to git, whose memory is not the host's.
const MAX_BYTES: u64 = 64 << 20;

/// A file on one side of a diff. Equal versions have equal content, so results are cached under them.
#[derive(Clone, Copy, Hash)]
pub struct Version {
    pub mode: Mode,
    /// `None` if only the work tree has the content.
    pub id: Option<ObjectId>,
    /// Set if the content is read from the work tree.
    pub on_disk: Option<Stat>,
    /// The staged blob. With `text=auto`, line endings are converted only if it has no CRLF.
    pub in_index: Option<ObjectId>,
    /// `None` if only git may read the content.
    pub rules: Option<ContentRules>,
}

/// What the attributes and the config say of a file's content.
#[derive(Clone, Copy, Hash)]
pub struct ContentRules {
    pub conversion: Conversion,
    pub is_lfs: bool,
    /// `None` leaves that to the content.
    pub is_binary: Option<bool>,
}

/// The old and the new version at each path.
pub type Versions = BTreeMap<RepoPathBuf, [Option<Version>; 2]>;

impl Version {
    pub fn stored(mode: Mode, id: ObjectId, rules: Option<ContentRules>) -> Self {
        Self { mode, id: Some(id), on_disk: None, in_index: None, rules }
    }

    /// Attributes apply only to regular files.
    pub fn is_binary(&self) -> Option<bool> {
        self.rules.filter(|_| self.mode.is_file())?.is_binary
    }
}

pub fn file_pair(path: &RepoPath, versions: &[Option<Version>; 2]) -> FilePair {
    let [before, after] = versions.map(|side| side.map(|Version { mode, id, .. }| FileSpec { mode, id }));
    let mut pair = FilePair::new(path.into(), before, after);
    pair.is_binary = versions.iter().flatten().find_map(Version::is_binary);
    pair
}

/// Whether a file is added or deleted, and so may be one end of a rename.
pub fn is_one_sided([before, after]: &[Option<Version>; 2]) -> bool {
    before.is_some() != after.is_some()
}

pub struct VersionContents<'a> {
    pub reader: &'a Reader<'a>,
    pub versions: &'a Versions,
}

impl Contents for VersionContents<'_> {
    fn reader(&self) -> Result<impl FnMut(&RepoPathBuf, Side, FileSpec, u64) -> Result<Content>> {
        let objects = self.reader.repo.local_objects();
        Ok(move |path: &RepoPathBuf, side: Side, _: FileSpec, limit: u64| {
            let version = self.versions[path][usize::from(side == Side::After)];
            let content = version.and_then(|version| self.reader.content(path, &version, limit, &objects));
            content.ok_or_else(|| Error::new(Code::Unsupported, "Only git can read this file."))
        })
    }
}

impl Reader<'_> {
    /// `None` if only git can tell.
    pub(in crate::engine) fn content_rules(
        &self,
        path: &RepoPath,
        cursor: &mut AttributesCursor<'_>,
    ) -> Option<ContentRules> {
        let (config, index) = (&self.inputs.config, &self.inputs.index);
        // Gits differ in whether they read the attributes files of a collapsed directory.
        if index.is_sparse() && path.ancestors().any(|directory| index.is_collapsed(directory)) {
            return None;
        }
        let attributes = cursor.of(path)?;
        let is_configured = |driver: &[u8]| {
            ["binary", "algorithm"]
                .iter()
                .any(|key| config.has([b"diff.", driver, b".", key.as_bytes()].concat()))
        };
        let is_binary = match attributes.get("diff") {
            AttributeValue::Is(driver) if is_configured(driver) => return None,
            AttributeValue::Set => Some(false),
            AttributeValue::Unset => Some(true),
            _ => None,
        };
        let conversion = Conversion::of(&attributes, self.inputs.settings, config);
        Some(ContentRules { conversion, is_lfs: self.is_lfs(&attributes), is_binary })
    }

    /// Whether the config leaves it to the attributes and the content which files are binary.
    pub(in crate::engine) fn has_default_binary_rules(&self) -> bool {
        !self.inputs.config.has("core.bigfilethreshold") && !self.inputs.config.has("diff.default.binary")
    }

    pub(in crate::engine) fn can_remember(&self, versions: &[Option<Version>; 2]) -> bool {
        versions
            .iter()
            .flatten()
            .flat_map(|version| &version.on_disk)
            .all(|stat| self.root.can_remember(stat))
    }

    /// The renames, by position among the one-sided `versions`. `None` if only git can tell.
    pub(in crate::engine) fn renames(&self, versions: &Versions, limit: u32) -> Option<Arc<[Rename]>> {
        let ends: Vec<_> = versions.iter().filter(|(_, versions)| is_one_sided(versions)).collect();
        if (0..2).any(|side| ends.iter().all(|(_, versions)| versions[side].is_none())) {
            return Some(Arc::default());
        }
        let key = text::digest(&(&ends, limit));
        if let Some(known) = self.caches.renames.get(&key) {
            return Some(known);
        }
        let changes: &Vec<_> = &ends.iter().map(|(path, versions)| file_pair(path, versions)).collect();
        let contents = &VersionContents { reader: self, versions };
        let kind = self.inputs.index.hash_kind();
        let search = |counts_last_line| {
            RenameSearch { changes, contents, kind, limit, counts_last_line, call: self.call }.run().ok()
        };
        let renames: Arc<[_]> = search(self.repo.git_version() >= (2, 44))?.into();
        // Some releases of 2.43 count the last line already.
        if self.repo.git_version() == (2, 43) && *renames != *search(true)? {
            return None;
        }
        if ends.iter().all(|(_, versions)| self.can_remember(versions)) {
            self.caches.renames.insert(key, renames.clone());
        }
        Some(renames)
    }

    /// The content as git would store it. `None` if that is left to git.
    fn content(
        &self,
        path: &RepoPath,
        version: &Version,
        limit: u64,
        objects: &LocalObjects<'_>,
    ) -> Option<Content> {
        let rules = version.rules?;
        let Some(stat) = &version.on_disk else {
            let id = version.id?;
            let size = if id.is_empty_blob() { 0 } else { objects.size(&id)? };
            return read_within(size, limit, || objects.blob(&id));
        };
        let conversion = if stat.kind == FileKind::Symlink { Conversion::None } else { rules.conversion };
        if conversion == Conversion::Other {
            return rules.is_lfs.then(|| self.lfs_blob(path, stat))?.map(Content::Bytes);
        }
        read_within(stat.size, limit, || {
            let bytes = self.root.read(path, stat)?;
            self.call.trace(|trace| trace.files_read += 1);
            let staged_blob = || version.in_index.map(|id| objects.blob(&id).ok_or(())).transpose();
            Some(conversion.to_blob(&bytes, staged_blob).ok()?.unwrap_or(bytes))
        })
    }
}

fn read_within(size: u64, limit: u64, read: impl FnOnce() -> Option<Vec<u8>>) -> Option<Content> {
    (size <= MAX_BYTES).then_some(())?;
    if has_room_for(size, limit).ok()? { read().map(Content::Bytes) } else { Some(Content::TooLarge) }
}

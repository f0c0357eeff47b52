//! One entry of the index, read in place.

use std::fmt;

use gix_hash::{Kind, ObjectId, oid};
use serde::{Deserialize, Serialize};

use crate::disk::{FileTime, Stat};
use crate::git::ContentId;
use crate::repo_path::{RepoPath, RepoPathBuf};

pub(super) const STAT_BYTES: usize = 40;
const MODE_OFFSET: usize = 24;
pub(super) const EXTENDED: u16 = 0x4000;
pub(super) const LONGEST_NAME: u16 = 0x0FFF;
const ASSUME_VALID: u16 = 0x8000;
/// This flag and the next are in an entry's extended flags.
pub(super) const SKIP_WORKTREE: u16 = 0x4000;
pub(super) const INTENT_TO_ADD: u16 = 0x2000;

/// The kind of an entry in the index or in a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mode(pub u32);

impl Mode {
    /// What git prints for a side that lacks the path.
    pub const NONE: Self = Self(0);
    pub const TREE: Self = Self(0o040_000);
    pub const FILE: Self = Self(0o100_644);
    pub const EXECUTABLE: Self = Self(0o100_755);
    pub const SYMLINK: Self = Self(0o120_000);
    pub const GITLINK: Self = Self(0o160_000);

    pub fn parse(octal: &[u8]) -> Option<Self> {
        u32::from_str_radix(str::from_utf8(octal).ok()?, 8).ok().map(Self)
    }

    /// Of a file's permissions git keeps only whether its owner may run it.
    pub fn of_file(permissions: u32) -> Self {
        if permissions & 0o100 == 0 { Self::FILE } else { Self::EXECUTABLE }
    }

    pub fn is_file(self) -> bool {
        self == Self::FILE || self == Self::EXECUTABLE
    }

    pub fn is_blob(self) -> bool {
        self.is_file() || self == Self::SYMLINK
    }

    /// Git calls a change between two modes of different types a type change.
    pub fn has_type_of(self, other: Self) -> bool {
        self.0 >> 12 == other.0 >> 12
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:06o}", self.0)
    }
}

/// A file's mode and object in an index or a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blob {
    pub mode: Mode,
    pub id: ObjectId,
}

impl Blob {
    /// What git prints for a side that lacks the path.
    pub fn none(kind: gix_hash::Kind) -> Self {
        Self { mode: Mode::NONE, id: kind.null() }
    }

    /// From the octal mode and the hex id that git prints.
    pub fn parse(mode: &[u8], id: &[u8]) -> Option<Self> {
        Some(Self { mode: Mode::parse(mode)?, id: ObjectId::from_hex(id).ok()? })
    }

    pub fn if_present(self) -> Option<Self> {
        (self.mode != Mode::NONE).then_some(self)
    }
}

/// What an entry says, apart from its path and its stat data. Checkpoints and journals store these: see
/// `docs/formats.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EntryValue {
    pub mode: Mode,
    pub id: ContentId,
    pub stage: u8,
    pub is_intent_to_add: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_worktree: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_assumed_unchanged: bool,
}

impl EntryValue {
    pub fn plain(Blob { mode, id }: Blob) -> Self {
        Self {
            mode,
            id: ContentId(id),
            stage: 0,
            is_intent_to_add: false,
            skips_worktree: false,
            is_assumed_unchanged: false,
        }
    }

    /// The blob that git needs for this entry.
    pub fn content(self) -> Option<ContentId> {
        (self.mode.is_blob() && !self.is_intent_to_add).then_some(self.id)
    }

    /// The same entry without the two flags that tell git not to look at its file.
    pub fn revealed(self) -> Self {
        Self { skips_worktree: false, is_assumed_unchanged: false, ..self }
    }
}

/// What the index keeps of a file's stat: the low 32 bits of each field. Times are seconds and nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct StatData {
    pub ctime: (u32, u32),
    pub mtime: (u32, u32),
    pub inode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u32,
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "git truncates them too")]
impl StatData {
    pub(super) fn time(time: FileTime) -> (u32, u32) {
        (time.seconds as u32, time.nanoseconds)
    }

    pub fn of(stat: &Stat) -> Self {
        #[cfg(windows)]
        let stat = &Stat { ctime: stat.created, inode: 0, ..*stat };
        Self {
            ctime: Self::time(stat.ctime),
            mtime: Self::time(stat.mtime),
            inode: stat.inode as u32,
            uid: stat.uid,
            gid: stat.gid,
            size: stat.size as u32,
        }
    }
}

#[derive(Clone, Copy)]
pub struct IndexEntry<'a> {
    /// The stat data, the object id and the flags.
    fields: &'a [u8],
    pub path: &'a RepoPath,
    pub(super) extended_flags: u16,
}

impl<'a> IndexEntry<'a> {
    /// `bytes` start with an entry that the decoder has checked.
    #[inline]
    pub(super) fn new(bytes: &'a [u8], path: &'a RepoPath, kind: Kind) -> Self {
        let (fields, rest) = bytes.split_at(STAT_BYTES + kind.len_in_bytes() + 2);
        let mut entry = Self { fields, path, extended_flags: 0 };
        if entry.flags() & EXTENDED != 0 {
            entry.extended_flags = u16::from_be_bytes([rest[0], rest[1]]);
        }
        entry
    }

    #[inline]
    fn number(self, offset: usize) -> u32 {
        u32::from_be_bytes(*self.fields[offset..].first_chunk().expect("the fields are whole"))
    }

    /// The stat data and the object id.
    pub(super) fn before_flags(self) -> &'a [u8] {
        &self.fields[..self.fields.len() - 2]
    }

    pub(super) fn flags(self) -> u16 {
        u16::from_be_bytes(*self.fields.last_chunk().expect("the fields are whole"))
    }

    #[inline]
    pub fn stat(self) -> StatData {
        StatData {
            ctime: (self.number(0), self.number(4)),
            mtime: (self.number(8), self.number(12)),
            inode: self.number(20),
            uid: self.number(28),
            gid: self.number(32),
            size: self.number(36),
        }
    }

    pub fn mode(self) -> Mode {
        Mode(self.number(MODE_OFFSET))
    }

    pub fn id(self) -> &'a oid {
        oid::from_bytes_unchecked(&self.fields[STAT_BYTES..self.fields.len() - 2])
    }

    pub fn blob(self) -> Blob {
        Blob { mode: self.mode(), id: self.id().to_owned() }
    }

    pub fn value(self) -> EntryValue {
        EntryValue {
            stage: self.stage(),
            is_intent_to_add: self.is_intent_to_add(),
            skips_worktree: self.skips_worktree(),
            is_assumed_unchanged: self.is_assumed_unchanged(),
            ..EntryValue::plain(self.blob())
        }
    }

    /// 0, or in a conflict 1 for the base, 2 for ours and 3 for theirs.
    pub fn stage(self) -> u8 {
        (self.flags() >> 12 & 3) as u8
    }

    pub fn is_assumed_unchanged(self) -> bool {
        self.flags() & ASSUME_VALID != 0
    }

    pub fn skips_worktree(self) -> bool {
        self.extended_flags & SKIP_WORKTREE != 0
    }

    /// Whether git has been told not to look at the file.
    pub fn is_hidden(self) -> bool {
        self.is_assumed_unchanged() || self.skips_worktree()
    }

    pub fn is_intent_to_add(self) -> bool {
        self.extended_flags & INTENT_TO_ADD != 0
    }

    /// Whether two entries are equal apart from their paths. The path length is skipped, since a split index may record
    /// another.
    pub fn has_fields_of(self, other: Self) -> bool {
        self.before_flags() == other.before_flags()
            && (self.flags() ^ other.flags()) & !LONGEST_NAME == 0
            && self.extended_flags == other.extended_flags
    }
}

/// The second of the mtime in the entry that `fields` start with, for a scan that needs nothing else of it.
pub(super) fn modified_second(fields: &[u8]) -> u32 {
    u32::from_be_bytes(*fields[8..].first_chunk().expect("the fields are whole"))
}

/// An entry that is yet to be written.
pub(super) struct NewEntry {
    fields: Vec<u8>,
    path: RepoPathBuf,
    extended_flags: u16,
}

impl NewEntry {
    /// With the default `stat`, git reads the file to judge it.
    pub fn new(path: RepoPathBuf, value: EntryValue, stat: StatData) -> Self {
        let StatData { ctime, mtime, inode, uid, gid, size } = stat;
        // Git ignores the device, which comes fifth.
        let numbers = [ctime.0, ctime.1, mtime.0, mtime.1, 0, inode, value.mode.0, uid, gid, size];
        let flag = |is_set: bool, flag: u16| if is_set { flag } else { 0 };
        let flags = flag(value.is_assumed_unchanged, ASSUME_VALID) | u16::from(value.stage & 3) << 12;
        Self {
            fields: [
                numbers.map(u32::to_be_bytes).as_flattened(),
                value.id.0.as_bytes(),
                &flags.to_be_bytes(),
            ]
            .concat(),
            path,
            extended_flags: flag(value.skips_worktree, SKIP_WORKTREE)
                | flag(value.is_intent_to_add, INTENT_TO_ADD),
        }
    }

    pub fn as_entry(&self) -> IndexEntry<'_> {
        IndexEntry { fields: &self.fields, path: &self.path, extended_flags: self.extended_flags }
    }
}

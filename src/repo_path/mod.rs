//! Paths as git spells them: relative bytes with "/" between the names, and empty for the top.
//!
//! They start at the top of a work tree, unless their holder names another directory. What a caller gives stays a
//! `Text` until `within` has resolved it. `RepoPath` is to `RepoPathBuf` as `Path` is to `PathBuf`.

mod input;
mod spelling;

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use ref_cast::{RefCastCustom, ref_cast_custom};
use serde::{Deserialize, Serialize, Serializer};

pub use self::input::{is_normal, normalize, relative, within};
use crate::path;
use crate::text::{self, Text};

/// Paths sort by their bytes, as the entries of an index do.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash, RefCastCustom)]
#[repr(transparent)]
pub struct RepoPath([u8]);

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RepoPathBuf(Text);

impl RepoPath {
    pub const ROOT: &Self = Self::new(b"");

    /// Nothing is checked: a path from a patch or a stored record must pass `is_safe` before it is written to.
    #[ref_cast_custom]
    pub const fn new(bytes: &[u8]) -> &Self;

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn on_disk(&self, root: &Path) -> PathBuf {
        path::join(root, self)
    }

    /// The path as a message or an error names it.
    pub fn to_path_buf(&self) -> PathBuf {
        self.on_disk(Path::new(""))
    }

    pub fn join(&self, rest: &[u8]) -> RepoPathBuf {
        if self.is_empty() { rest.into() } else { [&self.0, b"/", rest].concat().into() }
    }

    /// What the paths under this directory start with: its path and a "/", or nothing for the root.
    pub fn as_prefix(&self) -> RepoPathBuf {
        self.join(b"")
    }

    /// The directory that holds this path, and the name in it.
    pub fn parent_and_name(&self) -> (&Self, &[u8]) {
        let slash = self.iter().rposition(|byte| *byte == b'/');
        slash.map_or((Self::ROOT, &self.0), |slash| (self.first_bytes(slash), &self[slash + 1..]))
    }

    /// The root is its own parent.
    pub fn parent(&self) -> &Self {
        self.parent_and_name().0
    }

    pub fn name(&self) -> &[u8] {
        self.parent_and_name().1
    }

    /// The directories that hold this path, from the root down.
    pub fn ancestors(&self) -> impl DoubleEndedIterator<Item = &Self> {
        std::iter::once(0).chain(memchr::memchr_iter(b'/', self)).map(|end| self.first_bytes(end))
    }

    /// The first `length` bytes, which must end just before a "/" or just after one.
    pub fn first_bytes(&self, length: usize) -> &Self {
        Self::new(&self[..length])
    }

    /// The rest of this path, if it lies under `directory`.
    pub fn strip_directory(&self, directory: &Self) -> Option<&Self> {
        if directory.is_empty() {
            return Some(self);
        }
        self.strip_prefix(&directory.0)?.strip_prefix(b"/").map(Self::new)
    }

    /// Lists that mix files and directories end a directory's path in "/".
    pub fn with_slash_if(&self, is_directory: bool) -> RepoPathBuf {
        if is_directory { [&self.0, b"/"].concat().into() } else { self.to_owned() }
    }

    /// The directory's own path, if this one ends in "/".
    pub fn strip_slash(&self) -> Option<&Self> {
        self.strip_suffix(b"/").map(Self::new)
    }

    pub fn without_slash(&self) -> &Self {
        self.strip_slash().unwrap_or(self)
    }
}

impl RepoPathBuf {
    pub fn as_path(&self) -> &RepoPath {
        RepoPath::new(&self.0)
    }
}

impl Deref for RepoPath {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Deref for RepoPathBuf {
    type Target = RepoPath;

    fn deref(&self) -> &RepoPath {
        self.as_path()
    }
}

impl Borrow<RepoPath> for RepoPathBuf {
    fn borrow(&self) -> &RepoPath {
        self
    }
}

impl ToOwned for RepoPath {
    type Owned = RepoPathBuf;

    fn to_owned(&self) -> RepoPathBuf {
        RepoPathBuf(self.into())
    }
}

impl AsRef<[u8]> for RepoPath {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsRef<[u8]> for RepoPathBuf {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl AsRef<RepoPath> for RepoPath {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl AsRef<RepoPath> for RepoPathBuf {
    fn as_ref(&self) -> &RepoPath {
        self
    }
}

impl From<&RepoPath> for RepoPathBuf {
    fn from(path: &RepoPath) -> Self {
        path.to_owned()
    }
}

impl From<Vec<u8>> for RepoPathBuf {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&[u8]> for RepoPathBuf {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for RepoPathBuf {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<&RepoPath> for Text {
    fn from(path: &RepoPath) -> Self {
        path.as_bytes().into()
    }
}

impl From<RepoPathBuf> for Text {
    fn from(path: RepoPathBuf) -> Self {
        path.0
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_quoted(self, formatter)
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_quoted(self, formatter)
    }
}

impl fmt::Display for RepoPathBuf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_quoted(self, formatter)
    }
}

impl fmt::Debug for RepoPathBuf {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write_quoted(self, formatter)
    }
}

impl Serialize for RepoPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        text::serialize_bytes(self, serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ancestors_start_at_the_root() {
        let ancestors: Vec<_> = RepoPath::new(b"a/b/c").ancestors().map(RepoPath::as_bytes).collect();
        assert_eq!(ancestors, [&b""[..], b"a", b"a/b"]);
    }

    #[test]
    fn a_directory_holds_what_was_joined_to_it_and_not_its_namesakes() {
        for directory in [RepoPath::ROOT, RepoPath::new(b"a/b")] {
            let path = directory.join(b"c");
            assert_eq!(path.parent_and_name(), (directory, &b"c"[..]));
            assert_eq!(path.strip_directory(directory), Some(RepoPath::new(b"c")));
        }
        assert_eq!(RepoPath::new(b"ab/c").strip_directory(RepoPath::new(b"a")), None);
    }
}

//! Hashing bytes as git does.

use std::fmt;
use std::io::{self, Read, Write};

use gix_hash::{Kind, ObjectId};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::objects::format::{object_header, object_id};
use crate::call::Call;
use crate::text::Text;

/// The id that git would give these raw bytes as a blob. The same id thus finds them in git and in a checkpoint store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContentId(pub ObjectId);

impl ContentId {
    /// Copies `size` bytes and returns their id. `None` if there were fewer, or if the call was stopped.
    pub fn of_copy(
        kind: Kind,
        size: u64,
        source: impl Read,
        target: impl Write,
        call: &Call,
    ) -> io::Result<Option<Self>> {
        let mut hasher = gix_hash::hasher(kind);
        hasher.update(object_header("blob", size).as_bytes());
        Self::finish_copy(hasher, size, source, target, call)
    }

    /// As `of_copy`, for the id that LFS gives the bytes.
    pub fn for_lfs(size: u64, source: impl Read, call: &Call) -> io::Result<Option<Self>> {
        Self::finish_copy(gix_hash::hasher(Kind::Sha256), size, source, io::sink(), call)
    }

    fn finish_copy(
        mut hasher: gix_hash::Hasher,
        size: u64,
        source: impl Read,
        mut target: impl Write,
        call: &Call,
    ) -> io::Result<Option<Self>> {
        let mut source = source.take(size);
        let mut buffer = vec![0; size.min(1 << 17).try_into().unwrap_or(0)];
        while source.limit() > 0 {
            let length = source.read(&mut buffer)?;
            if length == 0 || call.check().is_err() {
                return Ok(None);
            }
            hasher.update(&buffer[..length]);
            target.write_all(&buffer[..length])?;
        }
        hasher.try_finalize().map(|id| Some(Self(id))).map_err(|cause| io::Error::other(cause.to_string()))
    }

    pub fn of(kind: Kind, bytes: &[u8]) -> io::Result<Self> {
        object_id(kind, "blob", bytes).map(Self)
    }

    pub fn parse(hex: &[u8]) -> Option<Self> {
        ObjectId::from_hex(hex).ok().map(Self)
    }
}

pub fn is_object_id(text: &[u8]) -> bool {
    matches!(text.len(), 40 | 64) && text.iter().all(u8::is_ascii_hexdigit)
}

/// An id in hex, as git takes it on a command line.
impl From<ObjectId> for Text {
    fn from(id: ObjectId) -> Self {
        id.to_string().into_bytes().into()
    }
}

impl fmt::Display for ContentId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl Serialize for ContentId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for ContentId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&Text::deserialize(deserializer)?).ok_or_else(|| de::Error::custom("not an object id"))
    }
}

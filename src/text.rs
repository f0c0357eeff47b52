//! Names, arguments and other strings that are bytes to the system and UTF-16 to JavaScript.
//!
//! A byte that is not UTF-8 crosses as the lone surrogate U+DC00 + byte.

use std::borrow::Borrow;
use std::ffi::OsString;
use std::fmt;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Box<[u8]>);

impl Text {
    pub fn to_os_string(&self) -> OsString {
        self.0.to_os_str_lossy().into_owned()
    }

    pub fn to_path_buf(&self) -> PathBuf {
        self.to_os_string().into()
    }

    /// Decodes the WTF-8 that `serde_json` makes of a string with lone surrogates.
    fn from_wtf8(mut rest: &[u8]) -> Result<Self, &'static str> {
        let mut bytes = Vec::with_capacity(rest.len());
        while let Some(at) = rest.find_byte(0xED) {
            bytes.extend_from_slice(&rest[..at]);
            match rest[at + 1..] {
                [high @ (0xB2 | 0xB3), low, ..] => bytes.push((high << 6) | (low & 0x3F)),
                [high @ ..0xA0, low, ..] => bytes.extend([0xED, high, low]),
                _ => return Err("it contains a lone surrogate outside U+DC80 to U+DCFF"),
            }
            rest = &rest[at + 3..];
        }
        bytes.extend_from_slice(rest);
        Ok(bytes.into())
    }
}

/// The one line that a git command has printed.
pub fn without_newline(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\n").unwrap_or(line)
}

/// The records of a git command with `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_str("\0").filter(|record| !record.is_empty())
}

/// The input of a git command with `-z --stdin`.
pub fn as_records(names: &[impl AsRef<[u8]>]) -> Vec<u8> {
    names.iter().flat_map(|name| [name.as_ref(), b"\0"].concat()).collect()
}

/// The records of a `--format` whose `N` fields each end in a NUL. `None` if the last one is cut short.
pub fn formatted_records<const N: usize>(output: &[u8]) -> Option<Vec<[&[u8]; N]>> {
    let fields: Vec<_> = output.split_str("\0").collect();
    let (records, [b"" | b"\n"]) = fields.as_chunks::<N>() else { return None };
    let mut records = records.to_vec();
    for record in &mut records {
        // The newline that ends a record comes before the next one's first field.
        record[0] = record[0].strip_prefix(b"\n").unwrap_or(record[0]);
    }
    Some(records)
}

/// Stands for `value` in a cache. It is not the same in every release, nor proof against someone who seeks a collision.
pub fn digest(value: &impl std::hash::Hash) -> u128 {
    /// Hashing one run of bytes is far quicker than feeding the hasher field by field.
    struct Collector(smallvec::SmallVec<[u8; 256]>);
    impl std::hash::Hasher for Collector {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend_from_slice(bytes);
        }

        fn finish(&self) -> u64 {
            xxhash_rust::xxh3::xxh3_64(&self.0)
        }
    }
    let mut collector = Collector(smallvec::SmallVec::new());
    value.hash(&mut collector);
    xxhash_rust::xxh3::xxh3_128(&collector.0)
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<&Path> for Text {
    fn from(path: &Path) -> Self {
        Vec::from_path_lossy(path).into_owned().into()
    }
}

/// Quoted and escaped, so that a name in a message cannot act on a terminal.
pub fn write_quoted(bytes: &[u8], formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    let escaped = format!("{:?}", bytes.as_bstr());
    // No name on Windows holds a backslash, so there each one is a separator and needs no escape.
    formatter.write_str(&if cfg!(windows) { escaped.replace(r"\\", r"\") } else { escaped })
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_quoted(self, formatter)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub fn serialize_bytes<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    match bytes.to_str() {
        Ok(text) => serializer.serialize_str(text),
        // The formatter in `wire` writes these as a string.
        Err(_) => serializer.serialize_bytes(bytes),
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_bytes(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let TextWithNul(text) = TextWithNul::deserialize(deserializer)?;
        if text.contains(&0) { Err(de::Error::custom("it contains a NUL character")) } else { Ok(text) }
    }
}

/// A string that may hold a NUL, as a file's content can and no name does.
pub struct TextWithNul(pub Text);

impl<'de> Deserialize<'de> for TextWithNul {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Text, E> {
                Text::from_wtf8(bytes).map_err(E::custom)
            }
        }
        deserializer.deserialize_bytes(Visitor).map(Self)
    }
}

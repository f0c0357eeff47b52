//! The JSON that goes to JavaScript.
//!
//! A reply is lines of JSON. The first is the value. Each later line, `[keys, items, kind?]`, appends items
//! to the array that the keys lead to, or text to the string there, so that JavaScript can yield between lines.
//! A line that starts with a NUL is not JSON. It appends paths to the value itself, each of which follows a NUL.

use std::io::{self, Write};

use serde::Serialize;

use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

const ITEMS_PER_LINE: usize = 500;
/// A line ends with the item that takes it past this size.
pub const BYTES_PER_LINE: usize = 64 << 10;

const EMPTY: [(); 0] = [];

pub struct Reply(Vec<u8>);

impl Reply {
    pub fn new(value: &impl Serialize) -> Self {
        Self(Vec::new()).line(value)
    }

    pub fn list<T: Serialize>(items: &[T]) -> Self {
        Self::new(&EMPTY).extend(&EMPTY, items)
    }

    /// As `list`. JavaScript splits one string in half the time that it takes to parse many.
    pub fn of_paths(paths: &[impl AsRef<RepoPath>]) -> Self {
        paths.chunks(ITEMS_PER_LINE).fold(Self::new(&EMPTY), |mut reply, chunk| {
            let start = reply.0.len();
            for path in chunk {
                reply.0.push(0);
                reply.0.extend_from_slice(path.as_ref());
            }
            let line = &reply.0[start..];
            if str::from_utf8(line).is_ok() && memchr::memchr(b'\n', line).is_none() {
                reply.0.push(b'\n');
                return reply;
            }
            reply.0.truncate(start);
            reply.extend(&EMPTY, &chunk.iter().map(|path| path.as_ref().to_owned()).collect::<Vec<_>>())
        })
    }

    /// Appends `items` to the array at `keys`, which JavaScript creates if the value lacks it.
    pub fn extend<T: Serialize>(mut self, keys: &impl Serialize, items: &[T]) -> Self {
        let mut items = items.iter().peekable();
        loop {
            let start = self.0.len();
            self.write(b"[", keys);
            self.0.extend(b",[");
            for (at, item) in items.by_ref().take(ITEMS_PER_LINE).enumerate() {
                self.write(if at == 0 { b"" } else { b"," }, item);
                if self.0.len() - start > BYTES_PER_LINE {
                    break;
                }
            }
            self.0.extend(b"]]\n");
            if items.peek().is_none() {
                return self;
            }
        }
    }

    /// Appends `text` to the string at `keys`.
    pub fn extend_text(mut self, keys: &impl Serialize, mut text: &[u8]) -> Self {
        while !text.is_empty() {
            // The bytes of one character stay together.
            let rest = text.iter().skip(BYTES_PER_LINE).take(3).take_while(|byte| **byte >> 6 == 0b10);
            let (piece, later) = text.split_at(text.len().min(BYTES_PER_LINE + rest.count()));
            self = self.line(&(keys, Text::from(piece)));
            text = later;
        }
        self
    }

    /// Appends `{ kind, path }` for each path. Objects that JavaScript builds itself spare its garbage collector.
    pub fn extend_with_paths(
        self,
        keys: &impl Serialize,
        kind: &impl Serialize,
        paths: &[&RepoPathBuf],
    ) -> Self {
        paths.chunks(ITEMS_PER_LINE).fold(self, |reply, chunk| reply.line(&(keys, chunk, kind)))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    fn line(mut self, value: &impl Serialize) -> Self {
        self.write(b"", value);
        self.0.push(b'\n');
        self
    }

    fn write(&mut self, punctuation: &[u8], value: &impl Serialize) {
        self.0.extend(punctuation);
        value
            .serialize(&mut serde_json::Serializer::with_formatter(&mut self.0, BytesAsSurrogates))
            .expect("values have only string keys, and writing to memory cannot fail");
    }
}

/// A line of JSON, in which a `Text` keeps its stray bytes.
pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    Reply::new(value).0
}

struct BytesAsSurrogates;

impl serde_json::ser::Formatter for BytesAsSurrogates {
    fn write_byte_array<W: ?Sized + Write>(&mut self, writer: &mut W, bytes: &[u8]) -> io::Result<()> {
        writer.write_all(b"\"")?;
        for chunk in bytes.utf8_chunks() {
            let quoted = serde_json::to_vec(chunk.valid())?;
            writer.write_all(&quoted[1..quoted.len() - 1])?;
            for byte in chunk.invalid() {
                write!(writer, "\\udc{byte:02x}")?;
            }
        }
        writer.write_all(b"\"")
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::wire::arguments;

    fn encoded(reply: Reply) -> String {
        String::from_utf8(reply.into_bytes()).unwrap()
    }

    #[test]
    fn a_stray_byte_becomes_a_lone_surrogate() {
        assert_eq!(encoded(Reply::new(&Text::from(&b"\"a\xe9\n"[..]))), "\"\\\"a\\udce9\\n\"\n");
    }

    #[test]
    fn a_long_list_is_cut_into_lines() {
        let reply = encoded(Reply::new(&()).extend(&["list"], &[0; ITEMS_PER_LINE + 1]));
        assert_eq!(reply.lines().last(), Some(r#"[["list"],[0]]"#));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_survives_the_round_trip(bytes in prop::collection::vec(prop_oneof![1..=255u8, Just(0xED)], 0..24)) {
            let name = Text::from(bytes);
            prop_assert_eq!(arguments::<Text>(&encoded(Reply::new(&name))).unwrap(), name);
        }
    }
}

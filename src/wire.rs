//! The JSON that crosses to and from JavaScript.
//!
//! A reply is lines of JSON. The first is the value. Each later line, `[keys, items, kind?]`, appends items
//! to the array that the keys lead to, or text to the string there, so that JavaScript can yield between lines.

use std::io::{self, Write};
use std::time::Duration;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};

use crate::error::{Error, Result};
use crate::text::Text;

const ITEMS_PER_LINE: usize = 500;
/// A line ends with the item that takes it past this size.
pub const BYTES_PER_LINE: usize = 64 << 10;

pub struct Reply(Vec<u8>);

impl Reply {
    pub fn new(value: &impl Serialize) -> Self {
        Self(Vec::new()).line(value)
    }

    pub fn list<T: Serialize>(items: &[T]) -> Self {
        const EMPTY: [(); 0] = [];
        Self::new(&EMPTY).extend(&EMPTY, items)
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
    pub fn extend_with_paths(self, keys: &impl Serialize, kind: &impl Serialize, paths: &[&Text]) -> Self {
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

/// Reads the fields of `T` from a call's arguments and ignores the rest.
pub fn arguments<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let cause = error.inner().to_string();
        // The position is in JSON that the caller never saw.
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        match error.path().iter().next() {
            Some(_) => Error::invalid(format!("Invalid `{}`: {cause}.", error.path())),
            None => Error::invalid(format!("Invalid arguments: {cause}.")),
        }
    })
}

/// The items of a list that JavaScript has joined with NUL.
pub fn split_joined(joined: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(0, joined)
        .chain([joined.len()])
        .map(move |end| &joined[std::mem::replace(&mut start, end + 1)..end])
}

/// A count, a size or a number of milliseconds. JavaScript sends `Infinity` as the largest float.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Amount(f64);

impl Amount {
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "never negative; saturates")]
    pub fn count(self) -> usize {
        self.0 as usize
    }

    /// At most thirty years, which any clock can add to the present.
    pub fn millis(self) -> Duration {
        Duration::from_secs_f64((self.0 / 1000.0).min(1e9))
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            value if let Some(number @ 0.0..) = value.as_f64() => Ok(Self(number)),
            other => Err(de::Error::custom(format!("expected a number that is 0 or more, not {other}"))),
        }
    }
}

/// Reads an option that has a fixed set of values, each given as JSON.
pub fn one_of<'de, D: Deserializer<'de>, T: Copy>(
    deserializer: D,
    choices: &[(&str, T)],
) -> std::result::Result<T, D::Error> {
    let given = serde_json::Value::deserialize(deserializer)?.to_string();
    choices.iter().find(|(json, _)| *json == given).map(|(_, choice)| *choice).ok_or_else(|| {
        let expected: Vec<_> = choices.iter().map(|(json, _)| *json).collect();
        de::Error::custom(format!("expected one of {}, not {given}", expected.join(", ")))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn encoded(reply: Reply) -> String {
        String::from_utf8(reply.into_bytes()).unwrap()
    }

    #[test]
    fn a_stray_byte_becomes_a_lone_surrogate() {
        assert_eq!(encoded(Reply::new(&Text::from(&b"\"a\xe9\n"[..]))), "\"\\\"a\\udce9\\n\"\n");
    }

    #[test]
    fn strings_that_stand_for_no_name_are_refused() {
        for json in [r#""a\u0000""#, r#""\ud800""#, r#""\udc41""#, "[97]", "7"] {
            assert!(arguments::<Text>(json).is_err(), "{json}");
        }
    }

    #[test]
    fn an_error_names_the_option() {
        #[derive(Debug, Deserialize)]
        struct Options {
            #[serde(rename = "limit")]
            _limit: Amount,
        }
        let error = arguments::<Options>(r#"{"limit":-1}"#).unwrap_err();
        assert_eq!(error.message, "Invalid `limit`: expected a number that is 0 or more, not -1.");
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

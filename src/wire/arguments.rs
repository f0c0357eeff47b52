//! The JSON that comes from JavaScript: a call's arguments and options.

use std::time::Duration;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};

use super::wording;
use crate::error::{Error, Result};

/// Reads the fields of `T` from a call's arguments and ignores the rest.
pub fn arguments<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
        let path = error.path().iter().next().map(|_| error.path().to_string());
        Error::invalid(wording::explain(path, error.inner()))
    })
}

/// The names that `arguments` reads for the struct `T`.
pub fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    /// Gives no value, and notes which fields it was asked for.
    struct FieldRecorder<'a>(&'a mut &'static [&'static str]);

    impl<'de> Deserializer<'de> for FieldRecorder<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: de::Visitor<'de>>(self, _: V) -> std::result::Result<V::Value, Self::Error> {
            Err(de::Error::custom("there is no value"))
        }

        fn deserialize_struct<V: de::Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> std::result::Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[&str] = &[];
    // The attempt always fails, after it has named the fields.
    let _ = T::deserialize(FieldRecorder(&mut fields));
    fields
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
    pub const UNLIMITED: Self = Self(f64::MAX);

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
    use std::collections::BTreeMap;

    use super::*;
    use crate::text::Text;

    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Strategy {
        Merge,
        Squash,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    #[expect(dead_code, reason = "only the failures to read it are tested")]
    struct Options {
        id: Text,
        limit: Option<Amount>,
        paths: Option<Vec<Text>>,
        dry_run: Option<bool>,
        env: Option<BTreeMap<String, Text>>,
        strategy: Option<Strategy>,
        inner: Option<Box<Options>>,
    }

    #[test]
    fn strings_that_stand_for_no_name_are_refused() {
        for json in [r#""a\u0000""#, r#""\ud800""#, r#""\udc41""#, "[97]", "7"] {
            assert!(arguments::<Text>(json).is_err(), "{json}");
        }
    }

    #[test]
    fn an_error_names_the_option_and_what_it_takes() {
        for (option, message) in [
            (r#""limit":-1"#, "Invalid `limit`: expected a number that is 0 or more, not -1."),
            (r#""paths":"a, expected b""#, "Invalid `paths`: expected an array, not a string."),
            (r#""paths":["a",{}]"#, "Invalid `paths[1]`: expected a string, not an object."),
            (r#""paths":[null]"#, "Invalid `paths[0]`: expected a string, not null or undefined."),
            (r#""dryRun":1"#, "Invalid `dryRun`: expected true or false, not a number."),
            (r#""env":[]"#, "Invalid `env`: expected an object, not an array."),
            (r#""inner":true"#, "Invalid `inner`: expected an object, not a boolean."),
            (r#""inner":{}"#, "Invalid `inner.id`: it is required."),
            (r#""strategy":"fast""#, r#"Invalid `strategy`: expected one of "merge", "squash", not "fast"."#),
            (r#""strategy":1"#, "Invalid `strategy`: expected a string that names one of its choices."),
        ] {
            let error = arguments::<Options>(&format!(r#"{{"id":"",{option}}}"#)).err().unwrap();
            assert_eq!(error.message, message);
        }
    }

    #[test]
    fn a_structs_fields_are_named_as_javascript_spells_them() {
        assert_eq!(field_names::<Options>(), ["id", "limit", "paths", "dryRun", "env", "strategy", "inner"]);
    }
}

//! What git does to a file's bytes on their way into a blob. Pure.

use bstr::ByteSlice;

use super::parse::{AttributeValue, Attributes};
use crate::engine::settings::Settings;
use crate::git::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    None,
    /// Each CRLF becomes LF.
    Text,
    /// As `Text`, unless the file looks binary or its blob in the index already has CRLF.
    AutoText,
    /// A filter, `ident` or an encoding, which are left to git.
    Other,
}

impl Conversion {
    pub fn of(attributes: &Attributes<'_>, settings: Settings, config: &Config) -> Self {
        let has_driver = |name: &[u8]| {
            ["clean", "process", "required"]
                .iter()
                .any(|key| config.has([b"filter.", name, b".", key.as_bytes()].concat()))
        };
        if *attributes.get("ident") == AttributeValue::Set
            || *attributes.get("working-tree-encoding") != AttributeValue::Unspecified
            || matches!(attributes.get("filter"), AttributeValue::Is(name) if has_driver(name))
        {
            return Self::Other;
        }
        let declared = |name| match attributes.get(name) {
            AttributeValue::Set => Some(Self::Text),
            AttributeValue::Unset => Some(Self::None),
            AttributeValue::Is(value) if **value == *b"input" => Some(Self::Text),
            AttributeValue::Is(value) if **value == *b"auto" => Some(Self::AutoText),
            _ => None,
        };
        let has_eol =
            matches!(attributes.get("eol"), AttributeValue::Is(value) if matches!(&**value, b"lf" | b"crlf"));
        declared("text").or_else(|| declared("crlf")).unwrap_or(match (has_eol, settings.auto_crlf) {
            (true, _) => Self::Text,
            (false, true) => Self::AutoText,
            (false, false) => Self::None,
        })
    }

    /// The bytes with their line endings converted, if that changes them. The index's blob is not considered.
    pub fn normalize(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let converts = match self {
            Self::Text => bytes.contains_str("\r\n"),
            Self::AutoText => is_text_with_crlf(bytes),
            Self::None | Self::Other => false,
        };
        converts.then(|| bytes.replace("\r\n", "\n"))
    }

    /// As `normalize`, but `text=auto` converts nothing if the staged blob has CRLF. `staged_blob` reads that blob.
    pub fn to_blob<E>(
        self,
        bytes: &[u8],
        staged_blob: impl FnOnce() -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Option<Vec<u8>>, E> {
        let Some(normalized) = self.normalize(bytes) else { return Ok(None) };
        let keeps_crlf =
            self == Self::AutoText && staged_blob()?.is_some_and(|blob| is_text_with_crlf(&blob));
        Ok((!keeps_crlf).then_some(normalized))
    }
}

/// Whether the attributes name a filter, `ident` or an encoding, even one that is not configured or only smudges.
pub fn names_rewrite(attributes: &Attributes<'_>) -> bool {
    ["filter", "ident", "working-tree-encoding"]
        .iter()
        .any(|name| *attributes.get(name) != AttributeValue::Unspecified)
}

/// To git, text has no NUL, no lone CR, and at most one control character to 128 others.
fn is_text_with_crlf(bytes: &[u8]) -> bool {
    let carriage_returns = || memchr::memchr_iter(b'\r', bytes);
    if carriage_returns().next().is_none()
        || carriage_returns().any(|at| bytes.get(at + 1) != Some(&b'\n'))
        || bytes.contains(&0)
    {
        return false;
    }
    let is_control = |byte: &&u8| byte.is_ascii_control() && !b"\x08\t\x1b\x0c\r\n".contains(byte);
    let controls = bytes.iter().filter(is_control).count();
    let line_endings = memchr::memchr2_iter(b'\r', b'\n', bytes).count();
    // A last Ctrl-Z is the end-of-file mark of DOS.
    controls - usize::from(bytes.ends_with(b"\x1a")) <= (bytes.len() - controls - line_endings) / 128
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_text_is_converted_automatically() {
        let one_control_in_128 = format!("{}\x01\r\n", "a".repeat(128));
        for (content, is_converted) in [
            ("a\r\nb\n", true),
            ("a\n", false),
            ("a\r\nb\r", false),
            ("a\0\r\n", false),
            ("a\x01\r\n", false),
            ("a\r\n\x1a", true),
            (&one_control_in_128, true),
            (&one_control_in_128[1..], false),
        ] {
            assert_eq!(
                Conversion::AutoText.normalize(content.as_bytes()).is_some(),
                is_converted,
                "{content:?}"
            );
        }
        assert_eq!(Conversion::Text.normalize(b"\0\r\r\n\r").unwrap(), b"\0\r\n\r");
    }
}

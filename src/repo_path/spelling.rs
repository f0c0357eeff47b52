//! The spellings that a file system may take for one name, and those that git refuses.

use bstr::ByteSlice;
use unicode_normalization::UnicodeNormalization;

use super::{RepoPath, RepoPathBuf};

impl RepoPath {
    /// The path as git on macOS reports it, if that differs: with each accent joined to its letter.
    pub fn precomposed(&self) -> Option<RepoPathBuf> {
        if self.is_ascii() {
            return None;
        }
        let names = self.split_str("/").map(|name| composed(name).map_or(name.into(), String::into_bytes));
        Some(RepoPathBuf::from(bstr::join("/", names))).filter(|path| **path != *self)
    }

    /// The same for all spellings that a file system which ignores case and Unicode form could take for one path.
    pub fn folded(&self) -> RepoPathBuf {
        match self.to_str() {
            Ok(text) if !text.is_ascii() => {
                text.nfd().flat_map(char::to_lowercase).collect::<String>().into_bytes().into()
            }
            _ => self.to_ascii_lowercase().into(),
        }
    }

    /// Whether git would check this path out: it stays under the root, and out of every spelling of `.git`.
    pub fn is_safe(&self) -> bool {
        // Where a name has one spelling, only one that starts with a dot can be unsafe.
        if cfg!(target_os = "linux")
            && !self.split(|byte| *byte == b'/').any(|name| matches!(name, [] | [b'.', ..]))
        {
            return true;
        }
        let options = gix_validate::path::component::Options {
            protect_windows: cfg!(windows),
            protect_hfs: cfg!(target_os = "macos"),
            protect_ntfs: cfg!(windows),
        };
        self.split_str("/").all(|name| {
            !matches!(name, b"." | b"..")
                && gix_validate::path::component(name.as_bstr(), None, options).is_ok()
        })
    }
}

/// Converts from Apple's UTF-8-MAC, which unlike NFC only joins neighbours: it replaces no single character, and
/// reorders nothing. `None` if its iconv refuses the name, which git then leaves as it is.
fn composed(name: &[u8]) -> Option<String> {
    const NEWER_THAN_ITS_TABLE: std::ops::Range<char> = '\u{1b00}'..'\u{1b80}';
    let name = name.to_str().ok().filter(|name| name.chars().all(|character| character < '\u{fffe}'))?;
    let mut composed = String::with_capacity(name.len());
    for next in name.chars() {
        let joined =
            composed.chars().next_back().and_then(|last| unicode_normalization::char::compose(last, next));
        let joined = joined.filter(|joined| !NEWER_THAN_ITS_TABLE.contains(joined));
        if joined.is_some() {
            composed.pop();
        }
        composed.push(joined.unwrap_or(next));
    }
    Some(composed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_composed_as_utf_8_mac_and_not_as_nfc() {
        let precomposed = |path: &str| RepoPath::new(path.as_bytes()).precomposed();
        for (path, expected) in [
            ("e\u{301}/e\u{323}\u{302}", "\u{e9}/\u{1ec7}"),
            ("\u{1112}\u{1161}\u{11ab}", "\u{d55c}"),
            ("e\u{301}\u{1f600}/e\u{301}", "e\u{301}\u{1f600}/\u{e9}"),
        ] {
            assert_eq!(precomposed(path), Some(expected.into()), "{path}");
        }
        for path in
            ["\u{e9}", "\u{212b}", "\u{2126}", "\u{f900}", "\u{958}", "a\u{316}\u{301}", "\u{1b05}\u{1b35}"]
        {
            assert_eq!(precomposed(path), None, "{path}");
        }
    }
}

//! The spellings that a file system may take for one name, and those that git refuses.

use bstr::ByteSlice;
use unicode_normalization::UnicodeNormalization;

use super::{RepoPath, RepoPathBuf};

impl RepoPath {
    /// The path as git on macOS reports it, if that differs: with each accent joined to its letter.
    pub fn precomposed(&self) -> Option<RepoPathBuf> {
        let text =
            self.to_str().ok().filter(|text| !text.is_ascii() && !unicode_normalization::is_nfc(text))?;
        Some(text.nfc().collect::<String>().into_bytes().into())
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

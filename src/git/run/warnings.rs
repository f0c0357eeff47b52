//! Reads the warnings that git prints when a command succeeds.

use bstr::ByteSlice;

use crate::repo_path::RepoPath;

/// The directory that git could not list, if that is what `warning` says. It has no last "/".
pub fn unreadable_directory(warning: &[u8]) -> Option<&RepoPath> {
    let rest = warning.strip_prefix(b"warning: could not open directory '")?;
    Some(RepoPath::new(rest.rsplit_once_str("/': ")?.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_directory_is_named_whatever_its_name_holds() {
        for (warning, expected) in [
            ("warning: could not open directory 'a/b/': Permission denied", Some("a/b")),
            ("warning: could not open directory 'a/': b/': Permission denied", Some("a/': b")),
            ("warning: unable to access 'a/.gitignore': Permission denied", None),
        ] {
            assert_eq!(
                unreadable_directory(warning.as_bytes()),
                expected.map(crate::testing::path),
                "{warning}"
            );
        }
    }
}

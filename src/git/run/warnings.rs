//! Reads the warnings that git prints when a command succeeds.

use bstr::ByteSlice;

use crate::git::phrases;
use crate::repo_path::RepoPath;

/// The directory that git could not list, if that is what `warning` says. It has no last "/".
pub fn unreadable_directory(warning: &[u8]) -> Option<&RepoPath> {
    let rest = warning.strip_prefix(phrases::UNLISTED_DIRECTORY.as_bytes())?;
    Some(RepoPath::new(rest.rsplit_once_str("/': ")?.0))
}

/// Whether a warning says that git failed to list a directory or to stat a file, and so may have missed a change.
/// An unreadable ignore file hides none.
pub fn warning_hides_files(warning: &[u8]) -> bool {
    warning.contains_str(phrases::UNLISTED_DIRECTORY)
        || (!phrases::UNREADABLE_RULES.are_in(warning) && phrases::FAILED_STAT.end(warning))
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

    #[test]
    fn only_a_failure_to_list_or_to_stat_hides_files() {
        for (warning, hides) in [
            ("warning: could not open directory 'd/': No such file or directory", true),
            ("d/a: Permission denied", true),
            ("d/a: File name too long", true),
            ("warning: unable to access 'd/.gitignore': Permission denied", false),
            ("warning: inexact rename detection was skipped due to too many files.", false),
        ] {
            assert_eq!(warning_hides_files(warning.as_bytes()), hides, "{warning}");
        }
    }
}

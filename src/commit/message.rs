//! A commit's message, and the texts that go with it. Pure.

use bstr::ByteSlice;

use crate::git::{PendingCommit, quote};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

/// The subject is passed to git as an argument.
const MAX_REFLOG_SUBJECT_CHARS: usize = 1000;

/// As `--cleanup=whitespace`: no space at the end of a line, and blank lines only singly, between paragraphs.
pub fn cleaned(message: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    let mut follows_blank = false;
    for line in message.split_str("\n") {
        let line = &line[..line.rfind_not_byteset(" \t\r").map_or(0, |last| last + 1)];
        if !line.is_empty() {
            text.extend((follows_blank && !text.is_empty()).then_some(b'\n'));
            text.extend([line, b"\n"].concat());
        }
        follows_blank = line.is_empty();
    }
    text
}

/// The reflog's entry, in git's words unless the caller names the `action`.
pub fn reflog_reason(
    message: &[u8],
    action: Option<&Text>,
    has_parent: bool,
    pending: &PendingCommit,
) -> String {
    let kind = match () {
        () if !has_parent => " (initial)",
        () if !pending.merged.is_empty() => " (merge)",
        () if pending.picked.is_some() => " (cherry-pick)",
        () => "",
    };
    let subject = message.lines().next().unwrap_or_default().chars().take(MAX_REFLOG_SUBJECT_CHARS);
    let action = action.map_or_else(|| format!("commit{kind}"), |action| action.to_str_lossy().into_owned());
    format!("{action}: {}", subject.collect::<String>())
}

pub fn warning(problem: &str, path: &RepoPathBuf) -> String {
    format!("warning: {problem}: {}", quote(path, false).to_str_lossy())
}

pub fn submodule_warnings<'a>(with_work_inside: impl IntoIterator<Item = &'a RepoPathBuf>) -> Vec<String> {
    with_work_inside
        .into_iter()
        .map(|path| warning("work inside a submodule is not committed", path))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whitespace_is_cleaned_up() {
        for (message, expected) in
            [("a", "a\n"), ("\n \n  a \t\r\n\r\n\n# b\nc\n\n\n", "  a\n\n# b\nc\n"), (" \n", "")]
        {
            assert_eq!(cleaned(message.as_bytes()).as_bstr(), expected, "{message:?}");
        }
    }
}

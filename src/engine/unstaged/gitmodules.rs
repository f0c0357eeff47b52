//! Reads which changes in a submodule the repository tells git to ignore. Pure.

use bstr::ByteSlice;

use crate::git::{Config, IgnoreSubmodules};
use crate::repo_path::RepoPath;

/// The level that the config, or else `gitmodules`, sets for the submodule at `path`. The outer `None` means that
/// only git can tell: the file has more than plain sections and values, or a value that git may complain of.
#[expect(clippy::option_option, reason = "an unset level differs from \"none\" under -uno")]
pub fn ignore_level(gitmodules: &[u8], config: &Config, path: &RepoPath) -> Option<Option<IgnoreSubmodules>> {
    let settings = parse(gitmodules)?;
    let mut named = settings
        .iter()
        .filter(|(_, key, value)| key.eq_ignore_ascii_case(b"path") && *value == path.as_bytes());
    let Some(&(name, ..)) = named.next() else { return Some(None) };
    let values = |wanted: &'static [u8]| {
        settings
            .iter()
            .filter(move |(other, key, _)| *other == name && key.eq_ignore_ascii_case(wanted))
            .map(|it| it.2)
    };
    (named.next().is_none() && values(b"path").count() == 1).then_some(())?;
    let key = [b"submodule.", name, b".ignore"].concat();
    if config.has(&key) {
        return level(config.get(&key)?).map(Some);
    }
    Some(values(b"ignore").next_back().and_then(level))
}

fn level(value: &[u8]) -> Option<IgnoreSubmodules> {
    match value {
        b"none" => Some(IgnoreSubmodules::None),
        b"untracked" => Some(IgnoreSubmodules::Untracked),
        b"dirty" => Some(IgnoreSubmodules::Dirty),
        b"all" => Some(IgnoreSubmodules::All),
        _ => None,
    }
}

/// A submodule's name, a key and its value.
type Setting<'a> = (&'a [u8], &'a [u8], &'a [u8]);

fn parse(gitmodules: &[u8]) -> Option<Vec<Setting<'_>>> {
    let is_plain = |text: &&[u8]| !text.is_empty() && text.find_byteset("\"\\;#\t\r\0").is_none();
    let mut settings = Vec::new();
    let mut name = None;
    for line in gitmodules.strip_prefix("\u{feff}".as_bytes()).unwrap_or(gitmodules).lines() {
        let line = line.trim_ascii();
        if let Some(header) = line.strip_prefix(b"[submodule \"") {
            name =
                Some(header.strip_suffix(b"\"]").filter(is_plain).filter(|name| !name.contains_str(".."))?);
        } else if !matches!(line, [] | [b'#' | b';', ..]) {
            let (key, value) = line.split_once_str("=")?;
            let (key, value) = (key.trim_ascii(), value.trim_ascii());
            let quoted = value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\""));
            let value = quoted.or(Some(value)).filter(is_plain)?;
            let is_accepted = match &*key.to_ascii_lowercase() {
                b"path" | b"url" | b"branch" => !value.starts_with(b"-"),
                b"ignore" => level(value).is_some(),
                b"shallow" | b"active" => matches!(value, b"true" | b"false"),
                b"fetchrecursesubmodules" => matches!(value, b"true" | b"false" | b"on-demand"),

                b"update" => matches!(value, b"checkout" | b"rebase" | b"merge" | b"none"),
                _ => false,
            };
            settings.push((name.filter(|_| is_accepted)?, key, value));
        }
    }
    Some(settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn only_a_plain_file_is_read_here() {
        let dirty = Some(Some(IgnoreSubmodules::Dirty));
        for (body, expected) in [
            ("\tpath = a/b\n\turl = ../b\n", Some(None)),
            ("path = other\nignore = all\n", Some(None)),
            ("# note\r\npath=a/b\r\nignore = all\r\nignore = dirty", dirty),
            ("Path = \"a/b\"\nIgnore = \"dirty\"\nfetchRecurseSubmodules = on-demand\n", dirty),
            ("path = a/b\nignore = dir\"ty\"\n", None),
            ("path = a/b\nupdate = !command\n", None),
            ("path = a/b\npath = other\n", None),
            ("path = a/b\n[submodule \"again\"]\npath = a/b\n", None),
            ("path = a/b\n<<<<<<< HEAD\n", None),
        ] {
            let file = format!("\u{feff}[submodule \"b\"]\n{body}");
            let found = ignore_level(file.as_bytes(), &Config::default(), testing::path("a/b"));
            assert!(found == expected, "{body}");
        }
    }
}

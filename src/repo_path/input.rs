//! Turns a path that a caller or the system gave into a repository path.

use std::path::{Component, Path};

use bstr::{ByteSlice, ByteVec};

use super::RepoPathBuf;
use crate::error::{Error, Result};
use crate::path::real;
use crate::text::Text;

/// Makes a caller's path relative to `root`, without `.`, `..` or a last slash.
pub fn within(root: &Path, input: &Text) -> Result<RepoPathBuf> {
    if is_normal(input) {
        return Ok(input[..].into());
    }
    let path = input.to_path_buf();
    let relative = if path.has_root() { below(root, &path) } else { Some(path.as_path()) };
    relative.and_then(normalize).ok_or_else(|| {
        let message =
            format!("{input} is outside the work tree {}. Pass a path inside it.", Text::from(root));
        Error::invalid(message).at(input.clone())
    })
}

/// As `within`, where there is no root.
pub fn relative(input: &Text) -> Result<RepoPathBuf> {
    let path = if is_normal(input) { Some(input[..].into()) } else { normalize(&input.to_path_buf()) };
    path.ok_or_else(|| {
        Error::invalid(format!("{input} is absolute or leads upwards. Pass a relative path."))
            .at(input.clone())
    })
}

/// Whether `path` is spelled as git would spell it, so that there is nothing to resolve.
pub fn is_normal(path: &[u8]) -> bool {
    !(cfg!(windows) && path.find_byteset(br"\:").is_some())
        && path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

/// Resolves `.` and `..` without asking the disk. `None` if the path is absolute or leads upwards.
pub fn normalize(path: &Path) -> Option<RepoPathBuf> {
    let mut names = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => names.push(Vec::from_os_str_lossy(name)),
            Component::CurDir => {}
            Component::ParentDir => drop(names.pop()?),
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(names.join(&b'/').into())
}

/// The part of `path` under `root`, also when the caller reaches the root through a symlink.
fn below<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    path.strip_prefix(root).ok().or_else(|| {
        let root = real(root).ok()?;
        let aliases = path.ancestors().filter(|ancestor| real(ancestor).is_ok_and(|real| real == root));
        path.strip_prefix(aliases.last()?).ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relative(input: &str) -> Option<RepoPathBuf> {
        within(Path::new("/no/such/root"), &input.into()).ok()
    }

    #[test]
    fn a_path_inside_the_root_is_normalized() {
        for (input, expected) in [
            ("a/b", "a/b"),
            ("./a//b/", "a/b"),
            ("a/../b", "b"),
            (".", ""),
            ("/no/such/root/a", "a"),
            ("*", "*"),
        ] {
            assert_eq!(relative(input), Some(expected.into()), "{input}");
        }
    }

    #[test]
    fn a_path_outside_the_root_is_refused() {
        for input in ["..", "a/../../b", "/no/such/rooted", "/no/such/root/../x", "/"] {
            assert_eq!(relative(input), None, "{input}");
        }
    }
}

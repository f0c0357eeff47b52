//! Paths inside a work tree: relative bytes with "/" between components, and empty for the root.

use std::path::{Component, Path, PathBuf};

use bstr::{ByteSlice, ByteVec};
use unicode_normalization::UnicodeNormalization;

use crate::error::{Error, Result};
use crate::text::Text;

/// Makes a caller's path relative to `root`, without `.`, `..` or a last slash.
pub fn within(root: &Path, input: &Text) -> Result<Text> {
    if is_normal(input) {
        return Ok(input.clone());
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
pub fn relative(input: &Text) -> Result<Text> {
    let path = if is_normal(input) { Some(input.clone()) } else { normalize(&input.to_path_buf()) };
    path.ok_or_else(|| {
        Error::invalid(format!("{input} is absolute or leads upwards. Pass a relative path."))
            .at(input.clone())
    })
}

pub fn is_normal(path: &[u8]) -> bool {
    !(cfg!(windows) && path.find_byteset(br"\:").is_some())
        && path.split(|byte| *byte == b'/').all(|name| !matches!(name, b"" | b"." | b".."))
}

/// Whether a caller's path says by its last separator that it is a directory's.
pub fn ends_in_separator(input: &[u8]) -> bool {
    input.last().is_some_and(|last| std::path::is_separator(char::from(*last)))
}

/// A path of the system's as git spells it.
pub fn with_slashes(path: &Path) -> Text {
    let text = Text::from(path);
    if cfg!(windows) { text.replace(r"\", "/").into() } else { text }
}

/// A path that git has printed, as the system spells it.
pub fn from_git(path: &[u8]) -> PathBuf {
    path.to_path_lossy().components().collect()
}

/// The name as git on macOS reports it, if that differs: with each accent joined to its letter.
pub fn precomposed(name: &[u8]) -> Option<Text> {
    let name = name.to_str().ok().filter(|name| !name.is_ascii() && !unicode_normalization::is_nfc(name))?;
    Some(name.nfc().collect::<String>().into_bytes().into())
}

/// Whether git would check this path out: it stays under the root, and out of every spelling of `.git`.
pub fn is_safe(path: &[u8]) -> bool {
    // Where a name has one spelling, only one that starts with a dot can be unsafe.
    if cfg!(target_os = "linux")
        && !path.split(|byte| *byte == b'/').any(|name| matches!(name, [] | [b'.', ..]))
    {
        return true;
    }
    let options = gix_validate::path::component::Options {
        protect_windows: cfg!(windows),
        protect_hfs: cfg!(target_os = "macos"),
        protect_ntfs: cfg!(windows),
    };
    path.split_str("/").all(|name| {
        !matches!(name, b"." | b"..") && gix_validate::path::component(name.as_bstr(), None, options).is_ok()
    })
}

/// As `canonicalize`, without the prefix that Windows adds: git takes no such path, and prints none. Blocks.
#[expect(clippy::disallowed_methods, reason = "this is what stands in for it")]
pub fn real(path: &Path) -> std::io::Result<PathBuf> {
    let real = path.canonicalize()?;
    Ok(real.to_str().filter(|_| cfg!(windows)).and_then(without_verbatim_prefix).map_or(real, PathBuf::from))
}

fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    match rest.strip_prefix(r"UNC\") {
        Some(share) => Some(format!(r"\\{share}")),
        None => (rest.get(1..2) == Some(":")).then(|| rest.into()),
    }
}

/// An absolute path without symlinks or `..`, whether or not all of it exists. Blocks.
pub fn resolve(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, component| {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            // A drive without its root stands for the working directory there.
            Component::Prefix(_) => return component.as_os_str().into(),
            other => resolved.push(other),
        }
        real(&resolved).unwrap_or(resolved)
    })
}

/// The part of `path` under `root`, also when the caller reaches the root through a symlink.
fn below<'a>(root: &Path, path: &'a Path) -> Option<&'a Path> {
    path.strip_prefix(root).ok().or_else(|| {
        let root = real(root).ok()?;
        let aliases = path.ancestors().filter(|ancestor| real(ancestor).is_ok_and(|real| real == root));
        path.strip_prefix(aliases.last()?).ok()
    })
}

pub fn normalize(path: &Path) -> Option<Text> {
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

/// A caller's path to somewhere on disk, pinned against later changes of the working directory.
pub fn absolute(name: &str, input: &Text) -> Result<PathBuf> {
    std::path::absolute(expanded(name, input)?)
        .map_err(|cause| Error::invalid(format!("Invalid `{name}`: {cause}.")))
}

/// A caller's path, which must not still need a shell to expand it.
pub fn expanded(name: &str, input: &Text) -> Result<PathBuf> {
    if input.starts_with(b"~") {
        let remedy =
            "Expand it to the home directory first, or start it with \"./\" for a folder of that name.";
        return Err(Error::invalid(format!("Invalid `{name}`: {input} starts with \"~\". {remedy}"))
            .at(input.clone()));
    }
    Ok(input.to_path_buf())
}

pub fn on_disk(root: &Path, path: &[u8]) -> PathBuf {
    root.join(path.to_path_lossy())
}

pub fn join(directory: &[u8], name: &[u8]) -> Text {
    if directory.is_empty() { name.into() } else { [directory, b"/", name].concat().into() }
}

/// The same for all spellings that a file system which ignores case and Unicode form could take for one path.
pub fn fold(path: &[u8]) -> Text {
    match path.to_str() {
        Ok(text) if !text.is_ascii() => {
            text.nfd().flat_map(char::to_lowercase).collect::<String>().as_str().into()
        }
        _ => path.to_ascii_lowercase().into(),
    }
}

/// Lists that mix files and directories end a directory's path in "/".
pub fn with_slash_if(is_directory: bool, path: &[u8]) -> Text {
    if is_directory { [path, b"/"].concat().into() } else { path.into() }
}

/// The rest of `path`, if it lies under `directory`.
pub fn strip_directory<'a>(path: &'a [u8], directory: &[u8]) -> Option<&'a [u8]> {
    if directory.is_empty() { Some(path) } else { path.strip_prefix(directory)?.strip_prefix(b"/") }
}

pub fn without_slash(path: &[u8]) -> &[u8] {
    path.strip_suffix(b"/").unwrap_or(path)
}

/// The directory, empty at the top level, and the name in it.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.iter()
        .rposition(|byte| *byte == b'/')
        .map_or((b"", path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// The directories that hold `path`, from the root down.
pub fn ancestors(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    std::iter::once(0).chain(memchr::memchr_iter(b'/', path)).map(|end| &path[..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn relative(input: &str) -> Option<Text> {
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

    #[test]
    fn a_drive_and_a_share_are_spelled_as_git_takes_them() {
        for (verbatim, plain) in [
            (r"\\?\C:\a", Some(r"C:\a")),
            (r"\\?\UNC\server\share\a", Some(r"\\server\share\a")),
            (r"\\?\Volume{1}\a", None),
        ] {
            assert_eq!(without_verbatim_prefix(verbatim).as_deref(), plain);
        }
    }

    #[test]
    fn ancestors_start_at_the_root() {
        assert_eq!(ancestors(b"a/b/c").collect::<Vec<_>>(), [&b""[..], b"a", b"a/b"]);
    }
}

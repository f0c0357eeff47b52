//! Paths of the system's: where a caller's path leads, and how git and the system each spell one.

use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;

use crate::error::{Code, Error, IoContext, Result};
use crate::text::Text;

/// Whether a caller's path says by its last separator that it is a directory's.
pub fn ends_in_separator(input: &[u8]) -> bool {
    input.last().is_some_and(|last| std::path::is_separator(char::from(*last)))
}

/// A path of the system's as git spells it.
pub fn with_slashes(path: &Path) -> Text {
    let text = Text::from(path);
    if cfg!(windows) { text.replace(r"\", "/").into() } else { text }
}

/// Where a path or a name that is given as bytes leads from `base`. An absolute one stands for itself.
pub fn join(base: &Path, path: &[u8]) -> PathBuf {
    base.join(path.to_path_lossy())
}

/// A path that git has printed, as the system spells it.
pub fn from_git(path: &[u8]) -> PathBuf {
    path.to_path_lossy().components().collect()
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

/// The folder's real path, which has no symlinks. Blocks.
pub fn existing_folder(folder: &Path) -> Result<PathBuf> {
    let real = match real(folder) {
        Err(error)
            if matches!(error.kind(), std::io::ErrorKind::NotFound | std::io::ErrorKind::NotADirectory) =>
        {
            None
        }
        real => Some(real.during("open", folder)?),
    };
    let name = Text::from(folder);
    let missing = || Error::new(Code::NotARepository, format!("{name} is not a folder.")).at(name.clone());
    real.filter(|real| real.is_dir()).ok_or_else(missing)
}

#[cfg(test)]
mod tests {
    use super::*;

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
}

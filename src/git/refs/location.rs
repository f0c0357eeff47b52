//! Where a repository keeps its refs, and in which format. Blocks.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::record::IfCertain;
use crate::git::Repo;
use crate::{disk, path};

const FIRST_WITH_BACKEND_VARIABLE: (u32, u32) = (2, 54);

#[derive(Clone)]
pub struct RefLocation {
    /// The folder of HEAD and of the other refs that each worktree has for itself.
    pub own: PathBuf,
    pub shared: PathBuf,
    pub is_reftable: bool,
}

impl Repo {
    pub fn ref_location(&self) -> IfCertain<RefLocation> {
        self.ref_location_of(&self.git_dir, &self.common_dir)
    }

    /// Whether each ref that is not packed has a file in the git directories.
    pub fn keeps_refs_in_files(&self) -> bool {
        self.ref_location().is_some_and(|refs| !refs.is_reftable && refs.shared == self.common_dir)
    }

    pub(super) fn ref_location_of(&self, git_dir: &Path, common_dir: &Path) -> IfCertain<RefLocation> {
        let storage = match self.env.get("GIT_REFERENCE_BACKEND") {
            Some(storage) if self.git.version >= FIRST_WITH_BACKEND_VARIABLE => storage.to_vec(),
            // Git takes extensions from this one file, and follows no include for them.
            _ => configured_storage(&disk::read_start(&common_dir.join("config"), 64 << 20).ok()?)?,
        };
        let (format, own, shared) = match storage.split_once_str("://") {
            None => (&*storage, git_dir.to_owned(), common_dir.to_owned()),
            Some((format, folder)) => {
                let shared = path::real(&path::join(common_dir, folder)).ok()?;
                let is_main = git_dir == common_dir;
                let own = if is_main {
                    shared.clone()
                } else {
                    shared.join("worktrees").join(git_dir.file_name()?)
                };
                (format, own, shared)
            }
        };
        matches!(format, b"files" | b"reftable").then(|| RefLocation {
            own,
            shared,
            is_reftable: format != b"files",
        })
    }
}

/// The value of `extensions.refStorage`, if it is written as git writes it.
fn configured_storage(config: &[u8]) -> IfCertain<Vec<u8>> {
    let mut storage = b"files".to_vec();
    let mut is_in_extensions = false;
    for mut line in config.trim_start_with(|start| start == '\u{feff}').lines().map(<[u8]>::trim_ascii) {
        if let Some((section, rest)) = line.strip_prefix(b"[").and_then(|line| line.split_once_str("]")) {
            is_in_extensions = section.eq_ignore_ascii_case(b"extensions");
            line = rest;
        }
        if is_in_extensions
            && let Some((key, value)) = line.split_once_str("=")
            && key.trim_ascii().eq_ignore_ascii_case(b"refstorage")
        {
            let value = value.trim_ascii();
            let quoted = value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\""));
            let (value, special) = quoted.map_or((value, "\"\\#;"), |value| (value, "\"\\"));
            if value.replace(r"\\", "").find_byteset(special).is_some() {
                return None;
            }
            storage = value.replace(r"\\", r"\");
        }
    }
    Some(storage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_storage_is_read_from_its_own_section_or_left_to_git() {
        for (config, expected) in [
            ("[core]\n\trefstorage = reftable\n", Some("files")),
            ("[extensions]\n\t# refstorage = reftable\n", Some("files")),
            ("\u{feff}[Extensions] refStorage=reftable\r\n", Some("reftable")),
            ("[extensions]\n\trefstorage = \"files://C:\\\\a#b\"\n", Some(r"files://C:\a#b")),
            ("[extensions]\n\trefstorage = ref\\\ntable\n", None),
            ("[extensions]\n\trefstorage = reftable ; new\n", None),
        ] {
            assert_eq!(configured_storage(config.as_bytes()), expected.map(Vec::from), "{config:?}");
        }
    }
}

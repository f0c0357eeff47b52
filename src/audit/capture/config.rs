//! Config files and all that they include, active or not. Only digests of the values leave this file.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::files;
use crate::audit::digest::setting_digest;
use crate::audit::state::{ConfigEntry, UNREADABLE};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Isolated, is_include};
use crate::path;
use crate::repo_path::{self, RepoPath};
use crate::text::Text;

const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_FILES: usize = 200;

/// A file or a directory, with the name that a state gives it.
#[derive(Clone)]
pub struct NamedPath {
    pub path: PathBuf,
    pub name: Text,
}

#[derive(Default)]
pub struct CapturedConfig {
    pub settings: Vec<ConfigEntry>,
    /// Every value of `core.hooksPath`.
    pub hook_paths: Vec<Text>,
    /// This field and the next two come from the repository's own config file only, as in git.
    pub is_sha256: bool,
    pub uses_reftable: bool,
    /// The folder that holds the refs in place of the git directory.
    pub refs_folder: Option<PathBuf>,
    /// The files that are being read, each included by the one before.
    including: Vec<PathBuf>,
    files_read: usize,
}

impl CapturedConfig {
    /// Reads the system's config and the user's.
    pub fn of_user(git: &Isolated, call: &Call) -> Result<Self> {
        let mut config = Self::default();
        for path in git.user_config_files(call)? {
            config.add(&NamedPath { name: path.as_path().into(), path }, false, git, call)?;
        }
        Ok(config)
    }

    pub fn add(&mut self, file: &NamedPath, sets_format: bool, git: &Isolated, call: &Call) -> Result<()> {
        let real_path = file
            .path
            .parent()
            .map(path::resolve)
            .unwrap_or_default()
            .join(file.path.file_name().unwrap_or_default());
        if !file.path.exists() || file.path == Path::new("/dev/null") || self.including.contains(&real_path) {
            return Ok(());
        }
        self.files_read += 1;
        if self.files_read > MAX_FILES {
            let message = format!("The config includes over {MAX_FILES} files, too many to audit.");
            return Err(Error::new(Code::OutputLimit, message).at(file.path.as_path()));
        }
        let parsed =
            files::read(&file.path, MAX_FILE_BYTES).map(|bytes| git.parse_config(bytes, call)).transpose()?;
        let Some(settings) = parsed.flatten() else {
            self.settings.push(ConfigEntry {
                key: UNREADABLE.into(),
                file: file.name.clone(),
                digest: files::digest_of(&file.path),
            });
            return Ok(());
        };
        self.including.push(real_path);
        for (key, value) in settings {
            let digest = setting_digest(&key, value.as_deref());
            self.settings.push(ConfigEntry {
                key: without_credentials(&key),
                file: file.name.clone(),
                digest,
            });
            let Some(value) = value else { continue };
            match &*key {
                b"core.hookspath" => self.hook_paths.push(value),
                b"extensions.objectformat" if sets_format => self.is_sha256 = &*value == b"sha256",
                b"extensions.refstorage" if sets_format => {
                    let (format, folder) = value
                        .split_once_str("://")
                        .map_or((&*value, None), |(format, folder)| (format, Some(folder)));
                    self.uses_reftable = format == b"reftable";
                    self.refs_folder =
                        folder.map(|folder| path::join(file.path.parent().unwrap_or(&file.path), folder));
                }
                key if is_include(key) => {
                    let beside = NamedPath {
                        path: file.path.parent().unwrap_or(&file.path).to_owned(),
                        name: RepoPath::new(&file.name).parent().into(),
                    };
                    self.add(&beside.follow(&value, git, call)?, false, git, call)?;
                }
                _ => {}
            }
        }
        self.including.pop();
        Ok(())
    }
}

impl NamedPath {
    /// Where a path in the config leads from this directory.
    pub fn follow(&self, value: &Text, git: &Isolated, call: &Call) -> Result<Self> {
        let expanded = git.expand_path(value, call)?;
        let path = self.path.join(expanded.to_path_buf());
        let joined = self.name.to_path_buf().join(value.to_path_buf());
        let name = if expanded == *value {
            repo_path::normalize(&joined).map_or_else(|| joined.as_path().into(), Text::from)
        } else {
            value.clone()
        };
        Ok(Self { path, name })
    }
}

/// A key can hold a URL, as `url.<base>.insteadOf` does. Of that only the scheme and the host are kept.
fn without_credentials(key: &[u8]) -> Text {
    let parts =
        key.split_once_str(".").and_then(|(section, rest)| Some((section, rest.rsplit_once_str(".")?)));
    let Some((section, (url, name))) = parts else { return key.into() };
    let (scheme, rest) = match url.find("://") {
        Some(at) => url.split_at(at + 3),
        None if matches!(section, b"url" | b"http" | b"credential" | b"lfs") => (&b""[..], url),
        None => return key.into(),
    };
    let (authority, path) = rest.split_at(rest.find_byteset("/?#").unwrap_or(rest.len()));
    let (user, host) =
        authority.rsplit_once_str("@").map_or((&b""[..], authority), |(_, host)| (b"***@", host));
    // Without a scheme, the path starts at the colon.
    let end = host.find_byte(b':').filter(|_| scheme.is_empty()).unwrap_or(host.len());
    let tail = [&host[end..], path].concat();
    let shown = match tail.as_slice() {
        // An "@" after the host may end a password that has a "/" in it, so everything is hidden.
        _ if tail.contains(&b'@') => b"***".to_vec(),
        [] | [_] => [user, &host[..end], &tail].concat(),
        [separator, ..] => [user, &host[..end], &[*separator], b"***"].concat(),
    };
    [section, b".", scheme, &shown, b".", name].concat().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_parts_of_a_key_are_hidden() {
        for (key, shown) in [
            ("core.editor", "core.editor"),
            ("branch.a@b.merge", "branch.a@b.merge"),
            ("http.https://example.invalid/.extraheader", "http.https://example.invalid/.extraheader"),
            ("url.https://u:p@w@example.invalid/.insteadof", "url.https://***@example.invalid/.insteadof"),
            ("url.https://example.invalid/t/key.insteadof", "url.https://example.invalid/***.insteadof"),
            ("url.example.invalid:key/.insteadof", "url.example.invalid:***.insteadof"),
            ("url.https://u:p/w@example.invalid.insteadof", "url.https://***.insteadof"),
            ("url.token@example.invalid:.insteadof", "url.***@example.invalid:.insteadof"),
        ] {
            assert_eq!(without_credentials(key.as_bytes()), shown.into());
        }
    }
}

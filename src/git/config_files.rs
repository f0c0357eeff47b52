//! Reads a repository's config, again only when one of its files changes, and finds the files that it names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::config::{Config, LIST, Setting, is_include, list};
use super::{GitCommand, Repo};
use crate::call::{Call, lock};
use crate::disk::Stamps;
use crate::error::{Code, Error, Result};
use crate::path;
use crate::text::{Text, without_newline};

impl Repo {
    /// Blocks.
    pub fn config(&self, call: &Call) -> Result<Arc<Config>> {
        let mut config = lock(&self.config).clone().unwrap_or_default();
        if config.is_current() {
            return Ok(config);
        }
        // Files must be stamped before git reads them, but only git can name them all. So guess, and ask again if wrong.
        for _ in 0..2 {
            let guessed = self.config_files(&config.settings);
            let stamps = guessed.clone().map(Stamps::take);
            let read = GitCommand::unguarded(&self.git, LIST, &self.root, &self.env)
                .env("GIT_DIR", self.git_dir.as_path())
                .env("GIT_WORK_TREE", self.root.as_path());
            let settings = list(read, call)?;
            let named = self.config_files(&settings);
            config = Arc::new(Config { settings, sources: stamps.filter(|_| named == guessed) });
            if named == guessed || named.is_none() {
                break;
            }
        }
        *lock(&self.config) = Some(config.clone());
        Ok(config)
    }

    pub fn set_config(&self, key: &str, value: Text, call: &Call) -> Result<()> {
        self.without_hooks(&["config", "--", key], call)?.arg(value).run()
    }

    /// Whether a read failed only for want of an object that git was not allowed to fetch. Blocks.
    pub fn wanted_to_fetch(&self, error: &Error, call: &Call) -> bool {
        let said = |text| error.streams.as_ref().is_some_and(|streams| streams.stderr.contains_str(text));
        error.code == Code::GitFailed
            && ["lazy fetching disabled", "promisor remote", "fatal: unable to read "].into_iter().any(said)
            && self.config(call).is_ok_and(|config| config.is_partial_clone())
    }

    /// Where the system's attributes file may be: git has its path compiled in, beside that of the system's config.
    pub fn system_attributes_files(&self, config: &Config) -> Vec<PathBuf> {
        let origins = config.settings.iter().filter(|setting| setting.from_system);
        let beside = origins.filter_map(|setting| Some(setting.file.as_ref()?.to_path_buf()));
        let mut files = self.git.system_files("gitattributes");
        files.extend(beside.map(|file| file.with_file_name("gitattributes")));
        files.sort();
        files.dedup();
        files
    }

    /// Whether git reads attributes from a tree, in place of the work tree's files.
    pub fn takes_attributes_from_tree(&self, config: &Config) -> bool {
        config.has("attr.tree") || self.env.get("GIT_ATTR_SOURCE").is_some()
    }

    /// The attributes files of the repository and of the user, present or not, the stronger first. Blocks.
    pub fn shared_attributes_files(&self, config: &Config, call: &Call) -> Result<[PathBuf; 2]> {
        let global = self.user_file(config, "core.attributesfile", "attributes", call)?;
        Ok([self.common_dir.join("info/attributes"), global])
    }

    /// The ignore files that apply to the whole work tree, present or not, the stronger first. Blocks.
    pub fn shared_ignore_files(&self, config: &Config, call: &Call) -> Result<[PathBuf; 2]> {
        Ok([
            self.common_dir.join("info/exclude"),
            self.user_file(config, "core.excludesfile", "ignore", call)?,
        ])
    }

    /// The file that a key such as `core.excludesFile` names, else its default. Empty if there is none.
    fn user_file(&self, config: &Config, key: &str, default_name: &str, call: &Call) -> Result<PathBuf> {
        match config.get(key) {
            None => {
                let file = self.git.default_user_file(&self.env, default_name);
                Ok(file.map(|file| self.root.join(file)).unwrap_or_default())
            }
            Some(value) if value.is_empty() => Ok(PathBuf::new()),
            Some(value) if let Some(file) = self.expand(value, &self.root) => Ok(file),
            Some(_) => {
                let named = self.read(&["config", "--type=path", key]).ask(call)?;
                Ok(named.map(|named| path::join(&self.root, without_newline(&named))).unwrap_or_default())
            }
        }
    }

    pub(super) fn expand(&self, value: &[u8], base: &Path) -> Option<PathBuf> {
        match value.strip_prefix(b"~/") {
            Some(rest) => Some(path::join(&self.env.home()?, rest)),
            None if ["~", "%(prefix)/", ":("].iter().any(|magic| value.starts_with_str(magic)) => None,
            None => Some(path::join(base, value)),
        }
    }

    /// Every file that does or could add to the config, present or not.
    fn config_files(&self, settings: &[Setting]) -> Option<Vec<PathBuf>> {
        let mut files: Vec<_> =
            self.git.user_config_files(&self.env).iter().map(|file| self.root.join(file)).collect();
        files.extend(self.own_config_files());
        // A rules file that appears in `%APPDATA%` takes the place of the one that was read.
        files.extend(
            ["ignore", "attributes"].into_iter().filter_map(|name| self.git.app_data_file(&self.env, name)),
        );

        for Setting { file, key, value, .. } in settings {
            let origin = file.as_ref().map(|file| path::join(&self.root, file));
            if is_include(key) {
                let base = origin.as_deref().and_then(Path::parent).unwrap_or(&self.root);
                files.push(self.expand(value.as_ref()?, base)?);
            }
            if key.starts_with(b"includeif.onbranch:") {
                files.extend(["HEAD", "reftable/tables.list"].map(|name| self.git_dir.join(name)));
            }
            files.extend(origin);
        }
        files.sort();
        files.dedup();
        Some(files)
    }
}

//! Reads a repository's config, again only when one of its files changes, and finds the files that it names.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use bstr::ByteSlice;

use super::values::{Config, LIST, Setting, is_include, list};
use crate::call::{Call, lock};
use crate::disk::Stamps;
use crate::error::{Code, Error, Result};
use crate::git::phrases;
use crate::git::{GitCommand, Repo};
use crate::path;
use crate::text::{Text, without_newline};

/// The files that a config is expected to come from, stamped before git reads them.
pub(in crate::git) struct ExpectedFiles {
    stamps: Stamps,
    began: SystemTime,
}

impl ExpectedFiles {
    pub fn stamp(files: Vec<PathBuf>) -> Self {
        Self { began: SystemTime::now(), stamps: Stamps::take(files) }
    }
}

impl Repo {
    /// Blocks.
    pub fn config(&self, call: &Call) -> Result<Arc<Config>> {
        let mut config = lock(&self.config).clone().unwrap_or_default();
        if config.is_current() {
            return Ok(config);
        }
        // Only git can name all the files. If it names a new one that has just been written, it is asked again.
        for _ in 0..2 {
            let expected = ExpectedFiles::stamp(self.config_files(&config.settings).unwrap_or_default());
            let command = |arguments| {
                GitCommand::unguarded(&self.git, arguments, &self.root, &self.env)
                    .env("GIT_DIR", self.git_dir_as_named())
                    .env("GIT_WORK_TREE", self.root.as_path())
            };
            let settings = list(command(LIST), call)?;
            // `git config` passes over a repository that git refuses, as for an unknown extension.
            if self.has_repository && !settings.iter().any(|setting| setting.from_repository) {
                command(&["rev-parse", "--git-dir"]).run(call)?;
            }
            config = self.remember_config(settings, expected);

            if config.can_be_followed() || self.config_files(&config.settings).is_none() {
                break;
            }
        }
        Ok(config)
    }

    /// Keeps what git has listed since the `expected` files were stamped.
    pub(in crate::git) fn remember_config(
        &self,
        settings: Vec<Setting>,
        expected: ExpectedFiles,
    ) -> Arc<Config> {
        let ExpectedFiles { stamps, began } = expected;
        let sources = self.config_files(&settings).and_then(|mut others| {
            others.retain(|file| stamps.paths().all(|stamped| stamped != file));
            let origins = settings.iter().filter_map(|setting| setting.file.as_ref());
            let has_gone = |file: PathBuf| others.contains(&file) && !file.exists();
            let any_has_gone = origins.map(|file| path::join(&self.root, file)).any(has_gone);
            Stamps::take_afterwards(others, began).filter(|_| !any_has_gone).map(|others| stamps.and(others))
        });
        lock(&self.config).insert(Arc::new(Config { settings, sources })).clone()
    }

    /// Stamps the files that the config of any repository here has, before git is asked where this one is.
    pub(in crate::git) fn expect_usual_config(&self) -> ExpectedFiles {
        ExpectedFiles::stamp(self.config_files(&[]).unwrap_or_default())
    }

    pub fn set_config(&self, key: &str, value: Text, call: &Call) -> Result<()> {
        self.without_hooks(&["config", "--", key], call)?.arg(value).run()
    }

    /// Whether a read failed only for want of an object that git was not allowed to fetch. Blocks.
    pub fn wanted_to_fetch(&self, error: &Error, call: &Call) -> bool {
        error.code == Code::GitFailed
            && error.streams.as_ref().is_some_and(|streams| phrases::UNFETCHED.are_in(&streams.stderr))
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

    pub(in crate::git) fn expand(&self, value: &[u8], base: &Path) -> Option<PathBuf> {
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
                let [own_refs, _] = self.ref_folders();
                files.extend(["HEAD", "reftable/tables.list"].map(|name| own_refs.join(name)));
            }
            files.extend(origin);
        }
        files.sort();
        files.dedup();
        Some(files)
    }
}

//! The config as git sees it, read again only when one of its files changes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;

use super::discover::without_newline;
use super::environment::xdg_file;
use super::{Read, Worktree};
use crate::call::{Call, lock};
use crate::disk::Stamps;
use crate::error::{Code, Error, Result};
use crate::path;
use crate::text::Text;

pub(super) const LIST: &[&str] = &["config", "--list", "-z", "--show-scope", "--show-origin"];

#[derive(PartialEq, Eq)]
pub(super) struct Setting {
    pub from_repository: bool,
    file: Option<Text>,
    pub key: Text,
    /// A key with no "=" has none, and means true.
    pub value: Option<Text>,
}

#[derive(Default)]
pub struct Config {
    settings: Vec<Setting>,
    /// `None` if some file that could change the config cannot be named.
    sources: Option<Stamps>,
}

pub(super) async fn list(read: Read, call: &Call) -> Result<Vec<Setting>> {
    let listing = read.run(call).await?.stdout;
    let fields: Vec<_> = listing.split_str("\0").collect();
    let setting = |&[scope, origin, entry]: &[&[u8]; 3]| {
        let (key, value) =
            entry.split_once_str("\n").map_or((entry, None), |(key, value)| (key, Some(value.into())));
        let from_repository = !matches!(scope, b"system" | b"global" | b"command");
        Setting {
            from_repository,
            file: origin.strip_prefix(b"file:").map(Text::from),
            key: key.into(),
            value,
        }
    };
    Ok(fields.as_chunks().0.iter().map(setting).collect())
}

pub fn is_include(key: &[u8]) -> bool {
    key == b"include.path" || (key.starts_with(b"includeif.") && key.ends_with(b".path"))
}

impl Config {
    /// As it is now, with nothing to tell when it changes. Blocks.
    pub(super) fn read(git: Read, call: &Call) -> Result<Self> {
        Ok(Self { settings: call.block_on(list(git.args(LIST), call))?, sources: None })
    }

    pub fn remotes(&self) -> BTreeSet<String> {
        let names = self
            .settings
            .iter()
            .filter_map(|setting| setting.key.strip_prefix(b"remote.")?.strip_suffix(b".url"));
        names.map(|name| name.to_str_lossy().into()).collect()
    }

    pub fn same_settings(&self, other: &Self) -> bool {
        self.settings == other.settings
    }

    /// False if `is_current` can never be true, because only git can name one of the files.
    pub fn can_be_followed(&self) -> bool {
        self.sources.is_some()
    }

    /// Whether none of the config's files has changed. Blocks.
    pub fn is_current(&self) -> bool {
        self.sources.as_ref().is_some_and(Stamps::hold)
    }

    /// `key` is spelled as git lists it: in lower case, but for the subsection.
    pub fn get(&self, key: &str) -> Option<&Text> {
        self.last(key)?.value.as_ref()
    }

    pub fn is_true(&self, key: &str) -> bool {
        let is_false = |value: &Text| {
            let number = value.to_str().ok().and_then(|text| text.parse::<i64>().ok());
            number == Some(0) || matches!(&*value.to_ascii_lowercase(), b"" | b"false" | b"no" | b"off")
        };
        self.last(key).is_some_and(|setting| !setting.value.as_ref().is_some_and(is_false))
    }

    fn is_partial_clone(&self) -> bool {
        self.settings
            .iter()
            .any(|Setting { key, .. }| &**key == b"extensions.partialclone" || key.ends_with(b".promisor"))
    }

    fn last(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| &*setting.key == key.as_bytes())
    }

    /// Turns off the hooks that git 2.54 and later take from config, where `core.hooksPath` has no say.
    pub fn disable_hooks(&self, read: Read) -> Read {
        let hooks = self.settings.iter().filter(|setting| setting.key.starts_with(b"hook."));
        hooks
            .filter_map(|setting| setting.key.strip_suffix(b".event"))
            .fold(read, |read, hook| read.config([hook, b".enabled"].concat(), "false"))
    }
}

impl Worktree {
    pub async fn config(self: &Arc<Self>, call: &Call) -> Result<Arc<Config>> {
        let known = lock(&self.config).clone();
        let checked = known.clone();
        if let Some(config) = call.blocking(|| checked.filter(|config| config.is_current())).await? {
            return Ok(config);
        }
        // Files must be stamped before git reads them, but only git can name them all. So guess, and ask again if wrong.
        let mut config = known.unwrap_or_default();
        for _ in 0..2 {
            let (worktree, guide) = (self.clone(), config.clone());
            let stamp = move || {
                worktree.config_files(&guide.settings).map(|files| (Stamps::take(files.clone()), files))
            };
            let (stamps, guessed) = call.blocking(stamp).await?.unzip();
            let (settings, worktree) = (list(self.read(LIST), call).await?, self.clone());
            let (named, settings) =
                call.blocking(move || (worktree.config_files(&settings), settings)).await?;
            config = Arc::new(Config { settings, sources: stamps.filter(|_| named == guessed) });
            if named == guessed || named.is_none() {
                break;
            }
        }
        *lock(&self.config) = Some(config.clone());
        Ok(config)
    }

    /// Whether a read failed only for want of an object that git was not allowed to fetch.
    pub async fn wanted_to_fetch(self: &Arc<Self>, error: &Error, call: &Call) -> bool {
        let said = |text| error.streams.as_ref().is_some_and(|streams| streams.stderr.contains_str(text));
        error.code == Code::GitFailed
            && ["lazy fetching disabled", "promisor remote", "fatal: unable to read "].into_iter().any(said)
            && self.config(call).await.is_ok_and(|config| config.is_partial_clone())
    }

    /// The attributes files that apply to the whole work tree, present or not.
    pub fn shared_attributes_files(&self, config: &Config) -> Option<Vec<PathBuf>> {
        let mut files = self.git.system_files("gitattributes");
        files.push(self.user_file(config, "core.attributesfile", "attributes")?);
        files.push(self.common_dir.join("info/attributes"));
        Some(files)
    }

    /// The ignore files that apply to the whole work tree, present or not, the stronger first.
    pub async fn shared_ignore_files(&self, config: &Config, call: &Call) -> Result<[PathBuf; 2]> {
        const KEY: &str = "core.excludesfile";
        let global = if let Some(file) = self.user_file(config, KEY, "ignore") {
            file
        } else {
            let named = self.read(&["config", "--type=path", KEY]).ask(call).await?.unwrap_or_default();
            path::on_disk(&self.root, without_newline(&named))
        };
        Ok([self.common_dir.join("info/exclude"), global])
    }

    /// The file that a key such as `core.excludesFile` names, else its default. `None` if only git can tell.
    fn user_file(&self, config: &Config, key: &str, default_name: &str) -> Option<PathBuf> {
        match config.get(key) {
            Some(value) => self.expand(value, &self.root),
            None => Some(xdg_file(&self.env, default_name).unwrap_or_default()),
        }
    }

    fn expand(&self, value: &[u8], base: &Path) -> Option<PathBuf> {
        match value.strip_prefix(b"~/") {
            Some(rest) => Some(path::on_disk(&self.env.path("HOME")?, rest)),
            None if ["~", "%(prefix)/", ":("].iter().any(|magic| value.starts_with_str(magic)) => None,
            None => Some(path::on_disk(base, value)),
        }
    }

    /// Every file that does or could add to the config, present or not.
    fn config_files(&self, settings: &[Setting]) -> Option<Vec<PathBuf>> {
        let mut files: Vec<_> =
            self.git.user_config_files(&self.env).iter().map(|file| self.root.join(file)).collect();
        files.extend([self.common_dir.join("config"), self.git_dir.join("config.worktree")]);

        for Setting { file, key, value, .. } in settings {
            let origin = file.as_ref().map(|file| path::on_disk(&self.root, file));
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

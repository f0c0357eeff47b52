//! The config as git sees it.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::call::Call;
use crate::disk::Stamps;
use crate::error::{Error, Result};
use crate::git::GitCommand;
use crate::git::run::program::Version;
use crate::text::Text;

pub(in crate::git) const LIST: &[&str] = &["config", "--list", "-z", "--show-scope", "--show-origin"];

#[derive(Clone)]
pub(in crate::git) struct Setting {
    pub from_repository: bool,
    pub from_system: bool,
    pub file: Option<Text>,
    pub key: Text,
    /// A key with no "=" has none, and means true.
    pub value: Option<Text>,
}

#[derive(Default)]
pub struct Config {
    pub(in crate::git) settings: Vec<Setting>,
    /// `None` if some file that could change the config cannot be named.
    pub(in crate::git) sources: Option<Stamps>,
}

pub(in crate::git) fn list(read: GitCommand, call: &Call) -> Result<Vec<Setting>> {
    let listing = read.run(call)?.stdout;
    let fields: Vec<_> = listing.split_str("\0").collect();
    let setting = |&[scope, origin, entry]: &[&[u8]; 3]| {
        let (key, value) =
            entry.split_once_str("\n").map_or((entry, None), |(key, value)| (key, Some(value.into())));
        let from_repository = !matches!(scope, b"system" | b"global" | b"command");
        Setting {
            from_repository,
            from_system: matches!(scope, b"system" | b"unknown"),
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
    /// The first git that takes hooks from its config too.
    pub(in crate::git) const FIRST_WITH_HOOKS: Version = (2, 54);

    /// A config that is taken never to change.
    pub(in crate::git) fn fixed(settings: Vec<Setting>) -> Self {
        Self { settings, sources: Some(Stamps::default()) }
    }

    pub fn remotes(&self) -> BTreeSet<String> {
        let names = self
            .settings
            .iter()
            .filter_map(|setting| setting.key.strip_prefix(b"remote.")?.strip_suffix(b".url"));
        names.map(|name| name.to_str_lossy().into()).collect()
    }

    /// The branch's upstream remote, else `origin`, else the only one.
    pub fn remote_of(&self, branch: &[u8]) -> Option<String> {
        let remotes = self.remotes();
        let upstream = self.get([b"branch.", branch, b".remote"].concat());
        let upstream = upstream.map(|name| name.to_str_lossy().into_owned());
        let named = upstream.into_iter().chain(["origin".into()]).find(|name| remotes.contains(name));
        named
            .or_else(|| remotes.first().filter(|_| remotes.len() == 1).cloned())
            .filter(|name| !name.starts_with('-'))
    }

    /// Changes whenever a setting does whose key `matters`.
    pub fn digest(&self, matters: impl Fn(&[u8]) -> bool) -> u128 {
        let settings = self.settings.iter().filter(|setting| matters(&setting.key));
        crate::text::digest(&settings.map(|setting| (&setting.key, &setting.value)).collect::<Vec<_>>())
    }

    /// The commands that turn stored content into files, each with its key.
    pub fn smudge_filters(&self) -> impl Iterator<Item = (&[u8], &Text)> {
        let is_smudge = |key: &&[u8]| {
            key.starts_with(b"filter.") && (key.ends_with(b".smudge") || key.ends_with(b".process"))
        };
        let commands = self.keys().filter(is_smudge).filter_map(|key| Some((key, self.get(key)?)));
        commands.filter(|(_, command)| !command.is_empty())
    }

    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.settings.iter().map(|setting| &*setting.key)
    }

    /// A config that turns off the user's own ignore and attributes files.
    pub(in crate::git) fn without_shared_rules() -> Self {
        let empty = |key: &str| Setting {
            from_repository: false,
            from_system: false,
            file: None,
            key: key.into(),
            value: Some(Text::default()),
        };
        Self::fixed(["core.excludesfile", "core.attributesfile"].map(empty).into())
    }

    /// False if `is_current` can never be true, because only git can name one of the files.
    pub fn can_be_followed(&self) -> bool {
        self.sources.is_some()
    }

    /// Every file that does or could add to the config.
    pub fn files(&self) -> impl Iterator<Item = &std::path::PathBuf> {
        self.sources.iter().flat_map(Stamps::paths)
    }

    /// Whether none of the config's files has changed. Blocks.
    pub fn is_current(&self) -> bool {
        self.sources.as_ref().is_some_and(Stamps::are_current)
    }

    /// `key` is spelled as git lists it: in lower case, but for the subsection.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&Text> {
        self.last(key.as_ref())?.value.as_ref()
    }

    /// As `git config KEY`, for a key in any letter case. A key without "=" gives an empty value.
    pub fn value_of(&self, key: &Text) -> Result<Option<Text>> {
        let (Some(first), Some(last)) = (key.find_byte(b'.').filter(|at| *at > 0), key.rfind_byte(b'.'))
        else {
            return Err(Error::invalid(format!("Invalid `key`: {key} has no section, as in user.name.")));
        };
        let key = [&key[..first].to_ascii_lowercase(), &key[first..last], &key[last..].to_ascii_lowercase()]
            .concat();
        Ok(self.last(&key).map(|setting| setting.value.clone().unwrap_or_default()))
    }

    /// Each value of a key that can have several, in order. One without "=" is `None`.
    pub(in crate::git) fn values(&self, key: &[u8]) -> impl Iterator<Item = Option<&Text>> {
        self.settings.iter().filter(move |setting| *setting.key == *key).map(|setting| setting.value.as_ref())
    }

    /// The config with only the first setting of `key`, for the few keys that git reads that way.
    pub fn only_first(&self, key: &str) -> Self {
        let first = self.settings.iter().find(|setting| &*setting.key == key.as_bytes());
        Self { settings: first.cloned().into_iter().collect(), sources: None }
    }

    pub fn has(&self, key: impl AsRef<[u8]>) -> bool {
        self.last(key.as_ref()).is_some()
    }

    /// `None` if the key is set to something that is not a boolean.
    pub fn boolean(&self, key: impl AsRef<[u8]>, default: bool) -> Option<bool> {
        let Some(setting) = self.last(key.as_ref()) else { return Some(default) };
        let Some(value) = &setting.value else { return Some(true) };
        match &*value.to_ascii_lowercase() {
            b"true" | b"yes" | b"on" => Some(true),
            b"" | b"false" | b"no" | b"off" => Some(false),
            number => Some(number.to_str().ok()?.parse::<i64>().ok()? != 0),
        }
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.boolean(key, false) != Some(false)
    }

    /// Whether git composes the names that it finds on disk. Only a git for macOS obeys that setting.
    pub fn precomposes_names(&self) -> bool {
        cfg!(target_os = "macos") && self.is_true("core.precomposeunicode")
    }

    pub fn is_partial_clone(&self) -> bool {
        self.settings
            .iter()
            .any(|Setting { key, .. }| &**key == b"extensions.partialclone" || key.ends_with(b".promisor"))
    }

    fn last(&self, key: &[u8]) -> Option<&Setting> {
        self.settings.iter().rfind(|setting| &*setting.key == key)
    }

    /// Turns off the hooks that git 2.54 and later take from config, where `core.hooksPath` has no say.
    pub fn disable_hooks(&self, read: GitCommand) -> GitCommand {
        let hooks = self.settings.iter().filter(|setting| setting.key.starts_with(b"hook."));
        hooks
            .filter_map(|setting| setting.key.strip_suffix(b".event"))
            .fold(read, |read, hook| read.config([hook, b".enabled"].concat(), "false"))
    }
}

//! The part of git's config that decides what has changed.

use crate::git::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each is one of git's switches")]
pub struct Settings {
    pub file_mode: bool,
    pub symlinks: bool,
    pub trust_ctime: bool,
    /// False for `core.checkStat=minimal`.
    pub check_all_stat: bool,
    pub ignore_case: bool,
    pub precompose_unicode: bool,
    pub sparse_checkout: bool,
    /// Whether `core.autocrlf` is true or "input". The two differ only on checkout.
    pub auto_crlf: bool,
    /// Whether `core.fsmonitor` asks for git's own monitor, and not for a command.
    pub builtin_monitor: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self::of(&Config::default()).expect("the defaults are understood")
    }
}

impl Settings {
    /// `None` if a value is not understood.
    pub fn of(config: &Config) -> Option<Self> {
        let is = |key: &str, word: &str| {
            config.get(key).is_some_and(|value| value.eq_ignore_ascii_case(word.as_bytes()))
        };
        let check_all_stat = !is("core.checkstat", "minimal");
        if check_all_stat && config.has("core.checkstat") && !is("core.checkstat", "default") {
            return None;
        }
        Some(Self {
            file_mode: config.boolean("core.filemode", true)?,
            symlinks: config.boolean("core.symlinks", !cfg!(windows))?,
            trust_ctime: config.boolean("core.trustctime", true)?,
            check_all_stat,
            ignore_case: config.boolean("core.ignorecase", false)?,
            precompose_unicode: config.boolean("core.precomposeunicode", false)?,
            sparse_checkout: config.boolean("core.sparsecheckout", false)?,
            auto_crlf: is("core.autocrlf", "input") || config.boolean("core.autocrlf", false)?,
            builtin_monitor: config.boolean("core.fsmonitor", false) == Some(true),
        })
    }
}

/// False for the sections that everyday commands such as `git push -u` write, and that say nothing of any file.
pub fn can_affect_files(key: &[u8]) -> bool {
    !["branch.", "remote.", "user."].iter().any(|section| key.starts_with(section.as_bytes()))
}

//! The part of git's config that decides what has changed.

use std::ops::Range;

use crate::disk::{FileKind, Stat};
use crate::git::{Config, Mode, StatusQuery};
use crate::status::{Renames, Untracked};

const DEFAULT_RENAME_LIMIT: u32 = 1000;
const LFS_POINTER_BYTES: Range<u64> = 120..160;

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
    /// `core.longpaths` and `core.fscache`, which only Git for Windows has.
    pub long_paths: bool,
    pub fs_cache: bool,
    /// Whether `core.autocrlf` is true or "input". The two differ only on checkout.
    pub auto_crlf: bool,
    pub filters: FilterDrivers,
    /// Whether `core.fsmonitor` asks for git's own monitor, and not for a command.
    pub builtin_monitor: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self::of(&Config::default()).expect("the defaults are understood")
    }
}

impl Settings {
    /// The mode that git gives a file or a symlink, where the index has `recorded`.
    pub fn mode_on_disk(self, recorded: Mode, stat: &Stat) -> Mode {
        match stat.kind {
            FileKind::Symlink => Mode::SYMLINK,
            _ if recorded == Mode::SYMLINK && !self.symlinks => recorded,
            _ if !self.file_mode && recorded.is_file() => recorded,
            _ if self.file_mode => Mode::of_file(stat.permissions),
            _ => Mode::FILE,
        }
    }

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
            long_paths: config.boolean("core.longpaths", false) == Some(true),
            fs_cache: config.boolean("core.fscache", true) == Some(true),
            auto_crlf: is("core.autocrlf", "input") || config.boolean("core.autocrlf", false)?,
            filters: FilterDrivers::of(config),
            builtin_monitor: config.boolean("core.fsmonitor", false) == Some(true),
        })
    }
}

/// False for the sections that everyday commands such as `git push -u` write, and that say nothing of any file.
pub fn can_affect_files(key: &[u8]) -> bool {
    !["branch.", "remote.", "user."].iter().any(|section| key.starts_with(section.as_bytes()))
}

/// Fills in what the query leaves to the user's config. `None` if a value there is not understood.
pub fn complete_query(query: &StatusQuery, config: &Config) -> Option<StatusQuery> {
    let untracked = || match config.get("status.showuntrackedfiles").map(|value| &**value) {
        None | Some(b"normal") => Some(Untracked::Normal),
        Some(b"all") => Some(Untracked::All),
        Some(b"no") => Some(Untracked::No),
        Some(_) => None,
    };
    let renames = || {
        rename_setting(config, "renames", |config, key| {
            match config.get(key).map(|value| value.to_ascii_lowercase()).as_deref() {
                Some(b"copy" | b"copies") => Some(Renames::Copies),
                _ => config.boolean(key, true).map(|is_on| if is_on { Renames::On } else { Renames::Off }),
            }
        })
    };
    let untracked = Some(query.untracked.or_else(untracked)?);
    Some(StatusQuery { untracked, renames: Some(query.renames.or_else(renames)?), ..query.clone() })
}

/// How many files a status compares by content in looking for renames. `None` if the value is not understood.
pub fn rename_limit(config: &Config) -> Option<u32> {
    rename_setting(config, "renamelimit", limit_in)
}

/// As `rename_limit`, for `git diff`.
pub fn diff_rename_limit(config: &Config) -> Option<u32> {
    limit_in(config, "diff.renamelimit")
}

fn limit_in(config: &Config, key: &str) -> Option<u32> {
    match config.get(key) {
        Some(limit) => str::from_utf8(limit).ok()?.parse().ok(),
        None => (!config.has(key)).then_some(DEFAULT_RENAME_LIMIT),
    }
}

/// `git status` takes the last `status.<name>`, or else the first `diff.<name>`, although `git diff` takes the last.
fn rename_setting<T>(config: &Config, name: &str, read: impl Fn(&Config, &str) -> T) -> T {
    let own_key = format!("status.{name}");
    if config.has(&own_key) {
        return read(config, &own_key);
    }
    let diff_key = format!("diff.{name}");
    read(&config.only_first(&diff_key), &diff_key)
}

/// Which filter drivers the config has. A blob may have been made by any of them, under attributes that are now gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FilterDrivers {
    None,
    OnlyLfs,
    Other,
}

impl FilterDrivers {
    pub fn of(config: &Config) -> Self {
        let mut keys = config.keys().filter(|key| key.starts_with(b"filter.")).peekable();
        match keys.peek() {
            None => Self::None,
            Some(_) => {
                if keys.all(|key| key.starts_with(b"filter.lfs.")) {
                    Self::OnlyLfs
                } else {
                    Self::Other
                }
            }
        }
    }

    /// Whether every driver would give a file of this size a blob of another size, so that equal sizes rule out a
    /// filter.
    pub fn would_change_size(self, size: u64) -> bool {
        match self {
            Self::None => true,
            Self::OnlyLfs => !LFS_POINTER_BYTES.contains(&size),
            Self::Other => false,
        }
    }
}

//! Which of a repository's filters a read may run. Blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::git::config::values::Setting;
use crate::git::quote::shell_quoted;
use crate::git::repo::Trust;
use crate::git::{Config, Repo};
use crate::path;
use crate::text::Text;

const COMMANDS: [&str; 3] = ["clean", "smudge", "process"];
/// What `git lfs install` and `git-crypt init` write after the program's name.
const LFS_ARGUMENTS: [&str; 8] = [
    "clean %f",
    "clean -- %f",
    "filter-process",
    "filter-process --skip",
    "smudge %f",
    "smudge -- %f",
    "smudge --skip %f",
    "smudge --skip -- %f",
];
const CRYPT_ARGUMENTS: [&str; 2] = ["clean", "smudge"];
/// The start and the end of each key by which git-lfs would start a program in order to download.
const DOWNLOADERS: [(&str, &str); 4] = [
    ("core.", ".askpass"),
    ("core.", ".sshcommand"),
    ("credential.", ".helper"),
    ("lfs.", ".standalonetransferagent"),
];

/// What a read must do about the filters of one config.
#[derive(Default)]
pub struct FilterRules {
    /// The drivers that may not run.
    pub withheld: BTreeSet<Text>,
    /// Whether some filter does not run as it would for the user's own git.
    pub are_restricted: bool,
    /// The settings that git must be given in place of the config's.
    pub(in crate::git) overrides: BTreeMap<Text, Text>,
}

enum Permission {
    Run,
    /// The same program, named by its path.
    RunPinned(Text),
    /// The user's command, in place of the repository's.
    RunInstead(Text),
    Withhold,
}

pub fn withheld_warning(driver: &Text) -> String {
    format!(
        "warning: the filter {driver} was not run, so its files may be listed as changed when they are not. \
         If you trust this repository, pass `trusted: true`."
    )
}

pub fn is_withheld_warning(warning: &[u8]) -> bool {
    warning.starts_with(b"warning: the filter ") && warning.ends_with(b"`trusted: true`.")
}

pub(in crate::git) fn filter_key(driver: &[u8], name: &str) -> Text {
    [b"filter.", driver, b".", name.as_bytes()].concat().into()
}

impl Config {
    /// Whether a filter other than git-lfs and git-crypt is set up, which may need any file of the checkout.
    pub fn has_custom_filter(&self) -> bool {
        self.smudge_filters().any(|(_, command)| StandardCommand::parse(command).is_none())
    }
}

/// A command line that is, as a whole, one that git-lfs or git-crypt sets up.
#[derive(Debug, PartialEq, Eq)]
struct StandardCommand<'a> {
    name: &'static str,
    /// The program as the line spells it: its name, or an absolute path.
    program: &'a [u8],
    arguments: &'a [u8],
}

impl<'a> StandardCommand<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (program, arguments) = match line.strip_prefix(b"\"") {
            Some(rest) => rest.split_once_str("\" ")?,
            None => line.split_once_str(" ")?,
        };
        let is_among = |known: &[&str], found: &[u8]| known.iter().any(|known| known.as_bytes() == found);
        let is_key_name =
            |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
        let (action, key_name) = arguments.split_once_str(" --key-name=").unwrap_or((arguments, b""));
        let name = match program.rsplit(|byte| b"/\\".contains(byte)).next()? {
            b"git-lfs" | b"git-lfs.exe" if is_among(&LFS_ARGUMENTS, arguments) => "git-lfs",
            b"git-crypt" | b"git-crypt.exe"
                if is_among(&CRYPT_ARGUMENTS, action) && is_key_name(key_name) =>
            {
                "git-crypt"
            }
            _ => return None,
        };
        Some(Self { name, program, arguments })
    }
}

impl Repo {
    /// This repository for a call that writes, which runs the repository's filters unless the caller has refused them.
    pub fn for_writing(&self) -> Option<Self> {
        (self.trust == Trust::StandardFilters).then(|| Self {
            trust: Trust::Everything,
            nested: std::sync::Arc::default(),
            ..self.clone()
        })
    }

    pub fn filter_rules(&self, config: &Config) -> FilterRules {
        let mut rules = FilterRules::default();
        if self.trust == Trust::Everything {
            return rules;
        }
        for Setting { key, from_repository, .. } in &config.settings {
            let command =
                key.rsplit_once_str(".").filter(|(_, name)| COMMANDS.iter().any(|it| it.as_bytes() == *name));
            let section = command.map(|(section, _)| section).unwrap_or_default();
            let is_downloader = || {
                DOWNLOADERS.iter().any(|(start, end)| key.starts_with_str(start) && key.ends_with_str(end))
 // Git-lfs takes any key with these words in it for a transfer's program.
 || key.to_ascii_lowercase().contains_str("customtransfer")
            };
            if let Some(driver) = section.strip_prefix(b"filter.") {
                let permission = self.permission(config, key);
                rules.are_restricted |= !matches!(permission, Permission::Run | Permission::RunPinned(_));
                match permission {
                    Permission::Run => {}
                    Permission::RunPinned(command) | Permission::RunInstead(command) => {
                        rules.overrides.insert(key.clone(), command);
                    }
                    // A driver that only smudges has no part in what git stores.
                    Permission::Withhold
                        if !["clean", "process"].iter().any(|name| config.has(filter_key(driver, name))) =>
                    {
                        rules.overrides.insert(key.clone(), Text::default());
                    }
                    Permission::Withhold => drop(rules.withheld.insert(driver.into())),
                }
            } else if *from_repository && section.starts_with(b"lfs.extension.") {
                rules.are_restricted = true;
                rules.withheld.insert("lfs".into());
            } else if *from_repository
                && is_downloader()
                && config.keys().any(|key| key.starts_with(b"filter.lfs."))
            {
                rules.are_restricted = true;
                rules.overrides.insert(key.clone(), Text::default());
            }
        }
        rules
    }

    /// Where the repository replaces a command of the user's by one that may not run, the user's runs.
    fn permission(&self, config: &Config, key: &Text) -> Permission {
        let mut latest_first = config.settings.iter().rev().filter(|setting| setting.key == *key).enumerate();
        let permission = |(position, setting): (usize, &Setting)| {
            let line = setting.value.clone().unwrap_or_default();
            let may_be_standard = !setting.from_repository || self.trust == Trust::StandardFilters;
            match StandardCommand::parse(&line).filter(|_| may_be_standard).and_then(|it| self.pinned(&it)) {
                Some(Permission::RunPinned(line)) if position > 0 => Some(Permission::RunInstead(line)),
                Some(permission) => Some(permission),
                None if !setting.from_repository && position > 0 => Some(Permission::RunInstead(line)),
                None if !setting.from_repository || (line.is_empty() && position == 0) => {
                    Some(Permission::Run)
                }
                None => None,
            }
        };
        latest_first.find_map(permission).unwrap_or(Permission::Withhold)
    }

    /// Names the program by its path outside the work tree, since `PATH` can lead into that. `None` if the line names
    /// some other program.
    fn pinned(&self, command: &StandardCommand<'_>) -> Option<Permission> {
        let search = self.env.get("PATH").map(Text::to_os_string).unwrap_or_default();
        let folders = std::env::split_paths(&search).map(|folder| self.root.join(folder));
        let found = std::env::join_paths(folders)
            .ok()
            .and_then(|it| which::which_in_global(command.name, Some(it)).ok());
        let found: Vec<_> = found.into_iter().flatten().collect();
        let outside = found.iter().find(|program| !self.holds(program));
        let named = Text::from(command.program).to_path_buf();
        let is_bare = named.parent() == Some(Path::new(""));
        let line = |program: &[u8]| [&shell_quoted(program)[..], b" ", command.arguments].concat().into();
        match outside {
            Some(program)
                if is_bare || (named.is_absolute() && path::resolve(&named) == path::resolve(program)) =>
            {
                Some(Permission::RunPinned(line(&path::with_slashes(program))))
            }
            _ if !is_bare => None,
            // Git then fails for want of the program, as it does for the user.
            _ if found.is_empty() => Some(Permission::RunPinned(line(command.name.as_bytes()))),
            _ => Some(Permission::Withhold),
        }
    }

    /// Whether the work tree, or a superproject of it, could have brought `program` with it.
    fn holds(&self, program: &Path) -> bool {
        let superproject = self.root.ancestors().filter(|folder| folder.join(".gitmodules").exists()).last();
        let top = path::resolve(superproject.unwrap_or(&self.root));
        let places: [PathBuf; 2] = [program, program.parent().unwrap_or(program)].map(path::resolve);
        places.iter().any(|place| place.starts_with(&top))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_line_is_matched_whole() {
        let name_in = |line: &str| StandardCommand::parse(line.as_bytes()).map(|command| command.name);
        assert_eq!(name_in("git-lfs clean -- %f"), Some("git-lfs"));
        assert_eq!(name_in(r#""git-crypt" clean --key-name=a_1"#), Some("git-crypt"));
        assert_eq!(name_in(r#""/a b/git-crypt" smudge"#), Some("git-crypt"));
        for line in [
            "git-lfs clean -- %f; x",
            "git-lfs filter-process\nx",
            "x; git-lfs filter-process",
            "git-lfs-x filter-process",
            "git-crypt clean --key-name=$(x)",
            "git-crypt unlock",
        ] {
            assert_eq!(name_in(line), None, "{line}");
        }
    }
}

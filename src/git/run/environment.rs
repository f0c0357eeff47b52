//! The environment that every git runs in.

use std::path::PathBuf;

use crate::error::Result;
use crate::git::quote::shell_quoted;
use crate::process::{Env, EnvChanges};

/// The variables that would turn git to another repository or index. A host that a hook starts inherits some.
const LOCATORS: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The variables that would change what a path means.
const PATHSPEC_MODES: &[&str] =
    &["GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_LITERAL_PATHSPECS", "GIT_NOGLOB_PATHSPECS"];

const UNATTENDED: &[(&str, &str)] = &[
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // Empty also turns off core.askPass and SSH_ASKPASS, any of which can open a dialog.
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    // With this editor, git accepts each message as it stands.
    ("GIT_EDITOR", ":"),
    ("GIT_SEQUENCE_EDITOR", ":"),
    ("GIT_PAGER", "cat"),
];

/// Failures are told apart by their English text. `LC_ALL` would also change how hooks treat text.
const ENGLISH: &[(&str, &str)] = &[("LC_MESSAGES", "C"), ("LANGUAGE", "en")];

/// `changes` are those given to `open`. They can allow a prompt, but not pick another repository.
pub fn for_git(mut env: Env, changes: Option<&EnvChanges>) -> Result<Env> {
    env.set_all(UNATTENDED);
    env.apply(changes)?;
    LOCATORS.iter().chain(PATHSPEC_MODES).for_each(|name| env.remove(name));
    env.set_all(ENGLISH);
    Ok(env)
}

/// Sets a config key as `git -c` does, above the caller's own settings, and for any key, even one with "=".
pub fn override_config(env: &mut Env, key: &[u8], value: &[u8]) {
    let mut settings = env.get("GIT_CONFIG_PARAMETERS").map(|earlier| earlier.to_vec()).unwrap_or_default();
    if !settings.is_empty() {
        settings.push(b' ');
    }
    settings.extend([shell_quoted(key), shell_quoted(value)].join(&b'='));
    env.set("GIT_CONFIG_PARAMETERS", settings);
}

pub fn temporary_directory(env: &Env) -> PathBuf {
    let named = env.path(if cfg!(windows) { "TEMP" } else { "TMPDIR" }).unwrap_or_else(std::env::temp_dir);
    std::path::absolute(&named).unwrap_or(named)
}

//! Where git looks for the files of the user and of the system. Everything here blocks.

use std::path::{Path, PathBuf};

use crate::git::run::program::{Git, Version};
use crate::process::Env;

/// The first Git for Windows that looks in `%APPDATA%`.
const READS_APP_DATA: Version = (2, 46);

pub fn skips_system_config(env: &Env) -> bool {
    env.get("GIT_CONFIG_NOSYSTEM").is_some_and(|value| matches!(&**value, b"1" | b"true"))
}

impl Git {
    /// Where git may keep a system-wide file. Its own prefix is compiled in, so this goes by where it is installed.
    pub fn system_files(&self, name: &str) -> Vec<PathBuf> {
        let programs = [Some(self.path.clone()), crate::path::real(&self.path).ok()];
        // Git for Windows has its program both in `cmd` and, one level deeper, in `mingw64/bin`.
        let levels = if cfg!(windows) { 2 } else { 1 };
        let prefixes = programs.iter().flatten().flat_map(|program| program.ancestors().skip(2).take(levels));
        let root = cfg!(unix).then_some(Path::new("/"));
        prefixes.chain(root).map(|prefix| prefix.join("etc").join(name)).collect()
    }

    /// Every file that may hold the system's or the user's config, present or not.
    pub fn user_config_files(&self, env: &Env) -> Vec<PathBuf> {
        let mut files = if skips_system_config(env) { Vec::new() } else { self.system_files("gitconfig") };
        files.extend(xdg_file(env, "config"));
        files.extend(self.app_data_file(env, "config"));
        files.extend(env.home().map(|home| home.join(".gitconfig")));
        files
            .extend(["GIT_CONFIG_SYSTEM", "GIT_CONFIG_GLOBAL"].into_iter().filter_map(|name| env.path(name)));
        files
    }

    /// The user's `ignore` or `attributes`, where no setting names one.
    pub fn default_user_file(&self, env: &Env, name: &str) -> Option<PathBuf> {
        self.app_data_file(env, name).filter(|file| file.exists()).or_else(|| xdg_file(env, name))
    }

    /// The file that Git for Windows prefers to the one under `~/.config`, if it exists.
    pub fn app_data_file(&self, env: &Env, name: &str) -> Option<PathBuf> {
        let is_read =
            cfg!(windows) && self.version >= READS_APP_DATA && env.path("XDG_CONFIG_HOME").is_none();
        Some(env.path("APPDATA").filter(|_| is_read)?.join("Git").join(name))
    }
}

fn xdg_file(env: &Env, name: &str) -> Option<PathBuf> {
    let base = env.path("XDG_CONFIG_HOME").or_else(|| Some(env.home()?.join(".config")))?;
    Some(base.join("git").join(name))
}

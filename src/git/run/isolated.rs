//! Runs git on data from a repository that git must not open, with no config but gitkeel's own. Everything here blocks.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::environment;
use super::program::Git;
use crate::call::Call;
use crate::disk::Scratch;
use crate::error::{Code, Error, Result};
use crate::git::config;
use crate::git::discovery::user_files;
use crate::git::{GitCommand, GitOptions};
use crate::path;
use crate::process::Env;
use crate::text::{self, Text};

type KeyAndValue = (Text, Option<Text>);

pub struct Isolated {
    git: Git,
    /// The caller's environment, which says where the user's own config is.
    pub user_env: Env,
    pub scratch: Scratch,
}

impl Isolated {
    pub fn find(options: GitOptions, inherited: Env, call: &Call) -> Result<Self> {
        let user_env = environment::for_git(inherited, options.env.as_ref())?;
        let git = Git::find(options.git_path, &user_env, call)?;
        Ok(Self { git, scratch: Scratch::new(environment::temporary_directory(&user_env)), user_env })
    }

    pub(in crate::git) fn read(&self, git_dir: &Path) -> GitCommand {
        without_config(&self.git, &self.user_env, self.git.path.parent().unwrap_or(git_dir), git_dir)
            .without_replacements()
    }

    /// Each key with its value, as git reads these bytes, following no include. `None` if git refuses them.
    pub fn parse_config(&self, bytes: Vec<u8>, call: &Call) -> Result<Option<Vec<KeyAndValue>>> {
        // Git skips a BOM in a file, but not on stdin.
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).map(Vec::from).unwrap_or(bytes);
        let list = self.read(Path::new("/dev/null")).args(&[
            "config",
            "--file",
            "-",
            "--no-includes",
            "--list",
            "-z",
        ]);
        let listing = match list.input(bytes).run(call) {
            Err(error) if error.code == Code::GitFailed => return Ok(None),
            output => output?.stdout,
        };
        Ok(Some(parse_settings(&listing)))
    }

    /// Every file that may hold the system's or the user's config, present or not.
    pub fn user_config_files(&self, call: &Call) -> Result<Vec<PathBuf>> {
        let mut files = self.git.user_config_files(&self.user_env);
        for file in self.system_config_files(call)? {
            if files.iter().all(|known| path::resolve(known) != path::resolve(&file)) {
                files.push(file);
            }
        }
        Ok(files)
    }

    /// The system config files that git reports. It is asked because Apple's git has an extra one, and a shim hides the
    /// prefix.
    fn system_config_files(&self, call: &Call) -> Result<Vec<PathBuf>> {
        if user_files::skips_system_config(&self.user_env) {
            return Ok(Vec::new());
        }
        let list = self.read(Path::new("/dev/null")).env("GIT_CONFIG_NOSYSTEM", "0");
        let settings = config::list(list.args(config::LIST).arg("--no-includes"), call);
        let settings = Error::unless_broken(settings)?.unwrap_or_default();
        let mut files: Vec<_> =
            settings.into_iter().filter_map(|setting| Some(path::from_git(&setting.file?))).collect();
        files.dedup();
        Ok(files)
    }

    /// Expands `~`, `~user` and `%(prefix)` as git does. Returns the value unchanged if git cannot.
    pub fn expand_path(&self, value: &Text, call: &Call) -> Result<Text> {
        let value = Text::from(value.strip_prefix(b":(optional)").unwrap_or(value));
        if !(value.starts_with(b"~") || value.starts_with(b"%(")) {
            return Ok(value);
        }
        let expand = self.read(Path::new("/dev/null")).config("a.b", &*value).args(&[
            "config",
            "-z",
            "--type=path",
            "a.b",
        ]);
        match expand.run(call) {
            Err(error) if error.code == Code::GitFailed => Ok(value),
            output => Ok(output?.stdout.split_str("\0").next().unwrap_or_default().into()),
        }
    }
}

/// A git in `dir` that reads neither the user's config nor the system's.
pub(in crate::git) fn without_config(git: &Git, user_env: &Env, dir: &Path, git_dir: &Path) -> GitCommand {
    let mut env = user_env.clone();
    env.remove("GIT_CONFIG_COUNT");
    env.remove("GIT_CONFIG_PARAMETERS");
    env.set_all(&[("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
    GitCommand::new(git, &[], dir, &env).env("GIT_DIR", git_dir)
}

/// Reads `git config --list -z`, where a newline parts each key from its value, if it has one.
fn parse_settings(listing: &[u8]) -> Vec<KeyAndValue> {
    let setting = |entry: &[u8]| match entry.split_once_str("\n") {
        Some((key, value)) => (key.into(), Some(value.into())),
        None => (entry.into(), None),
    };
    text::records(listing).map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_without_a_value_differs_from_one_with_an_empty_value() {
        for (listing, value) in [("a.b\0", None), ("a.b\n\0", Some("")), ("a.b\nc\nd\0", Some("c\nd"))] {
            assert_eq!(
                parse_settings(listing.as_bytes()),
                [("a.b".into(), value.map(Text::from))],
                "{listing:?}"
            );
        }
    }
}

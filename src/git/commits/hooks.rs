//! Running and installing hooks by name.

use crate::call::Call;
use crate::error::Result;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{CommitId, Config, Repo};
use crate::process::{Output, Stop};
use crate::text::Text;

impl Repo {
    /// Whether the user may have a hook of this name, as a file or in the config.
    pub fn may_have_hook(&self, name: &str, call: &Call) -> Result<bool> {
        let config = self.config(call)?;
        let folder = self.hooks_folder(&config);
        let has_file = |folder: std::path::PathBuf| {
            folder.join(name).exists() || (cfg!(windows) && folder.join(format!("{name}.exe")).exists())
        };
        Ok(config.keys().any(|key| key.starts_with(b"hook.")) || folder.is_none_or(has_file))
    }

    /// `None` if only git can tell.
    fn hooks_folder(&self, config: &Config) -> Option<std::path::PathBuf> {
        match (&self.hooks_dir, config.get("core.hookspath")) {
            (Some(folder), _) => Some(folder.clone()),
            (None, Some(folder)) => self.expand(folder, &self.root),
            (None, None) => Some(self.common_dir.join("hooks")),
        }
    }

    /// Tells the user's notes and their `post-rewrite` hook of an amended commit. A failure changes nothing.
    pub fn announce_amendment(&self, [old, new]: [&CommitId; 2], call: &Call) -> Result<()> {
        let (config, line) = (self.config(call)?, format!("{old} {new}\n"));
        if config.has("notes.rewriteref") {
            self.as_user(&["notes", "copy", "--for-rewrite=amend"], call).input(line.clone()).output()?;
        }
        if !self.may_have_hook("post-rewrite", call)? {
            return Ok(());
        }
        let input = self.scratch_file_with(line.as_bytes())?;
        // Before 2.40 `git hook run` gives a hook no input, which an alias does.
        let hook = if let Some(folder) = self.hooks_folder(&config).filter(|_| self.git.version < (2, 40)) {
            let alias = self
                .as_user(&["gitkeel-hook"], call)
                .config("alias.gitkeel-hook", r#"!run() { "$@"; }; run"#);
            alias.arg(folder.join("post-rewrite").as_path()).input(line)
        } else {
            let run = self.as_user(&["hook", "run", "--ignore-missing", "--to-stdin"], call);
            run.arg(input.path()).args(&["post-rewrite", "--"])
        };
        hook.arg("amend").hook_timeout().output().map(drop)
    }

    /// Runs the user's hook, if they have it.
    pub fn run_hook(&self, name: &str, args: &[Text], call: &Call) -> Result<Output> {
        let hook = self.as_user(&["hook", "run", "--ignore-missing", name, "--"], call);
        let hook = args.iter().cloned().fold(hook, TimedCommand::arg);

        hook.hook_timeout().with(|git| git.stopped_by(Stop::InterruptingDescendants)).output()
    }

    /// Has git-lfs install its hooks. It refuses to replace a hook that is not its own, which is no error.
    pub fn install_lfs_hooks(&self, call: &Call) -> Result<()> {
        self.as_user(&["lfs", "update"], call).succeeds().map(drop)
    }
}

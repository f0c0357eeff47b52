//! Running and installing hooks by name.

use super::Repo;
use super::timed_command::TimedCommand;
use crate::call::Call;
use crate::error::Result;
use crate::process::{Output, Stop};
use crate::text::Text;

impl Repo {
    /// Whether the user may have a hook of this name, as a file or in the config.
    pub fn may_have_hook(&self, name: &str, call: &Call) -> Result<bool> {
        let config = self.config(call)?;
        let folder = match (&self.hooks_dir, config.get("core.hookspath")) {
            (Some(folder), _) => Some(folder.clone()),
            (None, Some(folder)) => self.expand(folder, &self.root),
            (None, None) => Some(self.common_dir.join("hooks")),
        };
        let has_file = |folder: std::path::PathBuf| {
            folder.join(name).exists() || (cfg!(windows) && folder.join(format!("{name}.exe")).exists())
        };
        Ok(config.keys().any(|key| key.starts_with(b"hook.")) || folder.is_none_or(has_file))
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

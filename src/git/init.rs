//! Making a bare repository, and checking one that exists.

use std::path::{Path, PathBuf};

use super::Runner;
use crate::call::Call;
use crate::error::Result;
use crate::path;
use crate::text::Text;

impl Runner {
    /// Clones `url` into `target`, and has later fetches keep remote-tracking refs, which a bare clone would not.
    pub fn clone_bare(&self, url: &Text, target: &Path, call: &Call) -> Result<()> {
        let tracking = "remote.origin.fetch=+refs/heads/*:refs/remotes/origin/*";
        let clone = self
            .quietly(&["clone", "--quiet", "--bare", "--origin=origin", "--config", tracking, "--"], call);
        clone.arg(url.clone()).arg(target).network_timeout().run()
    }

    /// The first branch is `main`, unless the user has configured another name.
    pub fn init_bare(&self, target: &Path, call: &Call) -> Result<()> {
        let mut init = self.quietly(&["init", "--quiet", "--bare"], call);
        if self.clone().with_config(call)?.config.get("init.defaultbranch").is_none() {
            init = init.arg("--initial-branch=main");
        }
        init.arg(target).network_timeout().run()
    }

    /// Fails unless the runner's folder is itself a git directory, whose ownership git accepts.
    pub fn check_is_git_dir(&self, call: &Call) -> Result<()> {
        let check = self.quietly(&["rev-parse", "--resolve-git-dir", ".", "--git-dir"], call);
        check.config("safe.bareRepository", "all").run()
    }

    pub fn common_dir(&self, call: &Call) -> Result<PathBuf> {
        let line =
            self.quietly(&["rev-parse", "--path-format=absolute", "--git-common-dir"], call).bytes()?;
        Ok(path::from_git(line.strip_suffix(b"\n").unwrap_or(&line)))
    }

    pub fn set_config(&self, key: &str, value: Text, call: &Call) -> Result<()> {
        self.quietly(&["config", "--", key], call).arg(value).run()
    }
}

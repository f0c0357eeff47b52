//! The commands that make, delete and check out a user's branch, with their hooks and config.

use crate::call::Call;
use crate::error::Result;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{Attempted, BranchName, CommitId, Repo};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

impl Repo {
    /// `from` is passed on by its name, by which git decides on the upstream.
    pub fn create_branch(&self, name: &BranchName, from: Option<&Text>, call: &Call) -> Attempted<()> {
        let create = self.as_user(&["branch", "--quiet", "--"], call).arg(name);
        Ok(from.cloned().into_iter().fold(create, TimedCommand::arg).attempt()?.map(drop))
    }

    /// Makes a branch where HEAD is, and switches to it. No file changes.
    pub fn switch_to_new(&self, name: &BranchName, call: &Call) -> Attempted<()> {
        let switch = self.as_user(&["switch", "--quiet", "--create"], call).arg(name);
        Ok(switch.hook_timeout().attempt()?.map(drop))
    }

    /// Deletes the branch with its settings, if it is at `tip`.
    pub fn delete_branch(&self, name: &BranchName, tip: &CommitId, call: &Call) -> Attempted<()> {
        let delete = self.as_user(&["update-ref", "--no-deref", "-d"], call).arg(&name.to_ref()).arg(tip);
        let deleted = delete.attempt()?.map(drop);
        let prefix = name.config_key("");
        let is_own = |key: &[u8]| key.strip_prefix(&*prefix).is_some_and(|rest| !rest.contains(&b'.'));
        if deleted.is_ok() && self.config(call)?.keys().any(is_own) {
            // The settings may be in another file, where git leaves them too.
            self.without_hooks(&["config", "--remove-section"], call)?
                .arg(&prefix[..prefix.len() - 1])
                .succeeds()?;
        }
        Ok(deleted)
    }

    /// Has these submodules follow their pointers, as `submodule.recurse` asks. One with work in the way stays.
    pub fn follow_pointers(&self, paths: &[RepoPathBuf], call: &Call) -> Result<()> {
        let update = self.as_user(&["submodule", "--quiet", "update", "--checkout", "--recursive"], call);
        update.with(|git| git.paths(paths)).hook_timeout().run()
    }
}

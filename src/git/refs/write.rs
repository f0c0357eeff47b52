//! Creating, moving and deleting refs.

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::error::Result;
use crate::git::phrases;
use crate::git::{Attempted, CommitId, FailedCommand, RefName, Repo};

/// A move of a ref by compare-and-swap. Task records and journals store it: see `docs/formats.md`.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefChange {
    pub name: RefName,
    /// Where the ref must be. `None` if it must not exist yet.
    pub from: Option<CommitId>,
    pub to: CommitId,
    /// The message for the reflog.
    pub reason: String,
    /// Whether the branch is the user's, so that their hooks may refuse the move.
    pub runs_hooks: bool,
}

impl RefChange {
    /// A change to a branch that gitkeel made, which runs no hook.
    pub fn internal(name: RefName, from: Option<CommitId>, to: CommitId) -> Self {
        Self { name, from, to, reason: "gitkeel".into(), runs_hooks: false }
    }
}

impl FailedCommand {
    /// Whether a `reference-transaction` hook refused a ref's move. Its exit code is that of any other failure.
    pub fn was_aborted_by_hook(&self) -> bool {
        phrases::REF_HOOK_REFUSED.are_in(&self.output.streams.stderr)
    }
}

impl Repo {
    pub fn compare_and_swap(&self, change: &RefChange, call: &Call) -> Attempted<()> {
        let from = CommitId::or_empty(change.from.as_ref());
        let args = ["update-ref", "-m", &change.reason];
        let update = if change.runs_hooks {
            self.as_user(&args, call).hook_timeout()
        } else {
            self.without_hooks(&args, call)?
        };
        Ok(update.arg(&change.name).arg(&change.to).args(&[&from]).attempt()?.map(drop))
    }

    /// Sets a ref wherever it was.
    pub fn set_ref(&self, name: &RefName, commit: &CommitId, call: &Call) -> Result<()> {
        self.without_hooks(&["update-ref"], call)?.arg(name).arg(commit).run()
    }

    /// As `set_ref`, but it hardly waits for the ref's lock, and a failure is no error.
    pub fn set_ref_unless_busy(&self, name: &RefName, commit: &CommitId, call: &Call) -> Result<()> {
        let update = self.without_hooks(&["update-ref"], call)?.arg(name).arg(commit);
        update.config("core.filesRefLockTimeout", "100").succeeds().map(drop)
    }

    pub fn set_orig_head(&self, commit: &CommitId, call: &Call) -> Result<()> {
        self.without_hooks(&["update-ref", "ORIG_HEAD"], call)?.arg(commit).run()
    }

    /// Points HEAD at `branch`, and writes `reason` to its reflog even in a bare repository's worktree.
    pub fn set_head(&self, branch: &RefName, reason: &str, call: &Call) -> Result<()> {
        let point = self.without_hooks(&["symbolic-ref", "-m", reason, "HEAD"], call)?.arg(branch);
        point.config("core.logAllRefUpdates", "true").run()
    }

    pub fn detach_head(&self, commit: &CommitId, reason: &str, call: &Call) -> Result<()> {
        self.without_hooks(&["update-ref", "--no-deref", "-m", reason, "HEAD"], call)?.arg(commit).run()
    }

    /// Deletes all of the refs or none. Each must be at the commit given with it, if one is.
    pub fn delete_refs(&self, refs: &[(RefName, Option<CommitId>)], call: &Call) -> Result<()> {
        let commands = refs.iter().flat_map(|(name, expected)| {
            [b"delete ", name.as_bytes(), b"\0", CommitId::or_empty(expected.as_ref()).as_bytes(), b"\0"]
                .concat()
        });
        self.without_hooks(&["update-ref", "--stdin", "-z"], call)?.input(commands.collect::<Vec<_>>()).run()
    }

    pub fn delete_refs_under(&self, prefix: &str, call: &Call) -> Result<()> {
        let commands =
            self.without_hooks(&["for-each-ref", "--format=delete %(refname)", prefix], call)?.bytes()?;
        self.without_hooks(&["update-ref", "--stdin"], call)?.input(commands).run()
    }
}

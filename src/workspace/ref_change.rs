//! Moving a branch by compare-and-swap. After a failure the branch is read again. Everything here blocks.

use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::outcome::{Block, Flow, Halt, Rejecter};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::git::{Runner, explain_lock};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefChange {
    /// In full, with `refs/`.
    pub name: String,
    /// `None` if the ref does not exist yet.
    pub from: Option<String>,
    pub to: String,
    /// For the reflog.
    pub reason: String,
    /// Whether the branch is the user's, whose hooks have a say.
    pub runs_hooks: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Swap {
    Done,
    /// Someone else moved the ref first.
    Overtaken,
}

impl Swap {
    pub fn or_blocked(self) -> Flow<()> {
        if self == Self::Done { Ok(()) } else { Err(Halt::blocked(Block::BranchMoved, Vec::new())) }
    }
}

impl RefChange {
    /// Of a branch that gitkeel made.
    pub fn own(name: String, from: Option<String>, to: String) -> Self {
        Self { name, from, to, reason: "gitkeel".into(), runs_hooks: false }
    }

    /// What has become of the change if the ref is at `now`. `None` if the ref has not moved.
    pub fn outcome_at(&self, now: Option<&str>, git: &Runner, call: &Call) -> Result<Option<Swap>> {
        if now == self.from.as_deref() {
            return Ok(None);
        }
        let Some(now) = now else { return Ok(Some(Swap::Overtaken)) };
        // A ref that was to move back contains `to` whether it did or not.
        let only_advanced =
            |from| Ok::<_, Error>(git.contains(now, from, call)? && git.contains(from, &self.to, call)?);
        let is_done = now == self.to
            || (git.contains(now, &self.to, call)?
                && !self.from.as_deref().map_or(Ok(false), only_advanced)?);
        Ok(Some(if is_done { Swap::Done } else { Swap::Overtaken }))
    }

    /// As `outcome_at`, for the ref in this repository.
    pub fn outcome(&self, git: &Runner, call: &Call) -> Result<Option<Swap>> {
        self.outcome_at(git.resolve(&self.name, call)?.as_deref(), git, call)
    }

    pub fn apply(&self, git: &Runner, common_dir: &Path, call: &Call) -> Flow<Swap> {
        let from = self.from.as_deref().unwrap_or_default();
        let args = ["update-ref", "-m", &self.reason, &self.name, &self.to, from];
        let update =
            if self.runs_hooks { git.as_user(&args, call).patient() } else { git.quietly(&args, call) };
        let output = update.clone().output()?;
        if output.succeeded() {
            return Ok(Swap::Done);
        }
        if let Some(swap) = self.outcome(git, call)? {
            return Ok(swap);
        }
        // A hook's refusal has the exit code of any other failure.
        if self.runs_hooks && output.streams.stderr.contains_str("aborted by") {
            return Err(Halt::rejected(Rejecter::Hook, &output));
        }
        Err(explain_lock(update.read.failure(output), common_dir, &self.name).into())
    }
}

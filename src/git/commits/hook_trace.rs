//! Learns from git's own trace whether a hook has refused, since its exit code is the same as for any other stop.

use bstr::ByteSlice;
use serde::Deserialize;

use crate::call::Call;
use crate::disk::ScratchFile;
use crate::error::Result;
use crate::git::Repo;

const REFUSING_HOOKS: [&str; 7] = [
    "pre-merge-commit",
    "pre-commit",
    "prepare-commit-msg",
    "commit-msg",
    "pre-rebase",
    "applypatch-msg",
    "pre-applypatch",
];

pub struct HookTrace {
    /// The repository, in which git writes the trace.
    pub git: Repo,
    /// `None` if there is no hook that could refuse.
    file: Option<ScratchFile>,
}

/// The start or the end of a child of git's.
#[derive(Deserialize)]
struct ChildEvent {
    sid: String,
    child_id: u64,
    hook_name: Option<String>,
    code: Option<i32>,
}

impl HookTrace {
    pub fn begin(repo: &Repo, call: &Call) -> Result<Self> {
        let may_refuse = REFUSING_HOOKS.iter().any(|hook| repo.may_have_hook(hook, call).unwrap_or(true));
        let file = may_refuse.then(|| repo.scratch_file_with(b"")).transpose()?;
        let mut git = repo.clone();
        if let Some(file) = &file {
            git.env.set("GIT_TRACE2_EVENT", file.path());
        }
        Ok(Self { git, file })
    }

    pub fn has_refusal(&self) -> bool {
        let trace = self.file.as_ref().and_then(|file| std::fs::read(file.path()).ok()).unwrap_or_default();
        let events: Vec<ChildEvent> =
            trace.lines().filter_map(|line| serde_json::from_slice(line).ok()).collect();
        let is_refusing = |start: &&ChildEvent| {
            start.hook_name.as_deref().is_some_and(|name| REFUSING_HOOKS.contains(&name))
        };
        let hooks: Vec<_> =
            events.iter().filter(is_refusing).map(|start| (&start.sid, start.child_id)).collect();
        events
            .iter()
            .any(|end| end.code.is_some_and(|code| code != 0) && hooks.contains(&(&end.sid, end.child_id)))
    }
}

//! The commands that merge and rebase in the work tree, and that go on with an open operation or abort it.

use bstr::ByteSlice;

use crate::call::Call;
use crate::disk::ScratchFile;
use crate::error::{IoContext, Result};
use crate::git::run::timed_command::TimedCommand;
use crate::git::{Attempted, CommitId, Operation, Repo, read_small};
use crate::text::{self, Text};

/// What to do about an open operation.
#[derive(Clone, Copy)]
pub enum Resumption {
    Continue,
    Skip,
    Abort,
}

impl Repo {
    /// `revision` is passed on by its name, from which git makes the default message.
    pub fn merge(
        &self,
        revision: &Text,
        flags: &[&str],
        message: Option<&[u8]>,
        call: &Call,
    ) -> Attempted<()> {
        let merge = self
            .as_user(&["merge", "--quiet", "--no-stat", "--no-edit", "--no-overwrite-ignore"], call)
            .args(flags);
        let file = message.map(|message| self.scratch_file_with(message)).transpose()?;
        let merge = file.iter().fold(merge, |merge, file| merge.arg("--file").arg(file.path()));
        run(merge.arg("--").arg(revision.clone()))
    }

    pub(in crate::git) fn scratch_file_with(&self, content: &[u8]) -> Result<ScratchFile> {
        let write =
            || self.scratch.file().and_then(|file| std::fs::write(file.path(), content).map(|()| file));
        write().during("write a temporary file for", &self.root)
    }

    /// The message that a pull gives its merge, for a line of `FETCH_HEAD`. The merge itself adds any log.
    pub fn merge_message(&self, fetched: Vec<u8>, call: &Call) -> Result<Vec<u8>> {
        self.without_hooks(&["fmt-merge-msg", "--no-log"], call)?.input(fetched).bytes()
    }

    /// Replays the commits after `upstream` on `onto`.
    pub fn rebase(&self, [onto, upstream]: [&CommitId; 2], flags: &[&str], call: &Call) -> Attempted<()> {
        run(self.as_user(&["rebase", "--quiet"], call).args(flags).arg("--onto").arg(onto).arg(upstream))
    }

    pub fn resume(&self, kind: Operation, how: Resumption, call: &Call) -> Attempted<()> {
        let flag = match how {
            Resumption::Continue => "--continue",
            Resumption::Skip => "--skip",
            Resumption::Abort => "--abort",
        };
        run(self.as_user(&[kind.command(), flag], call))
    }

    /// The commits that the open rebase, or series of picks or reverts, has yet to replay.
    pub fn commits_to_replay(&self, call: &Call) -> Result<Vec<CommitId>> {
        let mut commits = Vec::new();
        for name in ["rebase-merge/git-rebase-todo", "sequencer/todo"] {
            for line in read_small(&self.git_dir.join(name))?.unwrap_or_default().lines() {
                let mut words = line.fields().take(3).skip(1).filter(|_| !line.starts_with(b"#"));
                let id = words.find(|word| word.len() >= 4 && word.iter().all(u8::is_ascii_hexdigit));
                commits.extend(id.map(|id| self.find_commit(&id.into(), call)).transpose()?.flatten());
            }
        }
        // The other kind of rebase keeps each commit as a numbered mail, which begins with its id.
        let folder = self.git_dir.join("rebase-apply");
        let next =
            read_small(&folder.join("next"))?.and_then(|text| text.trim().to_str().ok()?.parse::<u32>().ok());
        for number in next.into_iter().flat_map(|next| next..u32::MAX) {
            let Some(mail) = read_small(&folder.join(format!("{:04}", number + 1)))? else { break };
            let id = mail.fields().nth(1).map(|id| self.resolve(id, call));
            commits.extend(id.transpose()?.flatten());
        }
        Ok(commits)
    }

    /// A value that differs whenever an operation has begun, or has gone a step further.
    pub fn sequence_position(&self, call: &Call) -> Result<u128> {
        let files = ["MERGE_HEAD", "rebase-merge/done", "rebase-apply/next", "sequencer/todo"];
        let states: Result<Vec<_>> = files.iter().map(|name| read_small(&self.git_dir.join(name))).collect();
        Ok(text::digest(&(states?, self.resolve("HEAD", call)?)))
    }

    /// The tree that merging the two would check out, with the markers of any conflict.
    pub fn merged_tree(&self, [ours, theirs]: [&CommitId; 2], call: &Call) -> Result<Option<CommitId>> {
        let merge =
            self.without_hooks(&["merge-tree", "--write-tree", "--no-messages"], call)?.arg(ours).arg(theirs);
        Ok(crate::git::history::leading_ids(&merge.network_timeout().output()?.streams.stdout).next())
    }

    /// Where aborting the open operation takes HEAD, if that is elsewhere.
    pub fn commit_before(&self, kind: Operation, call: &Call) -> Result<Option<CommitId>> {
        let file = match kind {
            Operation::Am => return self.resolve("ORIG_HEAD", call),
            Operation::Rebase if self.git_dir.join("rebase-merge").exists() => "rebase-merge/orig-head",
            Operation::Rebase => "rebase-apply/orig-head",
            Operation::CherryPick | Operation::Revert => "sequencer/head",
            Operation::Merge | Operation::Bisect => return Ok(None),
        };
        Ok(crate::git::history::leading_ids(&read_small(&self.git_dir.join(file))?.unwrap_or_default())
            .next())
    }
}

fn run(command: TimedCommand<'_>) -> Attempted<()> {
    Ok(command.hook_timeout().attempt()?.map(drop))
}

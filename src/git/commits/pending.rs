//! What a stopped merge, cherry-pick or revert leaves for the next commit, and how that commit clears it away.

use bstr::ByteSlice;

use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::history::leading_ids;
use crate::git::{CommitId, RefName, Repo, read_small};

const PICKED: &str = "CHERRY_PICK_HEAD";
const REVERTED: &str = "REVERT_HEAD";
const AUTOSTASH: &str = "MERGE_AUTOSTASH";

#[derive(Default)]
pub struct PendingCommit {
    /// The commit's parents besides HEAD.
    pub merged: Vec<CommitId>,
    /// The commit whose author it keeps.
    pub picked: Option<CommitId>,
    is_revert: bool,
}

impl PendingCommit {
    /// Whether the next commit concludes an operation, and so must hold all that is staged.
    pub fn concludes(&self) -> bool {
        !self.merged.is_empty() || self.picked.is_some() || self.is_revert
    }
}

impl Repo {
    /// A rebase can have stopped in a merge or a pick of its own, so this does not go by `Operation`.
    pub fn pending_commit(&self, call: &Call) -> Result<PendingCommit> {
        Ok(PendingCommit {
            merged: leading_ids(&read_small(&self.git_dir.join("MERGE_HEAD"))?.unwrap_or_default()).collect(),
            picked: self.root_ref(PICKED, call)?,
            is_revert: self.root_ref(REVERTED, call)?.is_some(),
        })
    }

    /// The next commit's parents. Unless the merge was told not to, git leaves out each that another contains.
    pub fn parents_of_next<'c>(
        &self,
        head: Option<&'c CommitId>,
        pending: &'c PendingCommit,
        call: &Call,
    ) -> Result<Vec<&'c CommitId>> {
        let mut parents: Vec<_> = head.into_iter().chain(&pending.merged).collect();
        if parents.len() > 1
            && read_small(&self.git_dir.join("MERGE_MODE"))?.is_none_or(|mode| mode != b"no-ff")
        {
            let reduce = self.without_hooks(&["merge-base", "--independent"], call)?;
            let listing = parents.iter().fold(reduce, |reduce, id| reduce.arg(*id)).bytes()?;
            let needed: Vec<_> = leading_ids(&listing).collect();
            parents.retain(|id| needed.contains(id));
        }
        Ok(parents)
    }

    /// Whether `git merge --squash` is waiting for a commit.
    pub fn is_squashing(&self) -> bool {
        self.git_dir.join("SQUASH_MSG").exists()
    }

    /// Removes the message that a squash or an uncommitted pick has prepared since `time`, for a commit that will not come.
    pub fn drop_message_prepared_since(&self, time: std::time::SystemTime) -> Result<()> {
        for file in ["MERGE_MSG", "SQUASH_MSG"].map(|name| self.git_dir.join(name)) {
            if disk::Stamp::of(&file).is_some_and(|stamp| stamp.modified >= time) {
                disk::if_present(disk::remove_file(&file)).during("remove", &file)?;
            }
        }
        Ok(())
    }

    /// A ref at the top of the git directory. Git would also take a branch or a tag for such a name.
    fn root_ref(&self, name: &str, call: &Call) -> Result<Option<CommitId>> {
        let is_missing = self.keeps_refs_in_files() && !self.git_dir.join(name).exists();
        if is_missing { Ok(None) } else { self.resolve(name, call) }
    }

    /// Removes what was waiting for the commit that has just been made. The caller still holds the index's lock.
    pub fn clear_pending(&self, pending: &PendingCommit, call: &Call) -> Result<()> {
        let of_merge: &[_] = if pending.merged.is_empty() { &[] } else { &["MERGE_HEAD", "MERGE_MODE"] };
        for name in of_merge.iter().chain(&["MERGE_MSG", "SQUASH_MSG", "AUTO_MERGE"]) {
            let file = self.git_dir.join(name);
            disk::if_present(disk::remove_file(&file)).during("remove", &file)?;
        }
        if pending.picked.is_none() && !pending.is_revert {
            return Ok(());
        }
        self.delete_refs(&[PICKED, REVERTED].map(|name| (RefName::new(name), None)), call)?;
        let sequencer = self.git_dir.join("sequencer");
        let is_last_pick = read_small(&sequencer.join("todo"))?.is_some_and(|todo| todo.lines().count() <= 1);
        if is_last_pick { std::fs::remove_dir_all(&sequencer).during("remove", &sequencer) } else { Ok(()) }
    }

    /// Has `git rerere` record how the conflicts that it has seen were resolved.
    pub fn record_resolutions(&self, call: &Call) -> Result<()> {
        let has_conflicts = self.git_dir.join("MERGE_RR").metadata().is_ok_and(|file| file.len() > 0);
        if has_conflicts { self.without_hooks(&["rerere"], call)?.run() } else { Ok(()) }
    }

    /// Keeps `git rerere` from taking the files of an aborted merge for a resolution.
    pub fn forget_conflicts(&self, call: &Call) -> Result<()> {
        let has_conflicts = self.git_dir.join("MERGE_RR").exists();
        if has_conflicts { self.without_hooks(&["rerere", "clear"], call)?.run() } else { Ok(()) }
    }

    /// Brings back the edits that `git merge --autostash` put away. False if they conflict, and are now a stash.
    pub fn apply_merge_autostash(&self, call: &Call) -> Result<bool> {
        let Some(stash) = self.root_ref(AUTOSTASH, call)? else { return Ok(true) };
        let is_applied =
            self.as_user(&["stash", "apply", "--quiet"], call).arg(&stash).network_timeout().succeeds()?;
        if !is_applied {
            self.as_user(&["stash", "store", "--quiet", "--message=autostash"], call).arg(&stash).run()?;
        }
        self.delete_refs(&[(RefName::new(AUTOSTASH), Some(stash))], call).map(|()| is_applied)
    }
}

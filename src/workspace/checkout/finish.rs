//! The steps of a move that follow its journal: the files, then the index, then the ref.

use super::context::Checkout;
use super::files;
use super::journal::{MoveJournal, OldOrNew};
use crate::git::FlagChange;
use crate::workspace::index;
use crate::workspace::outcome::TaskResult;
use crate::workspace::ref_change::{self, SwapResult};

/// Takes each step that has not been taken yet.
pub fn finish(checkout: &Checkout<'_>, journal: &MoveJournal) -> TaskResult<SwapResult> {
    files::place_files(checkout, journal)?;
    set_index(checkout, journal, OldOrNew::New)?;
    if let Some(from) = journal.change.from.as_ref().filter(|_| journal.change.runs_hooks) {
        // `git merge` sets this too, for a user who wants to see or undo what has arrived.
        checkout.git.set_orig_head(from, checkout.call)?;
    }
    let swap =
        ref_change::apply(&journal.change, &checkout.git, &checkout.project.common_dir, checkout.call)?;
    if swap == SwapResult::Done {
        // The move has happened. The next call removes what cannot be removed now.
        let _ = checkout.clean_up();
    }
    Ok(swap)
}

/// Brings the index to `side`. An entry is set only if it is as the other side has it: any other is someone's later
/// change.
pub fn set_index(checkout: &Checkout<'_>, journal: &MoveJournal, side: OldOrNew) -> TaskResult<()> {
    if journal.files.is_empty() {
        return Ok(());
    }
    let entries = checkout.git.index_entries(checkout.call)?;
    let mut changes = Vec::new();
    let mut skipped = Vec::new();
    for file in &journal.files {
        let listed = entries.get(&file.path);
        let wanted = file.version(side);
        let is_behind = file.version(side.other()).is_listed_as(listed);
        if is_behind {
            changes.push((&file.path, wanted.blob()));
        }
        let lacks_flag = wanted.is_listed_as(listed) && listed.is_some_and(|entry| !entry.skips_worktree);
        if wanted.skips_worktree && (is_behind || lacks_flag) {
            skipped.push(&file.path);
        }
    }
    let has_changes = !changes.is_empty();
    if has_changes {
        index::change(checkout.git.set_entries(changes, checkout.call)?, &checkout.git_dir)?;
    }
    if !skipped.is_empty() {
        index::change(
            checkout.git.set_flag(FlagChange::SkipWorktree, &skipped, checkout.call)?,
            &checkout.git_dir,
        )?;
    }
    if has_changes {
        checkout.git.refresh(checkout.call)?.succeeds()?;
    }
    Ok(())
}

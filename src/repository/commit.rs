//! `commit` on a repository. Blocks.

use serde::Deserialize;

use crate::apply::PatchHints;
use crate::call::Call;
use crate::commit::{Committer, DiskChanges, Made, submodule_warnings};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::git::check_message;
use crate::outcome::{BlockReason, EarlyExit, Outcome, StepResult, into_result};
use crate::patch::FilePatch;
use crate::status::{IgnoreSubmodules, Selection};
use crate::text::Text;

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    paths: Option<Vec<Text>>,
    amend: Option<bool>,
}

enum Subject<'a> {
    Staged,
    Paths(Selection),
    Patch(Vec<FilePatch>, PatchHints<'a>),
}

pub fn commit(
    engine: &Engine,
    hints: PatchHints<'_>,
    options: &CommitOptions,
    patch: Option<&[u8]>,
    call: &Call,
) -> Result<Outcome> {
    check_message("message", &options.message)?;
    let subject = match (patch, &options.paths) {
        (Some(_), Some(_)) => return Err(Error::invalid("`paths` cannot be combined with `patch`.")),
        (Some(patch), None) => Subject::Patch(super::apply::read_patch(&engine.repo, patch, false)?, hints),
        (None, Some(paths)) => Subject::Paths(Selection::within(&engine.repo.root, Some(paths))?),
        (None, None) => Subject::Staged,
    };
    into_result(commit_subject(engine, subject, options, call))
}

fn commit_subject(
    engine: &Engine,
    subject: Subject<'_>,
    CommitOptions { message, amend, .. }: &CommitOptions,
    call: &Call,
) -> StepResult<Outcome> {
    let mut committer = Committer::begin(engine, call)?;
    committer.amends = *amend == Some(true);
    if committer.amends && committer.head().is_none() {
        return Err(Error::invalid("Invalid `amend`: this branch has no commit yet.").into());
    }
    let is_whole = matches!(subject, Subject::Staged) && !committer.amends;
    let unmerged = committer.unmerged_paths()?;
    // A commit of only some of a merge would record the rest as merged, and drop it.
    if !unmerged.is_empty() || (committer.concludes() && !is_whole) {
        return Err(EarlyExit::blocked(BlockReason::OperationInProgress, unmerged));
    }
    let mut found = DiskChanges::default();
    match subject {
        Subject::Staged => committer.take_staged(),
        Subject::Paths(selection) => {
            found = committer.read_disk(&selection, &Selection::exactly([]), IgnoreSubmodules::None)?;
            committer.check_known(&selection, &found)?;
            committer.take_whole(std::mem::take(&mut found.entries))?;
        }
        Subject::Patch(patches, hints) => {
            let paths = committer.take_patch(patches, hints)?;
            if !paths.is_empty() {
                return Ok(Outcome::Conflict { paths });
            }
        }
    }
    let links = committer.links_to_nowhere()?;
    if !links.is_empty() {
        return Err(EarlyExit::blocked(BlockReason::NestedRepository, links));
    }
    let DiskChanges { with_work_inside, warnings: of_status, .. } = found;
    let left_out = committer.left_out();
    Ok(match committer.has_changes().then(|| committer.commit(message)).transpose()?.flatten() {
        Some(Made { commit, warnings }) => Outcome::Committed {
            commit,
            warnings: [submodule_warnings(&with_work_inside), of_status, warnings].concat(),
            left_out,
        },
        None if with_work_inside.is_empty() => Outcome::Clean { left_out },
        None => Outcome::Blocked { reason: BlockReason::LocalChanges, paths: with_work_inside },
    })
}

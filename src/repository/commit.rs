//! `commit` on a repository. Blocks.

use serde::{Deserialize, Serialize};

use crate::apply::PatchHints;
use crate::call::Call;
use crate::commit::{Committer, DiskChanges, Made, submodule_warnings};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::git::{CommitId, check_message};
use crate::patch::FilePatch;
use crate::repo_path::RepoPathBuf;
use crate::status::{IgnoreSubmodules, Selection};
use crate::text::Text;
use crate::write::{Refusal, WriteError, WriteResult};

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    paths: Option<Vec<Text>>,
    amend: Option<bool>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Committed {
    #[serde(rename = "committed")]
    Made {
        commit: CommitId,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
        #[serde(rename = "leftOut", skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<RepoPathBuf>,
    },
    Clean {
        #[serde(rename = "leftOut", skip_serializing_if = "Vec::is_empty")]
        left_out: Vec<RepoPathBuf>,
    },
    Conflict {
        paths: Vec<RepoPathBuf>,
    },
    Blocked {
        reason: &'static str,
        paths: Vec<RepoPathBuf>,
    },
    Rejected {
        by: &'static str,
        output: String,
    },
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
) -> Result<Committed> {
    check_message("message", &options.message)?;
    let subject = match (patch, &options.paths) {
        (Some(_), Some(_)) => return Err(Error::invalid("`paths` cannot be combined with `patch`.")),
        (Some(patch), None) => Subject::Patch(super::apply::read_patch(&engine.repo, patch, false)?, hints),
        (None, Some(paths)) => Subject::Paths(Selection::within(&engine.repo.root, Some(paths))?),
        (None, None) => Subject::Staged,
    };
    let blocked = |reason, paths| Ok(Committed::Blocked { reason, paths });
    match commit_subject(engine, subject, options, call) {
        Ok(committed) => Ok(committed),
        Err(WriteError::Failed(error)) => Err(error),
        Err(WriteError::Refused(Refusal::Busy)) => blocked("operationInProgress", Vec::new()),
        Err(WriteError::Refused(Refusal::Overtaken)) => blocked("branchMoved", Vec::new()),
        Err(WriteError::Refused(Refusal::Edited(paths) | Refusal::Unsettled(paths))) => {
            blocked("localChanges", paths)
        }
        Err(WriteError::Refused(Refusal::Hook(output))) => {
            Ok(Committed::Rejected { by: "hook", output: output.transcript() })
        }
    }
}

fn commit_subject(
    engine: &Engine,
    subject: Subject<'_>,
    CommitOptions { message, amend, .. }: &CommitOptions,
    call: &Call,
) -> WriteResult<Committed> {
    let mut committer = Committer::begin(engine, call)?;
    committer.amends = *amend == Some(true);
    if committer.amends && committer.head().is_none() {
        return Err(Error::invalid("Invalid `amend`: this branch has no commit yet.").into());
    }
    let is_whole = matches!(subject, Subject::Staged) && !committer.amends;
    let unmerged = committer.unmerged_paths()?;
    // A commit of only some of a merge would record the rest as merged, and drop it.
    if !unmerged.is_empty() || (committer.concludes() && !is_whole) {
        return Ok(Committed::Blocked { reason: "operationInProgress", paths: unmerged });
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
                return Ok(Committed::Conflict { paths });
            }
        }
    }
    let links = committer.links_to_nowhere()?;
    if !links.is_empty() {
        return Ok(Committed::Blocked { reason: "nestedRepository", paths: links });
    }
    let DiskChanges { with_work_inside, warnings: of_status, .. } = found;
    let left_out = committer.left_out();
    Ok(match committer.has_changes().then(|| committer.commit(message)).transpose()?.flatten() {
        Some(Made { commit, warnings }) => Committed::Made {
            commit,
            warnings: [submodule_warnings(&with_work_inside), of_status, warnings].concat(),
            left_out,
        },
        None if with_work_inside.is_empty() => Committed::Clean { left_out },
        None => Committed::Blocked { reason: "localChanges", paths: with_work_inside },
    })
}

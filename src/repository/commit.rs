//! `commit` on a repository. Blocks.
//!
//! Paths or a patch are committed through a private index that holds HEAD and nothing else. The user's index changes
//! only once the commit is made, in `catch_up.rs`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::catch_up::CatchUp;
use crate::apply::{
    Applier, FileContent, FileUpdate, PatchHints, PatchPlan, PatchTarget, StagedFiles, plan_patch,
};
use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::ScratchFile;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::git::{Blob, CommitAttempt, CommitId, Repo, check_message, submodule_warnings, wait_for_index};
use crate::patch::{self, FilePatch};
use crate::repo_path::RepoPathBuf;
use crate::status::{Entry, IgnoreSubmodules, Selection, StatusCode, StatusOptions};
use crate::text::Text;

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    paths: Option<Vec<Text>>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Committed {
    #[serde(rename = "committed")]
    Made {
        commit: CommitId,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    Clean,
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

impl Committed {
    fn another_operation(paths: Vec<RepoPathBuf>) -> Self {
        Self::Blocked { reason: "operationInProgress", paths }
    }
}

struct Committer<'a> {
    engine: &'a Engine,
    message: &'a [u8],
    /// Where HEAD was when the call began.
    head: Option<&'a str>,
    /// Runs git with the user's index.
    git: &'a Repo,
    staged: &'a StagedFiles<'a>,
    /// The call without a default timeout, so that a hook gets its own, longer one.
    call: &'a Call,
}

pub fn commit(
    engine: &Engine,
    hints: PatchHints<'_>,
    options: &CommitOptions,
    patch: Option<&[u8]>,
    call: &Call,
) -> Result<Committed> {
    check_message("message", &options.message)?;
    if patch.is_some() && options.paths.is_some() {
        return Err(Error::invalid("`paths` cannot be combined with `patch`."));
    }
    let repo = &*engine.repo;
    let patches = patch.map(patch::parse).transpose()?;
    let selection =
        options.paths.as_deref().map(|paths| Selection::within(&repo.root, Some(paths))).transpose()?;
    let git = &repo.for_hooks();
    let is_unlocked = wait_for_index(&repo.git_dir);
    let head = git.resolve("HEAD", call)?;
    let staged = &StagedFiles::of_user(repo, git, call)?;
    let unmerged: Vec<_> =
        staged.entries.iter().filter(|(_, entry)| entry.is_unmerged).map(|(path, _)| path.clone()).collect();
    if !is_unlocked || !unmerged.is_empty() || git.operation(call)?.is_some() {
        return Ok(Committed::another_operation(unmerged));
    }
    let committer = Committer { engine, message: &options.message, head: head.as_deref(), git, staged, call };
    match (patches, selection) {
        (Some(patches), _) => committer.commit_patch(&patches, hints),
        (_, Some(selection)) => committer.commit_paths(&selection),
        _ if engine.staged_changes(&call.or_timeout(NETWORK_TIMEOUT))?.is_empty() => Ok(Committed::Clean),
        _ => committer.commit_index(git, None, Vec::new()),
    }
}

impl Committer<'_> {
    /// A runner whose index holds just HEAD. It starts as a copy of the user's, to keep the stat data and the flags.
    fn private_index(&self, call: &Call) -> Result<(Repo, ScratchFile)> {
        let repo = &*self.engine.repo;
        let (private, file) = self.git.with_index_copy(&repo.git_dir, &repo.scratch)?;
        private.reset_index(self.head, call)?;
        Ok((private, file))
    }

    fn commit_patch(&self, patches: &[FilePatch], hints: PatchHints<'_>) -> Result<Committed> {
        let repo = &*self.engine.repo;
        let call = &self.call.or_timeout(NETWORK_TIMEOUT);
        let (private, _index) = self.private_index(call)?;
        let in_head = StagedFiles::of(repo, &private, call)?;
        let applier = Applier::new(self.engine, patches, hints, call)?;
        let updates = match plan_patch(&applier, patches, &in_head)? {
            PatchPlan::Conflict(paths) => return Ok(Committed::Conflict { paths }),
            PatchPlan::Updates(updates) if updates.is_empty() => return Ok(Committed::Clean),
            PatchPlan::Updates(updates) => updates,
        };
        let entries =
            in_head.store(updates.iter().map(|FileUpdate { path, after, .. }| (path, after.as_ref())))?;
        private.set_entries(entries.iter().map(|(path, blob)| (path, *blob)).collect(), call)?.run()?;

        let mut catch_up = CatchUp::new(repo, Selection::exactly([]));
        catch_up.origins.extend(updates.into_iter().filter_map(|update| Some((update.path, update.origin?))));
        let has_staged_edit = |path: &RepoPathBuf| {
            let [staged, committed] =
                [self.staged, &in_head].map(|files| files.entries.get(path).map(|entry| entry.blob));
            staged != committed
        };
        for patch in patches.iter().filter(|patch| patch.paths().any(has_staged_edit)) {
            catch_up.patched.extend(self.staged_with(patch, &applier)?);
        }
        let conflicts =
            catch_up.plan(&private.staged_changes(self.head, call)?, self.staged, call)?.conflicts;
        if !conflicts.is_empty() {
            return Ok(Committed::Conflict { paths: conflicts });
        }
        // The packs that were mapped for the patch must not stay so while hooks and `git gc --auto` run.
        drop(in_head);
        self.commit_index(&private, Some(&catch_up), Vec::new())
    }

    /// The staged file with the patch applied, or as it is if it has the patch already. `None` if the patch
    /// does not fit.
    fn staged_with(
        &self,
        patch: &FilePatch,
        applier: &Applier<'_>,
    ) -> Result<Option<(RepoPathBuf, FileContent)>> {
        let Some(new_path) = patch.after.as_ref().map(|after| &after.path) else { return Ok(None) };
        let update_of = |patch: FilePatch| -> Result<Option<FileUpdate>> {
            let PatchPlan::Updates(updates) = plan_patch(applier, &[patch], self.staged)? else {
                return Ok(None);
            };
            Ok(updates.into_iter().find(|update| update.path == *new_path))
        };
        let file = match update_of(patch.clone().reversed())? {
            Some(undone) => undone.before,
            None => update_of(patch.clone())?.and_then(|made| made.after),
        };
        Ok(file.map(|file| (new_path.clone(), file)))
    }

    fn commit_paths(&self, selection: &Selection) -> Result<Committed> {
        let repo = &*self.engine.repo;
        let call = &self.call.or_timeout(NETWORK_TIMEOUT);
        let options = StatusOptions {
            ignore_submodules: Some(IgnoreSubmodules::None),
            ..StatusOptions::without_renames(None)
        };
        let status = self.engine.entries_in(selection.clone(), &options, call)?;
        self.check_known(selection, &status.entries)?;

        let none = Blob::none(repo.hash_kind()?);
        let mut as_staged = BTreeMap::new();
        let mut from_disk = Vec::new();
        let mut embedded = Vec::new();
        let mut left_out = Vec::new();
        for Entry { path, tracked, .. } in &status.entries {
            let Some(tracked) = tracked else {
                from_disk.push(path.without_slash());
                embedded.extend(path.strip_suffix(b"/").map(RepoPathBuf::from));
                continue;
            };
            let staged = self.staged.entries.get(path).filter(|_| tracked.worktree != StatusCode::Deleted);
            as_staged.insert(path, staged.map_or(none, |entry| entry.blob));
            from_disk.extend(
                (!matches!(tracked.worktree, StatusCode::Unchanged | StatusCode::Deleted)).then_some(&**path),
            );
            left_out.extend(
                tracked.submodule.is_some_and(|it| it.modified || it.untracked).then(|| path.clone()),
            );
        }
        let (private, _index) = self.private_index(call)?;
        // The staged entry decides a file's line endings, and its mode where the disk's is not trusted.
        private.set_entries(as_staged.iter().map(|(path, blob)| (*path, *blob)).collect(), call)?.run()?;
        private.stage_files(&from_disk, call)?;
        if private.staged_changes(self.head, call)?.is_empty() {
            let blocked = Committed::Blocked { reason: "localChanges", paths: left_out.clone() };
            return Ok(if left_out.is_empty() { Committed::Clean } else { blocked });
        }
        let mut warnings = submodule_warnings(&embedded, &left_out);
        warnings.extend(status.warnings.iter().map(|warning| String::from_utf8_lossy(warning).into_owned()));
        self.commit_index(&private, Some(&CatchUp::new(repo, selection.clone())), warnings)
    }

    /// Fails on a path that git has no file at. Otherwise a commit would silently lack a mistyped or an ignored path.
    fn check_known(&self, selection: &Selection, changed: &[Entry]) -> Result<()> {
        let changed = changed.iter().map(|entry| entry.path.without_slash());
        let changed: BTreeSet<_> = changed.flat_map(|path| path.ancestors().chain([path])).collect();
        for path in selection
            .paths()
            .filter(|path| !path.is_empty() && !changed.contains(path))
            .map(RepoPathBuf::from)
        {
            if !self.staged.entries.contains_key(&path) && self.staged.files_under(&path)?.is_empty() {
                let problem = "It is missing, ignored, empty or inside another repository.";
                return Err(
                    Error::invalid(format!("Invalid `paths`: git has no file at {path}. {problem}")).at(path)
                );
            }
        }
        Ok(())
    }

    /// Commits the index that `git` uses. If that is a private one, `catch_up` then updates the user's.
    fn commit_index(
        &self,
        git: &Repo,
        catch_up: Option<&CatchUp<'_>>,
        mut warnings: Vec<String>,
    ) -> Result<Committed> {
        let repo = &*self.engine.repo;
        let commit = match git.commit(self.message, self.head, &repo.git_dir, &repo.common_dir, self.call)? {
            CommitAttempt::Made(commit) => commit,
            CommitAttempt::Rejected(output) => {
                return Ok(Committed::Rejected { by: "hook", output: output.transcript() });
            }
            CommitAttempt::IndexLocked => return Ok(Committed::another_operation(Vec::new())),
            CommitAttempt::HeadMoved => {
                return Ok(Committed::Blocked { reason: "branchMoved", paths: Vec::new() });
            }
        };
        let call = &self.call.past_stopping().or_timeout(NETWORK_TIMEOUT);
        let problems = match catch_up.map(|catch_up| catch_up.run(self.git, self.head, call)).transpose() {
            Ok(conflicts) => {
                conflicts.iter().flatten().map(|path| format!("{path} is staged otherwise")).collect()
            }
            Err(error) => vec![error.message],
        };
        let warn =
            |problem: String| format!("warning: the index lacks changes that are committed: {problem}");
        warnings.extend(problems.into_iter().map(warn));
        Ok(Committed::Made { commit, warnings })
    }
}

//! Runs a commit's hooks, with the arguments and the environment that `git commit` gives them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::committer::Committer;
use super::hook_changes::UsersEdits;
use super::message;
use crate::call::Call;
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{EntryChange, IndexEdit, KnownTrees, Repo};
use crate::process::{Output, may_be_committing};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;
use crate::write::{Refusal, WriteError, WriteResult};

const PRE_COMMIT: &str = "pre-commit";
const PREPARE_MESSAGE: &str = "prepare-commit-msg";
const CHECK_MESSAGE: &str = "commit-msg";
const POST_COMMIT: &str = "post-commit";

const INDEX_PREFIX: &str = "hook-index-";
/// A hook can outlive a host that is killed, and to git a missing index is an empty one. So the index of another
/// commit's hooks stays until no hook can still be running.
const ABANDONED_AFTER: Duration = Duration::from_hours(24);

pub(super) struct CommitHooks<'a> {
    present: Vec<&'static str>,
    /// The repository as the hooks see it, with the commit's author.
    repo: Cow<'a, Repo>,
}

/// The index that the hooks see, which holds just the commit.
struct PrivateIndex(PathBuf);

impl<'a> CommitHooks<'a> {
    pub fn find(committer: &Committer<'a>) -> Result<Self> {
        let (repo, call) = (committer.repo, &committer.step());
        let mut present = Vec::new();
        for name in [PRE_COMMIT, PREPARE_MESSAGE, CHECK_MESSAGE, POST_COMMIT] {
            present.extend(repo.may_have_hook(name, call)?.then_some(name));
        }
        let amended = committer.head().filter(|_| committer.amends);
        let author = match amended.as_ref().or(committer.pending.picked.as_ref()) {
            Some(picked) => repo.author_and_message(picked, call)?.0,
            None if present.is_empty() => return Ok(Self { present, repo: Cow::Borrowed(repo) }),
            None => repo.default_author(call)?,
        };
        Ok(Self { present, repo: Cow::Owned(repo.for_hooks().with_author(author)) })
    }

    pub fn repo(&self) -> &Repo {
        &self.repo
    }

    /// Runs the hooks that can refuse the commit, and adds what `pre-commit` stages to its plan. Gives the message.
    pub fn run_before(
        &self,
        committer: &mut Committer<'_>,
        trees: &KnownTrees,
        message: Vec<u8>,
    ) -> WriteResult<Vec<u8>> {
        if self.present.is_empty() {
            return Ok(message);
        }
        let file = (self.present != [PRE_COMMIT]).then(|| write_message(committer, &message)).transpose()?;
        if self.present == [POST_COMMIT] {
            return Ok(message);
        }
        let call = committer.call;
        let index = PrivateIndex::write(committer, trees)?;
        let mut repo = self.repo.with_index(&index.0);
        committer.transaction.tell_hooks(&mut repo.env);
        let run = |name: &str, args: &[Text]| -> WriteResult<Option<Output>> {
            match self.present.contains(&name).then(|| repo.run_hook(name, args, call)).transpose()? {
                Some(output) if !output.succeeded() => Err(Refusal::Hook(output).into()),
                output => Ok(output),
            }
        };

        if self.present.contains(&PRE_COMMIT) {
            let users_edits = UsersEdits::read(committer)?;
            let stamp = repo.index_stamp();
            let verdict = run(PRE_COMMIT, &[]);
            if repo.index_stamp() != stamp && !matches!(verdict, Err(WriteError::Failed(_))) {
                let planned = trees[RepoPath::ROOT];
                let added =
                    committer.repo.with_index(&index.0).staged_changes(Some(planned), &committer.step())?;
                committer.take_hook_changes(&added, &users_edits)?;
            }
            verdict?;
        }
        let has_message_hook =
            self.present.iter().any(|name| [PREPARE_MESSAGE, CHECK_MESSAGE].contains(name));
        let Some(file) = file.filter(|_| has_message_hook) else { return Ok(message) };

        let prepared = run(PREPARE_MESSAGE, &[file.as_path().into(), "message".into()])?;
        let checked = run(CHECK_MESSAGE, &[file.as_path().into()])?;
        let message = message::cleaned(&disk::read_start(&file, u64::MAX).during("read", &file)?);
        match checked.or(prepared).filter(|_| message.is_empty()) {
            Some(mut output) => {
                output.streams.stderr.extend(b"A hook has left the message empty.\n");
                Err(Refusal::Hook(output).into())
            }
            None => Ok(message),
        }
    }

    /// As with git, the outcome of `post-commit` changes nothing.
    pub fn run_after(&self, call: &Call) {
        if self.present.contains(&POST_COMMIT) {
            let _ = self.repo.run_hook(POST_COMMIT, &[], call);
        }
    }
}

/// Gives the file, which is git's own if it can be, since some hooks read that by its name. A `git commit` that waits for
/// its editor holds no lock, and has the user's message there.
fn write_message(Committer { repo, transaction, .. }: &Committer<'_>, message: &[u8]) -> Result<PathBuf> {
    let folder =
        if may_be_committing(&repo.root) { transaction.make_folder()? } else { repo.git_dir.clone() };
    let file = folder.join("COMMIT_EDITMSG");
    fs::write(&file, message).during("write", &file).map(|()| file)
}

impl PrivateIndex {
    /// It starts from the user's index, to keep the stat data and the flags.
    fn write(committer: &Committer<'_>, trees: &KnownTrees) -> Result<Self> {
        let Committer { repo, plan, staged, .. } = committer;
        let call = &committer.step();
        let home = committer.transaction.home();
        remove_abandoned(home);
        let mut wanted: BTreeMap<_, _> =
            staged.iter().map(|change| (&*change.path, change.before.if_present())).collect();
        wanted.extend(plan.commit.iter().map(|(path, blob)| (&**path, *blob)));
        let index = committer.index_at(wanted.keys().copied())?;
        for entry in index.entries(index.all()).filter(|entry| entry.is_intent_to_add()) {
            wanted.entry(entry.path).or_insert(None);
        }
        let change = |(path, blob): (&RepoPath, _)| {
            let file = plan.index.get(path).filter(|entry| entry.blob == blob).and_then(|entry| entry.file);
            (RepoPathBuf::from(path), EntryChange { file, ..index.change_to(path, blob) })
        };
        let edit = IndexEdit { trees: trees.clone(), ..IndexEdit::of(wanted.into_iter().map(change)) };
        let private = Self(home.join(format!("{INDEX_PREFIX}{}", disk::random_name()?)));
        repo.write_index(&index, &edit, &private.0, call).map(|()| private)
    }
}

impl Drop for PrivateIndex {
    fn drop(&mut self) {
        // What cannot be removed now counts as abandoned later.
        let _ = disk::remove_file(&self.0);
        let _ = disk::remove_file(self.0.with_extension("lock"));
    }
}

fn remove_abandoned(home: &Path) {
    for entry in fs::read_dir(home).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().as_encoded_bytes().starts_with(INDEX_PREFIX.as_bytes())
            && age() > Some(ABANDONED_AFTER)
        {
            let _ = disk::remove_file(entry.path());
        }
    }
}

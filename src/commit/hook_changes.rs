//! Takes what `pre-commit` has staged into the commit, without the user's own edits.
//!
//! A formatting hook ends with `git add`, which stages the whole file on disk. So where that file held edits which were
//! not to be committed, only the difference that the hook itself made to it goes in.

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};

use super::committer::Committer;
use super::merge::{merge_blobs, merge_files};
use super::message::warning;
use crate::apply::{DiskFiles, Existing, FileContent, PatchTarget, StagedFiles};
use crate::call::Call;
use crate::diff::without_whitespace;
use crate::disk::Stat;
use crate::error::Result;
use crate::git::{Blob, Mode, ObjectWriter, RawChange};
use crate::repo_path::RepoPathBuf;
use crate::status::{Entry, IgnoreSubmodules, StatusCode, StatusOptions};

/// How much is read of one edited file, and of all together. Past that, a hook's change to such a file is left out.
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_BYTES: u64 = 64 << 20;

/// Each path at which the disk may differ from the planned commit, as it was before the hook. `Unusable` stands for
/// what was not read.
pub(super) struct UsersEdits(HashMap<RepoPathBuf, Existing>);

impl UsersEdits {
    pub fn read(committer: &Committer<'_>) -> Result<Self> {
        let Committer { engine, repo, plan, .. } = committer;
        let call = &committer.step();
        let options = StatusOptions {
            ignore_submodules: Some(IgnoreSubmodules::Dirty),
            ..StatusOptions::without_renames(None)
        };
        let listed = engine.entries(&options, call)?.entries;
        let index = committer.index_at([])?;
        let is_edited =
            |entry: &&Entry| entry.tracked.as_ref().is_none_or(|it| it.worktree != StatusCode::Unchanged);
        let edited: HashSet<_> =
            listed.iter().filter(is_edited).map(|entry| entry.path.without_slash()).collect();
        let mut planned: HashMap<_, _> =
            committer.staged.iter().map(|it| (&*it.path, it.before.if_present())).collect();
        planned.extend(plan.commit.iter().map(|(path, blob)| (&**path, *blob)));

        let disk = DiskFiles::new(repo, engine.inputs(call)?.settings.symlinks, call);
        let mut room = MAX_BYTES;
        let mut files = HashMap::default();
        for path in edited.iter().chain(planned.keys().filter(|path| !edited.contains(*path))).copied() {
            let blob = planned.get(path).map_or_else(|| index.staged_blob(path), |blob| *blob);
            let is_from_disk = plan.index.get(path).is_some_and(|entry| entry.file.is_some());
            if is_from_disk || (!edited.contains(path) && blob == index.staged_blob(path)) {
                continue;
            }
            let size = Stat::of(&path.on_disk(&repo.root)).ok().map(|stat| stat.size);
            let is_read = size.is_none_or(|size| {
                blob.is_some_and(|it| it.mode.is_blob()) && size <= MAX_FILE_BYTES.min(room)
            });
            room -= size.filter(|_| is_read).unwrap_or(0);
            files.insert(
                path.into(),
                is_read.then(|| disk.get(path).ok()).flatten().unwrap_or(Existing::Unusable),
            );
        }
        Ok(Self(files))
    }
}

impl Committer<'_> {
    /// `changes` lead from the planned commit to the index that the hook has left.
    pub(super) fn take_hook_changes(
        &mut self,
        changes: &[RawChange],
        users_edits: &UsersEdits,
    ) -> Result<()> {
        let (repo, call) = (self.repo, &self.step());
        let index = self.index_at(changes.iter().map(|change| &*change.path))?;
        let objects = repo.objects(call);
        let writer = repo.object_writer(call)?;
        let mut taken = Vec::new();
        for change @ RawChange { path, before, after, letter, .. } in changes {
            let (planned, by_hook) = (before.if_present(), after.if_present());
            let blob = match users_edits.0.get(path) {
                _ if *letter == b'U' => None,
                Some(on_disk) => self.without_users_edits(change, on_disk, &writer, call)?,
                None => Some(by_hook),
            };
            match blob {
                Some(blob) if blob != planned => taken.push((path, planned, blob)),
                Some(_) => {}
                None => self.plan.warnings.push(warning(
                    "a hook added a file with edits that were to stay out, so it was not taken",
                    path,
                )),
            }
        }
        writer.flush()?;
        let head = StagedFiles::of_commit(&index, &self.staged, &objects);
        for (path, planned, blob) in taken {
            self.plan.set(path, head.blob(path), blob);
            // The index gets the hook's change too, unless something else is staged in the same lines.
            let staged =
                self.plan.index.get(path).map_or_else(|| index.staged_blob(path), |entry| entry.blob);
            if staged == planned {
                self.plan.index.insert(path.clone(), blob.into());
            } else if let Some(merged) = merge_blobs(path, [planned, staged, blob], repo, call)? {
                self.plan.index.insert(path.clone(), Some(merged.store(path, &writer)?).into());
            }
        }
        writer.flush()
    }

    /// What to commit of a file that the hook has staged, and that was `on_disk` before the hook. `None` if the
    /// hook's change cannot be told from the user's.
    #[expect(clippy::option_option, reason = "the inner `None` is a deletion")]
    fn without_users_edits(
        &self,
        RawChange { path, before, after, .. }: &RawChange,
        on_disk: &Existing,
        writer: &ObjectWriter<'_>,
        call: &Call,
    ) -> Result<Option<Option<Blob>>> {
        let repo = self.repo;
        let attributes = self.engine.attributes_of([path].into_iter(), call)?[0];
        let as_blob = |file: &Existing| -> Result<Option<FileContent>> {
            let Existing::File(FileContent { mode, bytes }) = file else { return Ok(None) };
            let bytes = if *mode == Mode::SYMLINK {
                bytes.clone()
            } else {
                attributes.to_blob(repo, path, bytes, call)?.into()
            };
            Ok(Some(FileContent { mode: *mode, bytes }))
        };
        if matches!(on_disk, Existing::Unusable) {
            return Ok(None);
        }
        let objects = repo.objects(call);
        let read =
            |blob: &Blob| blob.if_present().map(|blob| FileContent::read(blob, path, &objects)).transpose();
        let (planned, by_hook, users) = (read(before)?, read(after)?, as_blob(on_disk)?);
        let disk = DiskFiles::new(repo, self.engine.inputs(call)?.settings.symlinks, call);
        let now = as_blob(&disk.get(path)?)?;
        let bytes = |file: &Option<FileContent>| file.as_ref().map(|file| file.bytes.clone());
        if users == planned {
            return Ok(Some(after.if_present()));
        }
        if bytes(&users) == bytes(&by_hook) {
            return Ok(Some(before.if_present()));
        }
        let (Some(users), Some(planned), Some(by_hook)) = (users, planned, by_hook) else { return Ok(None) };
        let users_lines = &lines_of(&users) - &lines_of(&planned);
        let hooks_lines = lines_of(&by_hook);
        // The hook has not seen the user's edits if it worked on the index alone, or if it hid them and made them again
        // afterwards, as lint-staged does.
        if let Some(now) =
            now.as_ref().filter(|now| now.bytes != by_hook.bytes && users_lines.is_disjoint(&hooks_lines))
            && (now.bytes == users.bytes
                || merge_files([&planned, &users, &by_hook], call)?
                    .is_some_and(|both| both.bytes == now.bytes))
        {
            return Ok(Some(after.if_present()));
        }
        // The mode on disk need not be one that git trusts, so it counts only if the hook has changed it.
        let has_new_mode = now.is_some_and(|now| now.mode != users.mode);
        let users = FileContent { mode: if has_new_mode { users.mode } else { by_hook.mode }, ..users };
        let merged = merge_files([&users, &planned, &by_hook], call)?;
        // A formatter that moves a user's line seems to delete it, and to add one of its own.
        let merged = merged.filter(|merged| {
            users_lines.is_subset(&hooks_lines) && users_lines.is_disjoint(&lines_of(merged))
        });
        merged.map(|merged| merged.store(path, writer).map(Some)).transpose()
    }
}

fn lines_of(file: &FileContent) -> HashSet<Vec<u8>> {
    file.bytes
        .lines()
        .map(|line| without_whitespace(line).collect())
        .filter(|line: &Vec<u8>| !line.is_empty())
        .collect()
}

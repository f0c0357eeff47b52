//! Saving all the work that an inspection has found as one commit. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::base::FETCH_FLAGS;
use super::inspect::{Inspection, Unpublished};
use super::job::Job;
use crate::disk::{self, permissions};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Blob, Mode, Runner, explain_lock};
use crate::path;
use crate::status::Selection;
use crate::text::Text;

/// Files to be stored as they are: each one's path in the backup, and where it is now.
type Files = BTreeMap<Text, PathBuf>;

impl Job<'_> {
    /// A ref to a commit of the files. Its parents are the branch, HEAD, the index and nested repositories' commits.
    pub fn back_up(&self, inspection: Inspection) -> Result<String> {
        let Inspection { index, private_commits, hidden, .. } = inspection;
        if let Some(error) = hidden.unlisted {
            let message =
                format!("{} It cannot be backed up: move it away or delete it first.", error.message);
            return Err(Error { message, ..error });
        }
        let git = &index.git;
        let has_conflicts = index.entries.values().any(|entry| entry.is_unmerged);
        let write_tree = || git.quietly(&["write-tree"], self.call).slow().text();
        // With conflicts there is no such tree, and the files hold both sides.
        let staged = (!has_conflicts).then(write_tree).transpose()?;

        let dir = self.dir();
        let mut files: Files =
            hidden.files.iter().map(|file| (file.clone(), path::on_disk(&dir, file))).collect();
        let mut message = format!("Backup of {}\n", self.record.branch);
        let mut nested_commits = Vec::new();
        // A commit holds no empty folder, and without `refs` git would not know the copy of a repository for one.
        let placeholder = self.project.scratch.file().during("back up", &dir)?;
        fs::write(placeholder.path(), "").during("write", placeholder.path())?;
        for repository in &hidden.repositories {
            let name = self.name_in_backup(&repository.git_dir)?;
            if let Some(tips) = self.fetch_tips(repository)? {
                message.extend(tips.iter().map(|tip| format!("\n{tip} is from {name}")));
                nested_commits.extend(tips);
            } else {
                let copied = disk::files_under(&repository.git_dir, b"", self.call)?;
                files.insert(path::join(&name, b"refs/.keep"), placeholder.path().to_owned());
                files.extend(
                    copied
                        .iter()
                        .map(|file| (path::join(&name, file), path::on_disk(&repository.git_dir, file))),
                );
            }
        }
        self.add_own_files(git, &hidden.folders)?;
        self.add_hidden_files(git, files, &hidden.folders)?;
        let tree = write_tree()?;

        let mut parents: Vec<_> = [self.tip()?, self.resolve("HEAD")?].into_iter().flatten().collect();
        if let Some(staged) = staged.filter(|staged| *staged != tree) {
            parents.push(self.bookkeeping_commit(&staged, &[], "What was staged")?);
        }
        for commit in &private_commits {
            parents.extend(self.resolve(commit)?);
        }
        parents.extend(nested_commits);
        let mut seen = BTreeSet::new();
        let parents: Vec<_> =
            parents.iter().map(String::as_str).filter(|parent| seen.insert(*parent)).collect();
        self.keep(&self.bookkeeping_commit(&tree, &parents, message.trim_end())?)
    }

    pub fn keep(&self, commit: &str) -> Result<String> {
        let name = format!("{}/{commit:.12}", self.backup_prefix());
        let kept = self.git(&["update-ref", &name, commit]).run();
        kept.map_err(|failure| explain_lock(failure, &self.project.common_dir, &name))?;
        Ok(name)
    }

    pub fn backup_prefix(&self) -> String {
        format!("refs/gitkeel/backups/{}", self.record.key)
    }

    /// A git directory's path from the worktree's root. The worktree's own counts as `.git`.
    fn name_in_backup(&self, git_dir: &Path) -> Result<Text> {
        let git_dir = path::resolve(git_dir);
        let name = match git_dir.strip_prefix(self.git_dir()?) {
            Ok(rest) => Some(Path::new(".git").join(rest)),
            Err(_) => git_dir.strip_prefix(path::resolve(&self.dir())).ok().map(Path::to_owned),
        };
        let outside = || Error::new(Code::Internal, "A repository to back up lies outside the worktree.");
        name.and_then(|name| path::normalize(&name)).ok_or_else(outside)
    }

    /// Copies a nested repository's commits here. `None` if they would not be whole, or git cannot fetch them.
    fn fetch_tips(&self, Unpublished { git_dir, tips }: &Unpublished) -> Result<Option<Vec<String>>> {
        let is_partial = git_dir.join("shallow").exists() || git_dir.join("lfs/objects").exists();
        let Some(tips) = tips.as_ref().filter(|_| !is_partial) else { return Ok(None) };
        let fetch = self.git(&["fetch", "--stdin"]).args(FETCH_FLAGS).with(|read| {
            // Only the second protocol lets a commit be asked for by its id.
            read.config("protocol.file.allow", "always")
                .config("protocol.version", "2")
                .arg(git_dir.as_path())
        });
        if !fetch.input(tips.join("\n") + "\n").slow().succeeds()? {
            return Ok(None);
        }
        // A tag stands for its commit, and one that is within another adds nothing.
        let independent = self.git(&["merge-base", "--independent"]);
        let output = independent.args(&tips.iter().map(String::as_str).collect::<Vec<_>>()).output()?;
        Ok(output.succeeded().then(|| crate::git::leading_ids(&output.streams.stdout).collect()))
    }

    fn add_own_files(&self, git: &Runner, hidden_folders: &[Text]) -> Result<()> {
        let folders = Selection::exactly(hidden_folders.iter().cloned());
        let is_outermost = |folder: &&Text| !folders.contains(path::split(folder).0);
        let excluded = hidden_folders.iter().filter(is_outermost);
        let excluded = excluded.flat_map(|folder| [b":(exclude,literal)", &**folder, b"\0"].concat());
        let args = [
            "add",
            "--all",
            "--sparse",
            "--no-ignore-errors",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        let add = git.quietly(&args, self.call).with(|read| read.config("core.safecrlf", "false"));
        let add = add.input(b".\0".iter().copied().chain(excluded).collect::<Vec<_>>()).slow();
        let output = add.clone().output()?;
        // Git stages the rest, and then exits with 1 for an excluded path that is also ignored.
        let is_done = output.succeeded() || (output.exit.code == Some(1) && !hidden_folders.is_empty());
        if is_done { Ok(()) } else { Err(add.read.failure(output)) }
    }

    /// The files take the place of their submodules' pointers. Git refuses the name `.git`, so it becomes `_.git`.
    fn add_hidden_files(&self, git: &Runner, files: Files, folders: &[Text]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let before = git.index_entries(self.call)?;
        let mut stand_in = b"_.git".to_vec();
        while before.keys().chain(files.keys()).any(|path| path.split_str("/").any(|name| name == stand_in)) {
            stand_in.insert(0, b'_');
        }
        let rename = |path: &Text| -> Text {
            let names = path.split_str("/").map(|name| if name == b".git" { &stand_in } else { name });
            bstr::join("/", names).into()
        };
        let targets = self.project.scratch.directory()?;
        let mut stored = Vec::new();
        let mut sources = Vec::new();
        for (number, (path, file)) in files.into_iter().enumerate() {
            if let Some((mode, source)) = source_of(file, &targets.path().join(number.to_string()))? {
                stored.push((rename(&path), mode));
                sources.push(source);
            }
        }
        let ids = git.store_files(&sources, self.call)?;
        let entries: Vec<_> =
            stored.iter().zip(ids).map(|((path, mode), id)| (path, Blob { mode: *mode, id })).collect();
        let pointers = folders.iter().filter_map(|folder| before.get_key_value(folder));
        let removals = pointers.map(|(folder, entry)| (folder, Blob { mode: Mode::NONE, ..entry.blob }));
        git.set_entries(removals.chain(entries.clone()).collect(), self.call).run()?;
        // Git passes over a name that it will not have, and still exits with 0.
        let after = git.index_entries(self.call)?;
        match entries
            .into_iter()
            .find(|(path, blob)| after.get(*path).is_none_or(|entry| entry.blob != *blob))
        {
            Some((path, _)) => {
                Err(Error::new(Code::GitFailed, format!("Git cannot back up {path}. Move it away first."))
                    .at(path.clone()))
            }
            None => Ok(()),
        }
    }
}

/// A file's mode in git, and a file with its content: for a symlink, `spare`. `None` for a socket or the like.
fn source_of(file: PathBuf, spare: &Path) -> Result<Option<(Mode, PathBuf)>> {
    let metadata = file.symlink_metadata().during("back up", &file)?;
    if metadata.is_symlink() {
        let target = file.read_link().during("back up", &file)?;
        fs::write(spare, &*Text::from(target.as_path())).during("write", spare)?;
        return Ok(Some((Mode::SYMLINK, spare.to_owned())));
    }
    let is_file = metadata.is_file();
    let mode = Mode::of_file(permissions::mode(&cap_std::fs::Metadata::from_just_metadata(metadata)));
    Ok(is_file.then_some((mode, file)))
}

//! Copying ignored files, such as `.env`, from the user's folder into a new task. Everything here blocks.

use std::fs;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;

use super::index;
use super::job::Job;
use super::project::Folder;
use crate::disk::{self, Cursor, permissions};
use crate::error::{IoContext, Result};
use crate::git::Mode;
use crate::path;
use crate::text::Text;

const INCLUDE_FILE: &str = ".worktreeinclude";
const SHOWN_FAILURES: usize = 10;

impl Job<'_> {
    /// Gives a warning for each file that was not copied. `patterns` default to the folder's `.worktreeinclude`.
    pub fn copy_ignored_files(&self, patterns: Option<&[Text]>) -> Result<Vec<String>> {
        let Some(linked) = &self.project.linked else {
            let is_asked = patterns.is_some_and(|patterns| !patterns.is_empty());
            return Ok(Vec::from_iter(
                is_asked.then(|| "warning: the project has no linked folder to copy from".into()),
            ));
        };
        let files = self.files_to_copy(linked, patterns)?;
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let rules = index::engine(&self.git, self.call)?.ignore_rules(self.call)?;
        let entries = self.git.index_entries(self.call)?;
        let staging = self.project.scratch.directory()?;
        let mut failures = Vec::new();
        for path in files {
            self.call.check()?;
            let is_submodule =
                |directory| entries.get(directory).is_some_and(|entry| entry.blob.mode == Mode::GITLINK);
            if entries.contains_key(&path) || path::ancestors(&path).any(is_submodule) {
                continue;
            }
            // The task's next commit would hold a file that it does not ignore.
            let outcome = if rules.ignores(&path, false) {
                copy(&linked.root, &self.dir(), &path, staging.path())
            } else {
                Err(io::Error::other("the task's branch does not ignore it"))
            };
            failures.extend(outcome.err().map(|cause| format!("warning: {path} was not copied: {cause}")));
        }
        let more = failures.len().saturating_sub(SHOWN_FAILURES);
        failures.truncate(SHOWN_FAILURES);
        failures.extend((more > 0).then(|| format!("warning: {more} more files were not copied")));
        Ok(failures)
    }

    fn files_to_copy(&self, linked: &Folder, patterns: Option<&[Text]>) -> Result<Vec<Text>> {
        let scratch = self.project.scratch.directory()?;
        let list = match patterns {
            Some([]) => return Ok(Vec::new()),
            Some(patterns) => {
                let list = scratch.path().join("patterns");
                fs::write(&list, patterns.join(&b'\n')).during("write", &list).map(|()| list)?
            }
            None => linked.root.join(INCLUDE_FILE),
        };
        if !list.is_file() {
            return Ok(Vec::new());
        }
        let git = self.project.git.within(&linked.root, &linked.git_dir);
        let mut files = git.untracked_files_matching(&list, self.call)?;
        let rules = index::engine(&git, self.call)?.ignore_rules(self.call)?;
        let is_own = |path: &Text| path::on_disk(&linked.root, path).starts_with(&self.project.dir);
        files.retain(|path| !path.ends_with(b"/") && rules.ignores(path, false) && !is_own(path));
        Ok(files)
    }
}

/// The file arrives whole, and never replaces one. No symlink is followed in the task.
fn copy(from: &Path, to: &Path, path: &[u8], staging: &Path) -> io::Result<()> {
    let mut cursor = Cursor::new(to)?;
    for directory in path::ancestors(path).skip(1) {
        let (parent, name) = cursor.locate(directory)?;
        if disk::if_present(parent.symlink_metadata(&name))?.is_none() {
            let mode = disk::Stat::of(&path::on_disk(from, directory))?.permissions;
            parent.create_dir(&name)?;
            permissions::set_mode(parent, &name, mode | permissions::PRIVATE_DIRECTORY)?;
        }
    }
    let (parent, name) = cursor.locate(path)?;
    if disk::if_present(parent.symlink_metadata(&name))?.is_some() {
        return Ok(());
    }
    let source = path::on_disk(from, path);
    let incoming = Path::new("incoming");
    let folder = Dir::open_ambient_dir(staging, cap_std::ambient_authority())?;
    disk::if_present(folder.remove_file(incoming))?;
    if source.symlink_metadata()?.is_symlink() {
        disk::symlink(&source.read_link()?, || source.is_dir(), &folder, incoming)?;
    } else {
        fs::copy(&source, staging.join(incoming))?;
    }
    disk::transfer(&folder, incoming, parent, &name)
}

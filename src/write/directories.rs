//! Making and removing a transaction's directories. One that something stands in the way of is passed over: a file that
//! needs it then fails, and one that is not empty stays, as with git.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::journal::{DirectoryStep, FileStep, NewDirectory};
use crate::disk::permissions::{self, PRIVATE_DIRECTORY};
use crate::disk::{self, Cursor, Dir};
use crate::error::{IoContext, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// The steps for the directories that come and go with `files`, as in a checkout. `empty` are those that stand by
/// themselves, each with whether it is wanted. `mode_of` gives the mode of a directory that exists.
pub(super) fn implied_by(
    files: &[FileStep],
    empty: &[(RepoPathBuf, bool)],
    mut mode_of: impl FnMut(&RepoPath) -> Result<Option<u32>>,
) -> Result<Vec<DirectoryStep>> {
    let [needed, left] = [true, false].map(|is_wanted| {
        let files = files.iter().filter(|step| step.gets_file() == is_wanted).map(|step| (&step.path, None));
        let empty =
            empty.iter().filter(|(_, wanted)| *wanted == is_wanted).map(|(path, _)| (path, Some(&**path)));
        files
            .chain(empty)
            .flat_map(|(path, itself)| path.ancestors().skip(1).chain(itself))
            .collect::<BTreeSet<_>>()
    });
    let mut steps = BTreeMap::new();
    let mut leaving = BTreeSet::new();
    for path in left.difference(&needed) {
        // A directory that its owner has closed is not opened for this.
        if let Some(mode) = mode_of(path)?.filter(|mode| !is_closed(*mode)) {
            leaving.insert(path.folded());
            steps.insert(*path, (Some(mode), NewDirectory::Absent));
        }
    }
    for path in needed {
        // Where case is ignored, a directory seems to exist until its other spelling has gone.
        if leaving.contains(&path.folded()) || mode_of(path)?.is_none() {
            steps.insert(path, (None, NewDirectory::Usual));
        }
    }
    Ok(steps.into_iter().map(|(path, (old, new))| DirectoryStep { path: path.into(), old, new }).collect())
}

/// Whether even its owner cannot change what a directory holds.
fn is_closed(mode: u32) -> bool {
    cfg!(unix) && mode & PRIVATE_DIRECTORY != PRIVATE_DIRECTORY
}

/// Whether a failure is about the path, and not about the disk or this process.
pub(super) fn is_obstacle(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, IsADirectory, ReadOnlyFilesystem, ResourceBusy};
    disk::is_absence(error)
        || disk::is_forbidden(error)
        || matches!(
            error.kind(),
            AlreadyExists | DirectoryNotEmpty | IsADirectory | ReadOnlyFilesystem | ResourceBusy
        )
}

impl DirectoryStep {
    /// The step that puts this one back.
    pub(super) fn reversed(&self) -> Self {
        let old = match self.new {
            NewDirectory::Absent => None,
            NewDirectory::Usual => Some(PRIVATE_DIRECTORY),
            NewDirectory::Mode(mode) => Some(mode),
        };
        Self { path: self.path.clone(), old, new: self.old.map_or(NewDirectory::Absent, NewDirectory::Mode) }
    }
}

pub(super) struct Directories<'a> {
    pub root: &'a Path,
    pub steps: &'a [DirectoryStep],
}

impl Directories<'_> {
    /// Lets the owner into each directory that a step changes. `close` gives it its last mode.
    pub fn open(&self) -> Result<()> {
        self.each(self.steps.iter(), |step, parent, name| match step.old.filter(|mode| is_closed(*mode)) {
            Some(mode) => set_mode(parent, name, mode | PRIVATE_DIRECTORY),
            None => Ok(()),
        })
    }

    pub fn make(&self, is_due: impl Fn(&RepoPath) -> bool) -> Result<()> {
        let arriving = self.steps.iter().filter(|step| step.old.is_none() && is_due(&step.path));
        self.each(arriving, |step, parent, name| match step.new {
            NewDirectory::Absent => Ok(()),
            NewDirectory::Usual => parent.create_dir(name),
            NewDirectory::Mode(mode) => {
                parent.create_dir(name)?;
                permissions::copy_owner(&parent.dir_metadata()?, parent, name);
                permissions::set_mode(parent, name, mode | PRIVATE_DIRECTORY)
            }
        })
    }

    pub fn remove(&self) -> Result<()> {
        // Git spares the directory that its caller works in, which a host would otherwise lose.
        let working_directory = std::env::current_dir().ok();
        let is_spared = |step: &DirectoryStep| working_directory == Some(step.path.on_disk(self.root));
        let leaving =
            self.steps.iter().rev().filter(|step| step.new == NewDirectory::Absent && !is_spared(step));
        self.each(leaving, |_, parent, name| disk::patiently(|| parent.remove_dir(name)))
    }

    /// Sets each mode. A directory that had to stay gets back the one that it had.
    pub fn close(&self) -> Result<()> {
        self.each(self.steps.iter().rev(), |step, parent, name| match (step.new, step.old) {
            (NewDirectory::Mode(mode), _) => set_mode(parent, name, mode),
            (NewDirectory::Absent, Some(mode)) if is_closed(mode) => set_mode(parent, name, mode),
            _ => Ok(()),
        })
    }

    fn each<'s>(
        &self,
        steps: impl Iterator<Item = &'s DirectoryStep>,
        act: impl Fn(&DirectoryStep, &Dir, &Path) -> io::Result<()>,
    ) -> Result<()> {
        let mut steps = steps.peekable();
        if steps.peek().is_none() {
            return Ok(());
        }
        let mut cursor = Cursor::new(self.root).during("open", self.root)?;
        for step in steps {
            match cursor.locate(&step.path).and_then(|(parent, name)| act(step, parent, &name)) {
                Err(error) if is_obstacle(&error) => {}
                done => done.during("write", &step.path.on_disk(self.root))?,
            }
        }
        Ok(())
    }
}

/// Leaves alone a file or a symlink that is in the directory's place.
fn set_mode(parent: &Dir, name: &Path, mode: u32) -> io::Result<()> {
    if parent.symlink_metadata(name)?.is_dir() { permissions::set_mode(parent, name, mode) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::PathState;

    #[test]
    fn a_directory_comes_with_its_first_file_and_goes_with_its_last() {
        for (arriving, leaving, expected) in [
            ("old/a", "", ""),
            ("old/new/deep/a", "", "+old/new +old/new/deep"),
            ("", "old/a", "-old"),
            ("old/a", "old/b", ""),
            ("OLD/a", "old/a", "+OLD -old"),
            ("", "closed/a", ""),
        ] {
            let step = |(path, new): (&str, _)| FileStep {
                number: 0,
                path: path.into(),
                old: PathState::Unknown,
                new,
                area: 0,
            };
            let files = [(arriving, PathState::Unknown), (leaving, PathState::Absent)].map(step);
            let mode_of = |path: &RepoPath| {
                Ok(match path.folded().as_bytes() {
                    b"old" => Some(0o755),
                    b"closed" if cfg!(unix) => Some(0o555),
                    _ => None,
                })
            };
            let describe = |step: &DirectoryStep| {
                format!(
                    "{}{}",
                    if step.new == NewDirectory::Absent { '-' } else { '+' },
                    String::from_utf8_lossy(&step.path)
                )
            };
            let steps: Vec<_> = implied_by(&files, &[], mode_of).unwrap().iter().map(describe).collect();
            assert_eq!(steps.join(" "), expected, "{arriving} {leaving}");
        }
    }
}

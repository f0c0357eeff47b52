//! A transaction's own folder, and the other areas in which it keeps files. The folder exists for as long as the
//! transaction does, so one that is found at the start of a turn was left by a kill.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::journal::Journal;
use crate::disk::record::{self, Durability, LoadedRecord};
use crate::disk::{self, Cursor, Dir, MountId, permissions};
use crate::error::{IoContext, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};

const JOURNAL: &str = "journal.json";
const AREAS_VERSION: u64 = 1;
const AREA_PREFIX: &str = ".gitkeel-";

pub(super) struct Folder {
    pub path: PathBuf,
    root: PathBuf,
    /// The folders that it has made in the work tree, one on each mount that its own folder is not on. A file can only
    /// be renamed within its mount.
    others: Vec<RepoPathBuf>,
    /// The mount of each area that has been looked at, starting with its own folder.
    mounts: Vec<MountId>,
}

pub(super) fn path_in(home: &Path) -> PathBuf {
    home.join("move")
}

pub(super) fn journal_in(home: &Path) -> PathBuf {
    path_in(home).join(JOURNAL)
}

impl Folder {
    /// The folder as a killed transaction has left it.
    pub fn left_in(home: &Path, root: &Path) -> Result<Self> {
        let mut folder =
            Self { path: path_in(home), root: root.to_owned(), others: Vec::new(), mounts: Vec::new() };
        if let LoadedRecord::Whole::<Vec<RepoPathBuf>>(others) =
            record::load(&folder.areas_file(), AREAS_VERSION)?
        {
            let is_area =
                |path: &RepoPathBuf| path.is_safe() && path.name().starts_with(AREA_PREFIX.as_bytes());
            folder.others = others.into_iter().take_while(is_area).collect();
        }
        Ok(folder)
    }

    pub fn create(home: &Path, root: &Path) -> Result<Self> {
        let path = path_in(home);
        permissions::create_private_directory(&path).during("create", &path)?;
        permissions::drop_default_acl(&path);
        Ok(Self { path, root: root.to_owned(), others: Vec::new(), mounts: Vec::new() })
    }

    pub fn journal_file(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    fn areas_file(&self) -> PathBuf {
        self.path.join("areas.json")
    }

    /// Its own folder, and then the others.
    pub fn areas(&self) -> Vec<PathBuf> {
        [self.path.clone()]
            .into_iter()
            .chain(self.others.iter().map(|area| area.on_disk(&self.root)))
            .collect()
    }

    /// The area for the file at `path`, whose nearest directory is on `mount`. It is made if there is none yet.
    pub fn area_for(&mut self, path: &RepoPath, mount: MountId, id: &str) -> Result<usize> {
        for area in self.areas().into_iter().skip(self.mounts.len()) {
            self.mounts
                .push(disk::open_dir(&area).and_then(|open| MountId::of(&open)).during("open", &area)?);
        }
        if let Some(area) = self.mounts.iter().position(|known| *known == mount) {
            return Ok(area);
        }
        // The topmost directory of the mount is the one that no step removes.
        let mut cursor = Cursor::new(&self.root).during("open", &self.root)?;
        let is_usable = |directory: &Dir| {
            MountId::of(directory).is_ok_and(|found| found == mount)
                && permissions::is_writable(directory, Path::new("."))
        };
        let name = format!("{AREA_PREFIX}{id}");
        let area = path
            .ancestors()
            .map(|directory| directory.join(name.as_bytes()))
            .find(|area| cursor.locate(area).is_ok_and(|(directory, _)| is_usable(directory)));
        let refused = || io::Error::from(io::ErrorKind::PermissionDenied);
        let area = area.ok_or_else(refused).during("write", &path.on_disk(&self.root))?;
        let on_disk = area.on_disk(&self.root);
        self.others.push(area);
        record::save(&self.areas_file(), AREAS_VERSION, &self.others, Durability::Cached)?;
        permissions::create_private_directory(&on_disk).during("create", &on_disk)?;
        permissions::drop_default_acl(&on_disk);
        // The area hides itself, so that nobody's `git add` takes it in.
        fs::write(on_disk.join(".gitignore"), "*\n").during("write to", &on_disk)?;
        self.mounts.push(mount);
        Ok(self.others.len())
    }

    /// Ends the transaction. Without its journal, whatever the areas still hold is known to be of no use.
    pub fn forget_journal(&self) -> Result<()> {
        disk::if_present(disk::remove_file(self.journal_file()))
            .map(drop)
            .during("remove", &self.journal_file())
    }

    /// Deletes the areas. What cannot be deleted now, such as a file that is open on Windows, is tried again next time.
    pub fn remove(&self, journal: &Journal) {
        let areas = self.areas();
        // The slots go first, while each area still hides itself.
        for (number, area) in areas.iter().enumerate().filter(|_| !journal.files.is_empty()) {
            let Ok(open) = disk::open_dir(area) else { continue };
            for step in journal.files.iter().filter(|step| step.area == number && step.had_file()) {
                for slot in [journal.new_slot(step.number), journal.old_slot(step.number)] {
                    let _ = disk::remove_entry(&open, &slot.to_path_buf());
                }
            }
        }
        let is_removed = |area: &PathBuf| {
            fs::remove_dir(area).is_ok() || disk::if_present(fs::remove_dir_all(area)).is_ok()
        };
        let _ = areas.iter().rev().all(is_removed);
    }
}

//! The place, out of everyone's sight, where a new file is prepared. It is on the file system that the file is meant
//! for, so a full disk shows before anything is touched.

use std::io;
use std::path::Path;

use cap_std::fs::{File, Metadata, OpenOptions};

use super::folder::Folder;
use crate::disk::{self, Cursor, Dir, MountId, permissions};
use crate::error::{Error, IoContext};
use crate::repo_path::RepoPath;

pub struct Slot<'a> {
    area: &'a Dir,
    area_path: &'a Path,
    name: &'a Path,
    /// The directory that the file is meant for, or the nearest one above it that exists.
    pub parent: &'a Dir,
}

/// The nearest directory above `path` that exists.
pub(super) fn nearest_directory<'c>(cursor: &'c mut Cursor, path: &RepoPath) -> io::Result<&'c Dir> {
    let mut inside = path;
    while !inside.is_empty() && disk::if_reachable(cursor.locate(inside))?.is_none() {
        inside = inside.parent();
    }
    Ok(cursor.locate(inside)?.0)
}

/// Has `fill` prepare the slot `name` for the file at `path`, in an area on that file's mount. Gives the area.
pub(super) fn fill<E: From<Error>>(
    folder: &mut Folder,
    tree: &mut Cursor,
    root: &Path,
    (path, name): (&RepoPath, &RepoPath),
    id: &str,
    fill: impl FnOnce(&Slot<'_>) -> Result<(), E>,
) -> Result<usize, E> {
    let parent = nearest_directory(tree, path).during("write", &path.on_disk(root))?;
    let number = folder.area_for(path, MountId::of(parent).during("write", &path.on_disk(root))?, id)?;
    let area_path = &folder.areas()[number];
    let area = &disk::open_dir(area_path).during("open", area_path)?;
    fill(&Slot { area, area_path, name: &name.to_path_buf(), parent }).map(|()| number)
}

impl Slot<'_> {
    /// Makes an empty file, with the group and the permissions that it would get in its own directory.
    pub fn create(&self) -> io::Result<File> {
        let file = self.area.open_with(self.name, OpenOptions::new().write(true).create_new(true))?;
        permissions::inherit(self.parent, self.area, self.name).map(|()| file)
    }

    pub fn symlink(&self, target: &Path, leads_to_directory: impl FnOnce() -> bool) -> io::Result<()> {
        disk::symlink(target, leads_to_directory, self.area, self.name)?;
        permissions::inherit(self.parent, self.area, self.name)
    }

    /// Takes over a file or a symlink that git has just written.
    pub fn move_in(&self, source: &Path) -> io::Result<()> {
        match disk::rename(source, self.area_path.join(self.name)) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => self.copy_in(source),
            moved => moved,
        }?;
        permissions::inherit(self.parent, self.area, self.name)
    }

    /// Copies a file with its mode, or a symlink.
    pub(super) fn copy_in(&self, source: &Path) -> io::Result<()> {
        match source.read_link() {
            Ok(target) => disk::symlink(&target, || source.is_dir(), self.area, self.name),
            Err(_) => std::fs::copy(source, self.area_path.join(self.name)).map(drop),
        }
    }

    pub fn copy_owner(&self, model: &Metadata) {
        permissions::copy_owner(model, self.area, self.name);
    }

    /// Call it before `set_mode`, since an ACL sets the mode too.
    pub fn copy_acl(&self, tree: &mut Cursor, model: &RepoPath) {
        if let Ok((directory, name)) = tree.locate(model) {
            permissions::copy_acl((directory, &name), self.area, self.name);
        }
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        permissions::set_mode(self.area, self.name, mode)
    }
}

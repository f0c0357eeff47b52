//! One directory as the watcher knows it.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use foldhash::HashMap;

use super::file_version::{FileVersion, VersionDetail};
use crate::disk::Directory;
use crate::path;
use crate::repo_path::RepoPath;
use crate::text::Text;

/// A file's version, or `None` if its stat was not read.
pub type KnownVersion = Option<FileVersion>;

#[derive(Default)]
pub struct KnownDirectory {
    /// Every file, including ignored ones, so that a change of rules does not make them look new.
    pub files: HashMap<Text, KnownVersion>,
    /// How many of `files` are named `.gitignore`, in any case.
    pub rules_files: usize,
    /// Every subdirectory, watched or not.
    pub subdirectories: BTreeSet<Text>,
    /// Whether the directory is ignored. It is then watched only because it holds tracked files.
    pub ignored: bool,
}

impl KnownDirectory {
    pub fn has_rules(&self) -> bool {
        self.rules_files > 0
    }

    pub fn names(&self) -> impl Iterator<Item = &Text> {
        self.files.keys().chain(&self.subdirectories)
    }

    /// Notes what `name` is now, and returns its version if it was a file before.
    pub fn update(
        &mut self,
        name: &[u8],
        file: Option<KnownVersion>,
        is_directory: bool,
    ) -> Option<KnownVersion> {
        if is_directory {
            self.subdirectories.insert(name.into());
        } else {
            self.subdirectories.remove(name);
        }
        let earlier = match file {
            Some(version) => self.files.insert(name.into(), version),
            None => self.files.remove(name),
        };
        if name.eq_ignore_ascii_case(b".gitignore") {
            self.rules_files =
                self.rules_files + usize::from(file.is_some()) - usize::from(earlier.is_some());
        }
        earlier
    }
}

pub struct DirectoryRead {
    pub listing: KnownDirectory,
    pub has_dot_git: bool,
    pub readable: bool,
    /// The files with several links. It is empty if the directory was read without versions.
    pub linked: Vec<Text>,
}

/// Lists a directory. Without `versions` it needs no system call for each file.
pub fn read(path: &Path, versions: Option<VersionDetail>, precomposes: bool) -> DirectoryRead {
    let mut found = DirectoryRead {
        listing: KnownDirectory::default(),
        has_dot_git: false,
        readable: true,
        linked: Vec::new(),
    };
    let mut fill = || -> io::Result<()> {
        let directory = Directory::open(path)?;
        let names = directory.list()?;
        found.listing.files.reserve(names.count());
        for (name, kind) in names.iter() {
            if name == b".git" {
                found.has_dot_git = true;
                continue;
            }
            let stat =
                (versions.is_some() && kind.has_content()).then(|| directory.stat(name).ok()).flatten();
            found.linked.extend(stat.filter(|stat| stat.has_other_names).map(|_| name.into()));
            let version = |(stat, detail)| FileVersion::of(&stat, detail, || path::join(path, name));
            let file = kind.has_content().then(|| stat.zip(versions).map(version));
            let composed = precomposes.then(|| RepoPath::new(name).precomposed()).flatten();
            found.listing.update(
                composed.as_deref().map_or(name, RepoPath::as_bytes),
                file,
                kind.is_directory(),
            );
        }
        Ok(())
    };
    // A directory that has just been removed counts as readable and empty, since its parent reports the removal.
    let readable = fill().map_or_else(|error| crate::disk::is_absence(&error), |()| true);
    DirectoryRead { readable, ..found }
}

//! One directory as the watcher knows it.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::io;
use std::num::NonZeroU64;
use std::path::Path;

use bstr::ByteVec;
use foldhash::HashMap;
use foldhash::fast::FixedState;

use crate::disk::Stamp;
use crate::text::Text;

/// Tells one version of a file from another. `None` until the file has been looked at.
pub type Version = Option<NonZeroU64>;

pub fn version(stamp: Stamp) -> Version {
    NonZeroU64::new(FixedState::default().hash_one(stamp))
}

#[derive(Default)]
pub struct Listing {
    /// Ignored files too, so that a change of rules does not make them look new.
    pub files: HashMap<Text, Version>,
    /// Whether they are watched or not.
    pub subdirectories: BTreeSet<Text>,
    /// Watched all the same, for the tracked files under it.
    pub ignored: bool,
}

impl Listing {
    pub fn has_rules(&self) -> bool {
        self.files.contains_key(&b".gitignore"[..])
    }

    /// Notes what `name` is now, and says whether it was a file before.
    pub fn update(&mut self, name: &[u8], file: Option<Version>, is_directory: bool) -> bool {
        if is_directory {
            self.subdirectories.insert(name.into());
        } else {
            self.subdirectories.remove(name);
        }
        match file {
            Some(version) => self.files.insert(name.into(), version).is_some(),
            None => self.files.remove(name).is_some(),
        }
    }
}

pub struct Found {
    pub listing: Listing,
    pub has_dot_git: bool,
    pub readable: bool,
}

/// Without `with_versions` this needs no system call per file.
pub fn read(directory: &Path, with_versions: bool) -> Found {
    let mut found = Found { listing: Listing::default(), has_dot_git: false, readable: true };
    let mut fill = || -> io::Result<()> {
        for entry in std::fs::read_dir(directory)? {
            let entry = entry?;
            let name = Text::from(Vec::from_os_string(entry.file_name()).unwrap_or_default());
            match entry.file_type() {
                _ if &*name == b".git" => found.has_dot_git = true,
                Ok(kind) if kind.is_dir() => drop(found.listing.subdirectories.insert(name)),
                Ok(kind) if kind.is_file() || kind.is_symlink() => {
                    let metadata = with_versions.then(|| entry.metadata().ok()).flatten();
                    found
                        .listing
                        .files
                        .insert(name, metadata.and_then(|metadata| version(Stamp::from(&metadata))));
                }
                _ => {}
            }
        }
        Ok(())
    };
    // One that has just gone is reported by its parent.
    let readable = fill().map_or_else(|error| is_absence(&error), |()| true);
    Found { readable, ..found }
}

pub fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

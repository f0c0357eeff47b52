//! One directory as the watcher knows it.

use std::collections::BTreeSet;
use std::fs::Metadata;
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

    /// Notes what `name` is now, and returns its version if it was a file before.
    pub fn update(&mut self, name: &[u8], file: Option<Version>, is_directory: bool) -> Option<Version> {
        if is_directory {
            self.subdirectories.insert(name.into());
        } else {
            self.subdirectories.remove(name);
        }
        match file {
            Some(version) => self.files.insert(name.into(), version),
            None => self.files.remove(name),
        }
    }
}

pub struct Found {
    pub listing: Listing,
    pub has_dot_git: bool,
    pub readable: bool,
    /// Known only with versions.
    pub has_hard_links: bool,
}

/// Without `with_versions` this needs no system call per file.
pub fn read(directory: &Path, with_versions: bool) -> Found {
    let mut found =
        Found { listing: Listing::default(), has_dot_git: false, readable: true, has_hard_links: false };
    let mut fill = || -> io::Result<()> {
        for entry in std::fs::read_dir(directory)? {
            let entry = entry?;
            let name = Text::from(Vec::from_os_string(entry.file_name()).unwrap_or_default());
            match entry.file_type() {
                _ if &*name == b".git" => found.has_dot_git = true,
                Ok(kind) if kind.is_dir() => drop(found.listing.subdirectories.insert(name)),
                Ok(kind) if kind.is_file() || kind.is_symlink() => {
                    let metadata = with_versions.then(|| entry.metadata().ok()).flatten();
                    found.has_hard_links |= metadata.as_ref().is_some_and(has_other_names);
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
    let readable = fill().map_or_else(|error| crate::disk::is_absence(&error), |()| true);
    Found { readable, ..found }
}

/// A write to such a file gives an event for only the name that it was opened by.
#[cfg(unix)]
pub fn has_other_names(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::nlink(metadata) > 1
}

/// Stable Rust cannot tell on Windows.
#[cfg(windows)]
pub fn has_other_names(_: &Metadata) -> bool {
    false
}

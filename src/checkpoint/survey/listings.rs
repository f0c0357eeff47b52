//! What each directory holds beyond the index, kept for as long as the directory's stamp stays the same.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use foldhash::HashMap;

use crate::disk::{self, Stamp};
use crate::error::{Error, Result};
use crate::git::{Index, IndexStamp, is_git_dir, repository_at};
use crate::path;
use crate::text::Text;

#[derive(Default)]
pub struct Listing {
    /// `None` if the listing could change while the stamp does not.
    stamp: Option<Stamp>,
    pub is_unreadable: bool,
    pub is_repository: bool,
    pub has_rules: bool,
    /// The untracked ones, ignored or not.
    pub files: Vec<Text>,
    /// Without submodules.
    pub directories: Vec<Text>,
}

#[derive(Default)]
pub struct Listings {
    index: Option<IndexStamp>,
    known: HashMap<Text, Arc<Listing>>,
}

impl Listings {
    /// Takes those that can still serve, and leaves none.
    pub fn renew(&mut self, root: &Path, index: &Index) -> Self {
        let earlier = std::mem::replace(self, Self { index: Some(index.stamp.clone()), ..Self::default() });
        if earlier.index == self.index && disk::remote_file_system(root).is_none() {
            earlier
        } else {
            Self::default()
        }
    }

    pub fn keep(&mut self, directory: Text, listing: Arc<Listing>) {
        self.known.insert(directory, listing);
    }

    pub fn of(&self, root: &Path, index: &Index, directory: &Text) -> Result<Arc<Listing>> {
        let stamp = Stamp::of(&path::on_disk(root, directory));
        match self.known.get(directory) {
            Some(known) if known.stamp.is_some() && known.stamp == stamp => Ok(known.clone()),
            _ => read(root, index, directory, stamp.filter(|stamp| stamp.settled_by(SystemTime::now())))
                .map(Arc::new),
        }
    }
}

fn read(root: &Path, index: &Index, directory: &Text, stamp: Option<Stamp>) -> Result<Listing> {
    let on_disk = path::on_disk(root, directory);
    let entries = match disk::if_present(disk::entries(root, directory)) {
        Ok(entries) => entries.unwrap_or_default(),
        Err(error) if disk::is_out_of_reach(&error) => {
            return Ok(Listing { is_unreadable: true, ..Listing::default() });
        }
        Err(cause) => return Err(Error::io("list", &on_disk, &cause)),
    };
    // Where the file system ignores case, git finds these under any spelling.
    let has = |name: &[u8]| entries.iter().any(|(path, _)| path::split(path).1.eq_ignore_ascii_case(name));
    let may_be_repository =
        !directory.is_empty() && (has(b".git") || has(b"HEAD")) && index.under(directory).is_empty();
    if may_be_repository && (repository_at(&on_disk).is_some() || is_git_dir(&on_disk)) {
        return Ok(Listing { is_repository: true, ..Listing::default() });
    }
    let mut listing = Listing {
        stamp: stamp.filter(|_| !may_be_repository),
        has_rules: has(b".gitignore"),
        ..Listing::default()
    };
    let tracked = index.files_in(directory);
    for (path, kind) in entries {
        let is_tracked = tracked.contains(&*path);
        if kind.is_dir() && !(is_tracked && index.is_submodule(&path)) && path::is_safe(&path) {
            listing.directories.push(path);
        } else if (kind.is_file() || kind.is_symlink()) && !is_tracked && path::is_safe(&path) {
            listing.files.push(path);
        }
    }
    Ok(listing)
}

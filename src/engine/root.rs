//! The top of the work tree, opened for one read.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::disk::{self, Directory, FileKind, Stat};
use crate::error::{IoContext, Result};
use crate::repo_path::RepoPath;

pub struct Root {
    pub path: PathBuf,
    pub directory: Directory,
    /// False if the files' times come from another machine's clock.
    is_local: bool,
    opened: SystemTime,
}

impl Root {
    /// Blocks.
    pub fn open(path: &Path) -> Result<Self> {
        let opened = SystemTime::now();
        let directory = Directory::open(path).during("open", path)?;
        Ok(Self {
            path: path.to_owned(),
            directory,
            is_local: disk::remote_file_system(path).is_none(),
            opened,
        })
    }

    /// Whether a result can be cached under this stat: true if any later write must change the stat.
    pub fn can_remember(&self, stat: &Stat) -> bool {
        self.is_local && stat.settled_by(self.opened)
    }

    /// A file's bytes or a symlink's target. `None` if it cannot be read, or no longer has the size in `stat`.
    pub fn read(&self, path: &RepoPath, stat: &Stat) -> Option<Vec<u8>> {
        if stat.kind == FileKind::Symlink {
            return self.directory.read_link(path).ok();
        }
        let size = usize::try_from(stat.size).ok()?;
        let mut bytes = Vec::with_capacity(size + 1);
        self.directory.open_file(path).ok()?.take(stat.size + 1).read_to_end(&mut bytes).ok()?;
        (bytes.len() == size).then_some(bytes)
    }
}

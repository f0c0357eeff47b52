//! Reads a file of rules, such as `.gitignore` or `.gitattributes`. Everything here blocks.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::disk::{self, Directory};
use crate::error::{Code, Error, Result};
use crate::repo_path::RepoPath;
use crate::text::Text;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum RulesFile<T> {
    Absent,
    /// The file is unreadable or not a regular file. Git takes no rules from it, and usually warns.
    Unusable,
    Read(T),
}

impl RulesFile<Vec<u8>> {
    /// Reads a file that applies to the whole work tree, such as `info/exclude`.
    pub fn shared(file: &Path) -> Result<Self> {
        if file == Path::new("/dev/null") {
            return Ok(Self::Absent);
        }
        Self::read(disk::open_regular(file), || file.into())
    }

    /// Reads a file in the work tree. Like git, it does not follow a symlink there.
    pub fn in_tree(root: &Directory, root_path: &Path, path: &RepoPath) -> Result<Self> {
        Self::read(root.open_file(path), || path.on_disk(root_path).as_path().into())
    }

    fn read(file: io::Result<File>, name: impl Fn() -> Text) -> Result<Self> {
        let mut content = Vec::new();
        let read = file.and_then(|file| {
            let is_regular = file.metadata()?.is_file();
            file.take(if is_regular { MAX_BYTES + 1 } else { 0 })
                .read_to_end(&mut content)
                .map(|_| is_regular)
        });
        match read {
            Ok(_) if content.len() as u64 > MAX_BYTES => {
                let message = format!("{} is over the limit of 16 MiB for an ignore file.", name());
                Err(Error::new(Code::OutputLimit, message).at(name()))
            }
            Ok(true) => Ok(Self::Read(content)),
            Err(error) if disk::is_absence(&error) => Ok(Self::Absent),
            Ok(false) | Err(_) => Ok(Self::Unusable),
        }
    }
}

impl<T> RulesFile<T> {
    pub fn map<U>(self, parse: impl FnOnce(T) -> U) -> RulesFile<U> {
        match self {
            Self::Absent => RulesFile::Absent,
            Self::Unusable => RulesFile::Unusable,
            Self::Read(content) => RulesFile::Read(parse(content)),
        }
    }

    pub fn is_unusable(&self) -> bool {
        matches!(self, Self::Unusable)
    }

    pub fn into_option(self) -> Option<T> {
        if let Self::Read(content) = self { Some(content) } else { None }
    }
}

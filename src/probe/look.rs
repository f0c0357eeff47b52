//! Reads one path as it is on disk. Git's filters and index flags do not apply, and no symlink is followed.

use std::io::{self, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use gix_hash::Kind;

use super::hash_cache::{HashCache, HashedFile, cache_key};
use super::state::{PathState, Probed};
use crate::call::Call;
use crate::repo_path::RepoPath;

use crate::disk::{self, Cursor, Dir, FileKind, Stamp, Stat, permissions};
use crate::error::{Error, IoContext, Result};
use crate::git::{ContentId, Repo};
use crate::path;

/// A file up to this size is read in one go, so that it cannot shrink halfway.
const IN_MEMORY_BYTES: u64 = 16 << 20;

pub struct Probe<'a> {
    root: &'a Path,
    pub cursor: Cursor,
    kind: Kind,
    /// `None` reads every file, since a write through `mmap` can leave its stamp as it was.
    hashes: Option<&'a HashCache>,
    call: &'a Call,
    pub hashed_files: Vec<HashedFile>,
    pub files_read: usize,
}

/// A file or a symlink's target, ready to be read.
pub struct OpenedFile {
    source: Box<dyn Read>,
    pub size: u64,
    /// `None` for a symlink.
    mode: Option<u32>,
}

impl<'a> Probe<'a> {
    pub fn new(repo: &'a Repo, hashes: Option<&'a HashCache>, call: &'a Call) -> Result<Self> {
        Ok(Self { hashes, ..Self::under(&repo.root, repo.hash_kind()?, call)? })
    }

    /// A probe for any directory. It has no cache, so it reads each file that it looks at.
    pub fn under(root: &'a Path, kind: Kind, call: &'a Call) -> Result<Self> {
        Ok(Self {
            root,
            cursor: Cursor::new(root).during("open", root)?,
            kind,
            hashes: None,
            call,
            hashed_files: Vec::new(),
            files_read: 0,
        })
    }

    /// The path's state. It is `Unknown` for a device, an unreadable file, and a file of over
    /// `max_read_bytes` that the cache does not know.
    pub fn look(&mut self, path: &RepoPath, max_read_bytes: u64) -> Result<Probed> {
        self.call.check()?;
        match self.try_look(path, max_read_bytes) {
            Ok(found) => Ok(found),
            Err(error) if disk::is_absence(&error) => Ok(PathState::Absent.into()),
            Err(error) if disk::is_forbidden(&error) => Ok(PathState::Unknown.into()),
            Err(cause) => Err(self.failure("read", path, &cause)),
        }
    }

    fn try_look(&mut self, path: &RepoPath, max_read_bytes: u64) -> io::Result<Probed> {
        let (directory, name) = self.cursor.locate(path)?;
        let stat = Stat::of_entry(directory, &name)?;
        let Stat { permissions: mode, size, .. } = stat;
        let is_file = stat.kind == FileKind::File;
        if stat.kind.is_directory() {
            return Ok(PathState::Directory { mode }.into());
        }
        if !stat.kind.has_content() {
            return Ok(PathState::Unknown.into());
        }
        let stamp = Stamp::from(&stat);
        let key = cache_key(path, stamp);
        if let Some(id) = self.hashes.and_then(|hashes| hashes.get(&key)) {
            self.hashed_files.push(HashedFile { key, id, bytes_read: None });
            return Ok(Probed { state: state_of(is_file.then_some(mode), id), size });
        }
        if is_file && size > max_read_bytes {
            return Ok(Probed { state: PathState::Unknown, size });
        }
        let is_settled = stamp.settled_by(SystemTime::now());
        let opened = open(directory, &name)?;
        let found = opened.copy(self.kind, io::sink(), self.call)?;
        self.files_read += 1;
        if let Some(id) = found.state.content()
            && is_settled
            && Stat::of_entry(directory, &name).is_ok_and(|after| Stamp::from(&after) == stamp)
        {
            self.hashed_files.push(HashedFile { key, id, bytes_read: Some(size) });
        }
        Ok(found)
    }

    /// `None` if no file or symlink is there any more.
    pub fn open(&mut self, path: &RepoPath) -> Result<Option<OpenedFile>> {
        let opened = self.cursor.locate(path).and_then(|(directory, name)| open(directory, &name));
        disk::if_present(opened).map_err(|cause| self.failure("read", path, &cause))
    }

    /// The file's bytes, which are empty if there is no file. `None` if there are over `max_read_bytes`.
    pub fn read(&mut self, path: &RepoPath, max_read_bytes: u64) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match self.open(path)? {
            Some(opened) if opened.size > max_read_bytes => return Ok(None),
            Some(mut opened) => {
                opened.source.read_to_end(&mut bytes).map_err(|cause| self.failure("read", path, &cause))?
            }
            None => 0,
        };
        Ok(Some(bytes))
    }

    /// The id that LFS would give the file. `None` if it is gone or forbidden.
    pub fn lfs_id(&mut self, path: &RepoPath) -> Result<Option<ContentId>> {
        let opened = self.cursor.locate(path).and_then(|(directory, name)| open(directory, &name));
        let id = opened.and_then(|opened| ContentId::for_lfs(opened.size, opened.source, self.call));
        let id = disk::if_reachable(id).map_err(|cause| self.failure("read", path, &cause))?;
        self.call.check().map(|()| id.flatten())
    }

    pub fn failure(&self, action: &str, path: &RepoPath, cause: &io::Error) -> Error {
        let stopped = self.call.check().err();
        stopped.unwrap_or_else(|| Error::io(action, &path.on_disk(self.root), cause))
    }
}

fn state_of(mode: Option<u32>, id: ContentId) -> PathState {
    mode.map_or(PathState::Symlink { id }, |mode| PathState::File { mode, id })
}

fn open(directory: &Dir, name: &Path) -> io::Result<OpenedFile> {
    let in_memory = |bytes: Vec<u8>, mode| OpenedFile {
        size: bytes.len() as u64,
        source: Box::new(io::Cursor::new(bytes)),
        mode,
    };
    let file = match disk::open_entry(directory, name) {
        Ok(file) => file,
        Err(error) => {
            let target = directory.read_link_contents(name).map_err(|_| error)?;
            return Ok(in_memory(path::with_slashes(&target).to_vec(), None));
        }
    };
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let size = metadata.len();
    let mode = Some(permissions::mode(&metadata));
    if size > IN_MEMORY_BYTES {
        return Ok(OpenedFile { source: Box::new(file), size, mode });
    }
    let mut bytes = Vec::with_capacity(size.try_into().unwrap_or(0));
    file.take(size).read_to_end(&mut bytes)?;
    Ok(in_memory(bytes, mode))
}

impl OpenedFile {
    /// Copies the content to `target`, and returns the state that the copied bytes amount to.
    pub fn copy(self, kind: Kind, target: impl Write, call: &Call) -> io::Result<Probed> {
        let id = ContentId::of_copy(kind, self.size, self.source, target, call)?;
        let id = id.ok_or_else(|| io::Error::other("it shrank while it was being read"))?;
        Ok(Probed { state: state_of(self.mode, id), size: self.size })
    }
}

//! Reading files that an agent may have made into anything: FIFOs, symlinks, or gigabytes.

use std::path::Path;

use crate::audit::digest::{Digest, digest};
use crate::call::Call;
use crate::disk::{self, Stamp};
use crate::error::{Code, Error, IoContext, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

pub const MAX_READ_BYTES: u64 = 64 << 20;
const MAX_FILES: usize = 1_000_000;

/// `None` unless it is a regular file within the limit.
pub fn read(path: &Path, limit: u64) -> Option<Vec<u8>> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= limit)?;
    disk::read_start(path, limit).ok()
}

/// A digest of the content, the executable bit and any link target. A file that cannot be read is hashed by its stat.
pub fn digest_of(path: &Path) -> Digest {
    let target = path.read_link().map(|target| Text::from(target.as_path())).unwrap_or_default();
    let found = path.metadata().ok();
    #[cfg(unix)]
    let is_executable =
        found.as_ref().is_some_and(|found| std::os::unix::fs::MetadataExt::mode(found) & 0o111 != 0);
    #[cfg(windows)]
    let is_executable = false;
    let content = read(path, MAX_READ_BYTES).map_or_else(
        || match found {
            Some(found) if found.is_file() => {
                Stamp::of(path).map(|stamp| stamp.summary()).unwrap_or_default()
            }
            Some(found) => if found.is_dir() { "directory" } else { "special" }.into(),
            None => "nothing".into(),
        },
        |bytes| digest(&bytes),
    );
    digest(&[&target, &[0, is_executable.into()][..], content.as_bytes()].concat())
}

/// The sorted paths of all non-directories under `dir`, except what `leaves_out` picks. No symlink below `dir` is
/// followed.
pub fn walk(
    dir: &Path,
    mut leaves_out: impl FnMut(&RepoPath, bool) -> bool,
    call: &Call,
) -> Result<Vec<RepoPathBuf>> {
    let mut files = Vec::new();
    let mut pending = vec![RepoPathBuf::default()];
    while let Some(directory) = pending.pop() {
        call.check()?;
        let entries =
            disk::if_present(disk::entries(dir, &directory)).during("list", &directory.on_disk(dir))?;
        for (path, kind) in
            entries.into_iter().flatten().filter(|(path, kind)| !leaves_out(path, kind.is_directory()))
        {
            if kind.is_directory() { pending.push(path) } else { files.push(path) }
        }
        if files.len() > MAX_FILES {
            let dir = Text::from(dir);
            return Err(Error::new(
                Code::OutputLimit,
                format!("{dir} holds over {MAX_FILES} files, too many to audit."),
            )
            .at(dir));
        }
    }
    files.sort();
    Ok(files)
}

//! Reads the refs that have a file each. Blocks.

use std::io::Read;
use std::path::Path;

use super::record::{IfCertain, RefValue, Search};
use crate::disk::{self, FileKind, Stat};
use crate::git::RefName;
use crate::path;
use crate::repo_path::RepoPath;

pub fn search(dir: &Path, search: &mut Search<'_>) -> IfCertain<()> {
    let name = RepoPath::new(search.wanted).without_slash().to_owned();
    let Some(stat) = disk::if_present(Stat::of(&path::join(dir, &name))).ok()? else { return Some(()) };
    if stat.kind != FileKind::Symlink && stat.kind.is_directory() != search.is_for_prefix() {
        return Some(());
    }
    let mut pending = vec![(name, stat.kind)];
    while let Some((name, kind)) = pending.pop() {
        match kind {
            FileKind::File => read(dir, &name, search)?,
            FileKind::Directory => {
                let entries = disk::if_present(disk::entries(dir, &name)).ok()?.into_iter().flatten();
                let is_ref = |name: &[u8]| !name.starts_with(b".") && !name.ends_with(b".lock");
                pending.extend(entries.filter(|(path, _)| is_ref(path.name())));
            }
            FileKind::Symlink | FileKind::Special => return None,
        }
    }
    Some(())
}

fn read(dir: &Path, name: &[u8], search: &mut Search<'_>) -> IfCertain<()> {
    // A git for macOS may compose the names that it finds on disk.
    if cfg!(target_os = "macos") && search.is_for_prefix() && !name.is_ascii() {
        return None;
    }
    let Some(mut file) = disk::if_present(disk::open_regular(&path::join(dir, name))).ok()? else {
        return Some(());
    };
    let mut buffer = [0; 1024];
    let length = file.read(&mut buffer).ok()?;
    let line = buffer[..length].strip_suffix(b"\n")?;
    let value = match line.strip_prefix(b"ref: ") {
        Some(target) => RefValue::Symbolic(RefName::new(target)),
        None => search.value_of_hex(line)?,
    };
    search.add(name, value);
    Some(())
}

//! The refs in one directory of a repository, by value, whether loose, packed or in a reftable.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};

use super::files;
use crate::call::Call;
use crate::disk;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Isolated, RefName};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

const MAX_TABLE_BYTES: u64 = 512 << 20;

/// The value of each ref, `HEAD` included, by name.
pub type RefValues = BTreeMap<RefName, Text>;

pub fn from_files(dir: &Path, call: &Call) -> Result<RefValues> {
    // Git packs a ref before it deletes the loose file, so this order misses neither.
    let loose = loose_refs(dir, call)?;
    let mut refs = RefValues::new();
    let packed = dir.join("packed-refs");
    if packed.symlink_metadata().is_ok() {
        for line in table(&packed)?.lines().filter(|line| !matches!(line, [] | [b'#' | b'^', ..])) {
            match line.split_once_str(" ").and_then(|(id, name)| Some((name, ObjectId::from_hex(id).ok()?))) {
                // A repeated name marks the file unreadable: git's binary search could find either line.
                Some((name, id)) if !refs.contains_key(&RefName::new(name)) => {
                    refs.insert(name.into(), id.to_string().as_str().into())
                }
                _ => refs.insert(RefName::new("packed-refs"), unreadable(&packed)),
            };
        }
    }
    refs.extend(loose);
    Ok(refs)
}

fn loose_refs(dir: &Path, call: &Call) -> Result<Vec<(RefName, Text)>> {
    let loose = files::walk(&dir.join("refs"), |path, _| path.ends_with(b".lock"), call)?;
    let mut names: Vec<_> = loose.iter().map(|name| RepoPath::new(b"refs").join(name)).collect();
    names.extend(dir.join("HEAD").symlink_metadata().is_ok().then(|| "HEAD".into()));
    let values = disk::in_parallel(&names, 256, |batch| {
        call.check().map(|()| batch.iter().map(|name| value_of(&name.on_disk(dir))).collect())
    })?;
    let has_gone = |(name, value): &(RepoPathBuf, Text)| {
        value.starts_with(b"unreadable")
            && name.on_disk(dir).symlink_metadata().is_err_and(|error| disk::is_absence(&error))
    };
    Ok(names
        .into_iter()
        .zip(values)
        .filter(|found| !has_gone(found))
        .map(|(name, value)| (RefName::new(name), value))
        .collect())
}

fn value_of(file: &Path) -> Text {
    let link = file
        .read_link()
        .ok()
        .map(|target| Text::from(target.as_path()))
        .filter(|target| target.starts_with(b"refs/"));
    let content = files::read(file, 8192).unwrap_or_default();
    match (link.as_deref().or(content.strip_prefix(b"ref:")), ObjectId::from_hex(content.trim_end())) {
        (Some(target), _) => [b"ref: ", target.trim()].concat().into(),
        (None, Ok(id)) => id.to_string().as_str().into(),
        (None, Err(_)) => unreadable(file),
    }
}

fn unreadable(file: &Path) -> Text {
    format!("unreadable: {}", files::digest_of(file)).as_str().into()
}

fn table(file: &Path) -> Result<Vec<u8>> {
    files::read(file, MAX_TABLE_BYTES).ok_or_else(|| {
        let message =
            format!("{} holds refs, but is missing, no regular file, or over 512 MiB.", Text::from(file));
        Error::new(Code::Io, message).at(file)
    })
}

/// Has git read a copy of the tables in an empty repository, so that it never opens the audited one.
pub fn from_reftable(dir: &Path, kind: Kind, git: &Isolated, call: &Call) -> Result<RefValues> {
    let objects = git.scratch.directory()?;
    let stand_in = git.stand_in(objects.path(), kind, true)?;
    let source = dir.join("reftable");
    let copy = stand_in.git_dir().join("reftable");
    fs::create_dir(&copy).during("create", &copy)?;
    let list = table(&source.join("tables.list"))?;
    for name in list.lines().map(RepoPath::new).filter(|name| name.is_safe() && !name.contains(&b'/')) {
        fs::write(name.on_disk(&copy), table(&name.on_disk(&source))?).during("write to", &copy)?;
    }
    fs::write(copy.join("tables.list"), &list).during("write to", &copy)?;
    Ok(stand_in.refs(call)?.into_iter().collect())
}

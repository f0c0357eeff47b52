//! Stores loose objects, in this process unless the config asks for more. Everything here blocks.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;
use std::time::SystemTime;

use bstr::ByteSlice;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use gix_hash::{Kind, ObjectId};

use super::format::{encode_tree, object_header, object_id};
use super::read::Objects;
use crate::call::{Call, lock};
use crate::disk;
use crate::error::{IoContext, Result};
use crate::git::{Blob, KnownTrees, Mode, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// The settings that change how git stores an object.
const LEFT_TO_GIT: [&str; 4] =
    ["core.sharedrepository", "core.fsync", "core.fsyncobjectfiles", "extensions.compatobjectformat"];

/// An object's type, by its name and by its number in a pack.
type ObjectType = (&'static str, u8);
const COMMIT: ObjectType = ("commit", 1);
const TREE: ObjectType = ("tree", 2);
const BLOB: ObjectType = ("blob", 3);

/// An object is sure to be stored only after `flush`.
pub struct ObjectWriter<'a> {
    repo: &'a Repo,
    pub kind: Kind,
    /// The objects that git is to store, each as a pack holds it. `None` if they are written here.
    for_git: Option<Mutex<Vec<Vec<u8>>>>,
    call: &'a Call,
}

/// A path with its new file, or `None` if it goes.
type TreeChange<'a> = (&'a RepoPath, Option<Blob>);

impl Repo {
    pub fn object_writer<'a>(&'a self, call: &'a Call) -> Result<ObjectWriter<'a>> {
        let config = self.config(call)?;
        let for_git = LEFT_TO_GIT.iter().any(|key| config.has(key)).then(Mutex::default);
        Ok(ObjectWriter { repo: self, kind: self.hash_kind()?, for_git, call })
    }
}

impl ObjectWriter<'_> {
    pub fn blob(&self, mode: Mode, bytes: &[u8]) -> Result<Blob> {
        Ok(Blob { mode, id: self.write(BLOB, bytes)? })
    }

    pub(in crate::git) fn commit(&self, content: &[u8]) -> Result<ObjectId> {
        self.write(COMMIT, content)
    }

    /// Stores the tree `base` with `changes`, each of which replaces whatever is in its way. Gives each tree that it
    /// stored by its directory, and the root's in any case.
    pub fn trees(&self, base: ObjectId, changes: &BTreeMap<RepoPathBuf, Option<Blob>>) -> Result<KnownTrees> {
        let changes: Vec<_> = changes.iter().map(|(path, blob)| (&**path, *blob)).collect();
        let mut trees = KnownTrees::default();
        self.edit_tree(&self.repo.objects(self.call), RepoPath::ROOT, base, &changes, &mut trees)?;
        Ok(trees)
    }

    /// `None` if nothing is left in a directory below the root.
    fn edit_tree(
        &self,
        objects: &Objects<'_>,
        directory: &RepoPath,
        base: ObjectId,
        changes: &[TreeChange<'_>],
        trees: &mut KnownTrees,
    ) -> Result<Option<ObjectId>> {
        // With a "/" after each directory's name, the names sort as a tree's entries do.
        let mut entries = BTreeMap::new();
        for entry in objects.tree(&base)? {
            entries.insert(
                entry.path.with_slash_if(entry.mode == Mode::TREE),
                Blob { mode: entry.mode, id: entry.id },
            );
        }
        let start = directory.as_prefix().len();
        let name_end =
            |path: &RepoPath| path[start..].find_byte(b'/').map_or(path.len(), |slash| start + slash + 1);
        for group in
            changes.chunk_by(|(left, _), (right, _)| left[..name_end(left)] == right[..name_end(right)])
        {
            let (path, blob) = group[0];
            let path = path.first_bytes(name_end(path));
            let name = RepoPath::new(&path[start..]);
            let old = entries.remove(name).map_or(self.kind.empty_tree(), |old| old.id);
            let new = match path.strip_slash() {
                Some(child) => {
                    self.edit_tree(objects, child, old, group, trees)?.map(|id| Blob { mode: Mode::TREE, id })
                }
                None => blob,
            };
            if let Some(new) = new {
                entries.remove(&name.without_slash().with_slash_if(new.mode != Mode::TREE));
                entries.insert(name.into(), new);
            }
        }
        if entries.is_empty() && !directory.is_empty() {
            return Ok(None);
        }
        let listed =
            entries.iter().map(|(name, blob)| (name.without_slash().as_bytes(), blob.mode.0, blob.id));
        let id = self.write(TREE, &encode_tree(listed))?;
        trees.insert(directory.into(), id);
        Ok(Some(id))
    }

    fn write(&self, (name, number): ObjectType, content: &[u8]) -> Result<ObjectId> {
        self.call.check()?;
        let store = self.repo.common_dir.join("objects");
        let random = disk::random_name()?;
        let write = || {
            let id = object_id(self.kind, name, content)?;
            match &self.for_git {
                Some(pack) => {
                    let packed = deflate(pack_header(number, content.len()), &[content])?;
                    lock(pack).push(packed);
                }
                None => write_loose(
                    &store,
                    &id,
                    [object_header(name, content.len() as u64).as_bytes(), content],
                    &random,
                )?,
            }
            Ok(id)
        };
        write().during("store an object in", &store)
    }

    pub fn flush(&self) -> Result<()> {
        let objects = self.for_git.as_ref().map(|pack| std::mem::take(&mut *lock(pack))).unwrap_or_default();
        if objects.is_empty() {
            return Ok(());
        }
        let pack = || {
            let count = u32::try_from(objects.len()).map_err(io::Error::other)?;
            let mut pack = [&b"PACK\0\0\0\x02"[..], &count.to_be_bytes(), &objects.concat()].concat();
            let mut checksum = gix_hash::hasher(self.kind);
            checksum.update(&pack);
            pack.extend(
                checksum.try_finalize().map_err(|cause| io::Error::other(cause.to_string()))?.as_bytes(),
            );
            Ok(pack)
        };
        let pack = pack().during("store objects in", &self.repo.common_dir)?;
        self.repo.without_hooks(&["unpack-objects", "-q"], self.call)?.input(pack).network_timeout().run()
    }
}

fn write_loose(store: &Path, id: &ObjectId, pieces: [&[u8]; 2], random: &str) -> io::Result<()> {
    let hex = id.to_string();
    let folder = store.join(&hex[..2]);
    let file = folder.join(&hex[2..]);
    // A new time keeps `git gc` from pruning an old copy that nothing refers to yet.
    let is_sound = |found: &File| found.metadata().is_ok_and(|metadata| metadata.len() > 0);
    if disk::open_regular(&file)
        .is_ok_and(|found| is_sound(&found) && found.set_modified(SystemTime::now()).is_ok())
    {
        return Ok(());
    }
    // Git knows this prefix, and prunes such a file if a kill leaves it.
    let incoming = folder.join(format!("tmp_obj_{random}"));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o444);
    options.write(true).create_new(true);
    let out = options
        .open(&incoming)
        .or_else(|_| fs::create_dir_all(&folder).and_then(|()| options.open(&incoming)))?;
    let stored = deflate(out, &pieces).map(drop).and_then(|()| disk::rename(&incoming, &file));
    stored.or_else(|error| {
        let _ = disk::remove_file(&incoming);
        // Windows does not replace a read-only file, such as git's own copy of the object.
        if disk::is_in_use(&error) && file.exists() { Ok(()) } else { Err(error) }
    })
}

fn deflate<W: Write>(out: W, pieces: &[&[u8]]) -> io::Result<W> {
    let mut encoder = ZlibEncoder::new(out, Compression::fast());
    pieces.iter().try_for_each(|piece| encoder.write_all(piece))?;
    encoder.finish()
}

/// The type and the size's lowest four bits, then seven bits to a byte. The top bit says that another byte follows.
fn pack_header(type_number: u8, size: usize) -> Vec<u8> {
    let mut header = vec![type_number << 4 | size.to_le_bytes()[0] & 0x0F];
    let mut rest = size >> 4;
    while rest > 0 {
        let last = header.len() - 1;
        header[last] |= 0x80;
        header.push(rest.to_le_bytes()[0] & 0x7F);
        rest >>= 7;
    }
    header
}

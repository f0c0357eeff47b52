//! Reads objects in this process, where starting git would cost more than the answer. Everything here blocks.
//!
//! Any failure is `None`, and the caller asks git. Replace refs apply only if they are handed in.

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bstr::ByteSlice;
use foldhash::HashMap;
use gix_hash::{ObjectId, oid};
use gix_object::{CommitRefIter, Find, Kind, TreeRefIter};
use gix_odb::Header;
use gix_odb::pack::cache::lru::MemoryCappedHashmap;
use gix_zlib::{Inflate, Status};

use super::trees::TreeEntry;
use crate::disk::{self, Directory};
use crate::git::refs::IfCertain;
use crate::git::{Blob, Mode, Repo};

const MAX_OBJECT_BYTES: usize = 64 << 20;
const DELTA_CACHE_BYTES: usize = 8 << 20;
/// Most loose commits and trees are smaller.
const LOOSE_START_BYTES: usize = 4096;
/// After this many objects in a row that were not loose, the rest are looked for in the packs first.
const MAX_LOOSE_MISSES: usize = 16;
const MAX_REPLACEMENT_DEPTH: usize = 5;

/// A reader of objects. Keep it only briefly: it maps the packs, which on Windows keeps `git gc` from deleting them.
pub struct LocalObjects<'a> {
    repo: &'a Repo,
    handle: OnceCell<Option<gix_odb::Handle>>,
    /// The store and its alternates.
    directories: OnceCell<Vec<Directory>>,
    inflate: OnceCell<RefCell<Inflate>>,
    loose_misses: Cell<usize>,
    /// The object to read in place of each of these.
    pub(super) replacements: HashMap<ObjectId, ObjectId>,
}

impl Repo {
    pub fn local_objects(&self) -> LocalObjects<'_> {
        LocalObjects {
            repo: self,
            handle: OnceCell::new(),
            directories: OnceCell::new(),
            inflate: OnceCell::new(),
            loose_misses: Cell::new(0),
            replacements: HashMap::default(),
        }
    }
}

impl LocalObjects<'_> {
    fn open(&self) -> Option<gix_odb::Handle> {
        let Repo { common_dir, root, object_hash, .. } = self.repo;
        // A mapped file that goes stale on a network file system would crash the host process.
        disk::remote_file_system(common_dir).is_none().then_some(())?;
        let options = gix_odb::store::init::Options {
            alloc_limit_bytes: Some(MAX_OBJECT_BYTES),
            current_dir: Some(root.clone()),
            ..Default::default()
        };
        let handle = gix_odb::at_opts(common_dir.join("objects"), (*object_hash)?, None, options).ok()?;
        Some(handle.with_pack_cache(|| Box::new(MemoryCappedHashmap::new(DELTA_CACHE_BYTES))))
    }

    /// A damaged pack can make the library panic, and git gives the better error for that.
    fn with<T>(&self, read: impl FnOnce(&gix_odb::Handle) -> Option<T>) -> Option<T> {
        catch_unwind(AssertUnwindSafe(|| read(self.handle.get_or_init(|| self.open()).as_ref()?))).ok()?
    }

    fn stored_id<'i>(&'i self, id: &'i oid) -> Option<&'i oid> {
        let mut chain = std::iter::successors(Some(id), |id| self.replacements.get(*id).map(|id| &**id));
        let last = chain.by_ref().take(MAX_REPLACEMENT_DEPTH).last();
        last.filter(|_| chain.next().is_none())
    }

    pub(in crate::git) fn object(&self, id: &oid) -> Option<(Kind, Vec<u8>)> {
        let id = self.stored_id(id)?;
        if id == id.kind().empty_tree() {
            return Some((Kind::Tree, Vec::new()));
        }
        // New objects are loose, so many reads never have to open the packs.
        if self.loose_misses.get() < MAX_LOOSE_MISSES {
            let loose = self.loose_object(id);
            self.loose_misses.update(|misses| if loose.is_some() { 0 } else { misses + 1 });
            if loose.is_some() {
                return loose;
            }
        }
        self.with(|handle| {
            let mut bytes = Vec::new();
            let (kind, length) = handle.try_find(id, &mut bytes).ok()?.map(|it| (it.kind, it.data.len()))?;
            (length == bytes.len()).then_some((kind, bytes))
        })
    }

    pub(in crate::git) fn read(&self, id: &oid, kind: Kind) -> Option<Vec<u8>> {
        self.object(id).filter(|(found, _)| *found == kind).map(|(_, bytes)| bytes)
    }

    pub fn blob(&self, id: &oid) -> Option<Vec<u8>> {
        if self.stored_id(id)? == id.kind().empty_blob() {
            Some(Vec::new())
        } else {
            self.read(id, Kind::Blob)
        }
    }

    /// False where only git may read the objects.
    pub(super) fn is_readable(&self) -> bool {
        self.with(|_| Some(())).is_some()
    }

    /// The one object whose id starts with these hex digits.
    pub(in crate::git) fn complete(&self, prefix: &[u8]) -> Option<ObjectId> {
        let prefix = gix_hash::Prefix::from_hex(str::from_utf8(prefix).ok()?).ok()?;
        self.with(|handle| handle.lookup_prefix(prefix, None).ok()??.ok())
    }

    pub fn size(&self, id: &oid) -> Option<u64> {
        let id = self.stored_id(id)?;
        let loose_size = self.open_loose(id).and_then(|file| self.loose_header(&read_up_to(&file, 512)?));
        loose_size
            .map(|(_, size, _)| size)
            .or_else(|| self.with(|handle| Some(handle.try_header(id).ok()??.size())))
    }

    /// gix maps each loose file and makes a new decompressor for it, which takes several times as long as this.
    fn loose_object(&self, id: &oid) -> Option<(Kind, Vec<u8>)> {
        let file = self.open_loose(id)?;
        let mut compressed = read_up_to(&file, LOOSE_START_BYTES)?;
        let (kind, size, header_bytes) = self.loose_header(&compressed)?;
        let length = usize::try_from(size).ok().filter(|size| *size <= MAX_OBJECT_BYTES)? + header_bytes;
        if compressed.len() == LOOSE_START_BYTES {
            file.take(2 * size).read_to_end(&mut compressed).ok()?;
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length).ok()?;
        bytes.resize(length, 0);
        (self.inflate(&compressed, &mut bytes)? == (Status::StreamEnd, length)).then_some(())?;
        bytes.drain(..header_bytes);
        Some((kind, bytes))
    }

    /// The object's kind and size, and the length of the header itself.
    fn loose_header(&self, compressed: &[u8]) -> Option<(Kind, u64, usize)> {
        let mut header = [0; 32];
        let (_, written) = self.inflate(compressed, &mut header)?;
        gix_object::decode::loose_header(&header[..written]).ok()
    }

    fn inflate(&self, compressed: &[u8], output: &mut [u8]) -> Option<(Status, usize)> {
        let mut inflate = self.inflate.get_or_init(RefCell::default).borrow_mut();
        inflate.reset();
        inflate.prefix(compressed, output).ok().map(|(status, _, written)| (status, written))
    }

    fn open_loose(&self, id: &oid) -> Option<File> {
        let directories = self.directories.get_or_init(|| {
            let own = self.repo.common_dir.join("objects");
            let alternates = gix_odb::alternate::resolve(own.clone(), &self.repo.root).unwrap_or_default();
            alternates.iter().chain([&own]).filter_map(|store| Directory::open(store).ok()).collect()
        });
        let mut name = id.to_string();
        name.insert(2, '/');
        directories.iter().find_map(|store| store.open_file(name.as_bytes()).ok())
    }

    pub fn tree_of_commit(&self, id: &oid) -> Option<ObjectId> {
        CommitRefIter::from_bytes(&self.read(id, Kind::Commit)?, id.kind()).tree_id().ok()
    }

    /// One tree's own entries. Each path is a single name, and each mode is normalized to one of git's five.
    pub fn tree(&self, id: &oid) -> Option<Vec<TreeEntry>> {
        let bytes = self.read(id, Kind::Tree)?;
        let entries = parse_entries(&bytes, id.kind())?.into_iter();
        Some(entries.map(|(name, blob)| TreeEntry::new(name.into(), blob)).collect())
    }

    /// What a tree has at `path`, if anything.
    pub fn entry_at(&self, tree: ObjectId, path: &[u8]) -> IfCertain<Option<Blob>> {
        let mut found = Some(Blob { mode: Mode::TREE, id: tree });
        for wanted in path.split_str("/") {
            let Some(Blob { mode: Mode::TREE, id }) = found else { return Some(None) };
            let bytes = self.read(&id, Kind::Tree)?;
            found = parse_entries(&bytes, id.kind())?
                .iter()
                .find(|(name, _)| *name == wanted)
                .map(|entry| entry.1);
        }
        Some(found)
    }
}

/// The name, the mode and the object of each entry of a tree.
pub(super) fn parse_entries(tree: &[u8], hash: gix_hash::Kind) -> Option<Vec<(&[u8], Blob)>> {
    let entries = TreeRefIter::from_bytes(tree, hash).map(|entry| {
        let entry = entry.ok().filter(|entry| !entry.filename.is_empty())?;
        Some((&**entry.filename, Blob { mode: Mode(entry.mode.kind() as u32), id: entry.oid.to_owned() }))
    });
    entries.collect()
}

/// The result of one system call.
fn read_up_to(mut file: &File, limit: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; limit];
    let length = file.read(&mut bytes).ok()?;
    bytes.truncate(length);
    Some(bytes)
}

//! Reads objects in this process, where starting git would cost more than the answer. Everything here blocks.
//!
//! Any failure is `None`, and the caller asks git. Replace refs are not applied.

use std::cell::{OnceCell, RefCell};
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};

use gix_hash::{ObjectId, oid};
use gix_object::{CommitRefIter, Find, Kind, TreeRefIter};
use gix_odb::Header;
use gix_zlib::Inflate;

use super::trees::TreeEntry;
use crate::disk::{self, Directory};
use crate::git::{Mode, Repo};

const MAX_OBJECT_BYTES: usize = 64 << 20;

/// A reader of objects. Keep it only briefly: it maps the packs, which on Windows keeps `git gc` from deleting them.
pub struct LocalObjects<'a> {
    repo: &'a Repo,
    handle: OnceCell<Option<gix_odb::Handle>>,
    /// The store and its alternates.
    directories: OnceCell<Vec<Directory>>,
    inflate: OnceCell<RefCell<Inflate>>,
}

impl Repo {
    pub fn local_objects(&self) -> LocalObjects<'_> {
        LocalObjects {
            repo: self,
            handle: OnceCell::new(),
            directories: OnceCell::new(),
            inflate: OnceCell::new(),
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
        gix_odb::at_opts(common_dir.join("objects"), (*object_hash)?, None, options).ok()
    }

    /// A damaged pack can make the library panic, and git gives the better error for that.
    fn with<T>(&self, read: impl FnOnce(&gix_odb::Handle) -> Option<T>) -> Option<T> {
        catch_unwind(AssertUnwindSafe(|| read(self.handle.get_or_init(|| self.open()).as_ref()?))).ok()?
    }

    fn read(&self, id: &oid, kind: Kind) -> Option<Vec<u8>> {
        self.with(|handle| {
            let mut buffer = Vec::new();
            let object = handle.try_find(id, &mut buffer).ok()??;
            (object.kind == kind).then(|| object.data.to_vec())
        })
    }

    pub fn blob(&self, id: &oid) -> Option<Vec<u8>> {
        if id == id.kind().empty_blob() { Some(Vec::new()) } else { self.read(id, Kind::Blob) }
    }

    /// False where only git may read the objects.
    pub(super) fn is_readable(&self) -> bool {
        self.with(|_| Some(())).is_some()
    }

    /// The one object whose id starts with these hex digits.
    pub(super) fn complete(&self, prefix: &[u8]) -> Option<ObjectId> {
        let prefix = gix_hash::Prefix::from_hex(str::from_utf8(prefix).ok()?).ok()?;
        self.with(|handle| handle.lookup_prefix(prefix, None).ok()??.ok())
    }

    pub fn size(&self, id: &oid) -> Option<u64> {
        self.loose_size(id).or_else(|| self.with(|handle| Some(handle.try_header(id).ok()??.size())))
    }

    /// Reads a loose object's size from its header. gix maps the file and makes a new decompressor for each,
    /// which takes several times as long.
    fn loose_size(&self, id: &oid) -> Option<u64> {
        let directories = self.directories.get_or_init(|| {
            let own = self.repo.common_dir.join("objects");
            let alternates = gix_odb::alternate::resolve(own.clone(), &self.repo.root).unwrap_or_default();
            alternates.iter().chain([&own]).filter_map(|store| Directory::open(store).ok()).collect()
        });
        let mut name = id.to_string();
        name.insert(2, '/');
        let mut file = directories.iter().find_map(|store| store.open_file(name.as_bytes()).ok())?;
        let mut compressed = [0; 512];
        let length = file.read(&mut compressed).ok()?;
        let mut header = [0; 32];
        let mut inflate = self.inflate.get_or_init(RefCell::default).borrow_mut();
        inflate.reset();
        let (_, _, written) = inflate.prefix(&compressed[..length], &mut header).ok()?;
        Some(gix_object::decode::loose_header(&header[..written]).ok()?.1)
    }

    pub fn tree_of_commit(&self, id: &oid) -> Option<ObjectId> {
        CommitRefIter::from_bytes(&self.read(id, Kind::Commit)?, id.kind()).tree_id().ok()
    }

    /// One tree's own entries. Each path is a single name, and each mode is normalized to one of git's five.
    pub fn tree(&self, id: &oid) -> Option<Vec<TreeEntry>> {
        if id == id.kind().empty_tree() {
            return Some(Vec::new());
        }
        let bytes = self.read(id, Kind::Tree)?;
        let entries = TreeRefIter::from_bytes(&bytes, id.kind()).map(|entry| {
            let entry = entry.ok()?;
            let mode = Mode(entry.mode.kind() as u32);
            Some(TreeEntry { path: (&**entry.filename).into(), mode, id: entry.oid.to_owned() })
        });
        entries.collect()
    }
}

//! The folder that holds checkpoints. `docs/formats.md` describes it. Everything here blocks.

mod inventory;
mod owner;
pub mod pins;
mod record;
mod room;
mod verify;

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use self::inventory::Inventory;
pub use self::record::{Checkpoint, Record, chunks, damaged, timestamp};
use crate::call::Call;
use crate::disk::{self, FileLock, Stamp, permissions};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::ContentId;
use crate::text::Text;
use crate::wire;

pub const VERSION: u64 = 2;
const FORMAT: &str = "format";
const LOCK: &str = "lock";
/// Whatever is being written. One name is enough, since only the lock's holder writes.
const INCOMING: &str = "incoming";
const RECORDS: &str = "checkpoints";
const OBJECTS: &str = "objects";

pub struct Store {
    pub dir: PathBuf,
    pub max_bytes: u64,
    /// The checkpoints that `list` last gave, each with the stamp of its record.
    listed: Mutex<HashMap<String, (Stamp, Arc<Checkpoint>)>>,
    /// The stamp that each object had when its content was found to match its id.
    verified: Mutex<HashMap<ContentId, Stamp>>,
    /// `None` before the first removal, and after one that failed.
    inventory: Mutex<Option<Inventory>>,
}

#[derive(Serialize, Deserialize)]
pub struct Format {
    version: u64,
    #[serde(default)]
    pub id: String,
}

/// The store, locked against every other process and thread.
pub struct Session<'a> {
    pub store: &'a Store,
    call: &'a Call,
    format: Format,
    lock: FileLock,
    /// `None` if it must be worked out again.
    ledger: Option<Ledger>,
    /// The checkpoints and the objects that must not make room, because this session needs them.
    pub spared_checkpoints: Vec<String>,
    pub spared_objects: HashSet<ContentId>,
    /// The commits that checkpoints still build on, if a removal may have left a pin that none needs.
    bases_left: Option<HashSet<ContentId>>,
}

#[derive(Clone, Copy)]
struct Ledger {
    next_number: u64,
    /// Raised before each write, so a crash can leave it too high but never too low.
    used_bytes: u64,
}

impl Store {
    pub fn new(dir: PathBuf, max_bytes: u64) -> Self {
        Self {
            dir,
            max_bytes,
            listed: Mutex::default(),
            verified: Mutex::default(),
            inventory: Mutex::default(),
        }
    }

    /// `None` if the `format` file has yet to be written, or to be written again.
    pub fn check(&self) -> Result<Option<Format>> {
        let file = self.dir.join(FORMAT);
        let dir = Text::from(self.dir.as_path());
        let refuse = |code, cause: &str| Err(Error::new(code, format!("{dir} {cause}")).at(dir.clone()));
        if let Some(bytes) = disk::if_present(disk::read_start(&file, 1 << 16)).during("read", &file)? {
            return match serde_json::from_slice(&bytes) {
                Ok(format @ Format { version: 1..=VERSION, .. }) if is_name(&format.id) => Ok(Some(format)),
                Ok(Format { version, .. }) if version > VERSION => {
                    Err(Error::newer_format(format!("The checkpoint store {dir}"), version, VERSION).at(dir))
                }
                _ if self.is_recognizable()? => Ok(None),
                _ => refuse(
                    Code::Unsupported,
                    "has a \"format\" file that is damaged, or not gitkeel's. Move the folder away, or pass another `dir`.",
                ),
            };
        }
        let is_ours = |name: &Text| [FORMAT, LOCK, INCOMING].iter().any(|ours| ours.as_bytes() == &**name);
        if self.dir.is_file() || disk::list(&self.dir, b"")?.iter().any(|(name, _)| !is_ours(name)) {
            // Another process may have made the store just now.
            if file.exists() {
                return self.check();
            }
            if !self.is_recognizable()? {
                let cause = "holds other files. Give the store an empty `dir` of its own.";
                return refuse(Code::InvalidArgument, cause);
            }
        }
        Ok(None)
    }

    /// Whether the folder is a store of a known version, going by all but its `format` file.
    fn is_recognizable(&self) -> Result<bool> {
        if !([LOCK, RECORDS, OBJECTS].iter().all(|name| self.dir.join(name).exists())) {
            return Ok(false);
        }
        let ids = self.ids()?;
        Ok(ids.is_empty() || ids.iter().any(|id| self.record(id).is_ok()))
    }

    /// Makes the store's folder if need be, and gives the file to lock.
    pub fn prepare(&self) -> Result<PathBuf> {
        if self.check()?.is_none() {
            let make = || {
                permissions::create_private_directory(&self.dir)?;
                let opened = cap_std::fs::Dir::open_ambient_dir(&self.dir, cap_std::ambient_authority())?;
                permissions::set_mode(&opened, Path::new("."), permissions::PRIVATE_DIRECTORY)
            };
            make().during("create", &self.dir)?;
        }
        Ok(self.dir.join(LOCK))
    }

    pub fn session<'a>(&'a self, lock: FileLock, call: &'a Call) -> Result<Session<'a>> {
        disk::if_present(disk::remove_file(self.dir.join(INCOMING))).during("clean up", &self.dir)?;
        let format = self.check()?.map_or_else(|| self.write_format(disk::random_name()?), Ok)?;
        for folder in [RECORDS, OBJECTS].map(|name| self.dir.join(name)) {
            permissions::create_private_directory(&folder).during("create", &folder)?;
        }
        let ledger = Ledger::read(lock.file());
        Ok(Session {
            store: self,
            call,
            format,
            lock,
            ledger,
            spared_checkpoints: Vec::new(),
            spared_objects: HashSet::default(),
            bases_left: None,
        })
    }

    fn write_format(&self, id: String) -> Result<Format> {
        let format = Format { version: VERSION, id };
        self.put(|file| {
            file.write_all(&wire::to_json(&format))?;
            file.sync_data().map(|()| (self.dir.join(FORMAT), ()))
        })?;
        Ok(format)
    }

    /// Has `write` fill a file and name it. It appears whole, or not at all.
    fn put<T>(&self, write: impl FnOnce(&mut File) -> io::Result<(PathBuf, T)>) -> Result<T> {
        let incoming = self.dir.join(INCOMING);
        let put = || {
            let (path, value) = write(&mut permissions::private_file().create_new(true).open(&incoming)?)?;
            disk::rename(&incoming, path).map(|()| value)
        };
        put().inspect_err(|_| drop(disk::remove_file(&incoming))).during("write to", &self.dir)
    }

    pub fn objects_folder(&self) -> PathBuf {
        self.dir.join(OBJECTS)
    }

    pub fn object(&self, id: ContentId) -> PathBuf {
        self.objects_folder().join(id.to_string())
    }

    pub fn object_size(&self, id: ContentId) -> Option<u64> {
        self.object(id).symlink_metadata().ok().map(|metadata| metadata.len())
    }
}

impl Session<'_> {
    /// Has `write` fill an object and give its id. The caller has reserved the room.
    pub fn put_object<T>(
        &mut self,
        write: impl FnOnce(&mut File) -> io::Result<(ContentId, T)>,
    ) -> Result<T> {
        let (id, value) =
            self.store.put(|file| write(file).map(|(id, value)| (self.store.object(id), (id, value))))?;
        self.spared_objects.insert(id);
        Ok(value)
    }

    /// Waits until these objects and this record would survive a power cut.
    pub fn flush(&self, objects: &[ContentId], checkpoint: &str) -> Result<()> {
        let mut files: Vec<_> = objects.iter().map(|id| self.store.object(*id)).collect();
        files.push(self.store.record_file(checkpoint));
        disk::flush(&files, &[OBJECTS, RECORDS].map(|name| self.store.dir.join(name)), self.call)
    }

    fn set_ledger(&mut self, ledger: Ledger) -> Result<()> {
        self.ledger = Some(ledger);
        ledger.write(self.lock.file()).during("write to", &self.store.dir)
    }
}

/// It lives in the lock file and is rewritten in place, which works on a full disk too.
impl Ledger {
    fn read(mut file: &File) -> Option<Self> {
        let mut text = String::new();
        file.read_to_string(&mut text).ok()?;
        let (next_number, used_bytes) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Self { next_number: next_number.parse().ok()?, used_bytes: used_bytes.parse().ok()? })
    }

    fn write(self, mut file: &File) -> io::Result<()> {
        file.rewind()?;
        file.write_all(format!("{:020} {:020}\n", self.next_number, self.used_bytes).as_bytes())
    }
}

/// Safe as a file name and in a ref.
fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
}

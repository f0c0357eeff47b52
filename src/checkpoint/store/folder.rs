//! A store's folder: where each file is, and the reads that need no lock. Everything here blocks.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::counters::Counters;
use super::record::{Checkpoint, CheckpointRecord, VERSION, damaged, is_name, number_of};
use crate::call::{Call, lock};
use crate::disk::{self, Directory, Stamp, permissions};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::ContentId;
use crate::repo_path::RepoPath;
use crate::text::Text;
use crate::{wire, write};

pub const FORMAT: &str = "format";
pub const LOCK: &str = "lock";
/// The temporary name of the file that is being written. One is enough, since only the lock's holder writes.
pub const INCOMING: &str = "incoming";
pub const RECORDS: &str = "checkpoints";
pub const OBJECTS: &str = "objects";

pub struct Store {
    pub dir: PathBuf,
    pub max_bytes: u64,
    /// The checkpoints that `list` last gave, each with the stamp of its record.
    listed: Mutex<HashMap<String, (Stamp, Arc<Checkpoint>)>>,
    /// The stamp that each object had when its content was found to match its id.
    pub(super) verified: Mutex<HashMap<ContentId, Stamp>>,
}

#[derive(Serialize, Deserialize)]
pub struct Format {
    pub(super) version: u64,
    #[serde(default)]
    pub id: String,
}

impl Store {
    pub fn new(dir: PathBuf, max_bytes: u64) -> Self {
        Self { dir, max_bytes, listed: Mutex::default(), verified: Mutex::default() }
    }

    /// The size that the last writer counted, which is never too low.
    pub fn counted_bytes(&self) -> u64 {
        let counters = File::open(self.dir.join(LOCK)).ok().and_then(|file| Counters::read(&file));
        counters.map_or(0, |counters| counters.used_bytes)
    }

    /// Fails unless the folder is missing, empty or a store that this release reads. `None` if its `format`
    /// file has yet to be written, or is damaged and must be written again.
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
        let is_ours = |name: &RepoPath| {
            [FORMAT, LOCK, INCOMING, write::HOME].iter().any(|ours| ours.as_bytes() == name.as_bytes())
        };
        if self.dir.is_file() || disk::list(&self.dir, RepoPath::ROOT)?.iter().any(|(name, _)| !is_ours(name))
        {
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
                let opened = disk::open_dir(&self.dir)?;
                permissions::set_mode(&opened, Path::new("."), permissions::PRIVATE_DIRECTORY)
            };
            make().during("create", &self.dir)?;
        }
        Ok(self.dir.join(LOCK))
    }

    pub(super) fn write_format(&self, id: String) -> Result<Format> {
        let format = Format { version: VERSION, id };
        self.put(|file| {
            file.write_all(&wire::to_json(&format))?;
            disk::flush_file(file).map(|()| (self.dir.join(FORMAT), ()))
        })?;
        Ok(format)
    }

    /// Has `write` fill a file and return its path. The file appears there whole, or not at all.
    pub(super) fn put<T>(&self, write: impl FnOnce(&mut File) -> io::Result<(PathBuf, T)>) -> Result<T> {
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

    pub(super) fn record_file(&self, id: &str) -> PathBuf {
        self.dir.join(RECORDS).join(id)
    }

    /// The checkpoints' ids, oldest first.
    pub(super) fn ids(&self) -> Result<Vec<String>> {
        let folder = self.dir.join(RECORDS);
        let mut ids = Vec::new();
        for entry in disk::if_present(folder.read_dir()).during("list", &folder)?.into_iter().flatten() {
            let name = entry.during("list", &folder)?.file_name().into_string().ok();
            ids.extend(name.filter(|name| number_of(name).is_some()));
        }
        ids.sort_by_cached_key(|id| number_of(id));
        Ok(ids)
    }

    pub fn not_found(id: &str) -> Error {
        let message = format!(
            "There is no checkpoint {id:?}. It may have been removed, or have made room for newer ones."
        );
        Error::new(Code::CheckpointNotFound, message)
    }

    /// `None` if the record is damaged.
    pub(super) fn try_record(&self, id: &str) -> Result<Option<CheckpointRecord>> {
        let file = self.record_file(id);
        let read =
            number_of(id).ok_or_else(|| Self::not_found(id)).map(|_| disk::read_start(&file, u64::MAX))?;
        if read.as_ref().is_err_and(disk::is_absence) {
            return Err(Self::not_found(id));
        }
        let bytes = disk::if_reachable(read).during("read", &file)?.unwrap_or_default();
        let mut record = serde_json::from_slice::<CheckpointRecord>(&bytes).ok();
        if let Some(record) = &mut record {
            record.checkpoint.backup = record.is_backup;
        }
        Ok(record.filter(|record| record.checkpoint.id == id && record.version <= VERSION))
    }

    pub fn record(&self, id: &str) -> Result<CheckpointRecord> {
        self.try_record(id)?.ok_or_else(|| damaged(id, "its record cannot be read"))
    }

    /// A time that no file written after the checkpoint is older than. File times lag the clock, so the
    /// record's own file time is used if it is earlier.
    pub fn time_of(&self, record: &CheckpointRecord) -> SystemTime {
        let created = record.created_at();
        Stamp::of(&self.record_file(&record.checkpoint.id))
            .map_or(created, |stamp| stamp.modified.min(created))
    }

    /// The newest record. `None` if there is none, or it is damaged.
    pub fn newest(&self) -> Result<Option<CheckpointRecord>> {
        Ok(self.ids()?.last().map(|id| self.try_record(id)).transpose()?.flatten())
    }

    /// Lists the checkpoints without the lock, reading only the records that are new or changed since the last list.
    pub fn list(&self, call: &Call) -> Result<Vec<Arc<Checkpoint>>> {
        self.check()?;
        let began = SystemTime::now();
        let ids = self.ids()?;
        let folder = self.dir.join(RECORDS);
        let Some(records) = disk::if_present(Directory::open(&folder)).during("open", &folder)? else {
            return Ok(Vec::new());
        };
        let mut all = Vec::with_capacity(ids.len());
        for id in &ids {
            call.check()?;
            let Some(stat) = disk::if_present(records.stat(id.as_bytes())).during("list", &folder)? else {
                continue;
            };
            let stamp = Stamp::from(&stat);
            if let Some((_, known)) = lock(&self.listed).get(id).filter(|(known, _)| *known == stamp) {
                all.push(known.clone());
                continue;
            }
            let checkpoint = Arc::new(match self.try_record(id) {
                Err(error) if error.code == Code::CheckpointNotFound => continue,
                record => record?.map_or_else(|| Checkpoint::damaged(id, stamp), |record| record.checkpoint),
            });
            if stamp.settled_by(began) {
                lock(&self.listed).insert(id.clone(), (stamp, checkpoint.clone()));
            }
            all.push(checkpoint);
        }
        let mut listed = lock(&self.listed);
        if listed.len() > 2 * ids.len() {
            let present: HashSet<_> = ids.iter().collect();
            listed.retain(|id, _| present.contains(id));
        }
        Ok(all)
    }
}

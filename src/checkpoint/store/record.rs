//! One checkpoint on disk: a record, and objects that hold its lists and its ignore rules.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;
use foldhash::HashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{RECORDS, Session, Store, VERSION, is_name};
use crate::call::{Call, lock};
use crate::checkpoint::base::UsualModes;
use crate::checkpoint::picture::Overlay;
use crate::checkpoint::staging::{StagedEntry, Staging};
use crate::disk::{self, Directory, Stamp};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{ContentId, Head};
use crate::ignore::{IgnoreOptions, SavedRules};
use crate::probe::PathState;
use crate::snapshot::{Skipped, SnapshotOptions};
use crate::text::Text;
use crate::wire::{self, Reply};

/// On average. The cuts depend on the paths alone, so checkpoints share the chunks in which nothing changed.
const PATHS_PER_CHUNK: u64 = 128;

/// What callers see.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<Text>,
    pub created_at: String,
    pub head: Head,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<Text>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// That of the store when it was written. The records of version 1 do not say.
    #[serde(default = "first_version")]
    pub version: u64,
    pub checkpoint: Checkpoint,
    pub root: Text,
    /// Whether the store was in the work tree's own git directory, with which it moves.
    pub moves_with_root: bool,
    pub is_backup: bool,
    pub options: SnapshotOptions,
    pub base: Option<ContentId>,
    pub usual_modes: UsualModes,
    /// `None` for a backup, which has none.
    pub rules: Option<ContentId>,
    pub overlay: Vec<ContentId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<IgnoreOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<ContentId>,
    /// `None` if it does not hold the index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Vec<ContentId>>,
}

fn first_version() -> u64 {
    1
}

impl Checkpoint {
    /// A damaged checkpoint is listed with a warning, so that it can be removed.
    fn damaged(id: &str, record: Stamp) -> Self {
        Self {
            id: id.into(),
            created_at: timestamp(record.modified),
            warnings: vec!["This checkpoint is damaged, and cannot be restored.".into()],
            ..Self::default()
        }
    }

    pub fn reply(mut self) -> Reply {
        let skipped = std::mem::take(&mut self.skipped);
        Reply::new(&self).extend(&["skipped"], &skipped)
    }

    pub fn list_reply(all: &[Arc<Self>]) -> Reply {
        let without_skipped = |checkpoint: &'_ Arc<Self>| {
            if checkpoint.skipped.is_empty() {
                checkpoint.clone()
            } else {
                Arc::new(Self { skipped: Vec::new(), ..Self::clone(checkpoint) })
            }
        };
        let bare: Vec<_> = all.iter().map(without_skipped).collect();
        let reply = Reply::list(&bare.iter().map(Arc::as_ref).collect::<Vec<_>>());
        let with_any = all.iter().enumerate().filter(|(_, checkpoint)| !checkpoint.skipped.is_empty());
        with_any.fold(reply, |reply, (at, checkpoint)| reply.extend(&(at, "skipped"), &checkpoint.skipped))
    }
}

impl Record {
    /// Whether the two may differ only in their files. Ignored paths that have come or gone do not count.
    pub fn is_like(&self, other: &Self) -> bool {
        let skipped = |record: &'_ Self| {
            record.checkpoint.skipped.iter().map(|skipped| skipped.path.clone()).collect::<Vec<_>>()
        };
        self.version == other.version
            && self.is_backup == other.is_backup
            && self.root == other.root
            && self.checkpoint.head == other.checkpoint.head
            && self.options == other.options
            && self.ignore == other.ignore
            && self.rules == other.rules
            && self.index == other.index
            && skipped(self) == skipped(other)
    }
}

pub fn chunks(by_path: &BTreeMap<Text, impl Serialize>) -> Vec<Vec<u8>> {
    let entries: Vec<_> = by_path.iter().collect();
    let chunks = entries.chunk_by(|(path, _), _| !xxh3_64(path).is_multiple_of(PATHS_PER_CHUNK));
    chunks.map(|chunk| wire::to_json(&chunk)).collect()
}

pub fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

pub(super) fn number_of(id: &str) -> Option<u64> {
    id.split_once('-').filter(|_| is_name(id))?.0.parse().ok()
}

impl Store {
    pub(super) fn record_file(&self, id: &str) -> PathBuf {
        self.dir.join(RECORDS).join(id)
    }

    /// Oldest first.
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

    /// `None` if it is damaged.
    pub(super) fn try_record(&self, id: &str) -> Result<Option<Record>> {
        let file = self.record_file(id);
        let read =
            number_of(id).ok_or_else(|| Self::not_found(id)).map(|_| disk::read_start(&file, u64::MAX))?;
        if read.as_ref().is_err_and(disk::is_absence) {
            return Err(Self::not_found(id));
        }
        let bytes = disk::if_reachable(read).during("read", &file)?.unwrap_or_default();
        let record = serde_json::from_slice::<Record>(&bytes).ok();
        Ok(record.filter(|record| record.checkpoint.id == id && record.version <= VERSION))
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        self.try_record(id)?.ok_or_else(|| damaged(id, "its record cannot be read"))
    }

    /// No file written after the checkpoint is older than this. Files' times lag the clock, so its own file counts.
    pub fn time_of(&self, record: &Record) -> SystemTime {
        let created = record.checkpoint.created_at.parse::<jiff::Timestamp>().ok();
        let created = created.and_then(|time| time.try_into().ok()).unwrap_or(UNIX_EPOCH);
        Stamp::of(&self.record_file(&record.checkpoint.id))
            .map_or(created, |stamp| stamp.modified.min(created))
    }

    /// `None` too if it is damaged.
    pub fn newest(&self) -> Result<Option<Record>> {
        Ok(self.ids()?.last().map(|id| self.try_record(id)).transpose()?.flatten())
    }

    /// Needs no lock, and reads only the records that are new or changed since the last time.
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

    /// `None` if the object is missing or damaged.
    fn parse_object<T: DeserializeOwned>(&self, id: ContentId) -> Result<Option<T>> {
        let file = self.object(id);
        let bytes = disk::if_present(disk::read_start(&file, u64::MAX)).during("read", &file)?;
        let intact = bytes.filter(|bytes| ContentId::of(id.0.kind(), bytes).is_ok_and(|found| found == id));
        Ok(intact.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Each chunk of the record, and whether it is one of the index.
    pub(super) fn chunks_of(record: &Record) -> impl Iterator<Item = (ContentId, bool)> {
        let of_index = record.index.iter().flatten().map(|chunk| (*chunk, true));
        record.overlay.iter().map(|chunk| (*chunk, false)).chain(of_index)
    }

    /// The contents that a chunk names. `None` if it is missing or damaged.
    pub(super) fn contents_of(&self, chunk: ContentId, is_of_index: bool) -> Result<Option<Vec<ContentId>>> {
        Ok(if is_of_index {
            let entries: Option<Vec<(Text, Vec<StagedEntry>)>> = self.parse_object(chunk)?;
            entries.map(|all| {
                all.iter().flat_map(|(_, stages)| stages).filter_map(StagedEntry::content).collect()
            })
        } else {
            let entries: Option<Vec<(Text, PathState)>> = self.parse_object(chunk)?;
            entries.map(|all| all.iter().filter_map(|(_, state)| state.content()).collect())
        })
    }

    /// The size of the record and of all the objects that it keeps.
    pub fn bytes_held_by(&self, record: &Record) -> Result<u64> {
        let mut objects: HashSet<_> = record.rules.into_iter().chain(record.unlisted).collect();
        for (chunk, is_of_index) in Self::chunks_of(record) {
            objects.extend(self.contents_of(chunk, is_of_index)?.into_iter().flatten().chain([chunk]));
        }
        let sizes = objects.into_iter().filter_map(|id| self.object_size(id));
        Ok(sizes.sum::<u64>() + wire::to_json(record).len() as u64)
    }

    fn by_path<T: DeserializeOwned>(
        &self,
        record: &Record,
        chunks: &[ContentId],
    ) -> Result<BTreeMap<Text, T>> {
        let mut all = BTreeMap::new();
        for chunk in chunks {
            all.extend(self.part::<Vec<(Text, T)>>(
                record,
                Some(*chunk),
                "part of its list of files is lost",
            )?);
        }
        match all.keys().find(|path| !crate::path::is_safe(path)) {
            Some(path) => {
                let cause = format!("it names {:?}, which must not be written", path.as_bstr());
                Err(damaged(&record.checkpoint.id, &cause))
            }
            None => Ok(all),
        }
    }

    fn part<T: DeserializeOwned + Default>(
        &self,
        record: &Record,
        id: Option<ContentId>,
        loss: &str,
    ) -> Result<T> {
        let Some(id) = id else { return Ok(T::default()) };
        self.parse_object(id)?.ok_or_else(|| damaged(&record.checkpoint.id, loss))
    }

    pub fn overlay(&self, record: &Record) -> Result<Overlay> {
        self.by_path(record, &record.overlay)
    }

    pub fn staging(&self, record: &Record) -> Result<Option<Staging>> {
        record.index.as_ref().map(|chunks| self.by_path(record, chunks)).transpose()
    }

    pub fn rules(&self, record: &Record) -> Result<SavedRules> {
        self.part(record, record.rules, "its ignore rules are lost")
    }

    pub fn unlisted(&self, record: &Record) -> Result<Vec<Text>> {
        self.part(record, record.unlisted, "its list of ignored paths is lost")
    }
}

impl Session<'_> {
    /// An id that sorts after every other, and is never given twice.
    pub fn new_id(&mut self) -> Result<String> {
        let mut ledger = self.ledger()?;
        let id = format!("{}-{}", ledger.next_number, disk::random_name()?);
        ledger.next_number += 1;
        self.set_ledger(ledger).map(|()| id)
    }

    /// From here on the checkpoint exists. The caller has reserved the room.
    pub fn put_record(&mut self, id: &str, bytes: &[u8]) -> Result<()> {
        // An earlier release would misread the record, so it must be made to refuse the store first.
        if self.format.version < VERSION {
            self.format = self.store.write_format(self.format.id.clone())?;
        }
        self.store.put(|file| file.write_all(bytes).map(|()| (self.store.record_file(id), ())))
    }
}

pub fn damaged(id: &str, cause: &str) -> Error {
    Error::new(
        Code::Io,
        format!(
            "Checkpoint {id} is damaged: {cause}. No file was touched. Use another checkpoint, and `remove` this one."
        ),
    )
}

//! One checkpoint on disk: a record, and objects that hold its overlay and its ignore rules.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use bstr::ByteSlice;
use foldhash::HashSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{RECORDS, Session, Store, is_name};
use crate::call::{Call, lock};
use crate::checkpoint::base::UsualModes;
use crate::checkpoint::picture::Overlay;
use crate::checkpoint::state::State;
use crate::disk::{self, Directory, Stamp};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{ContentId, Head};
use crate::ignore::SavedRules;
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
    pub checkpoint: Checkpoint,
    pub root: Text,
    /// Whether the store was in the work tree's own git directory, with which it moves.
    pub moves_with_root: bool,
    pub is_backup: bool,
    pub options: SnapshotOptions,
    pub base: Option<ContentId>,
    pub usual_modes: UsualModes,
    pub rules: ContentId,
    pub overlay: Vec<ContentId>,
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
    pub fn chunks(overlay: &Overlay) -> Vec<Vec<u8>> {
        let entries: Vec<_> = overlay.iter().collect();
        let chunks = entries.chunk_by(|(path, _), _| !xxh3_64(path).is_multiple_of(PATHS_PER_CHUNK));
        chunks.map(|chunk| wire::to_json(&chunk)).collect()
    }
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
        Ok(serde_json::from_slice::<Record>(&bytes).ok().filter(|record| record.checkpoint.id == id))
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        self.try_record(id)?.ok_or_else(|| damaged(id, "its record cannot be read"))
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

    pub(super) fn chunk(&self, id: ContentId) -> Result<Option<Vec<(Text, State)>>> {
        self.parse_object(id)
    }

    pub fn overlay_and_rules(&self, record: &Record) -> Result<(Overlay, SavedRules)> {
        let lost = |what| damaged(&record.checkpoint.id, what);
        let mut overlay = Overlay::new();
        for id in &record.overlay {
            overlay.extend(self.chunk(*id)?.ok_or_else(|| lost("part of its list of files is lost"))?);
        }
        if let Some(path) = overlay.keys().find(|path| !crate::path::is_safe(path)) {
            return Err(lost(&format!("it names {:?}, which must not be written", path.as_bstr())));
        }
        Ok((overlay, self.parse_object(record.rules)?.ok_or_else(|| lost("its ignore rules are lost"))?))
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
    pub fn put_record(&self, id: &str, bytes: &[u8]) -> Result<()> {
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

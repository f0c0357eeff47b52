//! A checkpoint's record: its description, and the ids of the objects that hold its lists and its ignore rules.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::checkpoint::base::UsualModes;
use crate::disk::Stamp;
use crate::error::{Code, Error};
use crate::git::{ContentId, Head, HeadReflog, OpenOperation, ReflogMark};
use crate::ignore::IgnoreOptions;
use crate::repo_path::RepoPathBuf;
use crate::snapshot::{Skipped, SnapshotOptions};
use crate::text::Text;
use crate::wire::Reply;
use crate::write::HeadMove;

/// A checkpoint as the API describes it.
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
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub backup: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointRecord {
    /// The store's format version when the record was written. Records of version 1 lack this field.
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
    /// The object with the ignore rules. `None` for a backup, which has none.
    pub rules: Option<ContentId>,
    pub overlay: Vec<ContentId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignore: Option<IgnoreOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unlisted: Option<ContentId>,
    /// The chunks of what was staged. `None` if the checkpoint does not hold the index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Vec<ContentId>>,
    /// The object with the inodes of what was there and is not held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inodes: Option<ContentId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<OpenOperation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reflog: Option<ReflogMark>,
    /// The same for each nested repository that it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nested_reflogs: Vec<(RepoPathBuf, ReflogMark)>,
    /// In a backup, what its restore did to HEAD.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_move: Option<HeadMove>,
}

pub const VERSION: u64 = 3;

/// Whether an id is safe to use as a file name and in a ref.
pub fn is_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
}

fn first_version() -> u64 {
    1
}

impl Checkpoint {
    /// A damaged checkpoint is listed with a warning, so that it can be removed.
    pub(super) fn damaged(id: &str, record: Stamp) -> Self {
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

impl CheckpointRecord {
    /// The commits that git must keep for this checkpoint.
    pub fn commits(&self) -> impl Iterator<Item = ContentId> {
        let left = self.head_move.iter().flat_map(HeadMove::commits_left);
        self.base.into_iter().chain(left.map(ContentId::from))
    }

    /// False for a checkpoint of a plain folder.
    pub fn is_of_repository(&self) -> bool {
        self.checkpoint.head != Head::default()
    }

    pub fn created_at(&self) -> SystemTime {
        let created = self.checkpoint.created_at.parse::<jiff::Timestamp>().ok();
        created.and_then(|time| time.try_into().ok()).unwrap_or(UNIX_EPOCH)
    }

    pub fn created_seconds(&self) -> u64 {
        self.created_at().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
    }

    /// How many of the reflog's entries are older than the checkpoint.
    pub fn place_in(&self, reflog: &HeadReflog) -> usize {
        reflog.count_at(self.reflog, self.created_seconds())
    }

    /// Whether the two may differ only in their files. Ignored paths that have come or gone do not count.
    pub fn is_like(&self, other: &Self) -> bool {
        let skipped = |record: &'_ Self| {
            record.checkpoint.skipped.iter().map(|skipped| skipped.path.clone()).collect::<Vec<_>>()
        };
        self.version == other.version
            && self.is_backup == other.is_backup
            && (self.checkpoint.pinned || !other.checkpoint.pinned)
            && self.operation == other.operation
            && self.root == other.root
            && self.checkpoint.head == other.checkpoint.head
            && self.options == other.options
            && self.ignore == other.ignore
            && self.rules == other.rules
            && self.index == other.index
            && skipped(self) == skipped(other)
    }
}

pub fn timestamp(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

pub(super) fn number_of(id: &str) -> Option<u64> {
    id.split_once('-').filter(|_| is_name(id))?.0.parse().ok()
}

pub fn damaged(id: &str, cause: &str) -> Error {
    Error::new(
        Code::Io,
        format!(
            "Checkpoint {id} is damaged: {cause}. No file was touched. Use another checkpoint, and `remove` this one."
        ),
    )
}

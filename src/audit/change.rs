//! One difference between two states, in the shape that JavaScript has.

use serde::{Deserialize, Serialize};

use crate::repo_path::RepoPathBuf;
use crate::text::Text;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ChangeKind {
    Ref,
    Head,
    Index,
    StagedMismatch,
    StagedLost,
    HiddenEntry,
    Objects,
    Config,
    Hook,
    Other,
    /// A kind that only a newer gitkeel knows.
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RefMove {
    Created,
    Deleted,
    FastForward,
    Rewritten,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Edit {
    Added,
    Changed,
    Removed,
}

/// One struct serves every kind, because serde's tagged enums cannot read a name that is not UTF-8. `index.d.ts` says
/// which kind has which fields.
#[derive(Default, Serialize, Deserialize)]
pub struct AuditChange {
    #[serde(default)]
    pub repository: RepoPathBuf,
    pub kind: ChangeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    #[serde(rename = "move", skip_serializing_if = "Option::is_none")]
    pub movement: Option<RefMove>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commits: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<RepoPathBuf>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub added: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracking: Option<bool>,
}

impl AuditChange {
    pub fn of(kind: ChangeKind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl Edit {
    /// `None` if the two are equal.
    pub fn between<T: PartialEq>(before: Option<&T>, after: Option<&T>) -> Option<Self> {
        match (before, after) {
            _ if before == after => None,
            (None, _) => Some(Self::Added),
            (_, None) => Some(Self::Removed),
            _ => Some(Self::Changed),
        }
    }
}

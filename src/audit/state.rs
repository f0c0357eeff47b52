//! A captured state. Callers store it, so a change here is a change to its format: see `docs/formats.md`.

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::index::PackedIndex;
use super::objects::ObjectInventory;
use crate::error::{Error, Result};
use crate::git::{BranchName, RefName};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;
use crate::{ledger, wire};

pub const VERSION: u64 = 1;
/// Stored in place of a key for a config file that is malformed, too large or not a regular file.
pub const UNREADABLE: &str = "(unreadable)";

#[derive(Serialize, Deserialize)]
pub struct AuditState {
    pub version: u64,
    pub repositories: Vec<RepositoryState>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct RepositoryState {
    /// The path of a nested repository or submodule. Empty for the audited repository itself.
    pub name: RepoPathBuf,
    /// `None` without a work tree.
    pub root: Option<Text>,
    pub head: Option<Text>,
    /// Each ref's name and value. A value is an id, `ref: ` and a name, or `unreadable: ` and a digest.
    pub refs: Vec<(RefName, Text)>,
    /// In the order that git reads them.
    pub config: Vec<ConfigEntry>,
    pub hooks: Vec<Hook>,
    /// The files that hook managers run. `None` in a state that did not look for them.
    #[serde(default, rename = "managedHooks", skip_serializing_if = "Option::is_none")]
    pub managed_hooks: Option<Vec<Hook>>,
    pub others: Vec<(Text, Digest)>,
    pub index: PackedIndex,
    pub objects: ObjectInventory,
    /// The other worktrees that are tasks', each by its name under `worktrees`, with the task's branch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<(Text, BranchName)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ledger: Vec<ledger::LedgerEntry>,
}

impl RepositoryState {
    /// The commit that HEAD leads to.
    pub fn head_commit(&self) -> Option<&Text> {
        let head = self.head.as_ref()?;
        let Some(branch) = head.strip_prefix(b"ref: ") else { return Some(head) };
        self.refs.iter().find(|(name, _)| **name == *branch).map(|(_, commit)| commit)
    }
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigEntry {
    /// The key, with the credentials of any URL in it hidden.
    pub key: Text,
    pub file: Text,
    pub digest: Digest,
}

#[derive(Serialize, Deserialize)]
pub struct Hook {
    pub directory: Text,
    pub name: Text,
    pub digest: Digest,
}

#[derive(Deserialize)]
pub struct BeforeAndAfter<T> {
    pub before: T,
    pub after: T,
}

impl BeforeAndAfter<AuditState> {
    pub fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let BeforeAndAfter::<Versioned> { before, after } = wire::arguments(json)?;
        match [before.version, after.version].into_iter().find(|version| *version != VERSION) {
            None => wire::arguments(json),
            Some(0) => Err(Error::invalid("Invalid state: it did not come from captureState.")),
            Some(version) => Err(Error::newer_format("The state", version, VERSION)),
        }
    }
}

//! A captured state. Callers store it, so a change here is a change to its format: see `docs/formats.md`.

use serde::{Deserialize, Serialize};

use super::index::PackedIndex;
use super::objects::Objects;
use crate::error::{Error, Result};
use crate::text::Text;
use crate::{ledger, wire};

pub const VERSION: u64 = 1;

/// A hash, stored in place of content that may be secret or large.
pub type Digest = String;

#[derive(Serialize, Deserialize)]
pub struct State {
    pub version: u64,
    pub repositories: Vec<Repository>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Repository {
    /// The path of a nested repository or submodule. Empty for the audited repository itself.
    pub name: Text,
    /// `None` without a work tree.
    pub root: Option<Text>,
    pub head: Option<Text>,
    /// Each ref's name and value. A value is an id, `ref: ` and a name, or `unreadable: ` and a digest.
    pub refs: Vec<(Text, Text)>,
    /// In the order that git reads them.
    pub config: Vec<Setting>,
    pub hooks: Vec<Hook>,
    pub others: Vec<(Text, Digest)>,
    pub index: PackedIndex,
    pub objects: Objects,
    /// The other worktrees that are tasks', each by its name under `worktrees`, with the task's branch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<(Text, Text)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ledger: Vec<ledger::LedgerEntry>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting {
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
pub struct Pair<T> {
    pub before: T,
    pub after: T,
}

impl Pair<State> {
    pub fn parse(json: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let Pair::<Versioned> { before, after } = wire::arguments(json)?;
        match [before.version, after.version].into_iter().find(|version| *version != VERSION) {
            None => wire::arguments(json),
            Some(0) => Err(Error::invalid("Invalid state: it did not come from captureState.")),
            Some(version) => Err(Error::newer_format("The state", version, VERSION)),
        }
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    let mut hasher = gix_hash::hasher(gix_hash::Kind::Sha256);
    hasher.update(bytes);
    hasher.try_finalize().expect("only SHA-1 looks for collisions").to_string()
}

pub fn digest(bytes: &[u8]) -> Digest {
    sha256(bytes)[..32].to_owned()
}

/// `value` is `None` for a key without "=", which differs from an empty value.
pub fn setting_digest(key: &[u8], value: Option<&[u8]>) -> Digest {
    digest(&[key, if value.is_some() { b"\n" } else { b"" }, value.unwrap_or_default()].concat())
}

pub fn damaged(part: &str) -> Error {
    Error::invalid(format!("Invalid state: its {part} cannot be read. Pass what captureState returned."))
}

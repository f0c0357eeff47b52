//! A checkpoint's lists as objects of the store: cutting them into chunks, and reading them back. Blocks.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::folder::Store;
use super::record::{CheckpointRecord, damaged};
use crate::checkpoint::manifest::Overlay;
use crate::checkpoint::scan::Inode;
use crate::checkpoint::staging::Staging;
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::git::EntryValue;
use crate::ignore::SavedRules;
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;
use crate::{disk, wire};

/// The average length of a chunk. Where a list is cut depends on the paths alone, so checkpoints share the
/// chunks in which nothing changed.
const PATHS_PER_CHUNK: u64 = 128;

pub fn chunks(by_path: &BTreeMap<RepoPathBuf, impl Serialize>) -> Vec<Vec<u8>> {
    let entries: Vec<_> = by_path.iter().collect();
    let chunks = entries.chunk_by(|(path, _), _| !xxh3_64(path).is_multiple_of(PATHS_PER_CHUNK));
    chunks.map(|chunk| wire::to_json(&chunk)).collect()
}

/// `None` if the object is missing or damaged.
fn parse_object<T: DeserializeOwned>(store: &Store, id: ContentId) -> Result<Option<T>> {
    let file = store.object(id);
    let bytes = disk::if_present(disk::read_start(&file, u64::MAX)).during("read", &file)?;
    let intact = bytes.filter(|bytes| ContentId::of(id.0.kind(), bytes).is_ok_and(|found| found == id));
    Ok(intact.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}

/// Each chunk of the record, and whether it is one of the index.
pub fn chunks_of(record: &CheckpointRecord) -> impl Iterator<Item = (ContentId, bool)> {
    let of_index = record.index.iter().flatten().map(|chunk| (*chunk, true));
    record.overlay.iter().map(|chunk| (*chunk, false)).chain(of_index)
}

/// The contents that a chunk names. `None` if it is missing or damaged.
pub fn contents_of(store: &Store, chunk: ContentId, is_of_index: bool) -> Result<Option<Vec<ContentId>>> {
    Ok(if is_of_index {
        let entries: Option<Vec<(RepoPathBuf, Vec<EntryValue>)>> = parse_object(store, chunk)?;
        entries.map(|all| {
            all.iter().flat_map(|(_, stages)| stages).filter_map(|value| value.content()).collect()
        })
    } else {
        let entries: Option<Vec<(RepoPathBuf, PathState)>> = parse_object(store, chunk)?;
        entries.map(|all| all.iter().filter_map(|(_, state)| state.content()).collect())
    })
}

fn by_path<T: DeserializeOwned>(
    store: &Store,
    record: &CheckpointRecord,
    chunks: &[ContentId],
) -> Result<BTreeMap<RepoPathBuf, T>> {
    let mut all = BTreeMap::new();
    for chunk in chunks {
        all.extend(part::<Vec<(RepoPathBuf, T)>>(
            store,
            record,
            Some(*chunk),
            "part of its list of files is lost",
        )?);
    }
    match all.keys().find(|path| !path.is_safe()) {
        Some(path) => {
            let cause = format!("it names {:?}, which must not be written", path.as_bstr());
            Err(damaged(&record.checkpoint.id, &cause))
        }
        None => Ok(all),
    }
}

fn part<T: DeserializeOwned + Default>(
    store: &Store,
    record: &CheckpointRecord,
    id: Option<ContentId>,
    loss: &str,
) -> Result<T> {
    let Some(id) = id else { return Ok(T::default()) };
    parse_object(store, id)?.ok_or_else(|| damaged(&record.checkpoint.id, loss))
}

pub fn read_overlay(store: &Store, record: &CheckpointRecord) -> Result<Overlay> {
    by_path(store, record, &record.overlay)
}

pub fn read_staging(store: &Store, record: &CheckpointRecord) -> Result<Option<Staging>> {
    record.index.as_ref().map(|chunks| by_path(store, record, chunks)).transpose()
}

pub fn read_rules(store: &Store, record: &CheckpointRecord) -> Result<SavedRules> {
    part(store, record, record.rules, "its ignore rules are lost")
}

pub fn read_unlisted(store: &Store, record: &CheckpointRecord) -> Result<Vec<RepoPathBuf>> {
    part(store, record, record.unlisted, "its list of ignored paths is lost")
}

pub fn read_inodes(store: &Store, record: &CheckpointRecord) -> Result<Vec<Inode>> {
    part(store, record, record.inodes, "its list of inodes is lost")
}

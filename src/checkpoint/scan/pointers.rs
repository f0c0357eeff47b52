//! Finds the committed LFS files whose bytes are in the local LFS store, so that they need no copy. Blocks.

use std::time::SystemTime;

use foldhash::HashMap;
use gix_hash::ObjectId;

use super::comparison::BaseComparison;
use super::compose::ProbedPaths;
use super::prober::Prober;
use super::tracked::is_untouched;
use crate::call::lock;
use crate::disk::{self, FileKind, Stamp, Stat};
use crate::error::Result;
use crate::git::{ContentId, LfsPointer, LfsStore, MAX_POINTER_BYTES};
use crate::probe::{HashedFile, PathState, Probe, Probed};
use crate::repo_path::RepoPathBuf;
use crate::text;

const FILES_PER_BATCH: usize = 64;

/// The LFS pointer in each blob that the last scan read, or `None` for a blob that is no pointer.
#[derive(Default)]
pub struct PointerCache(HashMap<ObjectId, Option<LfsPointer>>);

/// A file with the size that its committed pointer gives.
struct LfsCandidate {
    path: RepoPathBuf,
    blob: ObjectId,
    pointer: LfsPointer,
}

pub fn find_lfs_files(
    prober: &Prober<'_>,
    findings: &mut ProbedPaths,
    comparison: &BaseComparison,
    store: &LfsStore,
    pointers: &mut PointerCache,
) -> Result<()> {
    let committed = findings.iter().filter(|(_, found)| found.size > 0).filter_map(|(path, found)| {
        let entry = comparison.base.at(path).filter(|entry| entry.mode.is_file())?;
        Some((path, found.size, entry.id))
    });
    let committed: Vec<_> = committed.collect();
    let mut asked = HashMap::default();
    let mut unknown = Vec::new();
    for (.., blob) in &committed {
        match pointers.0.get(blob) {
            Some(pointer) => drop(asked.insert(*blob, *pointer)),
            None => unknown.push(*blob),
        }
    }
    asked.extend(unknown.iter().copied().zip(read_pointers(prober, &unknown)?));
    let candidate = |(path, size, blob): (&RepoPathBuf, _, _)| {
        let pointer = asked[&blob].filter(|pointer| pointer.size == size)?;
        Some(LfsCandidate { path: path.clone(), blob, pointer })
    };
    let candidates: Vec<_> = committed.into_iter().filter_map(candidate).collect();
    pointers.0 = asked;
    let states = disk::in_parallel(&candidates, FILES_PER_BATCH, |batch| {
        let mut probe = Probe::new(&prober.engine.repo, None, prober.call)?;
        batch.iter().map(|candidate| lfs_state(prober, candidate, comparison, store, &mut probe)).collect()
    })?;
    for (LfsCandidate { path, pointer, .. }, state) in candidates.into_iter().zip(states) {
        findings.extend(state.map(|state| (path, Probed { state, size: pointer.size })));
    }
    Ok(())
}

fn read_pointers(prober: &Prober<'_>, blobs: &[ObjectId]) -> Result<Vec<Option<LfsPointer>>> {
    let small = prober.engine.repo.objects(prober.call).small_blobs(blobs, MAX_POINTER_BYTES)?;
    Ok(small.into_iter().map(|bytes| LfsPointer::parse(&bytes?)).collect())
}

/// The file's state as an LFS file. `None` if it has other bytes than its pointer names, or the LFS store
/// lacks them.
fn lfs_state(
    prober: &Prober<'_>,
    candidate: &LfsCandidate,
    BaseComparison { index, .. }: &BaseComparison,
    store: &LfsStore,
    probe: &mut Probe<'_>,
) -> Result<Option<PathState>> {
    let LfsCandidate { path, blob, pointer } = candidate;
    let is_stored = Stamp::of(&store.object(pointer.oid)).is_some_and(|stamp| stamp.size() == pointer.size);
    let stat = Stat::of(&path.on_disk(&prober.engine.repo.root)).ok();
    let Some(stat) =
        stat.filter(|stat| is_stored && stat.kind == FileKind::File && stat.size == pointer.size)
    else {
        return Ok(None);
    };
    // A file that is as small as a pointer may be the pointer itself, which git also calls clean.
    let is_clean = stat.size >= MAX_POINTER_BYTES
        && index.get(path).is_some_and(|entry| entry.id() == *blob && is_untouched(index, entry, &stat));
    let has_content = is_clean || has_lfs_content(prober, candidate, &stat, probe)?;
    Ok(has_content.then_some(PathState::Lfs { mode: stat.permissions, oid: pointer.oid }))
}

/// Whether the file has the bytes that its pointer names. The hash cache remembers a yes as the pointer's
/// blob id, and a no as the null id.
fn has_lfs_content(
    prober: &Prober<'_>,
    candidate: &LfsCandidate,
    stat: &Stat,
    probe: &mut Probe<'_>,
) -> Result<bool> {
    let LfsCandidate { path, blob, pointer } = candidate;
    let key = text::digest(&(path, Stamp::from(stat), blob)).to_le_bytes();
    if let Some(id) = prober.hashes.get(&key) {
        lock(prober.hashed_files).push(HashedFile { key, id, bytes_read: None });
        return Ok(id.0 == *blob);
    }
    let is_settled = stat.settled_by(SystemTime::now());
    let has_content = probe.lfs_id(path)? == Some(pointer.oid);
    let is_unchanged = Stat::of(&path.on_disk(&prober.engine.repo.root)).is_ok_and(|now| now == *stat);
    if is_settled && is_unchanged {
        let id = ContentId(if has_content { *blob } else { blob.kind().null() });
        lock(prober.hashed_files).push(HashedFile { key, id, bytes_read: Some(stat.size) });
    }
    Ok(has_content)
}

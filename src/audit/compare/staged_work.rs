//! Finds the staged content that has been destroyed. Blocks.

use std::fs::Metadata;
use std::path::Path;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};
use gix_hash::ObjectId;

use super::history::History;
use super::objects::tips;
use crate::audit::change::{AuditChange, ChangeKind};
use crate::audit::digest::sha256;
use crate::audit::index::UnpackedEntry;
use crate::audit::state::RepositoryState;
use crate::call::Call;
use crate::error::Result;
use crate::git::{ContentId, Mode};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;
use crate::{disk, path};

/// A larger file is not tried with CRLF or LFS conversion: its bytes must be exactly the staged ones.
const MAX_CONVERTED_BYTES: u64 = 256 << 20;
/// A larger file is not compared line by line.
const MAX_COMPARED_BYTES: u64 = 1 << 20;
/// How many of the newest commits are searched for the content.
const MAX_COMMITS: usize = 1000;

/// Those of the `replaced` entries that held staged work which is now in no file, index or commit. The cheapest places
/// are searched first.
pub fn lost<'e>(
    replaced: impl Iterator<Item = &'e UnpackedEntry>,
    index: &[UnpackedEntry],
    [before, after]: [&RepositoryState; 2],
    history: &History<'_>,
    call: &Call,
) -> Result<Option<AuditChange>> {
    let Some(root) = after.root.as_ref().map(Text::to_path_buf) else { return Ok(None) };
    let in_index: HashSet<_> = index.iter().map(|entry| entry.id).collect();
    let is_content = |entry: &&UnpackedEntry| {
        entry.stage() == 0 && Mode(entry.mode).is_blob() && !entry.id.is_empty_blob()
    };
    let mut lost: Vec<_> =
        replaced.filter(is_content).filter(|entry| !in_index.contains(&entry.id)).collect();
    let paths = || lost.iter().map(|entry| &entry.path);
    let committed =
        [history.ids_at(before.head_commit(), paths())?, history.ids_at(after.head_commit(), paths())?];
    lost.retain(|entry| committed.iter().all(|ids| ids.get(&entry.path) != Some(&entry.id)));
    lost.retain(|entry| {
        let file = entry.path.on_disk(&root);
        !(entry.path.is_safe()
            && file.symlink_metadata().is_ok_and(|found| holds(&file, &found, entry, call)))
    });
    if !lost.is_empty() {
        let tips: Vec<_> = tips(after).into_iter().chain(stashes(after)).collect();
        let committed = history.ask(|git, call| git.objects_of_newest(&tips, MAX_COMMITS, call))?;
        let committed: HashSet<_> = committed.into_iter().collect();
        lost.retain(|entry| !committed.contains(&entry.id));
    }
    drop_built_on(&mut lost, &committed[0], &root, history)?;
    drop_moved(&mut lost, &root, history, call)?;
    let paths: Vec<_> = lost.iter().map(|entry| entry.path.clone()).collect();
    Ok((!paths.is_empty())
        .then(|| AuditChange { paths: Some(paths), ..AuditChange::of(ChangeKind::StagedLost) }))
}

/// Drops each entry whose file has been edited further, and still has every line that the entry added to `committed`.
fn drop_built_on(
    lost: &mut Vec<&UnpackedEntry>,
    committed: &HashMap<&RepoPathBuf, ObjectId>,
    root: &Path,
    history: &History<'_>,
) -> Result<()> {
    let ids: Vec<_> = lost
        .iter()
        .flat_map(|entry| [Some(entry.id), committed.get(&entry.path).copied()])
        .flatten()
        .collect();
    let blobs = history.ask(|git, call| git.small_blobs(&ids, MAX_COMPARED_BYTES, call))?;
    lost.retain(|entry| {
        let file =
            entry.path.is_safe().then(|| disk::read_start(&entry.path.on_disk(root), 2 * MAX_COMPARED_BYTES));
        let old = committed.get(&entry.path).map_or(Some(&[][..]), |id| blobs.get(id).map(Vec::as_slice));
        let (Some(old), Some(staged), Some(Ok(now))) = (old, blobs.get(&entry.id), file) else { return true };
        let mut counts = HashMap::<_, [usize; 3]>::default();
        for (side, text) in [old, staged, &now].into_iter().enumerate() {
            for line in text.lines() {
                counts.entry(line).or_default()[side] += 1;
            }
        }
        let is_kept = |[old, staged, now]: &[usize; 3]| {
            if staged > old { now >= staged } else { staged == old || now < old }
        };
        !counts.values().all(is_kept) || counts.values().all(|[old, staged, _]| old == staged)
    });
    Ok(())
}

/// All stashes but the newest are named only by a reflog.
fn stashes(state: &RepositoryState) -> Vec<ObjectId> {
    let reflog = state.objects.dir.to_path_buf().with_file_name("logs/refs/stash");
    let reflog = disk::read_start(&reflog, 16 << 20).unwrap_or_default();
    reflog.lines().filter_map(|line| ObjectId::from_hex(line.fields().nth(1)?).ok()).collect()
}

/// Drops each entry whose content some other file of the work tree has.
fn drop_moved(lost: &mut Vec<&UnpackedEntry>, root: &Path, history: &History<'_>, call: &Call) -> Result<()> {
    let ids: Vec<_> = lost.iter().map(|entry| entry.id).collect();
    let sizes: HashSet<_> = history.ask(|git, call| git.object_sizes(&ids, call))?.into_iter().collect();
    let mut pending = vec![RepoPathBuf::default()];
    while let Some(directory) = pending.pop().filter(|_| !lost.is_empty() && !sizes.is_empty()) {
        call.check()?;
        for (path, kind) in disk::entries(root, &directory).unwrap_or_default() {
            if kind.is_directory() {
                pending.extend((path.name() != b".git").then_some(path));
                continue;
            }
            let file = path.on_disk(root);
            let Some(size) =
                file.symlink_metadata().ok().map(|it| it.len()).filter(|size| sizes.contains(size))
            else {
                continue;
            };
            let id = disk::open_regular(&file)
                .and_then(|file| ContentId::of_copy(ids[0].kind(), size, file, std::io::sink(), call));
            let id = id.ok().flatten();
            lost.retain(|entry| id != Some(ContentId(entry.id)));
        }
    }
    Ok(())
}

/// Whether staging the file, which is as `found`, would give the entry's content.
pub fn holds(file: &Path, found: &Metadata, entry: &UnpackedEntry, call: &Call) -> bool {
    let is_staged = |bytes: &[u8]| ContentId::of(entry.id.kind(), bytes).is_ok_and(|id| id.0 == entry.id);
    let is_link = entry.mode == Mode::SYMLINK.0;
    if found.is_symlink() || (cfg!(unix) && is_link) {
        return is_link && file.read_link().is_ok_and(|target| is_staged(&path::with_slashes(&target)));
    }
    let raw = disk::open_regular(file)
        .and_then(|source| ContentId::of_copy(entry.id.kind(), found.len(), source, std::io::sink(), call));
    let is_converted =
        |bytes: Vec<u8>| is_staged(&bytes.replace("\r\n", "\n")) || is_staged(lfs_pointer(&bytes).as_bytes());
    raw.is_ok_and(|id| id == Some(ContentId(entry.id)))
        || (found.len() <= MAX_CONVERTED_BYTES
            && disk::read_start(file, MAX_CONVERTED_BYTES).is_ok_and(is_converted))
}

/// The pointer that git-lfs would stage for these bytes. It is computed here because an audit runs no filter.
fn lfs_pointer(bytes: &[u8]) -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n",
        sha256(bytes),
        bytes.len()
    )
}

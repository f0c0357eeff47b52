//! Writes a scan to the store as a checkpoint. Blocks.

use std::io::Write;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::arrivals::mark_nested_reflogs;
use super::budget::{self, take_largest};
use super::contents::ContentReader;
use super::context::{Context, LoadedCheckpoint};
use super::scan::{LARGE_FILE_BYTES, Scan};
use super::store::{
    Checkpoint, CheckpointRecord, VERSION, chunks, has_objects, pin_commit, read_staging, release_pins,
    timestamp,
};
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::probe::{PathState, Probed};
use crate::repo_path::RepoPathBuf;
use crate::snapshot::SnapshotOptions;
use crate::text::Text;
use crate::wire;
use crate::write::HeadMove;

/// The room that a record needs for its id, which it gets last.
const ID_BYTES: u64 = 64;

pub struct SaveRequest {
    pub label: Option<Text>,
    pub options: SnapshotOptions,
    /// A restore destroys files once their backup is saved, so a backup's objects are read back and flushed.
    pub is_backup: bool,
    pub if_changed: bool,
    pub is_pinned: bool,
    /// What the restore that a backup is for does to HEAD.
    pub head_move: Option<HeadMove>,
}

/// The parts of a checkpoint that are not files' content.
struct UnsavedRecord {
    /// The encoded lists that the store does not have yet.
    objects: Vec<(ContentId, Vec<u8>)>,
    record: CheckpointRecord,
}

/// A blob of the index that only git has, which `git gc` would delete once it is unstaged.
struct StagedBlob {
    id: ContentId,
    path: RepoPathBuf,
    size: u64,
}

/// Saves the scan as a checkpoint. A file that has changed since the scan is saved as it is now, and
/// `scan` is updated to match.
pub fn save(context: &mut Context<'_>, scan: &mut Scan, request: &SaveRequest) -> Result<Checkpoint> {
    let saved = try_save(context, scan, request);
    if saved.as_ref().is_err_and(|error| !error.is_stop()) {
        // The disk may be full, and half a checkpoint is of no use.
        context.locked.spared_objects.clear();
        let _ = context.locked.remove(&[]);
    }
    release_pins(&context.locked, context.repo());
    saved
}

fn try_save(context: &mut Context<'_>, scan: &mut Scan, request: &SaveRequest) -> Result<Checkpoint> {
    if !request.is_backup {
        scan.keep_within(budget::of_one_checkpoint(context.locked.store.max_bytes));
    }
    let mut missing = missing_contents(context, scan, request.is_backup)?;
    let mut staged = missing_blobs(context, scan, request)?;
    let mut unsaved = build_record(context, scan, request)?;
    let bytes_of = |scan: &Scan, missing: &[(ContentId, _)], staged: &[StagedBlob]| {
        missing.iter().map(|(id, _)| scan.sizes[id]).chain(staged.iter().map(|blob| blob.size)).sum::<u64>()
    };
    // A backup is whole or fails, since its restore has planned for the room.
    while !(request.is_backup || missing.is_empty() && staged.is_empty())
        && let shortfall @ 1.. =
            context.locked.shortfall(bytes_of(scan, &missing, &staged) + unsaved.bytes() + ID_BYTES)?
    {
        // Git keeps a staged blob for weeks, so those go first.
        if take_largest(&mut staged, shortfall, |blob| blob.size).is_empty() {
            let largest = take_largest(&mut missing, shortfall, |(id, _)| scan.sizes[id]);
            scan.leave_out(largest.into_iter().flat_map(|(_, paths)| paths));
            unsaved = build_record(context, scan, request)?;
        }
    }
    if request.if_changed
        && missing.is_empty()
        && staged.is_empty()
        && let Some(newest) = newest_if_same(context, &unsaved.record, scan)?
    {
        pin_commits(context, &newest)?;
        return Ok(newest.checkpoint);
    }
    let id = context.locked.new_id()?;
    unsaved.record.checkpoint.id.clone_from(&id);
    context.locked.reserve(bytes_of(scan, &missing, &staged) + unsaved.bytes())?;
    copy_blobs(context, &staged, &id)?;
    if !copy_contents(context, scan, missing)? {
        unsaved = build_record(context, scan, request)?;
        unsaved.record.checkpoint.id.clone_from(&id);
        context.locked.reserve(unsaved.bytes())?;
    }
    for (id, bytes) in &unsaved.objects {
        context.locked.put_object(|file| file.write_all(bytes).map(|()| (*id, ())))?;
    }
    pin_commits(context, &unsaved.record)?;
    context.call.check()?;
    context.locked.put_record(&id, &wire::to_json(&unsaved.record))?;
    if request.is_backup {
        let objects = context.locked.spared_objects.iter().copied();
        let stored: Vec<_> = objects.filter(|id| context.locked.store.object_size(*id).is_some()).collect();
        context.locked.flush(&stored, &id)?;
    }
    Ok(unsaved.record.checkpoint)
}

fn pin_commits(context: &mut Context<'_>, record: &CheckpointRecord) -> Result<()> {
    record.commits().try_for_each(|commit| pin_commit(&mut context.locked, &context.engine.repo, commit))
}

/// The newest checkpoint, if it holds the same as `record` and none of its lists is lost.
fn newest_if_same(
    context: &mut Context<'_>,
    record: &CheckpointRecord,
    scan: &Scan,
) -> Result<Option<CheckpointRecord>> {
    let store = context.locked.store;
    // The same files can give a different overlay only if the usual modes differ.
    let may_be_same = |newest: &CheckpointRecord| {
        newest.is_like(record)
            && (newest.overlay == record.overlay || newest.usual_modes != record.usual_modes)
    };
    let Some(newest) = store.newest()?.filter(may_be_same) else { return Ok(None) };
    // A newest checkpoint that cannot be read must not prevent a new one.
    let loaded = read_staging(store, &newest).and_then(|_| context.load_record(newest)).ok();
    let is_same = |loaded: &LoadedCheckpoint| loaded.manifest.changes_to(&scan.manifest).next().is_none();
    Ok(loaded.filter(is_same).map(|loaded| loaded.record))
}

/// Those of `wanted` whose object the store lacks. The objects that it has are protected from eviction.
fn not_in_store<T>(
    context: &mut Context<'_>,
    wanted: Vec<(ContentId, T)>,
    rereads: bool,
) -> Result<Vec<(ContentId, T)>> {
    let ids: Vec<_> = wanted.iter().map(|(id, _)| *id).collect();
    let verdicts = has_objects(context.locked.store, &ids, rereads, context.call)?;
    let intact = ids.into_iter().zip(&verdicts).filter(|(_, is_intact)| **is_intact);
    context.locked.spared_objects.extend(intact.map(|(id, _)| id));
    Ok(wanted
        .into_iter()
        .zip(verdicts)
        .filter(|(_, is_intact)| !is_intact)
        .map(|(lacking, _)| lacking)
        .collect())
}

/// For each content that neither the base nor the store has, the paths that hold it.
fn missing_contents(
    context: &mut Context<'_>,
    scan: &Scan,
    rereads: bool,
) -> Result<Vec<(ContentId, Vec<RepoPathBuf>)>> {
    let manifest = &scan.manifest;
    let contents = manifest.overlay.iter().filter_map(|(path, state)| Some((state.content()?, path)));
    let wanted = contents.filter(|(id, path)| !manifest.base.holds(path, *id)).collect();
    let mut missing = HashMap::<_, Vec<_>>::default();
    for (id, path) in not_in_store(context, wanted, rereads)? {
        missing.entry(id).or_default().push(path.clone());
    }
    let mut missing: Vec<_> = missing.into_iter().collect();
    missing.sort_by(|(_, left), (_, right)| left.cmp(right));
    Ok(missing)
}

/// The staged blobs that are in neither the base, the work tree nor the store. Only a backup takes large ones.
fn missing_blobs(context: &mut Context<'_>, scan: &Scan, request: &SaveRequest) -> Result<Vec<StagedBlob>> {
    let Some(staging) = scan.staging.as_ref().filter(|staging| !staging.is_empty()) else {
        return Ok(Vec::new());
    };
    let manifest = &scan.manifest;
    let mut seen: HashSet<_> = manifest.overlay.values().filter_map(|state| state.content()).collect();
    let mut wanted = Vec::new();
    for (path, entries) in staging.iter().filter(|(path, _)| !context.exclusions.contains(path, false)) {
        let ids = entries.iter().filter_map(|value| value.content());
        wanted.extend(
            ids.filter(|id| seen.insert(*id) && !manifest.base.holds(path, *id)).map(|id| (id, path)),
        );
    }
    let lacking = not_in_store(context, wanted, request.is_backup)?;
    let ids: Vec<_> = lacking.iter().map(|(id, _)| id.0).collect();
    let sizes = context.repo().objects(context.call).sizes(&ids)?;
    let is_taken = |size: &u64| {
        request.is_backup || *size <= request.options.large_file_bytes().unwrap_or(LARGE_FILE_BYTES)
    };
    let blob = |((id, path), size): ((ContentId, &RepoPathBuf), Option<u64>)| {
        Some(StagedBlob { id, path: path.clone(), size: size.filter(is_taken)? })
    };
    Ok(lacking.into_iter().zip(sizes).filter_map(blob).collect())
}

fn copy_blobs(context: &mut Context<'_>, blobs: &[StagedBlob], checkpoint: &str) -> Result<()> {
    let ids = blobs.iter().map(|blob| blob.id);
    let contents = ContentReader::from_git(context.locked.store, context.repo(), ids, context.call)?;
    for StagedBlob { id, path, .. } in blobs {
        let bytes = contents.read(*id, checkpoint, path)?;
        context.locked.put_object(|file| file.write_all(&bytes).map(|()| (*id, ())))?;
    }
    Ok(())
}

/// Copies the files into the store. Returns whether each was still as the scan saw it.
fn copy_contents(
    context: &mut Context<'_>,
    scan: &mut Scan,
    missing: Vec<(ContentId, Vec<RepoPathBuf>)>,
) -> Result<bool> {
    let repo = context.repo();
    let call = context.call;
    let kind = repo.hash_kind()?;
    let mut probe = context.scanner.probe(repo, call)?;
    let mut is_unchanged = true;
    for (id, paths) in missing {
        // If the first path has changed since the scan, another may still hold the content.
        for path in paths {
            call.check()?;
            let found = match probe.open(&path)? {
                Some(opened) => {
                    if !is_unchanged || opened.size != scan.sizes[&id] {
                        // The room that was reserved no longer matches the files, so each further file
                        // reserves its own.
                        is_unchanged = false;
                        context.locked.reserve(opened.size)?;
                    }
                    let copy = |file: &mut _| {
                        let found = opened.copy(kind, file, call)?;
                        Ok((found.state.content().expect("what was opened has content"), found))
                    };
                    context.locked.put_object(copy).map_err(|error| call.check().err().unwrap_or(error))?
                }
                None => Probed::from(PathState::Absent),
            };
            let scanned = scan.manifest.overlay.insert(path, found.state);
            is_unchanged &= scanned == Some(found.state);
            if scanned.and_then(PathState::content) == found.state.content() {
                break;
            }
        }
    }
    Ok(is_unchanged)
}

/// Encodes the scan's lists and builds the record. The caller fills in the checkpoint's id.
fn build_record(context: &mut Context<'_>, scan: &Scan, request: &SaveRequest) -> Result<UnsavedRecord> {
    let manifest = &scan.manifest;
    let scope = &manifest.scope;
    let kind = context.repo().hash_kind()?;
    let mut objects = Vec::new();
    let mut name = |bytes: Vec<u8>| -> Result<ContentId> {
        let id = ContentId::of(kind, &bytes).during("write to", &context.locked.store.dir)?;
        objects.push((id, bytes));
        Ok(id)
    };
    let rules = (!request.is_backup).then(|| name(wire::to_json(&scope.rules))).transpose()?;
    let unlisted = (!scope.unlisted.is_empty()).then(|| name(wire::to_json(&scope.unlisted))).transpose()?;
    let inodes = (!scan.inodes.is_empty()).then(|| name(wire::to_json(&scan.inodes))).transpose()?;
    let mut name_all = |parts: Vec<Vec<u8>>| parts.into_iter().map(&mut name).collect::<Result<Vec<_>>>();
    let overlay = name_all(chunks(&manifest.overlay))?;
    let index = scan.staging.as_ref().map(|staging| name_all(chunks(staging))).transpose()?;
    let record = CheckpointRecord {
        version: VERSION,
        checkpoint: Checkpoint {
            id: String::new(),
            label: request.label.clone(),
            created_at: timestamp(SystemTime::now()),
            head: scan.head.clone(),
            skipped: scan.skipped.clone(),
            warnings: scan.warnings.clone(),
            pinned: request.is_pinned,
            backup: request.is_backup,
        },
        root: context.repo().root.as_path().into(),
        moves_with_root: context.moves_with_root(),
        is_backup: request.is_backup,
        options: request.options.clone(),
        base: manifest.base.commit.map(ContentId),
        usual_modes: manifest.usual,
        rules,
        overlay,
        ignore: scope.exclusions.options.clone(),
        unlisted,
        index,
        inodes,
        operation: scan.operation.clone(),
        reflog: scan.reflog,
        nested_reflogs: mark_nested_reflogs(context.repo(), manifest)?,
        head_move: request.head_move.clone(),
    };
    let objects = not_in_store(context, objects, request.is_backup)?;
    Ok(UnsavedRecord { objects, record })
}

impl UnsavedRecord {
    fn bytes(&self) -> u64 {
        let objects: usize = self.objects.iter().map(|(_, bytes)| bytes.len()).sum();
        (wire::to_json(&self.record).len() + objects) as u64
    }
}

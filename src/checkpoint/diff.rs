//! The files that differ between a checkpoint and another, or the work tree. Blocks.

use foldhash::HashSet;
use serde::Deserialize;

use super::arrivals::{TurnEnd, add_arrivals};
use super::closed_folders::ClosedFolders;
use super::contents::ContentReader;
use super::context::{Context, LoadedCheckpoint};
use super::current::CurrentTree;
use super::lfs::LfsFiles;
use super::manifest::Manifest;
use super::merged::MergedFiles;
use super::scan::Purpose;
use super::skipped_paths::add_skipped_paths;
use crate::call::Call;
use crate::diff::{self, Content, DiffOptions, Differ, FileDiff, FileSpec, Side};
use crate::disk::{self, FileKind, Stat};
use crate::engine::Conversion;
use crate::error::{IoContext, Result};
use crate::git::{ContentId, Mode, Repo};
use crate::local::{LocalFiles, MAX_SECRET_BYTES};
use crate::patch::has_room_for;
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPathBuf;
use crate::snapshot::{SkipReason, Skipped};
use crate::status::Selection;

#[derive(Deserialize)]
pub struct CheckpointRange {
    from: String,
    to: Option<String>,
}

type StateChange = (RepoPathBuf, PathState, PathState);

struct Comparison {
    changes: Vec<StateChange>,
    from: LoadedCheckpoint,
    to: Manifest,
    merged: MergedFiles,
}

struct CheckpointContents<'a> {
    range: &'a CheckpointRange,
    stored: ContentReader<'a>,
    repo: &'a Repo,
    call: &'a Call,
}

impl diff::Contents for CheckpointContents<'_> {
    fn reader(&self) -> Result<impl FnMut(&RepoPathBuf, Side, FileSpec, u64) -> Result<Content>> {
        let mut work_tree =
            self.range.to.is_none().then(|| Probe::new(self.repo, None, self.call)).transpose()?;
        Ok(move |path: &RepoPathBuf, side: Side, version: FileSpec, limit: u64| {
            let checkpoint =
                self.range.to.as_ref().filter(|_| side == Side::After).unwrap_or(&self.range.from);
            let bytes = match (version.id.map(ContentId), &mut work_tree) {
                (Some(id), _) if has_room_for(self.stored.size(id)?.unwrap_or(0), limit)? => {
                    Some(self.stored.read(id, checkpoint, path)?)
                }
                (None, Some(work_tree)) => work_tree.read(path, limit)?,
                _ => None,
            };
            Ok(bytes.map_or(Content::TooLarge, Content::Bytes))
        })
    }
}

fn is_file(state: PathState) -> bool {
    version_of(state).is_some()
}

fn version_of(state: PathState) -> Option<FileSpec> {
    let mode = match state {
        PathState::Symlink { .. } => Mode::SYMLINK,
        PathState::File { mode, .. } | PathState::Lfs { mode, .. } => Mode::of_file(mode),
        PathState::Unknown => Mode::FILE,
        PathState::Absent | PathState::Directory { .. } => return None,
    };
    Some(FileSpec { mode, id: state.content().map(|id| id.0) })
}

pub fn diff_checkpoint(
    context: &mut Context<'_>,
    range: &CheckpointRange,
    options: &DiffOptions,
) -> Result<Vec<FileDiff>> {
    let repo = context.repo();
    let call = context.call;
    let selection = Selection::within(&repo.root, options.paths.as_deref())?;
    let mut lfs = LfsFiles::new(repo, call);
    let Comparison { changes, from, to, merged } = match &range.to {
        Some(to) => changes_between(context, &range.from, to, &selection, &mut lfs)?,
        None => changes_since(context, &range.from, &selection, &mut lfs)?,
    };
    let mut closed = ClosedFolders::new(repo, &from);
    let is_listed = |(path, before, after): &StateChange| {
        selection.contains(path)
            && before.is_known()
            && (is_file(*before) || is_file(*after))
            && closed.around(path, false).is_none()
    };
    let describe = |(path, before, after): StateChange| {
        let has_same_content = before.content() == after.content();
        let is_stored = range.to.is_some() || has_same_content;
        let new = version_of(after).map(|new| FileSpec { id: new.id.filter(|_| is_stored), ..new });
        let mut change = diff::FilePair::new(path, version_of(before), new);
        change.has_new_permissions = has_same_content;
        change
    };
    let mut changes: Vec<_> = changes.into_iter().filter(is_listed).map(describe).collect();
    options.drop_excluded(&mut changes)?;
    if options.wants_patches() && repo.has_repository {
        let attributes = context.engine.attributes_of(changes.iter().map(|change| &change.path), call)?;
        for (change, attributes) in changes.iter_mut().zip(attributes) {
            change.is_unconverted = attributes.conversion != Conversion::None;
        }
    }
    let versions = changes.iter().flat_map(|change| [change.before, change.after]).flatten();
    let ids = versions.filter_map(|version| version.id).map(ContentId);
    let stored = ContentReader::gather(context, ids, &lfs, &merged)?;
    let contents = CheckpointContents { range, stored, repo, call };
    withhold_local_files(&mut changes, [&from.manifest, &to], &contents, context)?;
    Differ { options, repo, call }.run(changes, &contents)
}

/// Keeps out of the diff the content of ignored files, and of secret files that were not committed at the checkpoint,
/// even if the turn has staged them since.
fn withhold_local_files(
    changes: &mut [diff::FilePair],
    manifests @ [from, to]: [&Manifest; 2],
    sides: &impl diff::Contents,
    context: &Context<'_>,
) -> Result<()> {
    let inputs = context.engine.inputs(context.call)?;
    let local = LocalFiles::new(context.repo(), &inputs.index)?;
    let is_secret = |path: &RepoPathBuf| from.base.at(path).is_none() && local.has_secret_path(path);
    let files = manifests.iter().flat_map(|manifest| &manifest.overlay);
    let secrets = files.filter(|(path, _)| is_secret(path)).filter_map(|(_, state)| state.content());
    let secrets: HashSet<_> = secrets.filter(|id| !id.0.is_empty_blob()).collect();
    let mut read = sides.reader()?;
    for change in changes {
        context.call.check()?;
        let path = &change.path;
        let was_committed = from.base.at(path).is_some();
        if was_committed && local.tracks(path) {
            continue;
        }
        let versions = [(Side::Before, change.before), (Side::After, change.after)];
        let mut is_local = |((side, version), manifest): ((Side, Option<FileSpec>), &Manifest)| {
            let Some(version) = version.filter(|_| !was_committed || side == Side::After) else {
                return false;
            };
            let bytes = || match read(path, side, version, MAX_SECRET_BYTES) {
                Ok(Content::Bytes(bytes)) => Some(bytes),
                _ => None,
            };
            (manifest.scope.git_ignores(path, false) && !local.tracks(path))
                || local.holds_secret(path, bytes)
        };
        let is_copy = to.recorded(path).and_then(PathState::content).is_some_and(|id| secrets.contains(&id));
        change.is_withheld = is_copy || versions.into_iter().zip(manifests).any(&mut is_local);
    }
    Ok(())
}

fn changes_between(
    context: &mut Context<'_>,
    from: &str,
    to: &str,
    selection: &Selection,
    lfs: &mut LfsFiles<'_>,
) -> Result<Comparison> {
    let mut from = context.load(from)?;
    let mut to = context.load(to)?;
    let merged = add_arrivals(context, &mut from, &TurnEnd::at(&to), selection, lfs)?.merged;
    lfs.resolve_differing(&mut [&mut from.manifest, &mut to.manifest], selection)?;
    let changes = from.manifest.changes_to(&to.manifest).filter(|(_, _, after)| after.is_known()).collect();
    Ok(Comparison { changes, from, to: to.manifest, merged })
}

/// The changes from a checkpoint to the work tree. A captured file that is now too large to read is
/// `Unknown`, and counts as changed.
fn changes_since(
    context: &mut Context<'_>,
    id: &str,
    selection: &Selection,
    lfs: &mut LfsFiles<'_>,
) -> Result<Comparison> {
    let mut from = context.load_own(id)?;
    let mut scan = context.scan_like(&from.record, selection, Purpose::Diff)?;
    check_all_read(context.repo(), &scan.skipped, &from.manifest, selection)?;
    let merged = add_arrivals(context, &mut from, &TurnEnd::now(&scan), selection, lfs)?.merged;
    lfs.resolve_differing(&mut [&mut from.manifest, &mut scan.manifest], selection)?;
    add_skipped_paths(context, &mut scan, &from, selection, true)?;
    let mut current =
        CurrentTree::new(&scan.manifest, context.scanner.probe(&context.engine.repo, context.call)?);
    let mut changes = Vec::new();
    for path in from.manifest.may_differ_from(&scan.manifest) {
        let now = current.at(&path)?;
        let before = from.manifest.at(&path, now.state);
        let is_left_out = now.state == PathState::Absent && current.is_left_out_as(&path, before);
        if before != now.state && (now.is_captured || is_file(before)) && !is_left_out {
            changes.push((path, before, now.state));
        }
    }
    drop(current);
    Ok(Comparison { changes, from, to: scan.manifest, merged })
}

/// Fails if a selected path cannot be read, unless the checkpoint left it out too and so has nothing to compare.
fn check_all_read(repo: &Repo, skipped: &[Skipped], from: &Manifest, selection: &Selection) -> Result<()> {
    for Skipped { path, .. } in skipped.iter().filter(|skipped| skipped.reason == SkipReason::Unreadable) {
        let is_directory = path.ends_with(b"/");
        let path = path.without_slash();
        let was_captured = from.scope.includes(path, is_directory)
            || from.captured(path).is_some_and(is_file)
            || from.holds_file_under(path);
        if was_captured && selection.touches(path) {
            // A scan gives a socket or a device the same reason, though git has nothing to read there.
            let file = path.on_disk(&repo.root);
            let read = Stat::of(&file).and_then(|stat| match stat.kind {
                FileKind::Directory => disk::entries(&repo.root, path).map(drop),
                FileKind::File => disk::open_regular(&file).map(drop),
                FileKind::Symlink | FileKind::Special => Ok(()),
            });
            disk::if_present(read).during("read", &file)?;
        }
    }
    Ok(())
}

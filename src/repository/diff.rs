//! Which files a repository's diff compares: those of two revisions, of the index, or of the work tree. Blocks.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::ByteSlice;
use serde::{Deserialize, Deserializer};

use super::contents::RepositoryContents;
use crate::call::Call;
use crate::diff::{DiffOptions, Differ, FileDiff, FilePair, FileSpec};
use crate::disk::{self, FileKind, Stat};
use crate::engine::Engine;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{self, Blob, Mode, RawChange};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{Entry, IgnoreSubmodules, Kind, Selection, Status, StatusCode, StatusOptions, Untracked};
use crate::text::Text;
use crate::wire;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DiffRange {
    from: Option<Text>,
    to: Option<Text>,
    merge_base: Option<bool>,
    only: Option<Only>,
    untracked: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Only {
    Staged,
    Unstaged,
}

impl<'de> Deserialize<'de> for Only {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        wire::one_of(deserializer, &[(r#""staged""#, Self::Staged), (r#""unstaged""#, Self::Unstaged)])
    }
}

/// A changed path's versions. In a conflict, HEAD's stands for the index's.
#[derive(Default)]
struct Versions {
    head: Option<FileSpec>,
    index: Option<FileSpec>,
    work_tree: Option<FileSpec>,
}

fn stored(blob: Blob) -> Option<FileSpec> {
    blob.if_present().map(|Blob { mode, id }| FileSpec { mode, id: Some(id) })
}

fn as_change(RawChange { path, before, after, .. }: RawChange) -> FilePair {
    FilePair::new(path, stored(before), stored(after))
}

pub fn diff(engine: &Engine, range: &DiffRange, options: &DiffOptions, call: &Call) -> Result<Vec<FileDiff>> {
    let repo = &*engine.repo;
    if range.only.is_some() && (range.from.is_some() || range.to.is_some() || range.merge_base == Some(true))
    {
        return Err(Error::invalid("`only` cannot be combined with `from`, `to` or `mergeBase`."));
    }
    let selection = Selection::within(&repo.root, options.paths.as_deref())?;
    let mut changes = match (range.only, &range.to) {
        (Some(Only::Staged), _) => engine.staged_changes(call)?.1.into_iter().map(as_change).collect(),
        (_, Some(to)) => changes_up_to(engine, to, range, &selection, call)?,
        (_, None) => changes_to_work_tree(engine, range, &selection, call)?,
    };
    changes.retain(|change| change.before != change.after && selection.contains(&change.path));
    options.drop_excluded(&mut changes)?;
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    changes.sort_by(|left, right| left.path.cmp(&right.path));
    let attributes = engine.attributes_of(changes.iter().map(|change| &change.path), call)?;
    for (change, attributes) in changes.iter_mut().zip(&attributes) {
        let is_file = change.before.iter().chain(&change.after).all(|version| version.mode.is_file());
        change.is_binary = attributes.is_binary.filter(|_| is_file);
        // A patch to the unfiltered bytes would commit what the filter is there to hide.
        change.is_withheld =
            attributes.is_withheld && change.after.is_some_and(|it| it.id.is_none() && it.mode.is_file());
    }
    let sources = RepositoryContents::new(repo, &changes, attributes, call)?;
    Differ { options, repo, call }.run(changes, &sources)
}

fn changes_up_to(
    engine: &Engine,
    to: &Text,
    range: &DiffRange,
    selection: &Selection,
    call: &Call,
) -> Result<Vec<FilePair>> {
    let from = match &range.from {
        Some(from) => Some(from.clone()),
        None => engine.repo.current_head(call)?.commit.map(|_| "HEAD".into()),
    };
    tree_changes(engine, [from.as_ref(), Some(to)], range, selection, call)
}

/// The changes between two revisions. `None` stands for the time before the first commit.
fn tree_changes(
    engine: &Engine,
    revisions: [Option<&Text>; 2],
    range: &DiffRange,
    selection: &Selection,
    call: &Call,
) -> Result<Vec<FilePair>> {
    let from_merge_base = range.merge_base == Some(true);
    if from_merge_base && revisions.contains(&None) {
        return Err(Error::new(Code::RevisionNotFound, "HEAD has no commit yet, and so no merge base."));
    }
    let empty_tree = Text::from(engine.repo.empty_tree()?);
    let revisions = revisions.map(|revision| revision.unwrap_or(&empty_tree));
    let paths = selection.as_arguments().unwrap_or_default();
    Ok(engine
        .repo
        .tree_changes(revisions, from_merge_base, &paths, call)?
        .into_iter()
        .map(as_change)
        .collect())
}

fn changes_to_work_tree(
    engine: &Engine,
    range: &DiffRange,
    selection: &Selection,
    call: &Call,
) -> Result<Vec<FilePair>> {
    let options = StatusOptions {
        details: Some(true),
        untracked: Some(if range.untracked == Some(false) { Untracked::No } else { Untracked::All }),
        ignore_submodules: Some(IgnoreSubmodules::Dirty),
        ..StatusOptions::without_renames(None)
    };
    let status = engine.entries_in(selection.clone(), &options, call)?;
    check_all_read(&status, selection, &engine.repo.root)?;
    let committed = match &range.from {
        Some(from) => tree_changes(
            engine,
            [Some(from), status.head.commit.map(Text::from).as_ref()],
            range,
            selection,
            call,
        )?,
        None => Vec::new(),
    };
    let mut changes: BTreeMap<_, _> =
        committed.into_iter().map(|change| (change.path.clone(), change)).collect();
    for (path, Versions { head, index, work_tree }) in versions_in(engine, status, call)? {
        let before = if range.only == Some(Only::Unstaged) { index } else { head };
        changes.entry(path.clone()).or_insert_with(|| FilePair::new(path, before, None)).after = work_tree;
    }
    Ok(changes.into_values().collect())
}

/// Fails if git has warned that it could not look at a selected path, which may hide a change.
fn check_all_read(status: &Status, selection: &Selection, root: &Path) -> Result<()> {
    for warning in status.warnings.iter().filter(|warning| git::warning_hides_files(warning)) {
        let directory = git::unreadable_directory(warning);
        if directory.is_none_or(|directory| directory == RepoPath::new(b".") || selection.touches(directory))
        {
            let file = warning.rsplit_once_str(": ").map_or(RepoPath::ROOT, |(file, _)| RepoPath::new(file));
            let message = format!(
                "Cannot tell what has changed, as git could not read all of the work tree: {warning}"
            );
            return Err(Error::new(Code::Io, message).at(directory.unwrap_or(file).on_disk(root).as_path()));
        }
    }
    Ok(())
}

/// The versions of each path of a status. A nested repository that is not a submodule is left out, since
/// git would compare none of its files.
fn versions_in(engine: &Engine, status: Status, call: &Call) -> Result<BTreeMap<RepoPathBuf, Versions>> {
    let trusts_file_mode = engine.repo.config(call)?.boolean("core.filemode", true) != Some(false);
    let mut all: BTreeMap<RepoPathBuf, Versions> = BTreeMap::new();
    let mut unmerged = Vec::new();
    for entry in status.entries {
        call.check()?;
        if entry.kind != Kind::Untracked {
            unmerged.extend((entry.kind == Kind::Unmerged).then(|| entry.path.clone()));
            all.insert(entry.path.clone(), tracked_versions(engine, &entry, call)?);
            continue;
        }
        let file = entry.path.on_disk(&engine.repo.root);
        let mode = match disk::if_present(Stat::of(&file)).during("look at", &file)? {
            Some(Stat { kind: FileKind::Symlink, .. }) => Mode::SYMLINK,
            Some(Stat { kind: FileKind::File, permissions, .. }) if trusts_file_mode => {
                Mode::of_file(permissions)
            }
            Some(Stat { kind: FileKind::File, .. }) => Mode::FILE,
            _ => continue,
        };
        all.entry(entry.path).or_default().work_tree = Some(FileSpec { mode, id: None });
    }
    if let Some(head) = status.head.commit {
        for entry in engine.repo.tree_entries(&head.into(), &unmerged, call)? {
            let versions = all.entry(entry.path).or_default();
            versions.head = stored(Blob { mode: entry.mode, id: entry.id });
            versions.index = versions.head;
        }
    }
    Ok(all)
}

fn tracked_versions(engine: &Engine, entry: &Entry, call: &Call) -> Result<Versions> {
    let malformed =
        || Error::new(Code::MalformedStatus, format!("Git gave no modes or ids for {}.", entry.path));
    let tracked = entry.tracked.as_ref().ok_or_else(malformed)?;
    let details = tracked.details.as_ref().ok_or_else(malformed)?;
    let side = |at: usize| stored(details.blob(at)?);
    let is_unmerged = entry.kind == Kind::Unmerged;
    let mut versions = if is_unmerged {
        Versions::default()
    } else {
        Versions { head: side(0), index: side(1), work_tree: None }
    };
    // A status shows a missing file that is marked for adding as an empty one of HEAD's.
    if tracked.worktree == StatusCode::Deleted && !is_unmerged && engine.repo.is_intent_to_add(&entry.path) {
        versions.head = versions.head.filter(|_| tracked.index != StatusCode::Unchanged);
        versions.index = None;
    }
    versions.work_tree = match details.mode_on_disk() {
        _ if tracked.worktree == StatusCode::Unchanged => versions.index,
        Mode::NONE => None,
        Mode::GITLINK => match engine.repo.submodule_head(&entry.path, call)? {
            Some(id) => stored(Blob { mode: Mode::GITLINK, id }),
            None => side(1).filter(|ours| ours.mode == Mode::GITLINK),
        },
        mode => Some(FileSpec { mode, id: None }),
    };
    Ok(versions)
}

//! Captures the files of submodules and nested repositories, each by its own index and ignore rules. Blocks.
//!
//! Their commits cannot be pinned without touching their `.git`, so all their files go into the store.

use super::cache::{ScanCache, open_repository};
use super::ignored::KeyCache;
use super::layout::Layout;
use super::prober::Prober;
use super::request::ScanRequest;
use super::select::{ScannedRepository, SelectedPaths, TrackedFiles, select_untracked};
use crate::checkpoint::bounds::is_sibling_worktree;
use crate::checkpoint::budget::cost;
use crate::disk;
use crate::engine::{Descent, Engine, Lease, PathTree, SweepPlan, UntrackedFiles};
use crate::error::{Error, IoContext, Result};
use crate::git::{is_git_dir, repository_at};
use crate::probe::Probed;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::snapshot::{SkipReason, Skipped};

/// How many bytes the nested repositories may still add to a checkpoint.
#[derive(Clone, Copy)]
struct RemainingRoom(u64);

struct NestedSelection {
    selected: SelectedPaths,
    /// The repository's large files. They are added last, if all the repositories leave room for them.
    large: Vec<(RepoPathBuf, Probed)>,
    left: RemainingRoom,
}

impl RemainingRoom {
    fn without<'p>(self, mut files: impl Iterator<Item = (&'p RepoPath, u64)>) -> Option<Self> {
        files.try_fold(self.0, |room, (path, size)| room.checked_sub(cost(path, size))).map(Self)
    }
}

/// Adds to `top` each skipped repository that can be opened and that fits in the `free_bytes` that the budget leaves.
pub fn enter_repositories(
    prober: &Prober<'_>,
    top: &mut SelectedPaths,
    ScanCache { nested: engines, keys, .. }: &mut ScanCache,
    free_bytes: u64,
    request: &ScanRequest<'_>,
) -> Result<()> {
    let mut space = RemainingRoom(free_bytes);
    let mut known = std::mem::take(&mut engines.0);
    let mut large_files = Vec::new();
    let mut pending = std::mem::take(&mut top.skipped);
    pending.reverse();
    while let Some(skipped) = pending.pop() {
        let root = RepoPathBuf::from(skipped.path.without_slash());
        let is_repository = skipped.reason == SkipReason::NestedRepository;
        let engine = if is_repository { engine_at(prober, &root, known.remove(&root))? } else { None };
        let inner = engine
            .as_ref()
            .map(|engine| select_in(prober, &root, engine, keys, space, request))
            .transpose()?
            .flatten();
        engines.0.extend(engine.map(|engine| (root.clone(), engine)));
        let Some(NestedSelection { selected: mut inner, mut large, left }) = inner else {
            top.skipped.push(skipped);
            continue;
        };
        space = left;
        large_files.append(&mut large);
        top.files.append(&mut inner.files);
        top.directories.append(&mut inner.directories);
        top.directories.push(root.clone());
        top.unlisted.append(&mut inner.unlisted);
        top.ignored.secrets.append(&mut inner.ignored.secrets);
        top.ignored.inodes.append(&mut inner.ignored.inodes);
        top.rules.nested.push((root, inner.rules));
        pending.extend(inner.skipped.into_iter().rev());
    }
    large_files.sort_by_key(|(_, found)| found.size);
    for (path, found) in large_files {
        if let Some(left) = space.without([(&*path, found.size)].into_iter()) {
            space = left;
            top.files.push((path, found));
        } else {
            top.skipped.push(Skipped::new(&path, SkipReason::Budget, Some(found.size)));
        }
    }
    Ok(())
}

/// An engine for the repository at `root`. `None` for a bare, broken or unreadable repository, a
/// submodule's empty folder, and a sibling worktree.
fn engine_at(prober: &Prober<'_>, root: &RepoPath, known: Option<Lease>) -> Result<Option<Lease>> {
    let top = &prober.engine.repo;
    let dir = root.on_disk(&top.root);
    let Some(entries) = disk::if_reachable(disk::entries(&top.root, root)).during("list", &dir)? else {
        return Ok(None);
    };
    if let Some(known) = known.filter(|known| known.repo.has_repository)
        && known.repo.exists()?
    {
        return Ok(Some(known));
    }
    Ok(if entries.iter().all(|(path, _)| path.name() != b".git") {
        // A submodule has files and no `.git` once a restore has brought them back.
        let has_files = !entries.is_empty() && !is_git_dir(&dir);
        has_files.then(|| Lease::of(top.folder_alike(dir.clone(), dir.join(".git"))))
    } else if repository_at(&dir)?.is_some() && !is_sibling_worktree(top, &dir)? {
        open_repository(top, &dir, prober.call)?.filter(|engine| engine.repo.root == dir)
    } else {
        None
    })
}

/// Selects the files of one nested repository. `None` if it cannot be read, or does not fit.
///
/// Git is never asked for its status, which would run the filters that its config names.
fn select_in(
    prober: &Prober<'_>,
    root: &RepoPath,
    engine: &Engine,
    keys: &KeyCache,
    space: RemainingRoom,
    request: &ScanRequest<'_>,
) -> Result<Option<NestedSelection>> {
    let inputs = Error::unless_broken(engine.inputs(prober.call))?.filter(|inputs| inputs.has_index());
    let Some(inputs) = inputs else { return Ok(None) };
    let index = &inputs.index;
    let selection = request.options.selection().below(root);
    let is_large = |size: u64| size > request.large_file_bytes();
    let mut entries: Vec<_> = index.entries(index.all()).collect();
    entries.retain(|entry| entry.mode().is_blob() && entry.path.is_safe() && selection.contains(entry.path));
    entries.dedup_by_key(|entry| entry.path);
    let excluded = request.exclusions.take_out(&mut entries, |entry| root.join(entry.path))?;
    // The sizes in the index can show that the repository will not fit, which saves sweeping it.
    let on_disk = entries.iter().filter(|entry| !entry.skips_worktree());
    if space
        .without(
            on_disk
                .map(|entry| (entry.path, u64::from(entry.stat().size)))
                .filter(|(_, size)| !is_large(*size)),
        )
        .is_none()
    {
        return Ok(None);
    }

    let reader = engine.reader(&inputs, prober.call)?;
    let scope = &PathTree::from(&selection);
    let plan = SweepPlan { scope, untracked: UntrackedFiles::AllAndUnlisted, descent: Descent::IntoDoubtful };
    let Some(swept) = Error::unless_broken(reader.sweep(plan, &()))? else { return Ok(None) };
    let mut layout = Layout::new(inputs.rules.clone());
    layout.update(&engine.repo, scope, swept);
    let tracked = TrackedFiles { index, prefix: RepoPath::ROOT };
    let repository =
        ScannedRepository { root, repo: &engine.repo, reader: &reader, layout: &layout, keys, tracked };
    let mut selected = select_untracked(prober, &repository, None, request)?;
    selected.unlisted.extend(excluded);

    let paths: Vec<_> = entries.iter().map(|entry| root.join(entry.path)).collect();
    let found = prober.measure(RepoPath::ROOT, &paths)?;
    let present = paths.into_iter().zip(found).filter(|(_, found)| !found.is_absent());
    selected.files.extend(present);
    let large = selected.files.extract_if(.., |(_, found)| is_large(found.size)).collect();
    let left = space.without(selected.files.iter().map(|(path, found)| (&**path, found.size)));
    Ok(left.map(|left| NestedSelection { selected, large, left }))
}

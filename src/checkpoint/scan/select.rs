//! Chooses what to capture among the paths that one repository, or a plain folder, does not track. Blocks.

use foldhash::HashMap;

use super::ignored::{IgnoredFiles, KeyCache, search_ignored};
use super::layout::Layout;
use super::prober::Prober;
use super::request::ScanRequest;
use crate::checkpoint::bounds::is_version_control_folder;
use crate::checkpoint::budget::{cost, take_largest};
use crate::checkpoint::scope::selection_of;
use crate::disk;
use crate::engine::{Descent, PathTree, Reader, SweepPlan, UntrackedFiles};
use crate::error::{Error, IoContext, Result};
use crate::git::{Index, Repo};
use crate::ignore::SavedRules;
use crate::probe::Probed;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::snapshot::{self, Filtered, IndexLookup, SkipReason, Skipped, UntrackedKind, UntrackedPath};
use crate::status::Selection;

/// One repository of the work tree. The paths in its layout and its index are from its own root.
pub struct ScannedRepository<'a> {
    /// The repository's path from the top of the work tree.
    pub root: &'a RepoPath,
    pub repo: &'a Repo,
    pub reader: &'a Reader<'a>,
    pub layout: &'a Layout,
    pub keys: &'a KeyCache,
    pub tracked: TrackedFiles<'a>,
}

pub struct TrackedFiles<'a> {
    pub index: &'a Index,
    /// The scanned folder's path in `index`. It is empty unless a plain folder is part of a repository.
    pub prefix: &'a RepoPath,
}

impl IndexLookup for TrackedFiles<'_> {
    fn holds_tracked_files(&self, directory: &RepoPath) -> bool {
        let path = self.prefix.join(directory);
        !self.index.under(&path).is_empty() || self.index.is_submodule(&path)
    }
}

/// The untracked paths that a scan takes and skips. Every path is from the top of the work tree.
#[derive(Default)]
pub struct SelectedPaths {
    /// A file that the hash cache did not know has a size, but has not been read yet.
    pub files: Vec<(RepoPathBuf, Probed)>,
    pub directories: Vec<RepoPathBuf>,
    /// A nested repository is listed here until it has been entered.
    pub skipped: Vec<Skipped>,
    pub unlisted: Vec<RepoPathBuf>,
    pub rules: SavedRules,
    pub ignored: IgnoredFiles,
}

impl SelectedPaths {
    /// Skips the largest files until the others fit in `budget`, before any is read. Gives what is left of it.
    pub fn keep_within(&mut self, budget: u64) -> u64 {
        let cost = |(path, found): &(RepoPathBuf, Probed)| cost(path, found.size);
        let total = |files: &[_]| files.iter().map(cost).fold(0, u64::saturating_add);
        let excess = total(&self.files).saturating_sub(budget);
        for (path, found) in take_largest(&mut self.files, excess, cost) {
            self.skipped.push(Skipped::new(&path, SkipReason::Budget, Some(found.size)));
        }
        budget - total(&self.files)
    }
}

/// Applies the caller's limits to the untracked paths. They come from the sweep, unless that was in doubt
/// and a status has `listed` them.
pub fn select_untracked(
    prober: &Prober<'_>,
    repository: &ScannedRepository<'_>,
    listed: Option<Vec<UntrackedPath>>,
    request: &ScanRequest<'_>,
) -> Result<SelectedPaths> {
    let ScannedRepository { root, repo, reader, layout, keys, tracked } = repository;
    let limits = &request.limits()?;
    let from_top = |path: &RepoPath| root.join(path);
    let mut untracked = listed.map_or_else(|| swept_untracked(prober, repository), Ok)?;
    let mut repositories = inner_repositories(prober, repository, request)?;
    add_forced(prober, repository, request, &mut untracked, &mut repositories)?;
    let selection = request.options.selection().below(root);
    let closed =
        Selection::exactly(layout.closed.iter().filter(|path| !tracked.holds_tracked_files(path)).cloned());
    let is_forced = |item: &UntrackedPath| item.kind == UntrackedKind::ForcedFile;
    if !closed.is_nothing() {
        untracked.retain(|item| is_forced(item) || !closed.contains(item.path.without_slash()));
        repositories.retain(|path| !closed.contains(path));
    }
    let inside = Selection::exactly(repositories);
    untracked.retain(|item| !inside.contains(item.path.without_slash()));
    let outermost = inside.paths().filter(|path| !inside.contains(path.parent()));
    let as_untracked =
        |path: &RepoPath| UntrackedPath { path: path.as_prefix(), kind: UntrackedKind::NestedRepository };
    untracked.extend(outermost.map(as_untracked));

    let is_own_git_dir = |path: &RepoPath| {
        root.is_empty() && prober.engine.repo.has_repository && path.without_slash().as_bytes() == b".git"
    };
    let is_outermost = |path: &RepoPath| !inside.contains(path.parent()) && !closed.contains(path.parent());
    let unlisted =
        || layout.unlisted.iter().filter(|path| is_outermost(path.without_slash()) && !is_own_git_dir(path));
    let mut ignored = search_ignored(repo, &reader.inputs.index, unlisted(), keys, prober.call)?;
    untracked.extend(
        ignored.secrets.iter().map(|path| UntrackedPath { path: path.clone(), kind: UntrackedKind::File }),
    );
    ignored.secrets.iter_mut().for_each(|path| *path = from_top(path));
    let mut unlisted: Vec<_> = unlisted().map(|path| from_top(path)).collect();
    for folder in closed.paths().filter(|path| is_outermost(path) && selection.touches(path)) {
        if is_version_control_folder(folder) {
            unlisted.push(from_top(&folder.as_prefix()));
        } else {
            untracked.push(UntrackedPath { path: folder.as_prefix(), kind: UntrackedKind::Local });
        }
    }
    untracked.sort_unstable();
    unlisted.extend(request.exclusions.take_out(&mut untracked, |item| from_top(&item.path))?);

    let candidates = snapshot::apply_rules(untracked, limits, tracked);
    // If the budget cannot cut the list short, every size is needed, so all are read at once on all cores.
    let is_short = candidates.files.len() <= limits.max_files;
    let at_once = if is_short { &candidates.files[..] } else { &[] };
    let mut measured: HashMap<&RepoPath, Probed> =
        at_once.iter().map(|path| &**path).zip(prober.measure(root, at_once)?).collect();
    let size = |path: &RepoPath| match measured.get(path) {
        Some(found) => Some(found.size),
        None => disk::readable_size(&from_top(path).on_disk(&prober.engine.repo.root)),
    };
    let Filtered { kept, mut skipped } = candidates.within_budget(limits, tracked, size);
    let rest: Vec<_> = kept.iter().map(|path| &**path).filter(|path| !measured.contains_key(path)).collect();
    measured.extend(rest.iter().copied().zip(prober.measure(root, &rest)?));

    let left_out = [inside, closed, selection_of(&skipped)];
    let is_open = |path: &&RepoPathBuf| !path.is_empty() && !left_out.iter().any(|it| it.contains(path));
    let directories = layout.directories.iter().filter(is_open).filter(|path| path.is_safe());
    let mut directories: Vec<_> = directories.map(|path| from_top(path)).collect();
    unlisted.extend(request.exclusions.take_out(&mut directories, |path| path.as_prefix())?);
    for skipped in &mut skipped {
        // The lists of files would make a checkpoint grow with what it leaves out.
        *skipped = Skipped::new(&from_top(&skipped.path), skipped.reason, skipped.size);
    }
    let files = kept.iter().map(|path| (from_top(path), measured[&**path])).collect();
    Ok(SelectedPaths { files, directories, skipped, unlisted, rules: layout.rules(), ignored })
}

/// The untracked files and the unreadable directories, according to the sweep.
fn swept_untracked(prober: &Prober<'_>, repository: &ScannedRepository<'_>) -> Result<Vec<UntrackedPath>> {
    let file = |path: &RepoPathBuf| UntrackedPath { path: path.clone(), kind: UntrackedKind::File };
    let mut untracked: Vec<_> = repository.layout.untracked.iter().map(file).collect();
    let top = &prober.engine.repo.root;
    for directory in repository.layout.unreadable() {
        let path = repository.root.join(directory);
        let dir = path.on_disk(top);
        // The sweep does not say why it failed. Listing again turns a passing failure, such as a lack of
        // descriptors, into an error.
        disk::if_reachable(disk::entries(top, &path)).during("list", &dir)?;
        if directory.is_empty() {
            return Err(Error::io("list", &dir, &std::io::ErrorKind::PermissionDenied.into()));
        }
        untracked
            .push(UntrackedPath { path: directory.as_prefix(), kind: UntrackedKind::UnreadableDirectory });
    }
    Ok(untracked)
}

/// The repositories inside this one. A status cannot give them: it omits a clean submodule, and lists a
/// bare repository's files.
fn inner_repositories(
    prober: &Prober<'_>,
    repository: &ScannedRepository<'_>,
    request: &ScanRequest<'_>,
) -> Result<Vec<RepoPathBuf>> {
    let selection = request.options.selection().below(repository.root);
    let submodules = repository.reader.inputs.index.submodules().filter(|path| selection.touches(path));
    let submodules: Vec<_> = submodules.collect();
    let found = prober.measure(repository.root, &submodules)?;
    let present = submodules.into_iter().zip(found).filter(|(_, found)| found.state.is_directory());
    Ok(present.map(|(path, _)| path.into()).chain(repository.layout.repositories.iter().cloned()).collect())
}

fn add_forced(
    prober: &Prober<'_>,
    repository: &ScannedRepository<'_>,
    request: &ScanRequest<'_>,
    untracked: &mut Vec<UntrackedPath>,
    repositories: &mut Vec<RepoPathBuf>,
) -> Result<()> {
    let forced = request.options.forced().below(repository.root);
    if forced.is_nothing() {
        return Ok(());
    }
    prober.call.check()?;
    let selection = request.options.selection().below(repository.root);
    let plan = SweepPlan {
        scope: &PathTree::from(&forced),
        untracked: UntrackedFiles::IgnoredToo,
        descent: Descent::IntoDoubtful,
    };
    let swept = repository.reader.sweep(plan, &())?;
    repositories.extend(swept.repositories.into_iter().filter(|path| selection.touches(path)));
    let files = swept.untracked.into_iter().filter(|path| path.is_safe() && selection.contains(path));
    untracked.extend(files.map(|path| UntrackedPath { path, kind: UntrackedKind::ForcedFile }));
    Ok(())
}

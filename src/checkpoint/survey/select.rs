//! Chooses what to capture among the paths that one repository, or a plain folder, does not track. Blocks.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};

use super::comparison::Comparison;
use super::layout::Layout;
use super::{Looker, Request};
use crate::checkpoint::coverage::selection_of;
use crate::disk;
use crate::engine::{Descent, PathTree, Reader, SweepPlan, UntrackedFiles};
use crate::error::{Error, IoContext, Result};
use crate::git::Index;
use crate::ignore::SavedRules;
use crate::path;
use crate::probe::{PathState, Probed};
use crate::snapshot::{self, Filtered, Limits, Skipped, Tracked, Untracked, UntrackedKind};
use crate::status::Selection;
use crate::text::Text;

/// One repository of the work tree. The paths in its layout and its index are from its own root.
pub struct Zone<'a> {
    /// From the top of the work tree.
    pub root: &'a [u8],
    pub reader: &'a Reader<'a>,
    pub layout: &'a Layout,
    pub limits: Limits,
    pub tracked: TrackedFiles<'a>,
}

pub struct TrackedFiles<'a> {
    index: &'a Index,
    /// Where the zone lies in that index: a plain folder may be part of a repository.
    prefix: &'a [u8],
    comparison: Option<&'a Comparison>,
    missing_names: OnceCell<HashSet<&'a [u8]>>,
}

impl<'a> TrackedFiles<'a> {
    pub fn new(index: &'a Index, prefix: &'a [u8], comparison: Option<&'a Comparison>) -> Self {
        Self { index, prefix, comparison, missing_names: OnceCell::new() }
    }
}

impl Tracked for TrackedFiles<'_> {
    fn holds_tracked_files(&self, directory: &[u8]) -> bool {
        let path = path::join(self.prefix, directory);
        !self.index.under(&path).is_empty() || self.index.is_submodule(&path)
    }

    fn misses_file_named(&self, name: &[u8]) -> bool {
        let names = self.missing_names.get_or_init(|| {
            let differing = self.comparison.into_iter().flat_map(|comparison| &comparison.differing);
            differing
                .filter(|(_, found)| found.state == PathState::Absent)
                .map(|(path, _)| path::split(path).1)
                .collect()
        });
        names.contains(name)
    }
}

/// Every path is from the top of the work tree.
#[derive(Default)]
pub struct Selected {
    /// A file whose id was not known has only been measured.
    pub files: Vec<(Text, Probed)>,
    pub directories: Vec<Text>,
    /// With every repository inside, until it has been entered.
    pub skipped: Vec<Skipped>,
    pub unlisted: Vec<Text>,
    pub rules: SavedRules,
}

impl Looker<'_> {
    /// `listed` is what a status has listed as untracked, if the sweep was in doubt and git could be asked.
    pub(super) fn select(
        &self,
        zone: &Zone<'_>,
        listed: Option<Vec<Untracked>>,
        request: &Request<'_>,
    ) -> Result<Selected> {
        let Zone { root, layout, limits, tracked, .. } = zone;
        let from_top = |path: &[u8]| path::join(root, path);
        let mut untracked = listed.map_or_else(|| self.swept(zone), Ok)?;
        let mut repositories = self.repositories(zone, request)?;
        self.add_forced(zone, request, &mut untracked, &mut repositories)?;
        let inside = Selection::exactly(repositories);
        untracked.retain(|item| !inside.contains(path::without_slash(&item.path)));
        let outermost = inside.paths().filter(|path| !inside.contains(path::split(path).0));
        let repository =
            |path| Untracked { path: path::join(path, b""), kind: UntrackedKind::NestedRepository };
        untracked.extend(outermost.map(repository));

        let is_own_git_dir = |path: &[u8]| {
            root.is_empty() && self.repository.worktree.has_repository && path::without_slash(path) == b".git"
        };
        let unlisted = layout
            .unlisted
            .iter()
            .filter(|path| !inside.contains(path::split(path).0) && !is_own_git_dir(path));
        let mut unlisted: Vec<_> = unlisted.map(|path| from_top(path)).collect();
        untracked.sort_unstable();
        unlisted.extend(request.exclusions.take_out(&mut untracked, |item| from_top(&item.path))?);

        let candidates = snapshot::apply_rules(untracked, limits, tracked);
        // Where the budget cannot cut the list short, every size is needed, and they are read on all cores.
        let is_short = candidates.files.len() <= limits.max_files;
        let at_once = if is_short { &candidates.files[..] } else { &[] };
        let mut measured: HashMap<&[u8], Probed> =
            at_once.iter().map(|path| &**path).zip(self.measure(root, at_once)?).collect();
        let size = |path: &[u8]| match measured.get(path) {
            Some(found) => Some(found.size),
            None => disk::readable_size(&path::on_disk(&self.repository.worktree.root, &from_top(path))),
        };
        let Filtered { kept, mut skipped } = candidates.within_budget(limits, tracked, size);
        let rest: Vec<_> =
            kept.iter().map(|path| &**path).filter(|path| !measured.contains_key(path)).collect();
        measured.extend(rest.iter().copied().zip(self.measure(root, &rest)?));

        let closed = selection_of(&skipped);
        let is_open = |path: &&Text| !path.is_empty() && !inside.contains(path) && !closed.contains(path);
        let directories = layout.directories.iter().filter(is_open).filter(|path| path::is_safe(path));
        let mut directories: Vec<_> = directories.map(|path| from_top(path)).collect();
        unlisted.extend(request.exclusions.take_out(&mut directories, |path| path::join(path, b""))?);
        for skipped in &mut skipped {
            // The lists of files would make a checkpoint grow with what it leaves out.
            *skipped = Skipped::new(&from_top(&skipped.path), skipped.reason, skipped.size);
        }
        let files = kept.iter().map(|path| (from_top(path), measured[&**path])).collect();
        Ok(Selected { files, directories, skipped, unlisted, rules: layout.rules() })
    }

    /// What the sweep has found, for where git is not asked.
    fn swept(&self, zone: &Zone<'_>) -> Result<Vec<Untracked>> {
        let file = |path: &Text| Untracked { path: path.clone(), kind: UntrackedKind::File };
        let mut untracked: Vec<_> = zone.layout.untracked.iter().map(file).collect();
        let top = &self.repository.worktree.root;
        for directory in zone.layout.unreadable() {
            let path = path::join(zone.root, directory);
            let dir = path::on_disk(top, &path);
            // The sweep does not say why it failed, and a lack of descriptors says nothing about the directory.
            disk::if_reachable(disk::entries(top, &path)).during("list", &dir)?;
            if directory.is_empty() {
                return Err(Error::io("list", &dir, &std::io::ErrorKind::PermissionDenied.into()));
            }
            untracked.push(Untracked {
                path: path::join(directory, b""),
                kind: UntrackedKind::UnreadableDirectory,
            });
        }
        Ok(untracked)
    }

    /// Git says nothing of a clean submodule, and lists the files of a bare repository.
    fn repositories(&self, zone: &Zone<'_>, request: &Request<'_>) -> Result<Vec<Text>> {
        let selection = request.options.selection().below(zone.root);
        let submodules = zone.reader.inputs.index.submodules().filter(|path| selection.touches(path));
        let submodules: Vec<_> = submodules.collect();
        let found = self.measure(zone.root, &submodules)?;
        let present = submodules.into_iter().zip(found).filter(|(_, found)| found.state.is_directory());
        Ok(present.map(|(path, _)| path.into()).chain(zone.layout.repositories.iter().cloned()).collect())
    }

    fn add_forced(
        &self,
        zone: &Zone<'_>,
        request: &Request<'_>,
        untracked: &mut Vec<Untracked>,
        repositories: &mut Vec<Text>,
    ) -> Result<()> {
        let forced = request.options.forced().below(zone.root);
        if forced.is_nothing() {
            return Ok(());
        }
        self.call.check()?;
        let selection = request.options.selection().below(zone.root);
        let plan = SweepPlan {
            scope: &PathTree::from(&forced),
            untracked: UntrackedFiles::IgnoredToo,
            descent: Descent::IntoDoubtful,
        };
        let swept = zone.reader.sweep(plan, &())?;
        repositories.extend(swept.repositories.into_iter().filter(|path| selection.touches(path)));
        let files =
            swept.untracked.into_iter().filter(|path| path::is_safe(path) && selection.contains(path));
        untracked.extend(files.map(|path| Untracked { path, kind: UntrackedKind::ForcedFile }));
        Ok(())
    }

    /// What is at each path under `root`. It reads no file.
    pub(super) fn measure(&self, root: &[u8], paths: &[impl AsRef<[u8]> + Sync]) -> Result<Vec<Probed>> {
        let looker = Looker { max_read_bytes: 0, ..*self };
        if root.is_empty() {
            return looker.look_at(paths, AsRef::as_ref);
        }
        let from_top: Vec<_> = paths.iter().map(|path| path::join(root, path.as_ref())).collect();
        looker.look_at(&from_top, |path| path)
    }
}

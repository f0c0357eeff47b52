//! Sweeps one directory, by merging its names on disk with its entries in the index. Everything here blocks.

use std::cmp::Ordering::{Equal, Less};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::context::Sweep;
use super::plan::{Descent, IgnoredFiles, ListedDirectory, OnDisk, SweepOutput, UntrackedFiles, Visitor};
use crate::disk::{self, Directory, FileKind, Names, tree_order};
use crate::engine::incremental::path_tree::PathTree;
use crate::error::{Code, Error, Result};
use crate::git::{Index, IndexChild, Mode, repository_at};
use crate::ignore::{RuleList, RulesFile, Stack};
use crate::local::is_dependency_folder_with;
use crate::path;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::trace::Reason;

/// A directory's files are shared out among the threads in runs of this many.
const FILES_PER_BATCH: usize = 2048;

/// The initial capacity for a directory's list of files. Few directories hold more.
const USUAL_FILES: usize = 24;

/// A directory that is waiting to be swept.
#[derive(Clone)]
pub struct DirectoryTask<'a> {
    pub path: RepoPathBuf,
    /// The index's entries under the directory.
    pub entries: Range<usize>,
    pub scope: &'a PathTree,
    /// The ignore rules that apply. `None` if untracked files are not looked for here, as in an ignored directory.
    pub rules: Option<Arc<Stack<Arc<RuleList>>>>,
    /// Whether the index has this directory, under any spelling that git accepts.
    pub is_tracked: bool,
    /// Whether the directory is ignored, and with it every untracked path under it.
    pub is_ignored: bool,
    /// Set if a directory above could not be opened. Every tracked path here then has the same state.
    pub missing: Option<OnDisk>,
    /// Set once an untracked file is found. It is shared under a directory that a status shows as one entry, where one
    /// file is enough.
    pub has_file: Option<Arc<AtomicBool>>,
}

/// One directory that is being swept.
pub struct DirectorySweep<'a, 'b, V: Visitor> {
    pub sweep: &'b Sweep<'a, V>,
    pub index: &'a Index,
    pub task: DirectoryTask<'a>,
    pub directory: std::result::Result<Directory, OnDisk>,
    pub swept: &'b mut SweepOutput<V::Item>,
    pub tasks: &'b mut Vec<DirectoryTask<'a>>,
}

impl DirectoryTask<'_> {
    pub fn has_found_a_file(&self) -> bool {
        self.has_file.as_ref().is_some_and(|has_file| has_file.load(Ordering::Relaxed))
    }
}

impl<'a, V: Visitor> DirectorySweep<'a, '_, V> {
    pub fn run(mut self) -> Result<()> {
        let doubts_before = self.swept.doubtful.len();
        self.check_access();
        let names = self.list()?;
        if self.swept.doubtful.len() > doubts_before && self.sweep.plan.descent == Descent::WhereCertain {
            return Ok(());
        }
        let mut names = names.iter().flat_map(|names| names.iter()).peekable();
        let mut files = Vec::with_capacity(self.task.entries.len().min(USUAL_FILES));
        for child in self.index.children(&self.task.path.clone(), self.task.entries.clone()) {
            let order = |(name, kind): &(&[u8], FileKind)| {
                tree_order(name, kind.is_directory(), child.name, child.is_directory)
            };
            let mut is_listed = false;
            while !is_listed && let Some(order @ (Less | Equal)) = names.peek().map(order) {
                is_listed = order == Equal;
                names.next().filter(|_| !is_listed).inspect(|(name, kind)| self.handle_unknown(name, *kind));
            }
            match self.task.scope.child(child.name) {
                _ if child.name.is_empty() && self.index.entry(child.entries.start).mode() == Mode::TREE => {}
                _ if matches!(child.name, b"" | b"." | b"..") => {
                    return Err(Error::new(Code::GitFailed, "The index holds a path that git would refuse."));
                }
                Some(scope) if child.is_directory => self.descend(&child, scope, is_listed),
                Some(scope) if scope.is_everything() && self.sweep.visitor.wants(child.entries.start) => {
                    files.push(child);
                }
                _ => {}
            }
        }
        names.for_each(|(name, kind)| self.handle_unknown(name, kind));
        self.stat_files(&files)
    }

    fn doubt(&mut self, reason: Reason) {
        self.swept.doubtful.push((self.task.path.clone(), reason));
    }

    fn check_access(&mut self) {
        let stat = || self.sweep.root.directory.stat(&self.task.path);
        let is_symlink = || stat().is_ok_and(|stat| stat.kind == FileKind::Symlink);
        match self.directory {
            Err(OnDisk::Unreadable) if self.task.missing.is_none() => self.doubt(Reason::Unreadable),
            // Git expands a collapsed directory of a sparse index if the directory exists on disk.
            Ok(_) | Err(OnDisk::BehindNonDirectory) if self.index.is_collapsed(&self.task.path) => {
                self.doubt(Reason::SparseCheckout);
            }
            // Git follows a symlink that replaced a tracked directory, and its answer depends on the target.
            Err(OnDisk::BehindNonDirectory) if self.task.missing.is_none() && is_symlink() => {
                self.doubt(Reason::SpecialFile);
            }
            _ => {}
        }
    }

    /// Lists the directory if git would look for untracked files in it, and adds its `.gitignore` to the task's rules.
    fn list(&mut self) -> Result<Option<Arc<Names>>> {
        let Some(mut stack) = self.task.rules.take() else { return Ok(None) };
        let Ok(directory) = &self.directory else { return Ok(None) };
        let Ok(names) = self.sweep.names(&self.task.path, directory) else {
            self.doubt(Reason::Unreadable);
            return Ok(None);
        };
        if !self.task.is_tracked && names.may_hold(b".git") && self.stops_at_repository() {
            return Ok(None);
        }
        if self.sweep.inputs.settings.precompose_unicode
            && names.iter().any(|(name, _)| RepoPath::new(name).precomposed().is_some())
        {
            self.doubt(Reason::DecomposedName);
        }
        // Git reads no rules in an ignored directory.
        let rules = if self.task.is_ignored {
            RulesFile::Absent
        } else {
            self.sweep.rules(&self.task.path, &names)?
        };
        if rules.is_unusable() {
            self.doubt(Reason::Unreadable);
        }
        let rules = rules.into_option();
        if let Some(rules) = rules.clone() {
            Arc::make_mut(&mut stack).push(&self.task.path, rules);
        }
        // Git for Windows enters a junction, which is a symlink to the sweep.
        let may_be_junction = |(name, kind): (&[u8], FileKind)| {
            kind == FileKind::Symlink && !self.is_excluded(&stack, &self.task.path.join(name), true)
        };
        if cfg!(windows)
            && self.sweep.plan.descent == Descent::WhereCertain
            && names.iter().any(may_be_junction)
        {
            self.doubt(Reason::SpecialFile);
        }
        self.task.rules = Some(stack);
        let may_be_git_dir = !self.task.is_tracked && names.may_hold(b"HEAD");
        let may_be_installed = !self.task.is_tracked
            && self.sweep.plan.untracked == UntrackedFiles::AllAndUnlisted
            && is_dependency_folder_with(&self.task.path, |mark| names.may_hold(mark.as_bytes()));
        self.swept.directories.push(ListedDirectory {
            path: self.task.path.clone(),
            rules,
            may_be_git_dir,
            may_be_installed,
        });
        Ok(Some(names))
    }

    /// Records an untracked directory that holds a `.git`, and returns whether the sweep stays out of it.
    fn stops_at_repository(&mut self) -> bool {
        let Sweep { repo, plan, .. } = self.sweep;
        let git_dir = repository_at(&self.task.path.on_disk(&repo.root)).ok().flatten();
        let real = git_dir.and_then(|git_dir| path::real(&git_dir).ok());
        if real.is_none_or(|real| real == repo.git_dir) {
            self.doubt(Reason::NestedRepository);
            return false;
        }
        self.swept.repositories.push(self.task.path.clone());
        // Git leaves out a repository that stands where a tracked file did.
        if self.task.scope.is_everything() && self.index.at(&self.task.path).is_empty() {
            self.add_untracked(self.task.path.as_prefix(), self.task.is_ignored);
        }
        plan.descent != Descent::IntoRepositories
    }

    /// Handles a name on disk that the index lacks, or has as a file where the disk has a directory or the reverse.
    fn handle_unknown(&mut self, name: &[u8], kind: FileKind) {
        let ignore_case = self.sweep.inputs.settings.ignore_case;
        let Some(scope) = self.task.scope.child(name) else { return };
        let Some(rules) = &self.task.rules else { return };
        if self.task.has_found_a_file() {
            return;
        }
        let path = self.task.path.join(name);
        let is_dot_git = name == b".git" || (ignore_case && name.eq_ignore_ascii_case(b".git"));
        let is_ignored = self.is_excluded(rules, &path, kind.is_directory());
        if is_dot_git || (is_ignored && self.ignored_files().is_none()) {
            return self.add_unlisted(&path, kind.is_directory(), scope);
        }
        let may_be_tracked = self.task.is_tracked && (ignore_case || kind.is_directory());
        let entries = if may_be_tracked { self.index.spellings(&path, ignore_case) } else { Vec::new() };
        if kind.has_content() && entries.is_empty() && scope.is_everything() {
            self.add_untracked(path, is_ignored);
        } else if kind.is_directory() {
            let is_tracked = may_be_tracked && ignore_case && self.index.has_directory(&path, true);
            // A gitlink hides everything under it.
            if is_tracked || entries.iter().all(|entry| entry.mode() != Mode::GITLINK) {
                let listing = self.ignored_files().filter(|_| is_ignored && !is_tracked);
                if listing == Some(IgnoredFiles::Outermost) {
                    return self.add_untracked(path.as_prefix(), true);
                }
                let is_one_entry = listing == Some(IgnoredFiles::OnePerDirectory)
                    || self.sweep.plan.untracked == UntrackedFiles::OnePerDirectory
                        && !is_tracked
                        && scope.is_everything();
                let has_file = self.task.has_file.clone().or_else(|| is_one_entry.then(Arc::default));
                let rules = self.task.rules.clone();
                self.tasks.push(DirectoryTask {
                    path,
                    entries: 0..0,
                    scope,
                    rules,
                    is_tracked,
                    is_ignored,
                    missing: None,
                    has_file,
                });
            }
        } else {
            self.add_unlisted(&path, false, scope);
        }
    }

    fn is_excluded(&self, rules: &Stack<Arc<RuleList>>, path: &RepoPath, is_directory: bool) -> bool {
        self.task.is_ignored
            || self.sweep.plan.untracked != UntrackedFiles::IgnoredToo && rules.excludes(path, is_directory)
    }

    /// `None` unless the sweep lists ignored paths.
    fn ignored_files(&self) -> Option<IgnoredFiles> {
        if let UntrackedFiles::AllAndIgnored(listing) = self.sweep.plan.untracked {
            Some(listing)
        } else {
            None
        }
    }

    fn add_unlisted(&mut self, path: &RepoPath, is_directory: bool, scope: &PathTree) {
        if self.sweep.plan.untracked == UntrackedFiles::AllAndUnlisted && scope.is_everything() {
            self.swept.unlisted.push(path.with_slash_if(is_directory));
        }
    }

    fn add_untracked(&mut self, path: RepoPathBuf, is_ignored: bool) {
        // A nested repository does not end the search, because git omits it if the selection also names a path inside
        // it.
        self.swept.is_cut_short |=
            self.sweep.plan.untracked == UntrackedFiles::First && !path.ends_with(b"/");
        if is_ignored { &mut self.swept.ignored } else { &mut self.swept.untracked }.push(path);
        self.task.has_file.as_ref().inspect(|has_file| has_file.store(true, Ordering::Relaxed));
    }

    fn descend(&mut self, child: &IndexChild<'_>, scope: &'a PathTree, is_listed: bool) {
        let path = self.task.path.join(child.name);
        let rules = self.task.rules.as_ref().filter(|_| is_listed);
        let is_ignored = rules.is_some_and(|rules| self.is_excluded(rules, &path, true));
        let rules = rules.filter(|_| !is_ignored || self.ignored_files().is_some()).cloned();
        if is_listed && rules.is_none() {
            self.add_unlisted(&path, true, scope);
        }
        if rules.is_some() || child.entries.clone().any(|position| self.sweep.visitor.wants(position)) {
            let missing = self.directory.as_ref().err().copied();
            let entries = child.entries.clone();
            self.tasks.push(DirectoryTask {
                path,
                entries,
                scope,
                rules,
                is_tracked: true,
                is_ignored,
                missing,
                has_file: None,
            });
        }
    }

    fn stat_files(&mut self, files: &[IndexChild<'_>]) -> Result<()> {
        let Sweep { visitor, call, .. } = self.sweep;
        let directory = &self.directory;
        let longest_name = self.sweep.path_limit().saturating_sub(self.task.path.len() + 2);
        // With `core.fscache` git takes stats from the listing, so a status may too. A checkpoint needs exact ones.
        let trusts_listing =
            self.sweep.inputs.settings.fs_cache && self.sweep.plan.descent == Descent::WhereCertain;
        let stat = if trusts_listing { Directory::listed_stat } else { Directory::stat };
        let on_disk = |name: &[u8]| match directory {
            Err(missing) => *missing,
            Ok(_) if name.len() > longest_name => OnDisk::Unreadable,
            Ok(directory) => match disk::if_present(stat(directory, name)) {
                Ok(stat) => stat.map_or(OnDisk::Absent, OnDisk::Present),
                Err(_) => OnDisk::Unreadable,
            },
        };
        let visit = |file: &IndexChild<'_>| visitor.visit(file.entries.clone(), on_disk(file.name));
        let known = self.swept.items.len();
        if files.len() <= FILES_PER_BATCH {
            self.swept.items.extend(files.iter().filter_map(visit));
        } else {
            let visit_all =
                |files: &[IndexChild<'_>]| call.check().map(|()| files.iter().filter_map(visit).collect());
            self.swept.items.extend(disk::in_parallel(files, FILES_PER_BATCH, visit_all)?);
        }
        self.swept.is_cut_short |= self.swept.items[known..].iter().any(|item| visitor.is_enough(item));
        Ok(())
    }
}

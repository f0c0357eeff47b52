//! The one walk of the work tree: it stats the tracked files and lists the untracked ones, on all cores.
//!
//! It descends the index and the disk together. As in git, a tracked file is looked up by its name in the index and an
//! untracked one by its name on disk, so the file system alone decides whether case matters.

use std::cmp::Ordering::{Equal, Less};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::inputs::Inputs;
use super::memo::Memo;
use super::path_tree::PathTree;
use super::root::Root;
use super::sweep_plan::{Descent, ListedDirectory, OnDisk, SweepOutput, SweepPlan, UntrackedFiles, Visitor};
use super::tree_files::TreeFiles;
use crate::call::Call;
use crate::disk::{self, Directory, FileKind, Names, tree_order};
use crate::error::{Code, Error, Result};
use crate::git::{Child, Index, Mode, Worktree, repository_at};
use crate::ignore::{RuleList, RulesFile, Stack};
use crate::text::Text;
use crate::trace::Reason;
use crate::{path, text};

/// With no more directories than this waiting, another thread costs more than it saves.
const FEW_DIRECTORIES: usize = 3;
/// A directory's files are shared out among the threads in runs of this many.
const FILES_PER_JOB: usize = 2048;
/// The initial capacity for a directory's list of files. Few directories hold more.
const USUAL_FILES: usize = 24;
/// Git opens a file by its whole path, and so fails on one of this length even though the sweep could reach it.
const PATH_LIMIT: usize = if cfg!(target_os = "macos") { 1024 } else { 4096 };
/// The limit on Windows without `core.longpaths`, where the root's path counts too.
const WINDOWS_PATH_LIMIT: usize = 258;

/// The directory listings and parsed `.gitignore` files that later sweeps can reuse.
#[derive(Default)]
pub struct Listings {
    pub names: Memo<u128, Arc<Names>>,
    pub rules: TreeFiles<RuleList>,
}

pub struct Sweep<'a, V> {
    pub worktree: &'a Worktree,
    pub root: &'a Root,
    pub inputs: &'a Inputs,
    pub listings: &'a Listings,
    pub plan: SweepPlan<'a>,
    pub visitor: &'a V,
    pub call: &'a Call,
}

#[derive(Clone)]
struct Job<'a> {
    path: Text,
    /// The index's entries under the directory.
    entries: Range<usize>,
    scope: &'a PathTree,
    /// The ignore rules that apply. `None` if untracked files are not looked for here, as in an ignored directory.
    rules: Option<Arc<Stack<Arc<RuleList>>>>,
    /// Whether the index has this directory, under any spelling that git accepts.
    is_tracked: bool,
    /// Set if a directory above could not be opened. Every tracked path here then has the same state.
    missing: Option<OnDisk>,
    /// Set once an untracked file is found. It is shared under a directory that a status shows as one entry, where one
    /// file is enough.
    has_file: Option<Arc<AtomicBool>>,
}

/// One directory that is being swept.
struct Visit<'a, 'b, V: Visitor> {
    sweep: &'b Sweep<'a, V>,
    index: &'a Index,
    job: Job<'a>,
    directory: std::result::Result<Directory, OnDisk>,
    swept: &'b mut SweepOutput<V::Item>,
    jobs: &'b mut Vec<Job<'a>>,
}

impl<V: Visitor> Sweep<'_, V> {
    /// Blocks.
    pub fn run(&self) -> Result<SweepOutput<V::Item>> {
        let top = Job {
            path: Text::default(),
            entries: self.inputs.index.all(),
            scope: self.plan.scope,
            rules: (self.plan.untracked != UntrackedFiles::None)
                .then(|| Arc::new(self.inputs.rules.shared_stack())),
            is_tracked: true,
            missing: None,
            has_file: None,
        };
        let is_over = AtomicBool::new(false);
        let parts =
            disk::work_through(vec![top], FEW_DIRECTORIES, |job, swept: &mut SweepOutput<_>, jobs| {
                if !is_over.load(Ordering::Relaxed) && !job.has_given_a_file() {
                    self.call.check()?;
                    let directory = job.missing.map_or_else(|| self.open(&job.path), Err);
                    Visit { sweep: self, index: &self.inputs.index, job, directory, swept, jobs }.run()?;
                    is_over.fetch_or(swept.is_cut_short, Ordering::Relaxed);
                }
                Ok(())
            })?;
        let join = |mut all: SweepOutput<_>, mut part: SweepOutput<_>| {
            all.items.append(&mut part.items);
            all.untracked.append(&mut part.untracked);
            all.unlisted.append(&mut part.unlisted);
            all.repositories.append(&mut part.repositories);
            all.directories.append(&mut part.directories);
            all.doubtful.append(&mut part.doubtful);
            SweepOutput { is_cut_short: all.is_cut_short || part.is_cut_short, ..all }
        };
        Ok(parts.into_iter().reduce(join).unwrap_or_default())
    }

    /// Opens a directory. The sweep has opened each one above it in the same way, so no symlink on the way is followed.
    fn open(&self, path: &[u8]) -> std::result::Result<Directory, OnDisk> {
        if path.len() + "/.gitignore".len() >= self.path_limit() {
            return Err(OnDisk::Unreadable);
        }
        self.root.directory.open_below(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::NotFound => OnDisk::Absent,
            std::io::ErrorKind::NotADirectory => OnDisk::BehindNonDirectory,
            _ => OnDisk::Unreadable,
        })
    }

    /// Git's shorter limit on Windows applies only to a status: a checkpoint saves files with longer paths too.
    fn path_limit(&self) -> usize {
        if cfg!(windows) && !self.inputs.settings.long_paths && self.plan.descent == Descent::WhereCertain {
            return WINDOWS_PATH_LIMIT.saturating_sub(self.worktree.root.as_os_str().len());
        }
        PATH_LIMIT
    }

    /// Lists a directory. The listing is cached under the directory's stat, which changes whenever a name comes or
    /// goes.
    fn names(&self, path: &[u8], directory: &Directory) -> std::io::Result<Arc<Names>> {
        // Windows lists each directory anyway, for its files' stats.
        if cfg!(windows) {
            return directory.list().map(Arc::new);
        }
        let stat = directory.own_stat()?;
        let key = text::digest(&(path, stat));
        if let Some(names) = self.listings.names.get(&key) {
            return Ok(names);
        }
        let names = Arc::new(directory.list()?);
        if self.root.can_remember(&stat) {
            self.listings.names.insert(key, names.clone());
        }
        Ok(names)
    }

    fn rules(&self, directory: &[u8], names: &Names) -> Result<RulesFile<Arc<RuleList>>> {
        let Inputs { index, rules, .. } = self.inputs;
        let is_on_disk = names.may_hold(b".gitignore");
        if !is_on_disk && !index.has_left_out_entries() {
            return Ok(RulesFile::Absent);
        }
        let file = path::join(directory, b".gitignore");
        let parse = |content: Vec<u8>| rules.parse(directory, &content);
        let on_disk = if is_on_disk {
            self.listings.rules.read(self.root, &file, rules.dialect(), parse)?
        } else {
            RulesFile::Absent
        };
        // Git obeys a file that is marked skip-worktree even when it is not on disk.
        if !matches!(on_disk, RulesFile::Absent) || !index.is_left_out(&file) {
            return Ok(on_disk);
        }
        let staged = index.get(&file).map(|entry| self.worktree.blob(entry.id(), self.call)).transpose()?;
        Ok(staged.flatten().map(parse).map_or(RulesFile::Unusable, RulesFile::Read))
    }
}

impl Job<'_> {
    fn has_given_a_file(&self) -> bool {
        self.has_file.as_ref().is_some_and(|has_file| has_file.load(Ordering::Relaxed))
    }
}

impl<'a, V: Visitor> Visit<'a, '_, V> {
    fn run(mut self) -> Result<()> {
        let doubts_before = self.swept.doubtful.len();
        self.check_access();
        let names = self.list()?;
        if self.swept.doubtful.len() > doubts_before && self.sweep.plan.descent == Descent::WhereCertain {
            return Ok(());
        }
        let mut names = names.iter().flat_map(|names| names.iter()).peekable();
        let mut files = Vec::with_capacity(self.job.entries.len().min(USUAL_FILES));
        for child in self.index.children(&self.job.path.clone(), self.job.entries.clone()) {
            let order = |(name, kind): &(&[u8], FileKind)| {
                tree_order(name, kind.is_directory(), child.name, child.is_directory)
            };
            let mut is_listed = false;
            while !is_listed && let Some(order @ (Less | Equal)) = names.peek().map(order) {
                is_listed = order == Equal;
                names.next().filter(|_| !is_listed).inspect(|(name, kind)| self.meet_unknown(name, *kind));
            }
            match self.job.scope.child(child.name) {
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
        names.for_each(|(name, kind)| self.meet_unknown(name, kind));
        self.look_at(&files)
    }

    fn doubt(&mut self, reason: Reason) {
        self.swept.doubtful.push((self.job.path.clone(), reason));
    }

    fn check_access(&mut self) {
        let stat = || self.sweep.root.directory.stat(&self.job.path);
        let is_symlink = || stat().is_ok_and(|stat| stat.kind == FileKind::Symlink);
        match self.directory {
            Err(OnDisk::Unreadable) if self.job.missing.is_none() => self.doubt(Reason::Unreadable),
            // Git expands a collapsed directory of a sparse index if the directory exists on disk.
            Ok(_) | Err(OnDisk::BehindNonDirectory) if self.index.is_collapsed(&self.job.path) => {
                self.doubt(Reason::SparseCheckout);
            }
            // Git follows a symlink that replaced a tracked directory, and its answer depends on the target.
            Err(OnDisk::BehindNonDirectory) if self.job.missing.is_none() && is_symlink() => {
                self.doubt(Reason::SpecialFile);
            }
            _ => {}
        }
    }

    /// Lists the directory if git would look for untracked files in it, and adds its `.gitignore` to the task's rules.
    fn list(&mut self) -> Result<Option<Arc<Names>>> {
        let (Ok(directory), Some(mut stack)) = (&self.directory, self.job.rules.take()) else {
            return Ok(None);
        };
        let Ok(names) = self.sweep.names(&self.job.path, directory) else {
            self.doubt(Reason::Unreadable);
            return Ok(None);
        };
        if !self.job.is_tracked && names.may_hold(b".git") && self.stops_at_repository() {
            return Ok(None);
        }
        if self.sweep.inputs.settings.precompose_unicode
            && names.iter().any(|(name, _)| path::precomposed(name).is_some())
        {
            self.doubt(Reason::DecomposedName);
        }
        let rules = self.sweep.rules(&self.job.path, &names)?;
        if rules.is_unusable() {
            self.doubt(Reason::Unreadable);
        }
        let rules = rules.into_option();
        if let Some(rules) = rules.clone() {
            Arc::make_mut(&mut stack).push(&self.job.path, rules);
        }
        // Git for Windows enters a junction, which is a symlink to the sweep.
        let may_be_junction = |(name, kind): (&[u8], FileKind)| {
            kind == FileKind::Symlink && !self.is_excluded(&stack, &path::join(&self.job.path, name), true)
        };
        if cfg!(windows)
            && self.sweep.plan.descent == Descent::WhereCertain
            && names.iter().any(may_be_junction)
        {
            self.doubt(Reason::SpecialFile);
        }
        self.job.rules = Some(stack);
        let may_be_git_dir = !self.job.is_tracked && names.may_hold(b"HEAD");
        self.swept.directories.push(ListedDirectory { path: self.job.path.clone(), rules, may_be_git_dir });
        Ok(Some(names))
    }

    /// Records an untracked directory that holds a `.git`, and returns whether the sweep stays out of it.
    fn stops_at_repository(&mut self) -> bool {
        let Sweep { worktree, plan, .. } = self.sweep;
        let git_dir = repository_at(&path::on_disk(&worktree.root, &self.job.path)).ok().flatten();
        let real = git_dir.and_then(|git_dir| path::real(&git_dir).ok());
        if real.is_none_or(|real| real == worktree.git_dir) {
            self.doubt(Reason::NestedRepository);
            return false;
        }
        self.swept.repositories.push(self.job.path.clone());
        // Git leaves out a repository that stands where a tracked file did.
        if self.job.scope.is_everything() && self.index.at(&self.job.path).is_empty() {
            self.add_untracked(path::join(&self.job.path, b""));
        }
        plan.descent != Descent::IntoRepositories
    }

    /// Handles a name on disk that the index lacks, or has as a file where the disk has a directory or the reverse.
    fn meet_unknown(&mut self, name: &[u8], kind: FileKind) {
        let ignore_case = self.sweep.inputs.settings.ignore_case;
        let (Some(scope), Some(rules)) = (self.job.scope.child(name), &self.job.rules) else { return };
        if self.job.has_given_a_file() {
            return;
        }
        let path = path::join(&self.job.path, name);
        let is_dot_git = name == b".git" || (ignore_case && name.eq_ignore_ascii_case(b".git"));
        if is_dot_git || self.is_excluded(rules, &path, kind.is_directory()) {
            return self.add_unlisted(&path, kind.is_directory(), scope);
        }
        let may_be_tracked = self.job.is_tracked && (ignore_case || kind.is_directory());
        let entries = if may_be_tracked { self.index.spellings(&path, ignore_case) } else { Vec::new() };
        if kind.has_content() && entries.is_empty() && scope.is_everything() {
            self.add_untracked(path);
        } else if kind.is_directory() {
            let is_tracked = may_be_tracked && ignore_case && self.index.has_directory(&path, true);
            // A gitlink hides everything under it.
            if is_tracked || entries.iter().all(|entry| entry.mode() != Mode::GITLINK) {
                let is_one_entry = self.sweep.plan.untracked == UntrackedFiles::OnePerDirectory
                    && !is_tracked
                    && scope.is_everything();
                let has_file = self.job.has_file.clone().or_else(|| is_one_entry.then(Arc::default));
                let rules = self.job.rules.clone();
                self.jobs.push(Job {
                    path,
                    entries: 0..0,
                    scope,
                    rules,
                    is_tracked,
                    missing: None,
                    has_file,
                });
            }
        } else {
            self.add_unlisted(&path, false, scope);
        }
    }

    fn is_excluded(&self, rules: &Stack<Arc<RuleList>>, path: &[u8], is_directory: bool) -> bool {
        self.sweep.plan.untracked != UntrackedFiles::IgnoredToo && rules.excludes(path, is_directory)
    }

    fn add_unlisted(&mut self, path: &[u8], is_directory: bool, scope: &PathTree) {
        if self.sweep.plan.untracked == UntrackedFiles::AllAndUnlisted && scope.is_everything() {
            self.swept.unlisted.push(path::with_slash_if(is_directory, path));
        }
    }

    fn add_untracked(&mut self, path: Text) {
        // A nested repository does not end the search, because git omits it if the selection also names a path inside
        // it.
        self.swept.is_cut_short |=
            self.sweep.plan.untracked == UntrackedFiles::First && !path.ends_with(b"/");
        self.swept.untracked.push(path);
        self.job.has_file.as_ref().inspect(|has_file| has_file.store(true, Ordering::Relaxed));
    }

    fn descend(&mut self, child: &Child<'_>, scope: &'a PathTree, is_listed: bool) {
        let path = path::join(&self.job.path, child.name);
        let rules = self.job.rules.clone().filter(|rules| is_listed && !self.is_excluded(rules, &path, true));
        if is_listed && rules.is_none() {
            self.add_unlisted(&path, true, scope);
        }
        if rules.is_some() || child.entries.clone().any(|position| self.sweep.visitor.wants(position)) {
            let missing = self.directory.as_ref().err().copied();
            let entries = child.entries.clone();
            self.jobs.push(Job { path, entries, scope, rules, is_tracked: true, missing, has_file: None });
        }
    }

    fn look_at(&mut self, files: &[Child<'_>]) -> Result<()> {
        let Sweep { visitor, call, .. } = self.sweep;
        let directory = &self.directory;
        let longest_name = self.sweep.path_limit().saturating_sub(self.job.path.len() + 2);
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
        let visit = |file: &Child<'_>| visitor.visit(file.entries.clone(), on_disk(file.name));
        let known = self.swept.items.len();
        if files.len() <= FILES_PER_JOB {
            self.swept.items.extend(files.iter().filter_map(visit));
        } else {
            let visit_all =
                |files: &[Child<'_>]| call.check().map(|()| files.iter().filter_map(visit).collect());
            self.swept.items.extend(disk::in_parallel(files, FILES_PER_JOB, visit_all)?);
        }
        self.swept.is_cut_short |= self.swept.items[known..].iter().any(|item| visitor.is_enough(item));
        Ok(())
    }
}

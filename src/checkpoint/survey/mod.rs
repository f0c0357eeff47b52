//! Takes a picture of the work tree as it is now. It stores nothing. Everything here blocks.

mod comparison;
mod compose;
mod layout;
mod looker;
mod nested;
mod pointers;
mod request;
mod select;
mod tracked;

use std::sync::{Arc, Mutex};

use gix_hash::ObjectId;

use self::comparison::Comparison;
pub use self::compose::Survey;
use self::layout::Layout;
use self::looker::Looker;
use self::nested::Engines;
use self::pointers::Pointers;
pub use self::request::Request;
use super::base::Base;
use super::exclusions::Exclusions;
use super::staging;
use crate::call::{Call, lock};
use crate::engine::{ChangeToken, Observation};
use crate::error::{Code, Error, Result};
use crate::git::{Index, Mode, TreeEntry, Worktree};
use crate::probe::{HashCache, Probe, Probed};
use crate::repository::Repository;
use crate::text::Text;
use crate::{disk, path};

const ATTEMPTS: usize = 5;

/// What one survey leaves for the next.
#[derive(Default)]
pub struct Surveyor {
    hashes: Option<HashCache>,
    /// The two that were used last, since a checkpoint's and HEAD's are needed together.
    bases: Vec<Arc<Base>>,
    watched: Option<Watched>,
    memory: Memory,
}

/// What spares a survey from starting git, or from going through the base again.
#[derive(Default)]
struct Memory {
    nested: Engines,
    pointers: Pointers,
    /// The repository that a plain folder is part of.
    enclosing: Option<Worktree>,
    /// The outermost paths of a base that a store's `ignore` leaves out.
    excluded: Option<(Arc<Base>, Arc<Exclusions>, Vec<Text>)>,
}

/// Good for as long as the watcher can name all that has changed since.
struct Watched {
    moment: ChangeToken,
    comparison: Comparison,
    layout: Layout,
}

impl Surveyor {
    pub fn base(&mut self, worktree: &Worktree, commit: Option<ObjectId>, call: &Call) -> Result<Arc<Base>> {
        self.base_or(commit, || Base::load(worktree, commit, call))
    }

    fn base_or(
        &mut self,
        commit: Option<ObjectId>,
        load: impl FnOnce() -> Result<Base>,
    ) -> Result<Arc<Base>> {
        let base = match self.bases.iter().position(|base| base.commit == commit) {
            Some(at) => self.bases.remove(at),
            None => Arc::new(load()?),
        };
        self.bases.truncate(1);
        self.bases.insert(0, base.clone());
        Ok(base)
    }

    pub fn probe<'a>(&'a mut self, worktree: &'a Worktree, call: &'a Call) -> Result<Probe<'a>> {
        Probe::new(worktree, Some(self.hashes(worktree)?), call)
    }

    /// What is at each path. A file of over `max_read_bytes` is not read.
    pub fn look_at(
        &mut self,
        repository: &Repository,
        paths: &[Text],
        max_read_bytes: u64,
        call: &Call,
    ) -> Result<Vec<Probed>> {
        let hashed_files = Mutex::default();
        let hashes = self.hashes(&repository.worktree)?;
        let found = Looker { repository, hashes, hashed_files: &hashed_files, max_read_bytes, call }
            .look_at(paths, |path| path);
        hashes.remember(&lock(&hashed_files), false);
        found
    }

    /// As `look_at`, but it reads every file, since a write through `mmap` can leave its stamp as it was.
    pub fn read_anew(&mut self, repository: &Repository, paths: &[Text], call: &Call) -> Result<Vec<Probed>> {
        let hashed_files = Mutex::default();
        let hashes = &HashCache::default();
        let looker =
            Looker { repository, hashes, hashed_files: &hashed_files, max_read_bytes: u64::MAX, call };
        let found = looker.look_at(paths, |path| path);
        self.hashes(&repository.worktree)?.remember(&lock(&hashed_files), false);
        found
    }

    /// Whether the last survey of a plain folder found it to be part of a repository.
    pub fn is_in_repository(&self) -> bool {
        self.memory.enclosing.is_some()
    }

    fn hashes(&mut self, worktree: &Worktree) -> Result<&mut HashCache> {
        let kind = worktree.hash_kind()?;
        Ok(self.hashes.get_or_insert_with(|| HashCache::load(&worktree.git_dir, kind)))
    }

    pub fn survey(&mut self, repository: &Repository, request: &Request<'_>, call: &Call) -> Result<Survey> {
        for _ in 0..ATTEMPTS {
            if let Some(survey) = self.attempt(repository, request, call)? {
                return Ok(survey);
            }
        }
        Err(Error::new(Code::Io, "HEAD kept moving while the work tree was being read. Try again."))
    }

    /// `None` if HEAD has moved meanwhile: a file that was committed just then would be in no list.
    fn attempt(
        &mut self,
        repository: &Repository,
        request: &Request<'_>,
        call: &Call,
    ) -> Result<Option<Survey>> {
        let Repository { worktree, engine, .. } = repository;
        let options = request.options;
        let selection = options.selection();
        let follows_watcher = request.trusts_watcher && selection.is_everything();
        let earlier = self.watched.take_if(|_| follows_watcher);
        let observation = if follows_watcher {
            engine.observe(earlier.as_ref().map(|earlier| &earlier.moment), call)?
        } else {
            Observation::of_everything(engine.inputs(call)?, None)
        };
        let inputs = &observation.inputs;
        if !inputs.has_index() {
            return Err(staging::unreadable_index());
        }
        let reader = engine.reader(inputs, call)?;
        let commit = if worktree.has_repository { reader.refs()?.head.commit } else { None };
        let kind = worktree.hash_kind()?;
        let known = self.hashes.take();
        let is_new = known.is_none();
        let load_hashes = || known.unwrap_or_else(|| HashCache::load(&worktree.git_dir, kind));
        let mut load_base = || {
            self.base_or(commit, || {
                commit.map_or_else(
                    || Ok(Base::default()),
                    |commit| Base::of_head(worktree, &reader, commit, call),
                )
            })
        };
        let (hashes, base) =
            if is_new { disk::both(load_hashes, load_base) } else { (load_hashes(), load_base()) };
        let hashes = self.hashes.insert(hashes);
        let base = base?;
        let earlier = earlier.filter(|Watched { comparison, .. }| {
            comparison.index.serial() == inputs.index.serial()
                && comparison.base.commit == commit
                && !observation.scope().is_everything()
                && !observation.dirty_ignored.contains(&Text::default())
        });
        let is_complete = earlier.is_none() && selection.is_everything();

        let hashed_files = Mutex::default();
        let memory = &mut self.memory;
        let looker = Looker {
            repository,
            hashes,
            hashed_files: &hashed_files,
            max_read_bytes: options.large_file_bytes(),
            call,
        };
        let survey = || -> Result<_> {
            let (comparison, layout) = match earlier {
                Some(earlier) => looker.look_again(&reader, earlier, &observation)?,
                None => looker.look_at_all(&reader, &base, &selection)?,
            };
            let survey = looker.complete(&reader, &comparison, &layout, memory, request)?;
            Ok((survey.head.commit == commit).then_some((survey, comparison, layout)))
        };
        let surveyed = survey();
        // After a timeout too, so that asking again gets further.
        hashes.remember(&lock(&hashed_files), is_complete && matches!(surveyed, Ok(Some(_))));
        let Some((survey, comparison, layout)) = surveyed? else { return Ok(None) };
        if let Some(moment) = observation.now.clone() {
            self.watched = Some(Watched { moment, comparison, layout });
        }
        Ok(Some(survey))
    }
}

impl Memory {
    /// The index of the repository that a plain folder is part of, and the folder's path in it.
    fn enclosing_index(&mut self, folder: &Worktree, call: &Call) -> Result<Option<(Arc<Index>, Text)>> {
        if !self.enclosing.as_ref().map_or(Ok(false), Worktree::exists)? {
            let may_be_found = folder.root.ancestors().any(|above| above.join(".git").exists());
            self.enclosing = if may_be_found { nested::open(folder, &folder.root, call)? } else { None };
        }
        let index_and_path = |repository: &Worktree| {
            repository.index().zip(path::normalize(folder.root.strip_prefix(&repository.root).ok()?))
        };
        Ok(self.enclosing.as_ref().and_then(index_and_path))
    }

    fn excluded_from(&mut self, base: &Arc<Base>, exclusions: &Arc<Exclusions>) -> Result<&[Text]> {
        let is_current =
            |(of_base, by, _): &(_, _, _)| Arc::ptr_eq(of_base, base) && Arc::ptr_eq(by, exclusions);
        if exclusions.options.is_none() {
            return Ok(&[]);
        }
        if !self.excluded.as_ref().is_some_and(is_current) {
            let path = |entry: &&TreeEntry| path::with_slash_if(entry.mode == Mode::TREE, &entry.path);
            let outermost = exclusions.take_out(&mut base.entries.iter().collect(), path)?;
            self.excluded = Some((base.clone(), exclusions.clone(), outermost));
        }
        Ok(self.excluded.as_ref().map_or(&[], |(_, _, outermost)| outermost))
    }
}

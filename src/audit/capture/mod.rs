//! Captures a state. Git never opens the repository, so nothing in it can run or stall git. Everything here blocks.

mod config;
mod files;
mod hooks;
mod locate;
mod noise;
mod refs;

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::Kind;

pub use self::config::UNREADABLE;
use self::config::{Config, Named};
use self::locate::Place;
use super::index::PackedIndex;
use super::objects::Objects;
use super::state::{Repository, State, VERSION, digest};
use crate::call::Call;
use crate::error::{Code, Result};
use crate::git::{Index, Isolated, git_dir_at, is_git_dir, linked_root};
use crate::text::Text;
use crate::{disk, ledger, path};

struct Capture<'a> {
    git: &'a Isolated,
    user: Config,
    call: &'a Call,
}

/// A capture is retried if a reftable file or a task is deleted while it is being read.
const ATTEMPTS: usize = 3;

pub fn capture(dir: &Path, git: &Isolated, call: &Call) -> Result<State> {
    let top = Place::around(dir, &git.user_env)?;
    let worktrees = top.common_dir.join("worktrees");
    let has_gone = |(name, _): &(Text, Text)| !path::on_disk(&worktrees, name).exists();
    for _ in 1..ATTEMPTS {
        match capture_once(&top, git, call) {
            Err(error) if error.code == Code::Io => {}
            Ok(state) if state.repositories[0].tasks.iter().any(has_gone) => {}
            outcome => return outcome,
        }
    }
    capture_once(&top, git, call)
}

fn capture_once(top: &Place, git: &Isolated, call: &Call) -> Result<State> {
    let capture = Capture { git, user: Config::of_user(git, call)?, call };
    let mut modules = VecDeque::new();
    let search = || top.root.as_ref().map(|root| locate::nested(root, call)).transpose();
    let (nested, first) = disk::both(search, || capture.repository(top, &mut modules));
    let nested = nested?.unwrap_or_default();
    let mut first = first?;
    first.others.extend(nested.unreadable.iter().map(|directory| (path::join(directory, b""), digest(b""))));

    let mut repositories = vec![first];
    let mut seen = BTreeSet::from([top.common_dir.clone()]);
    for place in nested.places {
        // For a linked worktree of a repository that is already captured, only its `.git` file is recorded.
        let is_new = seen.insert(place.common_dir.clone());
        let mut repository =
            if is_new { capture.repository(&place, &mut modules)? } else { Repository::default() };
        repository.others.push((".git".into(), pointer(&place)));
        repositories.push(Repository { name: place.name, ..repository });
    }
    // What remains in `modules` and has not been seen are submodules that are not checked out here.
    while let Some(mut place) = modules.pop_front() {
        if seen.insert(place.common_dir.clone()) {
            while repositories.iter().any(|known| known.name == place.name) {
                place.name = path::join(b".git/modules", &place.name);
            }
            repositories.push(capture.repository(&place, &mut modules)?);
        }
    }
    repositories[0]
        .others
        .extend(top.root.as_ref().map(|root| (".git".into(), files::digest_of(&root.join(".git")))));
    Ok(State { version: VERSION, repositories })
}

/// The name in a linked worktree's prefix, `worktrees/<name>/`.
fn linked_name(prefix: &[u8]) -> Option<&[u8]> {
    prefix.strip_prefix(b"worktrees/")?.strip_suffix(b"/")
}

/// The worktree's name and its task's branch. `None` unless it is a task's and its `commondir` is the usual one.
fn task_in(prefix: &[u8], git_dir: &Path) -> Option<(Text, Text)> {
    let name = linked_name(prefix)?;
    let is_usual =
        files::read(&git_dir.join("commondir"), 16).is_some_and(|content| content.trim_end() == b"../..");
    Some((name.into(), ledger::task_branch(git_dir).filter(|_| is_usual)?))
}

/// The `.git` of a linked worktree, if it leads git to another directory than `git_dir`.
fn stray_pointer(git_dir: &Path) -> Result<Option<PathBuf>> {
    let Some(root) = linked_root(git_dir)? else { return Ok(None) };
    let is_stray = git_dir_at(&root)?.is_some_and(|found| path::resolve(&found) != path::resolve(git_dir));
    Ok(is_stray.then(|| root.join(".git")))
}

fn pointer(place: &Place) -> String {
    files::digest_of(&place.root.as_ref().map_or(place.git_dir.clone(), |root| root.join(".git")))
}

impl Capture<'_> {
    fn repository(&self, place: &Place, modules: &mut VecDeque<Place>) -> Result<Repository> {
        let mut worktrees = place.worktree_dirs()?;
        let tasks = worktrees.iter().filter_map(|(prefix, dir)| task_in(prefix, dir)).collect();
        // A worktree that was removed since the listing is dropped, or it would be recorded as one that is no task's.
        worktrees.retain(|(prefix, dir)| prefix.is_empty() || dir.symlink_metadata().is_ok());
        let mut config = Config::default();
        let named = |path: PathBuf| Named { name: place.spell(&path), path };
        config.add(&named(place.common_dir.join("config")), true, self.git, self.call)?;
        for (_, dir) in &worktrees {
            config.add(&named(dir.join("config.worktree")), false, self.git, self.call)?;
        }
        let kind = if config.is_sha256 { Kind::Sha256 } else { Kind::Sha1 };
        let hook_paths = [self.user.hook_paths.as_slice(), &config.hook_paths].concat();
        let mut repository = Repository {
            name: place.name.clone(),
            root: place.root.as_deref().map(Text::from),
            hooks: hooks::find(place, &hook_paths, self.git, self.call)?,
            objects: Objects::read(&place.common_dir, kind, self.call)?,
            tasks,
            ..Repository::default()
        };
        let mut others = self.other_files(place, &worktrees, config.uses_reftable, modules)?;
        others.append(&mut repository.objects.odd_files);

        for (prefix, dir) in &worktrees {
            let moved = config.refs_folder.as_ref().zip(dir.strip_prefix(&place.common_dir).ok());
            let refs_dir = &moved.map_or(dir.clone(), |(folder, inside)| folder.join(inside));
            let refs = if config.uses_reftable {
                refs::from_reftable(refs_dir, kind, self.git, self.call)
            } else {
                refs::from_files(refs_dir, self.call)
            };
            for (name, value) in refs?.into_iter().filter(|(name, value)| !noise::is_pin(name, value)) {
                let is_shared = *dir == place.common_dir && &*name != b"HEAD";
                match (is_shared || prefix.is_empty(), &*name) {
                    (true, b"HEAD") => repository.head = Some(value),
                    (true, _) => repository.refs.push((name, value)),
                    (false, _) => repository.refs.push(([&**prefix, &name].concat().into(), value)),
                }
            }
            if repository.tasks.iter().any(|(name, _)| linked_name(prefix) == Some(name)) {
                repository.others.extend(
                    stray_pointer(dir)?.map(|file| (place.spell(&dir.join(".git")), files::digest_of(&file))),
                );
            }
            let file = dir.join("index");
            match Index::read(&file, dir, kind).as_ref().map(PackedIndex::of) {
                Some(index) if prefix.is_empty() => repository.index = index,
                Some(index) => repository.others.push((place.spell(&file), digest(index.0.as_bytes()))),
                None => others.extend(file.symlink_metadata().is_ok().then_some(file)),
            }
        }
        for file in others {
            self.call.check()?;
            repository.others.push((place.spell(&file), files::digest_of(&file)));
        }
        let shared = self.user.settings.iter().filter(|_| place.name.is_empty());
        repository.config = shared.cloned().chain(config.settings).collect();
        // An entry is written before its step, so reading the ledger last finds one for each step that was seen.
        repository.ledger = ledger::read(&place.common_dir);
        Ok(repository)
    }

    fn other_files(
        &self,
        place: &Place,
        worktrees: &[(Text, PathBuf)],
        uses_reftable: bool,
        modules: &mut VecDeque<Place>,
    ) -> Result<Vec<PathBuf>> {
        let is_apart = !place.git_dir.starts_with(&place.common_dir);
        let mut others = Vec::new();
        let mut found_modules = Vec::new();
        for dir in [Some(&place.common_dir), is_apart.then_some(&place.git_dir)].into_iter().flatten() {
            let leaves_out = |path: &Text, is_directory: bool| {
                let module = path.split_once_str("modules/").filter(|_| is_directory);
                let module = module.filter(|_| is_git_dir(&path::on_disk(dir, path)));
                // Each worktree has submodules of its own, which must not take each other's names.
                let is_elsewhere = path.starts_with(b"worktrees/")
                    && !path::on_disk(dir, path).starts_with(place.git_dir.join("modules"));
                found_modules.extend(module.map(|(_, name)| {
                    let name = if is_elsewhere { path::join(b".git", path) } else { name.into() };
                    Place::new(path::join(&place.name, &name), None, &path::on_disk(dir, path))
                }));
                let is_unlisted_worktree = is_directory
                    && path::split(path).0 == b"worktrees"
                    && *dir == place.common_dir
                    && !worktrees.iter().any(|(_, listed)| *listed == path::on_disk(dir, path));
                module.is_some()
                    || is_unlisted_worktree
                    || noise::is_accounted_for(path, is_directory, uses_reftable)
            };
            others
                .extend(files::walk(dir, leaves_out, self.call)?.iter().map(|path| path::on_disk(dir, path)));
        }
        modules.extend(found_modules.into_iter().collect::<Result<Vec<_>>>()?);
        // These files are named because the walk skips their folders, or a symlink to them. The reflog is the list of
        // stashes.
        let named =
            ["objects/info/alternates", "objects/info/http-alternates", "info/attributes", "logs/refs/stash"];
        others.extend(
            named
                .map(|name| place.common_dir.join(name))
                .into_iter()
                .filter(|file| file.symlink_metadata().is_ok()),
        );
        Ok(others)
    }
}

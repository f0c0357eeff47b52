//! Captures one repository: its config, hooks, objects, refs, index and other files. Everything here blocks.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::Kind;

use super::config::{CapturedConfig, NamedPath};
use super::locate::RepositoryDirs;
use super::{files, hooks, managed_hooks, noise, refs};
use crate::audit::digest::digest;
use crate::audit::index::PackedIndex;
use crate::audit::objects::ObjectInventory;
use crate::audit::state::RepositoryState;
use crate::call::Call;
use crate::error::Result;
use crate::git::{BranchName, Index, Isolated, RefName, git_dir_at, is_git_dir, linked_root};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;
use crate::{ledger, path};

pub struct RepositoryReader<'a> {
    pub git: &'a Isolated,
    pub user: CapturedConfig,
    pub call: &'a Call,
}

impl RepositoryReader<'_> {
    /// Adds the git directories of its submodules to `modules`.
    pub fn repository(
        &self,
        dirs: &RepositoryDirs,
        modules: &mut VecDeque<RepositoryDirs>,
    ) -> Result<RepositoryState> {
        let mut worktrees = dirs.worktree_dirs()?;
        let tasks = worktrees.iter().filter_map(|(prefix, dir)| task_in(prefix, dir)).collect();
        // A worktree that was removed since the listing is dropped, or it would be recorded as one that is no task's.
        worktrees.retain(|(prefix, dir)| prefix.is_empty() || dir.symlink_metadata().is_ok());
        let mut config = CapturedConfig::default();
        let named = |path: PathBuf| NamedPath { name: dirs.name_of(&path), path };
        config.add(&named(dirs.common_dir.join("config")), true, self.git, self.call)?;
        for (_, dir) in &worktrees {
            config.add(&named(dir.join("config.worktree")), false, self.git, self.call)?;
        }
        let kind = if config.is_sha256 { Kind::Sha256 } else { Kind::Sha1 };
        let hook_paths = [self.user.hook_paths.as_slice(), &config.hook_paths].concat();
        let mut repository = RepositoryState {
            name: dirs.name.clone(),
            root: dirs.root.as_deref().map(Text::from),
            hooks: hooks::find(dirs, &hook_paths, self.git, self.call)?,
            managed_hooks: Some(managed_hooks::find(dirs, &hook_paths, self.git, self.call)?),
            objects: ObjectInventory::read(&dirs.common_dir, kind, self.call)?,
            tasks,
            ..RepositoryState::default()
        };
        let mut others = self.other_files(dirs, &worktrees, config.uses_reftable, modules)?;
        others.append(&mut repository.objects.odd_files);

        for (prefix, dir) in &worktrees {
            let moved = config.refs_folder.as_ref().zip(dir.strip_prefix(&dirs.common_dir).ok());
            let refs_dir = &moved.map_or(dir.clone(), |(folder, inside)| folder.join(inside));
            let refs = if config.uses_reftable {
                refs::from_reftable(refs_dir, kind, self.git, self.call)
            } else {
                refs::from_files(refs_dir, self.call)
            };
            for (name, value) in refs?.into_iter().filter(|(name, value)| !noise::is_pin(name, value)) {
                let is_shared = *dir == dirs.common_dir && &*name != b"HEAD";
                match (is_shared || prefix.is_empty(), &*name) {
                    (true, b"HEAD") => repository.head = Some(value),
                    (true, _) => repository.refs.push((name, value)),
                    (false, _) => {
                        repository.refs.push((RefName::new([prefix.as_bytes(), &name].concat()), value));
                    }
                }
            }
            if repository.tasks.iter().any(|(name, _)| linked_name(prefix) == Some(name)) {
                repository.others.extend(
                    stray_pointer(dir)?
                        .map(|file| (dirs.name_of(&dir.join(".git")), files::digest_of(&file))),
                );
            }
            let file = dir.join("index");
            match Index::read(&file, dir, kind).as_ref().map(PackedIndex::of) {
                Some(index) if prefix.is_empty() => repository.index = index,
                Some(index) => repository.others.push((dirs.name_of(&file), digest(index.0.as_bytes()))),
                None => others.extend(file.symlink_metadata().is_ok().then_some(file)),
            }
        }
        for file in others {
            self.call.check()?;
            repository.others.push((dirs.name_of(&file), files::digest_of(&file)));
        }
        let shared = self.user.settings.iter().filter(|_| dirs.name.is_empty());
        repository.config = shared.cloned().chain(config.settings).collect();
        // An entry is written before its step, so reading the ledger last finds one for each step that was seen.
        repository.ledger = ledger::read(&dirs.common_dir);
        Ok(repository)
    }

    fn other_files(
        &self,
        dirs: &RepositoryDirs,
        worktrees: &[(RepoPathBuf, PathBuf)],
        uses_reftable: bool,
        modules: &mut VecDeque<RepositoryDirs>,
    ) -> Result<Vec<PathBuf>> {
        let is_apart = !dirs.git_dir.starts_with(&dirs.common_dir);
        let mut others = Vec::new();
        let mut found_modules = Vec::new();
        for dir in [Some(&dirs.common_dir), is_apart.then_some(&dirs.git_dir)].into_iter().flatten() {
            let leaves_out = |path: &RepoPath, is_directory: bool| {
                let module = path.split_once_str("modules/").filter(|_| is_directory);
                let module = module.filter(|_| is_git_dir(&path.on_disk(dir)));
                // Each worktree has submodules of its own, which must not take each other's names.
                let is_elsewhere = path.starts_with(b"worktrees/")
                    && !path.on_disk(dir).starts_with(dirs.git_dir.join("modules"));
                found_modules.extend(module.map(|(_, name)| {
                    let name = if is_elsewhere { RepoPath::new(b".git").join(path) } else { name.into() };
                    RepositoryDirs::new(dirs.name.join(&name), None, &path.on_disk(dir))
                }));
                let is_unlisted_worktree = is_directory
                    && path.parent().as_bytes() == b"worktrees"
                    && *dir == dirs.common_dir
                    && !worktrees.iter().any(|(_, listed)| *listed == path.on_disk(dir));
                module.is_some()
                    || is_unlisted_worktree
                    || noise::is_accounted_for(path, is_directory, uses_reftable)
            };
            others.extend(files::walk(dir, leaves_out, self.call)?.iter().map(|path| path.on_disk(dir)));
        }
        modules.extend(found_modules.into_iter().collect::<Result<Vec<_>>>()?);
        // These files are named because the walk skips their folders, or a symlink to them. The reflog is the list of
        // stashes.
        let named =
            ["objects/info/alternates", "objects/info/http-alternates", "info/attributes", "logs/refs/stash"];
        others.extend(
            named
                .map(|name| dirs.common_dir.join(name))
                .into_iter()
                .filter(|file| file.symlink_metadata().is_ok()),
        );
        Ok(others)
    }
}

/// The name in a linked worktree's prefix, `worktrees/<name>/`.
fn linked_name(prefix: &[u8]) -> Option<&[u8]> {
    prefix.strip_prefix(b"worktrees/")?.strip_suffix(b"/")
}

/// The worktree's name and its task's branch. `None` unless it is a task's and its `commondir` is the usual one.
fn task_in(prefix: &[u8], git_dir: &Path) -> Option<(Text, BranchName)> {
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

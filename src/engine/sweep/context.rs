//! What the threads of one sweep share, and how they open and list a directory. Everything here blocks.

use std::sync::Arc;

use super::plan::{Descent, OnDisk, SweepPlan, Visitor};
use crate::call::Call;
use crate::disk::{Directory, Names};
use crate::engine::inputs::Inputs;
use crate::engine::memo::Memo;
use crate::engine::root::Root;
use crate::engine::tree_files::TreeFiles;
use crate::error::Result;
use crate::git::Repo;
use crate::ignore::{RuleList, RulesFile};
use crate::repo_path::RepoPath;
use crate::text;

/// Git opens a file by its whole path, and so fails on one of this length even though the sweep could reach it.
const PATH_LIMIT: usize = if cfg!(target_os = "macos") { 1024 } else { 4096 };

/// The limit on Windows without `core.longpaths`, where the root's path counts too.
const WINDOWS_PATH_LIMIT: usize = 258;

/// The directory listings and parsed `.gitignore` files that later sweeps can reuse.
#[derive(Default)]
pub struct SweepCache {
    pub names: Memo<u128, Arc<Names>>,
    pub rules: TreeFiles<RuleList>,
}

pub struct Sweep<'a, V> {
    pub repo: &'a Repo,
    pub root: &'a Root,
    pub inputs: &'a Inputs,
    pub listings: &'a SweepCache,
    pub plan: SweepPlan<'a>,
    pub visitor: &'a V,
    pub call: &'a Call,
}

impl<V: Visitor> Sweep<'_, V> {
    /// Opens a directory. The sweep has opened each one above it in the same way, so no symlink on the way is followed.
    pub(super) fn open(&self, path: &RepoPath) -> std::result::Result<Directory, OnDisk> {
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
    pub(super) fn path_limit(&self) -> usize {
        if cfg!(windows) && !self.inputs.settings.long_paths && self.plan.descent == Descent::WhereCertain {
            return WINDOWS_PATH_LIMIT.saturating_sub(self.repo.root.as_os_str().len());
        }
        PATH_LIMIT
    }

    /// Lists a directory. The listing is cached under the directory's stat, which changes whenever a name comes or
    /// goes.
    pub(super) fn names(&self, path: &RepoPath, directory: &Directory) -> std::io::Result<Arc<Names>> {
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

    pub(super) fn rules(&self, directory: &RepoPath, names: &Names) -> Result<RulesFile<Arc<RuleList>>> {
        let Inputs { index, rules, .. } = self.inputs;
        let is_on_disk = names.may_hold(b".gitignore");
        if !is_on_disk && !index.has_left_out_entries() {
            return Ok(RulesFile::Absent);
        }
        let file = directory.join(b".gitignore");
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
        let staged =
            index.get(&file).map(|entry| self.repo.objects(self.call).blob(entry.id())).transpose()?;
        Ok(staged.flatten().map(parse).map_or(RulesFile::Unusable, RulesFile::Read))
    }
}

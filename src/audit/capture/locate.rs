//! Finds a repository's directories without git, which would read the repository's config.

use std::path::{Path, PathBuf};

use crate::error::{Code, Error, Result};
use crate::git::{common_dir_of, git_dir_at, is_git_dir};
use crate::process::Env;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::text::Text;
use crate::{disk, path};

pub struct RepositoryDirs {
    pub name: RepoPathBuf,
    pub root: Option<PathBuf>,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
}

impl RepositoryDirs {
    pub fn new(name: RepoPathBuf, root: Option<PathBuf>, git_dir: &Path) -> Result<Self> {
        let git_dir = path::resolve(git_dir);
        let common_dir = path::resolve(&common_dir_of(&git_dir)?);
        Ok(Self { name, root, git_dir, common_dir })
    }

    /// The repository at exactly `dir`. A damaged `.git` counts too, since it could be repaired after the audit.
    pub fn at(name: RepoPathBuf, dir: &Path) -> Result<Option<Self>> {
        let dot_git = dir.join(".git");
        if dot_git.symlink_metadata().is_ok() {
            let named = git_dir_at(dir)?.filter(|git_dir| is_git_dir(git_dir));
            // If `.git` is damaged, git tries the directory itself as a bare repository.
            if named.is_some() || !is_git_dir(dir) {
                return Self::new(name, Some(dir.to_owned()), &named.unwrap_or(dot_git)).map(Some);
            }
        }
        is_git_dir(dir).then(|| Self::new(name, None, dir)).transpose()
    }

    /// The repository that holds `dir`.
    pub fn around(dir: &Path, env: &Env) -> Result<Self> {
        let ceilings = env.get("GIT_CEILING_DIRECTORIES").map(Text::to_os_string).unwrap_or_default();
        let ceilings: Vec<_> =
            std::env::split_paths(&ceilings).map(|ceiling| path::resolve(&ceiling)).collect();
        let real = path::resolve(dir);
        let mut upwards = real
            .ancestors()
            .take_while(|above| *above == real || !ceilings.iter().any(|ceiling| ceiling == above));
        let found = upwards.find_map(|above| Self::at(RepoPathBuf::default(), above).transpose());
        found.filter(|_| real.is_dir()).unwrap_or_else(|| {
            let dir = Text::from(dir);
            let message = format!("{dir} is not a directory in a git repository.");
            Err(Error::new(Code::NotARepository, message).at(dir))
        })
    }

    /// Each worktree's git directory, with the prefix that names its refs from this one, such as `worktrees/a/`.
    pub fn worktree_dirs(&self) -> Result<Vec<(RepoPathBuf, PathBuf)>> {
        let linked = disk::list(&self.common_dir, RepoPath::new(b"worktrees"))?
            .into_iter()
            .map(|(name, _)| (name.as_prefix(), name.on_disk(&self.common_dir)));
        let mut dirs: Vec<_> = linked.chain([("main-worktree/".into(), self.common_dir.clone())]).collect();
        dirs.retain(|(_, dir)| *dir != self.git_dir && !is_being_added(dir));
        dirs.push((RepoPathBuf::default(), self.git_dir.clone()));
        dirs.sort();
        Ok(dirs)
    }

    /// Names a file relative to the repository where possible, so that a copy of the repository has the same state.
    pub fn name_of(&self, file: &Path) -> Text {
        match file.strip_prefix(&self.common_dir).ok().and_then(repo_path::normalize) {
            Some(inside) => RepoPath::new(b".git").join(&inside).into(),
            None => self
                .root
                .as_ref()
                .and_then(|root| repo_path::normalize(file.strip_prefix(root).ok()?))
                .map_or_else(|| file.into(), Text::from),
        }
    }
}

/// Whether `git worktree add` is still filling this folder, or the folder has just been removed.
fn is_being_added(git_dir: &Path) -> bool {
    let is_unwritten = |name: &str| git_dir.join(name).metadata().map_or(true, |found| found.len() == 0);
    let is_early = |(name, _): &(RepoPathBuf, _)| {
        matches!(
            name.as_bytes(),
            b"locked" | b"gitdir" | b"commondir" | b"HEAD" | b"HEAD.lock" | b"refs" | b"logs"
        )
    };
    match disk::entries(git_dir, RepoPath::ROOT) {
        Ok(entries) => (is_unwritten("commondir") || is_unwritten("gitdir")) && entries.iter().all(is_early),
        Err(error) => disk::is_absence(&error) && git_dir.symlink_metadata().is_err(),
    }
}

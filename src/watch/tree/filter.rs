//! Decides which paths matter to git, and so are watched: those that are tracked or not ignored. A submodule's paths
//! are decided by its own index and rules.
//!
//! Everything here blocks.

use std::path::PathBuf;
use std::sync::Arc;

use crate::call::Call;
use crate::disk::{Directory, Stamps};
use crate::engine::{Engine, Inputs};
use crate::error::Result;
use crate::git::{Repo, repository_at};
use crate::ignore::{GitRules, RulesFile};

use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct PathFilter {
    /// The top repository first, and each submodule after the repository that holds it.
    repositories: Vec<RepositoryRules>,
    /// The submodules that are checked out but could not be opened.
    unopened: Vec<RepoPathBuf>,
}

struct RepositoryRules {
    /// The repository's directory with a trailing "/", or empty for the top repository.
    prefix: RepoPathBuf,
    loaded: Arc<RepositoryInputs>,
    rules: GitRules,
}

/// The files of one repository that the filter depends on, kept to tell when they change.
pub struct RepositoryInputs {
    engine: Arc<Engine>,
    inputs: Arc<Inputs>,
    /// The stamps of a submodule's refs, since its HEAD shows in the status above. `None` if a ref moved while being
    /// stamped.
    refs: Option<Stamps>,
    /// Each submodule's directory, with its git directory if it is checked out.
    submodules: Vec<(RepoPathBuf, Option<PathBuf>)>,
}

#[derive(Clone, Copy)]
pub struct Relevance {
    pub ignored: bool,
    pub matters: bool,
}

impl PathFilter {
    /// Reuses each of `known` that is still current.
    pub fn load(top: &Arc<Engine>, known: &[Arc<RepositoryInputs>], call: &Call) -> Result<Self> {
        let mut filter = Self {
            repositories: vec![RepositoryRules::load(RepoPathBuf::default(), top, known, call)?],
            unopened: Vec::new(),
        };
        let mut next = 0;
        while let Some(repository) = filter.repositories.get(next) {
            let outer = repository.prefix.clone();
            let loaded = repository.loaded.clone();
            for (directory, _) in loaded.submodules.iter().filter(|(_, git_dir)| git_dir.is_some()) {
                let prefix = RepoPathBuf::from([&outer, directory, &b"/"[..]].concat());
                let load = |engine| RepositoryRules::load(prefix.clone(), &engine, known, call);
                match loaded.engine.submodule(directory, call).and_then(|engine| engine.map(load).transpose())
                {
                    Ok(Some(repository)) => filter.repositories.push(repository),
                    Err(error) if error.is_stop() => return Err(error),
                    Ok(None) | Err(_) => filter.unopened.push(prefix.without_slash().into()),
                }
            }
            next += 1;
        }
        Ok(filter)
    }

    /// Whether every index, config and shared rules file at or under `directory` is unchanged. Changes to a `.gitignore`
    /// arrive as file events instead.
    pub fn is_current(&self, directory: &RepoPath) -> bool {
        let prefix = directory.as_prefix();
        let mut inside = self.repositories.iter().filter(|repository| repository.prefix.starts_with(&prefix));
        inside.all(|repository| repository.loaded.is_current())
    }

    /// The paths that may matter under only one of `old` and this filter. A directory stands for everything under it.
    pub fn paths_changed_since(&self, old: &Self) -> Vec<RepoPathBuf> {
        let mut paths = self.inputs().paths_changed_since(old.inputs().version());
        paths.extend(
            self.dirty_since(old).iter().map(|path| path.strip_suffix(b"/.git").unwrap_or(path).into()),
        );
        paths
    }

    /// The changes from `old` that an engine does not find by comparing its own inputs. Where only the git directory of
    /// a submodule has changed, the path is its `.git`.
    pub fn dirty_since(&self, old: &Self) -> Vec<RepoPathBuf> {
        let mut paths = [&self.unopened[..], &old.unopened].concat();
        for (one, other) in [(self, old), (old, self)] {
            for repository in &one.repositories {
                let loaded = &repository.loaded;
                match other.repositories.iter().find(|it| Arc::ptr_eq(&it.loaded.engine, &loaded.engine)) {
                    // An engine with other options may have read under the same rules before, and again after.
                    Some(same) if same.loaded.inputs.digest == loaded.inputs.digest => {
                        let is_changed = !Arc::ptr_eq(&same.loaded, loaded) && !repository.prefix.is_empty();
                        paths.extend(is_changed.then(|| repository.directory().join(b".git")));
                    }
                    _ => paths.push(repository.directory()),
                }
            }
        }
        paths
    }

    pub fn engines(&self) -> Vec<Arc<Engine>> {
        self.repositories.iter().map(|repository| repository.loaded.engine.clone()).collect()
    }

    /// The top repository.
    pub fn repo(&self) -> &Repo {
        &self.repositories[0].loaded.engine.repo
    }

    /// The repository whose root is `directory`, with its inputs.
    pub fn repository_at(&self, directory: &RepoPath) -> Option<(Arc<Repo>, Arc<Inputs>)> {
        let found =
            self.repositories.iter().find(|repository| repository.prefix.without_slash() == directory)?;
        Some((found.loaded.engine.repo.clone(), found.loaded.inputs.clone()))
    }

    /// The files that the submodules' inputs and refs came from. `None` if they are not all known.
    pub fn submodule_files(&self) -> Option<Vec<PathBuf>> {
        let mut files = Vec::new();
        for RepositoryRules { loaded, .. } in &self.repositories[1..] {
            files.extend(
                loaded.inputs.files(&loaded.engine.repo).chain(loaded.refs.as_ref()?.paths()).cloned(),
            );
        }
        Some(files)
    }

    /// Takes over the `.gitignore` files that `old` has read. False if they must be read again.
    pub fn inherit(&mut self, old: Self) -> bool {
        self.repositories.len() == old.repositories.len()
            && self.repositories.iter_mut().zip(old.repositories).all(|(repository, old)| {
                repository.prefix == old.prefix && repository.rules.inherit(old.rules)
            })
    }

    pub fn repository_inputs(&self) -> Vec<Arc<RepositoryInputs>> {
        self.repositories.iter().map(|repository| repository.loaded.clone()).collect()
    }

    /// The inputs of the top repository.
    pub fn inputs(&self) -> &Arc<Inputs> {
        &self.repositories[0].loaded.inputs
    }

    /// The submodules in which a change could go unnoticed.
    pub fn unfollowed_submodules(&self) -> impl Iterator<Item = RepoPathBuf> {
        let is_unfollowed = |RepositoryInputs { inputs, .. }: &RepositoryInputs| {
            inputs.fallback_reason.is_some() || !inputs.config.can_be_followed()
        };
        let repositories =
            self.repositories[1..].iter().filter(move |repository| is_unfollowed(&repository.loaded));
        repositories.map(RepositoryRules::directory).chain(self.unopened.iter().cloned())
    }

    /// Whether a path is ignored, and whether it matters, given whether its directory is ignored.
    pub fn relevance(&self, path: &RepoPath, is_directory: bool, in_ignored: bool) -> Relevance {
        let (repository, inner) = self.repository_of(path);
        let repository = &self.repositories[repository];
        // A submodule's files are not ignored just because the submodule lies in an ignored directory.
        let is_at_top = !repository.prefix.is_empty() && !inner.contains(&b'/');
        let ignored = (in_ignored && !is_at_top) || repository.rules.excludes(inner, is_directory);
        let Inputs { index, settings, .. } = &*repository.loaded.inputs;
        Relevance { ignored, matters: !ignored || index.tracks(inner, settings.ignore_case) }
    }

    /// Whether git takes rules or entries for this directory from parts of a sparse index that are not on disk.
    pub fn is_hidden_by_sparseness(&self, directory: &RepoPath, has_rules_file: bool) -> bool {
        let rules_file = directory.join(b".gitignore");
        let (repository, inner) = self.repository_of(&rules_file);
        let index = &self.repositories[repository].loaded.inputs.index;
        index.is_collapsed(inner.parent()) || (!has_rules_file && index.is_left_out(inner))
    }

    /// Reads the directory's `.gitignore`, or forgets it, and says whether it has one.
    pub fn set_rules(&mut self, directory: &RepoPath, present: bool) -> Result<bool> {
        let rules_file = directory.join(b".gitignore");
        let (repository, inner) = self.repository_of(&rules_file);
        let RepositoryRules { rules, loaded, .. } = &mut self.repositories[repository];
        let directory = inner.parent();
        rules.set_directory(directory, None);
        let root = present.then(|| Directory::open(&loaded.engine.repo.root).ok()).flatten();
        let content = root
            .map(|root| RulesFile::in_tree(&root, &loaded.engine.repo.root, inner))
            .transpose()?
            .and_then(RulesFile::into_option);
        rules.set_directory(directory, content.as_ref().map(|content| rules.parse(directory, content)));
        Ok(content.is_some())
    }

    fn repository_of<'a>(&self, path: &'a RepoPath) -> (usize, &'a RepoPath) {
        let repository = self
            .repositories
            .iter()
            .rposition(|repository| path.starts_with(&repository.prefix))
            .unwrap_or(0);
        (repository, RepoPath::new(&path[self.repositories[repository].prefix.len()..]))
    }
}

impl RepositoryInputs {
    fn is_current(&self) -> bool {
        let is_unchanged = |(directory, git_dir): &(RepoPathBuf, _)| {
            repository_at(&directory.on_disk(&self.engine.repo.root)).is_ok_and(|found| found == *git_dir)
        };
        self.inputs.is_current(&self.engine.repo)
            && self.refs.as_ref().is_some_and(Stamps::are_current)
            && self.submodules.iter().all(is_unchanged)
    }
}

impl RepositoryRules {
    fn directory(&self) -> RepoPathBuf {
        self.prefix.without_slash().into()
    }

    fn load(
        prefix: RepoPathBuf,
        engine: &Arc<Engine>,
        known: &[Arc<RepositoryInputs>],
        call: &Call,
    ) -> Result<Self> {
        let repo = &engine.repo;
        let loaded = if let Some(known) =
            known.iter().find(|it| Arc::ptr_eq(&it.engine, engine) && it.is_current())
        {
            known.clone()
        } else {
            let refs = if prefix.is_empty() { Some(Stamps::default()) } else { repo.stamp_refs(&[]) };
            let inputs = engine.inputs(call)?;
            let locate =
                |directory: &RepoPath| Ok((directory.into(), repository_at(&directory.on_disk(&repo.root))?));
            let mut submodules = inputs.index.submodules().map(locate).collect::<Result<Vec<_>>>()?;
            // A conflicted submodule has several index entries.
            submodules.dedup();
            Arc::new(RepositoryInputs { engine: engine.clone(), inputs, refs, submodules })
        };
        Ok(Self { prefix, rules: loaded.inputs.rules.clone(), loaded })
    }
}

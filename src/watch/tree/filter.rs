//! Decides which paths matter to git, and so are watched: those that are tracked or not ignored. A submodule's paths
//! are decided by its own index and rules.
//!
//! Everything here blocks.

use std::path::PathBuf;
use std::sync::Arc;

use crate::call::Call;
use crate::disk::{Directory, Stamps};
use crate::engine::Inputs;
use crate::error::Result;
use crate::git::{Repo, repository_at};
use crate::ignore::{GitRules, RulesFile};
use crate::path;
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
    repo: Arc<Repo>,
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
    /// Reuses each of `known` that is still current. An outdated one still saves opening its submodule again.
    pub fn load(top: &Arc<Repo>, known: &[Arc<RepositoryInputs>], call: &Call) -> Result<Self> {
        let mut filter = Self {
            repositories: vec![RepositoryRules::load(RepoPathBuf::default(), top, known.first(), call)?],
            unopened: Vec::new(),
        };
        let mut next = 0;
        while let Some(repository) = filter.repositories.get(next) {
            let outer = repository.prefix.clone();
            let loaded = repository.loaded.clone();
            for (directory, git_dir) in &loaded.submodules {
                let Some(git_dir) = git_dir else { continue };
                let prefix = RepoPathBuf::from([&outer, directory, &b"/"[..]].concat());
                match RepositoryRules::load_submodule(top, prefix.clone(), git_dir, known, call) {
                    Ok(Some(repository)) => filter.repositories.push(repository),
                    Err(error) if error.is_stop() => return Err(error),
                    Ok(None) | Err(_) => filter.unopened.push(prefix.without_slash().into()),
                }
            }
            next += 1;
        }
        Ok(filter)
    }

    /// Whether every index, config and shared rules file is unchanged. Changes to a `.gitignore` arrive as file events
    /// instead.
    pub fn is_current(&self) -> bool {
        self.repositories.iter().all(|repository| repository.loaded.is_current())
    }

    /// The paths whose status may differ between `old` and this filter. A directory stands for everything under it.
    pub fn paths_changed_since(&self, old: &Self) -> Vec<RepoPathBuf> {
        let mut paths = self.inputs().paths_changed_since(old.inputs());
        for (one, other) in [(self, old), (old, self)] {
            let is_kept = |repository: &&RepositoryRules| {
                other.repositories.iter().any(|kept| Arc::ptr_eq(&kept.loaded, &repository.loaded))
            };
            paths.extend(
                one.repositories[1..]
                    .iter()
                    .filter(|repository| !is_kept(repository))
                    .map(RepositoryRules::directory),
            );
            paths.extend(one.unopened.iter().cloned());
        }
        paths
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
        let root = present.then(|| Directory::open(&loaded.repo.root).ok()).flatten();
        let content = root
            .map(|root| RulesFile::in_tree(&root, &loaded.repo.root, inner))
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
            repository_at(&directory.on_disk(&self.repo.root)).is_ok_and(|found| found == *git_dir)
        };
        self.inputs.is_current(&self.repo)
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
        repo: &Arc<Repo>,
        known: Option<&Arc<RepositoryInputs>>,
        call: &Call,
    ) -> Result<Self> {
        let loaded = if let Some(known) = known.filter(|known| known.is_current()) {
            known.clone()
        } else {
            let refs = if prefix.is_empty() { Some(Stamps::default()) } else { repo.stamp_refs(&[]) };
            let inputs = Inputs::load(repo, known.map(|known| known.inputs.clone()), call)?;
            let locate =
                |directory: &RepoPath| Ok((directory.into(), repository_at(&directory.on_disk(&repo.root))?));
            let mut submodules = inputs.index.submodules().map(locate).collect::<Result<Vec<_>>>()?;
            // A conflicted submodule has several index entries.
            submodules.dedup();
            Arc::new(RepositoryInputs { repo: repo.clone(), inputs, refs, submodules })
        };
        Ok(Self { prefix, rules: loaded.inputs.rules.clone(), loaded })
    }

    /// `None` if the submodule's config puts its work tree elsewhere.
    fn load_submodule(
        top: &Arc<Repo>,
        prefix: RepoPathBuf,
        git_dir: &std::path::Path,
        known: &[Arc<RepositoryInputs>],
        call: &Call,
    ) -> Result<Option<Self>> {
        let root = prefix.on_disk(&top.root);
        let known = known.iter().find(|known| {
            known.repo.root == root
                && path::real(git_dir).is_ok_and(|real| real == known.repo.git_dir)
                && known.inputs.config.is_current()
        });
        let repo = match known {
            Some(known) => known.repo.clone(),
            None => Arc::new(top.open_alike(&root, call)?),
        };
        if repo.root == root { Self::load(prefix, &repo, known, call).map(Some) } else { Ok(None) }
    }
}

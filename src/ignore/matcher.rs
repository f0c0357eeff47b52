//! Decides whether a path is ignored. The first of these that applies wins: being tracked, the whitelist, git's rules,
//! the caller's folders, the caller's patterns.

use std::path::PathBuf;

use serde::Serialize;

use super::options::{IgnoreOptions, OptionRules};
use super::rules::{PathToMatch, RuleList, RuleMatch};
use super::tracked::TrackedPaths;
use super::tree::{GitRules, Stack};
use crate::call::Call;
use crate::error::Result;
use crate::git::Repo;
use crate::path;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::text::Text;

pub struct Matcher {
    options: OptionRules,
    repository: Option<InRepository>,
}

struct InRepository {
    root: PathBuf,
    rules: GitRules,
    tracked: TrackedPaths,
    precomposes: bool,
}

#[derive(Serialize)]
pub struct IgnoreExplanation<'a> {
    ignored: bool,
    pattern: &'a Text,
    source: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

#[derive(Clone, Copy)]
enum Decision<'a> {
    Whitelist(RuleMatch<'a>),
    Git(RuleMatch<'a>),
    Folder(&'a Text),
    Pattern(RuleMatch<'a>),
}

/// The rules and the decision that a directory passes down to every path under it.
#[derive(Clone, Default)]
struct InheritedRules<'a> {
    directory: RepoPathBuf,
    stack: Stack<&'a RuleList>,
    in_submodule: bool,
    /// Why the directory is ignored, if it is. As in git, no negation can re-include a path under it.
    ignored_by: Option<Decision<'a>>,
}

impl Decision<'_> {
    fn ignores(&self) -> bool {
        match self {
            Self::Whitelist(_) => false,
            Self::Folder(_) => true,
            Self::Git(hit) | Self::Pattern(hit) => hit.ignores(),
        }
    }
}

impl Matcher {
    pub fn new(options: OptionRules) -> Self {
        Self { options, repository: None }
    }

    /// `rules` holds every ignore file on disk, so that matching a path never has to read one. Blocks.
    pub fn of_repository(
        repo: &Repo,
        mut rules: GitRules,
        options: IgnoreOptions,
        call: &Call,
    ) -> Result<Self> {
        let options = OptionRules::in_repository(options, rules.dialect().ignore_case)?;
        let mut tracked = TrackedPaths::list(repo, call)?;
        for (directory, content) in std::mem::take(&mut tracked.sparse_rules) {
            if !rules.has_directory(&directory) {
                rules.set_directory(&directory, Some(rules.parse(&directory, &content)));
            }
        }
        let precomposes = repo.config(call)?.precomposes_names();
        let repository = InRepository { root: repo.root.clone(), rules, tracked, precomposes };
        Ok(Self { options, repository: Some(repository) })
    }

    pub fn ignores(&self, path: &[u8]) -> Result<bool> {
        Ok(self.decide(path, &mut Vec::new())?.is_some_and(|decision| decision.ignores()))
    }

    /// One byte for each path: 1 if it is ignored.
    pub fn ignores_each<'a>(&self, paths: impl Iterator<Item = &'a [u8]>) -> Result<Vec<u8>> {
        let mut trail = Vec::new();
        let mut verdicts = Vec::new();
        for path in paths {
            verdicts.push(self.decide(path, &mut trail)?.is_some_and(|decision| decision.ignores()).into());
        }
        Ok(verdicts)
    }

    pub fn explain(&self, path: &Text) -> Result<Option<IgnoreExplanation<'_>>> {
        Ok(self.decide(path, &mut Vec::new())?.map(|decision| {
            let (pattern, source, line) = match decision {
                Decision::Git(hit) => (&hit.rule.pattern, hit.list.source.clone(), Some(hit.rule.line)),
                Decision::Whitelist(hit) | Decision::Pattern(hit) => {
                    (&hit.rule.pattern, hit.list.source.clone(), None)
                }
                Decision::Folder(name) => (name, "folders".into(), None),
            };
            IgnoreExplanation { ignored: decision.ignores(), pattern, source, line }
        }))
    }

    /// `trail` caches the directories above the previous path, since the next path usually shares them.
    fn decide<'a>(
        &'a self,
        input: &[u8],
        trail: &mut Vec<InheritedRules<'a>>,
    ) -> Result<Option<Decision<'a>>> {
        let repository = self.repository.as_ref();
        let composed = repository
            .filter(|repository| repository.precomposes)
            .and_then(|_| RepoPath::new(input).precomposed());
        let input = composed.as_deref().unwrap_or(RepoPath::new(input));
        let normalized;
        let mut path = input;
        let (directory, mut name) = input.parent_and_name();
        let beside_previous = trail.last().is_some_and(|previous| *previous.directory == *directory);
        if !(beside_previous && !input.starts_with(b"/") && repo_path::is_normal(name)) {
            normalized = match repository {
                Some(repository) => repo_path::within(&repository.root, &input.into())?,
                None => repo_path::relative(&input.into())?,
            };
            path = &normalized;
            name = path.name();
            self.follow(trail, path);
        }
        let on_disk = |repository: &InRepository| {
            path.on_disk(&repository.root).symlink_metadata().is_ok_and(|found| found.is_dir())
        };
        let subject = PathToMatch {
            path,
            name,
            is_directory: &|| path::ends_in_separator(input) || repository.is_some_and(on_disk),
        };
        let parent = trail.last().filter(|_| !path.is_empty());
        let decision = parent.and_then(|parent| {
            self.options
                .whitelisted(&subject)
                .map(Decision::Whitelist)
                .or_else(|| self.judge(parent, &subject))
        });
        Ok(decision.filter(|_| !repository.is_some_and(|repository| repository.tracked.contains(path))))
    }

    /// Updates `trail` to hold each directory above `path`, from the root down.
    fn follow<'a>(&'a self, trail: &mut Vec<InheritedRules<'a>>, path: &RepoPath) {
        let shared = trail
            .iter()
            .zip(path.ancestors())
            .take_while(|(known, directory)| *known.directory == **directory)
            .count();
        trail.truncate(shared);
        for directory in path.ancestors().skip(shared) {
            let mut inner = trail.last().cloned().unwrap_or_default();
            if !directory.is_empty() {
                inner.ignored_by =
                    self.judge(&inner, &PathToMatch::new(directory, &|| true)).filter(Decision::ignores);
            }
            if let Some(repository) = &self.repository {
                repository.rules.enter(&mut inner.stack, directory);
                inner.in_submodule |= repository.tracked.is_submodule(directory);
            }
            // This repository's rules stop at a submodule, which has ignore files of its own.
            inner.ignored_by.take_if(|decision| inner.in_submodule && matches!(decision, Decision::Git(_)));
            trail.push(InheritedRules { directory: directory.into(), ..inner });
        }
    }

    /// Tries git's rules, the folders and the patterns in turn. If none ignores the path, gives any negation that
    /// matched.
    fn judge<'a>(&'a self, parent: &InheritedRules<'a>, subject: &PathToMatch<'_>) -> Option<Decision<'a>> {
        let git = match parent.ignored_by {
            Some(Decision::Git(hit)) => Some(hit),
            _ if parent.in_submodule => None,
            _ => parent.stack.last_match(subject),
        };
        let folder = || match parent.ignored_by {
            Some(Decision::Folder(name)) => Some(name),
            _ => self.options.folder(subject.name),
        };
        let git = git.map(Decision::Git);
        let ignoring =
            git.filter(Decision::ignores).or_else(|| folder().map(Decision::Folder)).or(parent.ignored_by);
        ignoring.or_else(|| self.options.pattern(subject).map(Decision::Pattern)).or(git)
    }
}

//! Decides for one path after another. In order: tracked, whitelist, git's rules, folders, patterns.

use std::cell::LazyCell;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::options::{IgnoreOptions, OptionRules};
use super::rules::Hit;
use super::tracked::Tracked;
use super::tree::{GitRules, Stack};
use crate::call::Call;
use crate::error::Result;
use crate::git::Worktree;
use crate::text::Text;
use crate::{disk, path};

pub struct Matcher {
    options: OptionRules,
    repository: Option<InRepository>,
}

struct InRepository {
    root: PathBuf,
    rules: GitRules,
    tracked: Tracked,
}

#[derive(Serialize)]
pub struct Explanation<'a> {
    ignored: bool,
    pattern: &'a Text,
    source: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
}

#[derive(Clone, Copy)]
enum Decision<'a> {
    Whitelist(Hit<'a>),
    Git(Hit<'a>),
    Folder(&'a Text),
    Pattern(Hit<'a>),
}

/// What a directory passes down to all that it holds. No rule can bring back what lies in an ignored directory.
#[derive(Clone, Default)]
struct Inherited<'a> {
    directory: Text,
    stack: Stack<'a>,
    in_submodule: bool,
    git: Option<Hit<'a>>,
    folder: Option<&'a Text>,
    pattern: Option<Hit<'a>>,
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

    /// Reads every ignore file now, so that no later question waits for the disk.
    pub async fn of_repository(
        worktree: &Arc<Worktree>,
        options: IgnoreOptions,
        call: &Call,
    ) -> Result<Self> {
        let (rules, tracked) = tokio::join!(GitRules::new(worktree, call), Tracked::list(worktree, call));
        let (rules, tracked, root) = (rules?, tracked?, worktree.root.clone());
        let options = OptionRules::in_repository(options, rules.ignores_case())?;
        let (mut repository, walking) = (InRepository { root, rules, tracked }, call.clone());
        call.blocking(move || {
            repository.load_rules(&walking).map(|()| Self { options, repository: Some(repository) })
        })
        .await?
    }

    /// One byte for each path: 1 if it is ignored.
    pub fn ignores_each(&self, paths: &[Text]) -> Result<Vec<u8>> {
        let mut trail = Vec::new();
        paths
            .iter()
            .map(|path| Ok(self.decide(path, &mut trail)?.is_some_and(|decision| decision.ignores()).into()))
            .collect()
    }

    pub fn explain(&self, path: &Text) -> Result<Option<Explanation<'_>>> {
        Ok(self.decide(path, &mut Vec::new())?.map(|decision| {
            let (pattern, source, line) = match decision {
                Decision::Git(hit) => (&hit.rule.pattern, hit.list.source.clone(), Some(hit.rule.line)),
                Decision::Whitelist(hit) | Decision::Pattern(hit) => {
                    (&hit.rule.pattern, hit.list.source.clone(), None)
                }
                Decision::Folder(name) => (name, "folders".into(), None),
            };
            Explanation { ignored: decision.ignores(), pattern, source, line }
        }))
    }

    /// `trail` holds the directories of the previous path, most of which the next one shares.
    fn decide<'a>(&'a self, input: &Text, trail: &mut Vec<Inherited<'a>>) -> Result<Option<Decision<'a>>> {
        let repository = self.repository.as_ref();
        let path = &*match repository {
            Some(repository) => path::within(&repository.root, input)?,
            None => path::relative(input)?,
        };
        if path.is_empty() {
            return Ok(None);
        }
        // Like git, this looks at the disk only when a rule for directories would match.
        let is_directory = LazyCell::new(|| {
            let on_disk = |repository: &InRepository| {
                path::on_disk(&repository.root, path).symlink_metadata().is_ok_and(|found| found.is_dir())
            };
            input.ends_with(b"/") || repository.is_some_and(on_disk)
        });
        let is_directory = &|| *is_directory;
        let own = self.step(self.follow(trail, path), path, is_directory);
        let decisions = [
            self.options.whitelisted(path, is_directory).map(Decision::Whitelist),
            own.0.map(Decision::Git),
            own.1.map(Decision::Folder),
            own.2.map(Decision::Pattern),
        ];
        let decision = decisions[0].or_else(|| decisions.into_iter().flatten().find(Decision::ignores));
        let decision = decision.or_else(|| decisions.into_iter().flatten().next());
        Ok(decision.filter(|_| !repository.is_some_and(|repository| repository.tracked.contains(path))))
    }

    /// Makes `trail` lead to the directory of `path`.
    fn follow<'a, 'trail>(
        &'a self,
        trail: &'trail mut Vec<Inherited<'a>>,
        path: &[u8],
    ) -> &'trail Inherited<'a> {
        let shared = trail
            .iter()
            .zip(path::ancestors(path))
            .take_while(|(known, directory)| *known.directory == **directory)
            .count();
        trail.truncate(shared);
        for directory in path::ancestors(path).skip(shared) {
            let mut inner = trail.last().cloned().unwrap_or_default();
            if !directory.is_empty() {
                let (git, folder, pattern) = self.step(&inner, directory, &|| true);
                (inner.git, inner.folder, inner.pattern) =
                    (git.filter(Hit::ignores), folder, pattern.filter(Hit::ignores));
            }
            if let Some(repository) = &self.repository {
                repository.rules.push(&mut inner.stack, directory);
                inner.in_submodule |= repository.tracked.is_submodule(directory);
            }
            trail.push(Inherited { directory: directory.into(), ..inner });
        }
        trail.last().expect("every path has the root above it")
    }

    /// What git's rules, the folders and the patterns each say of a path directly inside `parent`.
    fn step<'a>(
        &'a self,
        parent: &Inherited<'a>,
        path: &[u8],
        is_directory: &impl Fn() -> bool,
    ) -> (Option<Hit<'a>>, Option<&'a Text>, Option<Hit<'a>>) {
        // A submodule has rules of its own, which only a matcher opened in it knows.
        let rules =
            self.repository.as_ref().map(|repository| &repository.rules).filter(|_| !parent.in_submodule);
        (
            rules
                .and_then(|rules| parent.git.or_else(|| rules.last_match(&parent.stack, path, is_directory))),
            parent.folder.or_else(|| self.options.folder(path::split(path).1)),
            parent.pattern.or_else(|| self.options.pattern(path, is_directory)),
        )
    }
}

impl InRepository {
    fn load_rules(&mut self, call: &Call) -> Result<()> {
        let sparse_rules = std::mem::take(&mut self.tracked.sparse_rules);
        let mut staged: std::collections::HashMap<_, _> = sparse_rules.into_iter().collect();
        let mut pending = vec![Text::default()];
        while let Some(directory) = pending.pop() {
            call.check()?;
            if let (false, Some(content)) =
                (self.rules.load_directory(&directory)?, staged.remove(&directory))
            {
                self.rules.set_directory(&directory, &content);
            }
            let children = disk::list(&self.root, &directory)
                .filter_map(|(path, is_directory)| is_directory.then_some(path));
            pending.extend(
                children
                    .filter(|child| !self.tracked.is_submodule(child) && !self.rules.excludes(child, true)),
            );
        }
        for (directory, content) in staged {
            self.rules.set_directory(&directory, &content);
        }
        Ok(())
    }
}

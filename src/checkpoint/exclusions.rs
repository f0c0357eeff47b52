//! A store's `ignore` option: the paths that none of its checkpoints holds, tracked or not.

use crate::error::Result;
use crate::ignore::{IgnoreOptions, Matcher, OptionRules};
use crate::repo_path::{RepoPath, RepoPathBuf};

#[derive(Default)]
pub struct Exclusions {
    pub options: Option<IgnoreOptions>,
    matcher: Option<Matcher>,
}

impl Exclusions {
    pub fn new(options: Option<IgnoreOptions>) -> Result<Self> {
        let rules = options.clone().map(|options| OptionRules::in_repository(options, false)).transpose()?;
        Ok(Self { options, matcher: rules.map(Matcher::new) })
    }

    pub fn contains(&self, path: &RepoPath, is_directory: bool) -> bool {
        let ignores = |matcher: &Matcher| matcher.ignores(&path.with_slash_if(is_directory));
        self.matcher.as_ref().is_some_and(|matcher| ignores(matcher).unwrap_or(false))
    }

    /// Removes the excluded items, and returns the outermost excluded path of each.
    ///
    /// `path` gives an item's path from the root, with a last "/" for a directory.
    pub fn take_out<T>(
        &self,
        items: &mut Vec<T>,
        path: impl Fn(&T) -> RepoPathBuf,
    ) -> Result<Vec<RepoPathBuf>> {
        let Some(matcher) = &self.matcher else { return Ok(Vec::new()) };
        let paths: Vec<_> = items.iter().map(path).collect();
        let verdicts = matcher.ignores_each(paths.iter().map(|path| path.as_bytes()))?;
        let mut is_excluded = verdicts.iter().map(|verdict| *verdict != 0);
        items.retain(|_| is_excluded.next() == Some(false));

        let mut outermost: Vec<RepoPathBuf> = Vec::new();
        for (path, _) in paths.into_iter().zip(verdicts).filter(|(_, verdict)| *verdict != 0) {
            if !outermost.last().is_some_and(|last| last.ends_with(b"/") && path.starts_with(last)) {
                let directory = path.ancestors().skip(1).find(|above| self.contains(above, true));
                outermost.push(directory.map_or(path.clone(), |directory| directory.with_slash_if(true)));
            }
        }
        Ok(outermost)
    }
}

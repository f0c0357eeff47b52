//! Keeping reads from running the filters that a repository's own config names.
//!
//! Git has no option for this, so each filter is found by name, in submodules too, and overridden.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::config::{self, Setting};

use super::{GitCommand, Repo};
use crate::call::Call;
use crate::error::Result;
use crate::path;
use crate::text::{self, Text, without_newline};

impl Repo {
    /// Readies `read` to look at the content of files, which is when git runs filters.
    pub fn guard_filters(&self, read: GitCommand, call: &Call) -> Result<GitCommand> {
        if self.trusted {
            return Ok(read);
        }
        let mut overrides = BTreeMap::new();
        let mut visited = BTreeSet::new();
        let mut pending = vec![(self.git_dir.clone(), self.root.clone())];
        while let Some((git_dir, root)) = pending.pop() {
            let inside = |args| {
                GitCommand::new(&self.git, args, &root, &self.env)
                    .env("GIT_DIR", git_dir.as_path())
                    .env("GIT_WORK_TREE", root.as_path())
            };
            overrides.extend(neutralize(&config::list(inside(config::LIST), call)?));
            let listing = inside(&["ls-files", "--stage", "-z"]).run(call)?.stdout;
            for dir in populated_submodules(&root, &listing) {
                if visited.insert(dir.clone()) {
                    pending.push(self.locate_submodule(&dir, call)?);
                }
            }
        }
        Ok(overrides.iter().fold(read, |read, (key, value)| read.config(&**key, &**value)))
    }

    /// Whether `guard_filters` keeps a filter of this repository's own from running. Blocks.
    pub fn withholds_filters(&self, call: &Call) -> Result<bool> {
        Ok(!self.trusted && !neutralize(&self.config(call)?.settings).is_empty())
    }

    /// A submodule's git directory and work tree. Git is asked because the submodule's config can move its work tree.
    fn locate_submodule(&self, dir: &Path, call: &Call) -> Result<(PathBuf, PathBuf)> {
        let read = GitCommand::new(&self.git, &["rev-parse", "--show-toplevel"], dir, &self.env)
            .env("GIT_DIR", ".git");
        let root = Text::from(without_newline(&read.run(call)?.stdout)).to_path_buf();
        Ok((dir.join(".git"), root))
    }
}

/// The real paths of the submodules that are checked out, among the entries that `git ls-files --stage` has listed.
fn populated_submodules(root: &Path, listing: &[u8]) -> Vec<PathBuf> {
    let links =
        text::records(listing).filter_map(|record| record.strip_prefix(b"160000 ")?.split_once_str("\t"));
    let dirs = links.filter_map(|(_, name)| path::real(&path::join(root, name)).ok());
    dirs.filter(|dir| dir.join(".git").exists()).collect()
}

/// The overrides that reset each filter command that the repository sets to the user's own value, or to none.
fn neutralize(settings: &[Setting]) -> Vec<(Text, Text)> {
    let is_program = |key: &[u8]| {
        // The user's own git-lfs runs the extensions that a repository configures.
        ["filter.", "lfs.extension."].iter().any(|section| key.starts_with_str(section))
            && [".clean", ".smudge", ".process"].iter().any(|name| key.ends_with_str(name))
    };
    let (theirs, ours): (Vec<_>, Vec<_>) = settings
        .iter()
        .filter(|setting| is_program(&setting.key))
        .partition(|setting| setting.from_repository);
    let ours: BTreeMap<_, _> =
        ours.into_iter().map(|setting| (&setting.key, setting.value.clone())).collect();
    let mut overrides = Vec::new();
    for Setting { key, .. } in theirs {
        let own = ours.get(key).cloned().flatten();
        if let (None, Some((driver, _))) = (&own, key.rsplit_once_str(".")) {
            overrides.push(([driver, b".required"].concat().into(), "false".into()));
        }
        overrides.push((key.clone(), own.unwrap_or_default()));
    }
    overrides
}

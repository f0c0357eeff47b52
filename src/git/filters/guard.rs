//! Keeps the git of a read from running a filter that `trust.rs` withholds. Blocks.
//!
//! Git has no option for this, so each filter is overridden by name, those of the submodules too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::trust::{FilterRules, filter_key, withheld_warning};
use crate::call::{Call, lock};
use crate::error::{Code, Error, Result};
use crate::git::config;
use crate::git::quote::shell_quoted;
use crate::git::repo::Trust;
use crate::git::{GitCommand, IgnoreSubmodules, Repo, Selection, StatusQuery, git_dir_at, is_git_dir};
use crate::path;
use crate::repo_path::RepoPathBuf;
use crate::text::{self, Text};

/// A filter process that gives every file the content "?", so that a status cannot call one clean without its filter.
/// Each line of git's protocol starts with its own length, and "0000" ends a list.
const NEVER_THE_SAME: &str = "printf '0016git-filter-server\\n000eversion=2\\n00000015capability=clean\\n0000'; \
    while printf '0013status=success\\n00000005?00000000'; do :; done 2>/dev/null & command -p cat >/dev/null";

impl Repo {
    /// Readies `read` to convert files of this repository alone. A withheld filter leaves its files as they are.
    pub(in crate::git) fn guard_filters(&self, read: GitCommand, call: &Call) -> Result<GitCommand> {
        Ok(guarded(read, &self.filter_rules(&*self.config(call)?), None))
    }

    /// As `guard_filters`, for a diff that also looks into the submodules which `query` selects.
    pub(in crate::git) fn guard_diff(
        &self,
        read: GitCommand,
        query: &StatusQuery,
        call: &Call,
    ) -> Result<GitCommand> {
        Ok(guarded(read, &self.rules_with_submodules(query, call)?, None))
    }

    /// As `guard_diff`, but a file that needs a withheld filter is listed as changed, with a warning.
    pub(in crate::git) fn guard_status(
        &self,
        read: GitCommand,
        query: &StatusQuery,
        call: &Call,
    ) -> Result<GitCommand> {
        Ok(guarded(read, &self.rules_with_submodules(query, call)?, Some(NEVER_THE_SAME)))
    }

    /// The submodule with these directories. Its config is listed once, however often this is asked.
    pub fn submodule_at(&self, root: &Path, git_dir: &Path, call: &Call) -> Result<Self> {
        let known = lock(&self.nested).get(root).filter(|known| known.git_dir == git_dir).cloned();
        let submodule =
            known.map_or_else(|| self.other(root, git_dir, call).map(|found| found.over(root)), Ok)?;
        lock(&self.nested).insert(root.to_owned(), submodule.clone());
        Ok(submodule)
    }

    fn rules_with_submodules(&self, query: &StatusQuery, call: &Call) -> Result<FilterRules> {
        let mut rules = self.filter_rules(&*self.config(call)?);
        let stays_outside =
            matches!(query.ignore_submodules, Some(IgnoreSubmodules::Dirty | IgnoreSubmodules::All));
        if self.trust == Trust::Everything || stays_outside {
            return Ok(rules);
        }
        let selection = query.paths.clone().map_or_else(Selection::everything, Selection::exactly);
        let selected = self.submodule_paths(call)?.into_iter().filter(|path| selection.touches(path));
        let mut pending: Vec<_> = selected.map(|path| path.on_disk(&self.root)).collect();
        let mut seen = BTreeSet::new();
        while let Some(dir) = pending.pop() {
            let dir = path::resolve(&dir);
            let Some(submodule) =
                seen.insert(dir.clone()).then(|| self.checked_out_at(&dir, call)).transpose()?.flatten()
            else {
                continue;
            };
            let config = submodule.config(call)?;
            // Its config can move its work tree.
            let moved = config
                .get("core.worktree")
                .map(|named| path::resolve(&path::join(&submodule.git_dir, named)));
            let submodule = submodule.over(&moved.unwrap_or(dir));
            let FilterRules { withheld, overrides, .. } = submodule.filter_rules(&config);
            rules.withheld.extend(withheld);
            rules.overrides.extend(overrides);
            pending.extend(submodule.submodule_paths(call)?.iter().map(|path| path.on_disk(&submodule.root)));
        }
        Ok(rules)
    }

    /// `None` if git finds no repository in `dir`.
    fn checked_out_at(&self, dir: &Path, call: &Call) -> Result<Option<Self>> {
        if dir.join(".git").symlink_metadata().is_err() {
            return Ok(None);
        }
        let git_dir: Option<PathBuf> = git_dir_at(dir)?.filter(|found| is_git_dir(found));
        let found = git_dir
            .map(|git_dir| Error::unless_broken(self.submodule_at(dir, &path::resolve(&git_dir), call)));
        if let Some(submodule) = found.transpose()?.flatten() {
            return Ok(Some(submodule));
        }
        // Git may follow a `.git` that gitkeel cannot, to a config that has not been seen.
        let list = GitCommand::new(&self.git, config::LIST, dir, &self.env).env("GIT_DIR", ".git");
        let settings = Error::unless_broken(config::list(list, call))?.unwrap_or_default();
        if settings.iter().all(|setting| !setting.from_repository) {
            return Ok(None);
        }
        let dir = Text::from(dir);
        let message =
            format!("The submodule {dir} has an unusual `.git`. If you trust it, pass `trusted: true`.");
        Err(Error::new(Code::Unsupported, message).at(dir))
    }

    fn submodule_paths(&self, call: &Call) -> Result<Vec<RepoPathBuf>> {
        let Some(mut index) = self.index() else {
            let listing = self.read(&["ls-files", "--stage", "-z"]).run(call)?.stdout;
            let links =
                text::records(&listing).filter_map(|it| it.strip_prefix(b"160000 ")?.split_once_str("\t"));
            return Ok(links.map(|(_, path)| path.into()).collect());
        };
        if index.is_sparse() {
            let collapsed = index.entries(index.all()).filter_map(|entry| entry.path.strip_slash());
            let present = collapsed.filter(|path| path.on_disk(&self.root).exists()).map(RepoPathBuf::from);
            index = self.index_covering(&Selection::exactly(present), call)?;
        }
        Ok(index.submodules().map(RepoPathBuf::from).collect())
    }
}

/// `substitute` is the filter process that takes the place of each withheld driver.
fn guarded(read: GitCommand, rules: &FilterRules, substitute: Option<&str>) -> GitCommand {
    let mut read = rules.overrides.iter().fold(read, |read, (key, value)| read.config(key, value));
    for driver in &rules.withheld {
        let warning = shell_quoted(withheld_warning(driver).as_bytes());
        let process =
            substitute.map(|process| [b"printf '%s\\n' ", &*warning, b" >&2; ", process.as_bytes()].concat());
        let settings = [
            ("clean", &b""[..]),
            ("smudge", b""),
            ("required", b"false"),
            ("process", &process.unwrap_or_default()),
        ];
        read = settings
            .into_iter()
            .fold(read, |read, (name, value)| read.config(filter_key(driver, name), value));
    }
    read
}

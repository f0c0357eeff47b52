//! Reading refs through a `Runner`.

use std::path::Path;

use bstr::ByteSlice;

use super::history::leading_ids;
use super::{BranchName, CommitId, RefName, Runner, is_object_id, read_small};
use crate::call::Call;
use crate::error::Result;
use crate::path;
use crate::text::without_newline;

impl Runner {
    /// The commit that a full ref name, `HEAD` or an id leads to. `None` if there is no such commit here.
    pub fn resolve(&self, name: impl AsRef<[u8]>, call: &Call) -> Result<Option<CommitId>> {
        let parse = self.quietly(&["rev-parse", "--quiet", "--verify", "--end-of-options"], call);
        Ok(parse.arg([name.as_ref(), b"^{commit}"].concat()).ask()?.map(CommitId::new))
    }

    /// The id in a shared ref's own file, which spares starting git. `None` if only git can tell where the ref is.
    pub fn loose_ref(&self, common_dir: &Path, name: &[u8]) -> Option<CommitId> {
        let may_have_file = name.starts_with(b"refs/") && !self.config.has("extensions.refstorage");
        let content = read_small(&may_have_file.then(|| path::join(common_dir, name))?).ok()??;
        let id = content.trim_ascii_end();
        is_object_id(id).then(|| CommitId::new(String::from_utf8_lossy(id)))
    }

    /// The ref that a symbolic ref names. `None` if `name` is not symbolic, as for a detached HEAD.
    pub fn symbolic_ref(&self, name: &str, call: &Call) -> Result<Option<RefName>> {
        let target = self.quietly(&["symbolic-ref", "--quiet", name], call).ask_bytes()?;
        Ok(target.map(|target| RefName::new(without_newline(&target))))
    }

    /// Whether HEAD names `branch`. Git is asked.
    pub fn is_on_branch(&self, branch: &RefName, call: &Call) -> Result<bool> {
        Ok(self.symbolic_ref("HEAD", call)?.as_ref() == Some(branch))
    }

    pub fn local_branches(&self, call: &Call) -> Result<Vec<BranchName>> {
        self.branches_under("refs/heads/", call)
    }

    /// The branches of `remote`, as its remote-tracking refs list them.
    pub fn tracked_branches(&self, remote: &str, call: &Call) -> Result<Vec<BranchName>> {
        self.branches_under(&format!("refs/remotes/{remote}/"), call)
    }

    /// The default branch of `remote`, as its remote-tracking `HEAD` names it.
    pub fn tracked_head(&self, remote: &str, call: &Call) -> Result<Option<BranchName>> {
        let prefix = format!("refs/remotes/{remote}/");
        let target = self.symbolic_ref(&format!("{prefix}HEAD"), call)?;
        Ok(target.and_then(|target| target.strip_prefix(prefix.as_bytes()).map(BranchName::new)))
    }

    /// What the refs under `refs/worktree/`, which belong to this worktree alone, point at.
    pub fn per_worktree_tips(&self, call: &Call) -> Result<Vec<CommitId>> {
        let list = self.quietly(&["for-each-ref", "--format=%(objectname)", "refs/worktree/"], call);
        Ok(leading_ids(&list.bytes()?).collect())
    }

    fn branches_under(&self, prefix: &str, call: &Call) -> Result<Vec<BranchName>> {
        let listing = self.quietly(&["for-each-ref", "--format=%(refname)", prefix], call).bytes()?;
        Ok(parse_branches(&listing, prefix))
    }
}

/// Whether the file `HEAD` in `git_dir` names `branch`. With reftable it never does, so false proves nothing.
pub fn head_file_names(git_dir: &Path, branch: &RefName) -> Result<bool> {
    Ok(read_small(&git_dir.join("HEAD"))? == Some([b"ref: ", branch.as_bytes(), b"\n"].concat()))
}

fn parse_branches(listing: &[u8], prefix: &str) -> Vec<BranchName> {
    let names = listing.lines().filter_map(|name| name.strip_prefix(prefix.as_bytes()));
    names.filter(|name| *name != b"HEAD").map(BranchName::new).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_branch_loses_its_prefix_and_head_is_no_branch() {
        for (listing, expected) in [
            ("", vec![]),
            ("refs/remotes/o/HEAD\nrefs/remotes/o/a/HEAD\nrefs/remotes/o/main", vec!["a/HEAD", "main"]),
            ("refs/remotes/other/main", vec![]),
        ] {
            let branches = parse_branches(listing.as_bytes(), "refs/remotes/o/");
            assert_eq!(branches.iter().map(BranchName::to_string).collect::<Vec<_>>(), expected);
        }
    }
}

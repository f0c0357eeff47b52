//! Reading refs.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::error::Result;
use crate::git::history::leading_ids;
use crate::git::{BranchName, CommitId, RefName, Repo};

use crate::text::{Text, without_newline};

impl Repo {
    /// The commit that a full ref name, `HEAD` or an id leads to. `None` if there is no such commit here.
    pub fn resolve(&self, name: impl AsRef<[u8]>, call: &Call) -> Result<Option<CommitId>> {
        let name = name.as_ref();
        let known = match ObjectId::from_hex(name) {
            Ok(id) => Some(Some(id)),
            Err(_) => self.follow_in_files(name).map(|(_, id)| id),
        };
        let commit = match known {
            Some(None) => None,
            Some(Some(id)) if self.local_objects().tree_of_commit(&id).is_some() => Some(id),
            _ => self.rev_parse([name, b"^{commit}"].concat().into(), call)?,
        };
        Ok(commit.map(CommitId::from))
    }

    /// The object that git takes `revision` for.
    pub(in crate::git) fn rev_parse(&self, revision: Text, call: &Call) -> Result<Option<ObjectId>> {
        let id =
            self.read(&["rev-parse", "--quiet", "--verify", "--end-of-options"]).arg(revision).ask(call)?;
        Ok(id.and_then(|id| ObjectId::from_hex(without_newline(&id)).ok()))
    }

    /// Where a ref is, if that can be told without starting git. The commit itself is not looked up.
    pub fn resolve_if_quick(&self, name: &RefName) -> Option<CommitId> {
        self.follow_in_files(name)?.1.map(CommitId::from)
    }

    /// The ref that a symbolic ref names. `None` if `name` is not symbolic, as for a detached HEAD.
    pub fn symbolic_ref(&self, name: &str, call: &Call) -> Result<Option<RefName>> {
        if let Some((last, _)) = self.follow_in_files(name.as_bytes()) {
            return Ok((last.as_bytes() != name.as_bytes()).then_some(last));
        }
        let target = self.read(&["symbolic-ref", "--quiet", name]).ask(call)?;
        Ok(target.map(|target| RefName::new(without_newline(&target))))
    }

    /// The ref that moves when `name` does: its branch for HEAD, unless that is detached, and else `name` itself.
    pub fn last_name(&self, name: &RefName, call: &Call) -> Result<RefName> {
        let branch = if name.as_bytes() == b"HEAD" { self.symbolic_ref("HEAD", call)? } else { None };
        Ok(branch.unwrap_or_else(|| name.clone()))
    }

    /// Whether HEAD names `branch`.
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
        let list = self.without_hooks(&["for-each-ref", "--format=%(objectname)", "refs/worktree/"], call)?;
        Ok(leading_ids(&list.bytes()?).collect())
    }

    fn branches_under(&self, prefix: &str, call: &Call) -> Result<Vec<BranchName>> {
        let listing = self.without_hooks(&["for-each-ref", "--format=%(refname)", prefix], call)?.bytes()?;
        Ok(parse_branches(&listing, prefix))
    }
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

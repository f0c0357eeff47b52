//! Questions about refs. Each goes to `Refs`, and to git if that cannot tell. Everything here blocks.

use gix_hash::ObjectId;

use super::record::IfCertain;
use super::store::ListedRef;
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{BranchName, CommitId, RefName, Repo};
use crate::text::{self, Text, without_newline};

impl Repo {
    /// The commit that a full ref name or `HEAD` leads to. `None` if there is no such commit here.
    pub fn resolve(&self, name: impl AsRef<[u8]>, call: &Call) -> Result<Option<CommitId>> {
        let name = name.as_ref();
        let is_plain = name == b"HEAD" || name.starts_with(b"refs/");
        match is_plain.then(|| self.follow(name)).flatten() {
            Some((_, None)) => Ok(None),
            Some((_, Some(id))) if self.local_objects().tree_of_commit(&id).is_some() => Ok(Some(id.into())),
            _ => self.peel_to_commit(name, call),
        }
    }

    /// `commit`, or what it leads to if it is a tag. `None` if it has been pruned, or was never fetched.
    pub fn stored_commit(&self, commit: &CommitId, call: &Call) -> Result<Option<CommitId>> {
        if self.local_objects().tree_of_commit(&commit.0).is_some() {
            return Ok(Some(commit.clone()));
        }
        self.peel_to_commit(&Text::from(commit), call)
    }

    pub fn has_commit(&self, commit: &CommitId, call: &Call) -> Result<bool> {
        Ok(self.stored_commit(commit, call)?.is_some())
    }

    fn peel_to_commit(&self, revision: &[u8], call: &Call) -> Result<Option<CommitId>> {
        Ok(self.rev_parse([revision, b"^{commit}"].concat().into(), call)?.map(CommitId::from))
    }

    fn follow(&self, name: &[u8]) -> IfCertain<(RefName, Option<ObjectId>)> {
        self.refs()?.follow(name)
    }

    /// Whether the ref with this full name exists.
    pub(in crate::git) fn has_ref(&self, name: &[u8], call: &Call) -> Result<bool> {
        match self.follow(name) {
            Some((_, id)) => Ok(id.is_some()),
            None => Ok(self.rev_parse(name.into(), call)?.is_some()),
        }
    }

    /// The object that git takes `revision` for.
    pub(in crate::git) fn rev_parse(&self, revision: Text, call: &Call) -> Result<Option<ObjectId>> {
        let id =
            self.read(&["rev-parse", "--quiet", "--verify", "--end-of-options"]).arg(revision).ask(call)?;
        Ok(id.and_then(|id| ObjectId::from_hex(without_newline(&id)).ok()))
    }

    /// Where a ref is, if that can be told without starting git. The commit itself is not looked up.
    pub fn resolve_if_quick(&self, name: &RefName) -> Option<CommitId> {
        self.follow(name)?.1.map(CommitId::from)
    }

    /// The ref that a symbolic ref names. `None` if `name` is not symbolic, as for a detached HEAD.
    pub fn symbolic_ref(&self, name: &str, call: &Call) -> Result<Option<RefName>> {
        if let Some((last, _)) = self.follow(name.as_bytes()) {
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
    pub(in crate::git) fn tracked_head(&self, remote: &str, call: &Call) -> Result<Option<BranchName>> {
        let prefix = format!("refs/remotes/{remote}/");
        let target = self.symbolic_ref(&format!("{prefix}HEAD"), call)?;
        Ok(target.and_then(|target| target.strip_prefix(prefix.as_bytes()).map(BranchName::new)))
    }

    /// What the refs under `refs/worktree/`, which belong to this worktree alone, point at.
    pub fn per_worktree_tips(&self, call: &Call) -> Result<Vec<CommitId>> {
        Ok(self.list_refs(b"refs/worktree/", call)?.into_iter().map(|listed| listed.id.into()).collect())
    }

    fn branches_under(&self, prefix: &str, call: &Call) -> Result<Vec<BranchName>> {
        let listed = self.list_refs(prefix.as_bytes(), call)?;
        let names = listed.iter().filter_map(|listed| listed.name.strip_prefix(prefix.as_bytes()));
        Ok(names.filter(|name| *name != b"HEAD").map(BranchName::new).collect())
    }

    /// The refs under `prefix`, which ends in "/", sorted.
    pub(in crate::git) fn list_refs(&self, prefix: &[u8], call: &Call) -> Result<Vec<ListedRef>> {
        if let Some(listed) = self.refs().and_then(|refs| refs.list(prefix)) {
            return Ok(listed);
        }
        let listed = |[name, id, target]: [Text; 3]| {
            Some(ListedRef {
                name: RefName::new(name),
                id: ObjectId::from_hex(&id).ok()?,
                is_symbolic: !target.is_empty(),
            })
        };
        let records = self.for_each_ref(["refname", "objectname", "symref"], prefix, call)?;
        records.into_iter().map(listed).collect::<Option<_>>().ok_or_else(malformed)
    }

    /// The shortest name of an existing ref that fits no other.
    pub(in crate::git) fn unambiguous_name(&self, name: &RefName, call: &Call) -> Result<Text> {
        if let Some(short) = self.refs().and_then(|refs| refs.shorten(name, true)) {
            return Ok(short.into());
        }
        Ok(self.for_each_ref(["refname:short"], name, call)?.pop().map_or(name.into(), |[short]| short))
    }

    pub(in crate::git) fn for_each_ref<const N: usize>(
        &self,
        fields: [&str; N],
        pattern: &[u8],
        call: &Call,
    ) -> Result<Vec<[Text; N]>> {
        let format = format!("--format=%({})%00", fields.join(")%00%("));
        let list = self.read(&["for-each-ref", &format]).config("core.warnAmbiguousRefs", "true");
        let output = list.arg(pattern).run(call)?.stdout;
        let records = text::formatted_records(&output).ok_or_else(malformed)?;
        Ok(records.into_iter().map(|record| record.map(Text::from)).collect())
    }
}

fn malformed() -> Error {
    Error::new(Code::GitFailed, "The output of git for-each-ref is malformed.")
}

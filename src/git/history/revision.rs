//! Has git resolve the revisions that a caller names. Each is one object, and never a flag or a range. Everything here blocks.

use bstr::ByteSlice;

use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{CommitId, Repo};
use crate::text::Text;

/// The kind of object that a revision must lead to.
#[derive(Clone, Copy)]
pub enum Peel {
    Commit,
    Tree,
}

impl Peel {
    fn applied_to(self, revision: &[u8]) -> Text {
        let suffix = match self {
            Self::Commit => "^{commit}",
            Self::Tree => "^{tree}",
        };
        [revision, suffix.as_bytes()].concat().into()
    }
}

/// Whether git reads the revision as one object even with a suffix after it.
fn is_plain(revision: &[u8]) -> bool {
    !matches!(revision, [] | [b'-' | b'^', ..])
        && !revision.contains_str("..")
        && revision.find_byteset(":\n").is_none()
}

impl Repo {
    /// Calls `run` with an argument for each revision. Only if it fails is each looked up, so that the error
    /// can say which one is unknown.
    pub(in crate::git) fn with_revisions<T>(
        &self,
        revisions: &[&Text],
        peel: Peel,
        call: &Call,
        run: impl FnOnce(Vec<Text>) -> Result<T>,
    ) -> Result<T> {
        let argument = |revision: &&Text| {
            if is_plain(revision) {
                Ok(peel.applied_to(revision))
            } else {
                self.look_up(revision, peel, call)
            }
        };
        match run(revisions.iter().map(argument).collect::<Result<_>>()?) {
            Err(error) if error.code == Code::GitFailed && !error.is_killed_git() => {
                revisions.iter().try_for_each(|revision| self.look_up(revision, peel, call).map(drop))?;
                Err(error)
            }
            outcome => outcome,
        }
    }

    /// The commit that a caller's revision names. It fails with `RevisionNotFound`.
    pub fn required_commit(&self, revision: &Text, call: &Call) -> Result<CommitId> {
        match self.history(call).and_then(|history| history.commit_named(revision)) {
            Some(commit) => Ok(commit.into()),
            None => CommitId::from_git(&*self.look_up(revision, Peel::Commit, call)?),
        }
    }

    pub fn find_commit(&self, revision: &Text, call: &Call) -> Result<Option<CommitId>> {
        if self.history(call).is_some_and(|history| history.is_unknown(revision)) {
            return Ok(None);
        }
        match self.required_commit(revision, call) {
            Err(error) if error.code == Code::RevisionNotFound => Ok(None),
            found => found.map(Some),
        }
    }

    fn look_up(&self, revision: &Text, peel: Peel, call: &Call) -> Result<Text> {
        let id_of = |name: Text| match self.rev_parse(name, call) {
            // Git also fails on a missing upstream or reflog entry. If it can resolve HEAD, the revision is
            // at fault and not the repository.
            Err(error) if error.code == Code::GitFailed && !error.is_killed_git() => {
                self.rev_parse("HEAD".into(), call).map(|_| None)
            }
            id => Ok(id?.map(Text::from)),
        };
        let not_found =
            |problem: &str| Error::new(Code::RevisionNotFound, format!("The revision {revision} {problem}."));
        let id = id_of(revision.clone())?.ok_or_else(|| not_found("is not in this repository"))?;
        id_of(peel.applied_to(&id))?.ok_or_else(|| not_found("names no commit of this repository"))
    }

    /// The commit where two revisions parted, which must exist.
    pub(super) fn required_merge_base(&self, [from, to]: [&Text; 2], call: &Call) -> Result<Text> {
        let base =
            self.merge_base(&self.required_commit(from, call)?, &self.required_commit(to, call)?, call)?;
        base.as_ref().map(Text::from).ok_or_else(|| {
            let cause = if self.common_dir.join("shallow").exists() {
                "This is a shallow clone: fetch more history, as with `git fetch --unshallow`."
            } else {
                "Their histories are unrelated."
            };
            Error::new(Code::RevisionNotFound, format!("{from} and {to} have no merge base. {cause}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_a_range_or_a_path_is_not_a_plain_revision() {
        for revision in ["HEAD", "main~2", "v1^{}", "@{upstream}"] {
            assert!(is_plain(revision.as_bytes()), "{revision}");
        }
        for revision in ["", "--all", "^main", "a..b", "HEAD:src", ":/fix", "a\nb"] {
            assert!(!is_plain(revision.as_bytes()), "{revision}");
        }
    }
}

//! Asking a remote where its refs are, and fetching from it.

use std::path::Path;

use bstr::ByteSlice;

use crate::call::Call;
use crate::disk;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::phrases;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{Attempted, BranchName, CommitId, RefName, Repo};
use crate::text::Text;

/// A fetch with these brings objects, and changes only the refs that it is given.
const FETCH_FLAGS: &[&str] = &[
    "--refmap=",
    "--no-write-fetch-head",
    "--no-tags",
    "--no-prune",
    "--no-auto-maintenance",
    "--no-recurse-submodules",
];

/// One line of `git ls-remote`.
#[derive(Debug, PartialEq, Eq)]
pub struct RemoteRef {
    pub name: RefName,
    pub target: RefTarget,
}

#[derive(Debug, PartialEq, Eq)]
pub enum RefTarget {
    Commit(CommitId),
    Symbolic(RefName),
}

impl Repo {
    /// The remote's HEAD, and those of `branches` that it has. The list is empty if the remote cannot be reached.
    pub fn remote_head_and_branches(
        &self,
        remote: &str,
        branches: &[BranchName],
        call: &Call,
    ) -> Result<Vec<RemoteRef>> {
        let list = self.without_hooks(&["ls-remote", "--symref", remote, "HEAD"], call)?;
        let list = branches.iter().fold(list, |list, branch| list.arg(&branch.to_ref()));
        Ok(parse_remote_refs(&list.network_timeout().output()?.streams.stdout))
    }

    /// Where the remote has the ref `name`, if it has it.
    pub fn remote_ref(&self, remote: &str, name: &RefName, call: &Call) -> Attempted<Option<CommitId>> {
        let listed =
            self.without_hooks(&["ls-remote", remote], call)?.arg(name).network_timeout().attempt()?;
        // Git also lists each ref whose name only ends in `name`.
        let commit_of = |found: RemoteRef| match found.target {
            RefTarget::Commit(commit) if found.name == *name => Some(commit),
            _ => None,
        };
        Ok(listed.map(|output| parse_remote_refs(&output.streams.stdout).into_iter().find_map(commit_of)))
    }

    /// Fetches the remote's ref `source` into the local ref `target`, wherever that was.
    pub fn fetch_ref(&self, remote: &str, source: &RefName, target: &RefName, call: &Call) -> Attempted<()> {
        let refspec = [b"+", source.as_bytes(), b":", target].concat();
        transfer(
            self.without_hooks(&["fetch"], call)?.args(FETCH_FLAGS),
            [remote.into(), refspec.into()],
            call,
        )
    }

    /// `git fetch` as the user would run it. `only` takes the place of the remote's refspecs.
    pub fn fetch(&self, remote: Option<&str>, only: Option<&RefName>, call: &Call) -> Attempted<()> {
        let names = remote.map(Text::from).into_iter().chain(only.map(Text::from));
        transfer(self.for_hooks().as_user(&["fetch"], call), names, call)
    }

    /// The line of `FETCH_HEAD` for the remote's ref `name`, as one to be merged, with its commit.
    pub fn fetched(&self, name: &RefName, call: &Call) -> Result<Option<(CommitId, Vec<u8>)>> {
        let described = match name.to_branch() {
            Some(branch) => [b"branch '", branch.as_bytes(), b"' of "].concat(),
            None => [b"'", name.as_bytes(), b"' of "].concat(),
        };
        let file = self.git_dir.join("FETCH_HEAD");
        let listing =
            disk::if_present(disk::read_start(&file, u64::MAX)).during("read", &file)?.unwrap_or_default();
        let fields = listing
            .lines()
            .filter_map(|line| Some((line.split_once_str("\t")?.0, line.rsplit_once_str("\t")?.1)));
        for (id, description) in fields.filter(|(_, description)| description.starts_with(&described)) {
            if let Some(commit) = self.resolve(id, call)? {
                return Ok(Some((commit, [id, b"\t\t", description, b"\n"].concat())));
            }
        }
        Ok(None)
    }

    /// Fetches commits by id from the git directory `source`, and says whether that worked.
    pub fn fetch_commits(&self, source: &Path, commits: &[CommitId], call: &Call) -> Result<bool> {
        let fetch = self.without_hooks(&["fetch", "--quiet", "--stdin"], call)?.args(FETCH_FLAGS).arg(source);
        // Only the second protocol lets a commit be asked for by its id.
        let fetch = fetch.config("protocol.file.allow", "always").config("protocol.version", "2");
        fetch
            .input(commits.iter().map(CommitId::to_string).collect::<Vec<_>>().join("\n") + "\n")
            .network_timeout()
            .succeeds()
    }
}

/// Git shows no progress while it unpacks a small pack, but does while it keeps one. Keeping every pack would soon
/// make it repack, so that waits until someone listens, or a server that had answered seems to have gone silent.
fn transfer(fetch: TimedCommand<'_>, names: impl IntoIterator<Item = Text>, call: &Call) -> Attempted<()> {
    let fetch = names.into_iter().fold(fetch.with_progress().arg("--"), TimedCommand::arg);
    let keeping = fetch.clone().config("fetch.unpackLimit", "1");
    let had_answer =
        |error: &Error| error.streams.as_ref().is_some_and(|it| phrases::FROM_SERVER.are_in(&it.stderr));
    let fetched = match (!call.wants_progress()).then(|| fetch.attempt()) {
        Some(Err(error)) if error.code == Code::Timeout && had_answer(&error) => keeping.attempt(),
        Some(fetched) => fetched,
        None => keeping.attempt(),
    };
    Ok(fetched?.map(drop))
}

fn parse_remote_refs(listing: &[u8]) -> Vec<RemoteRef> {
    let parse = |line: &[u8]| {
        let (value, name) = line.split_once_str("\t")?;
        let target = match value.strip_prefix(b"ref: ") {
            Some(target) => RefTarget::Symbolic(RefName::new(target)),
            None => RefTarget::Commit(CommitId::from_git(value).ok()?),
        };
        Some(RemoteRef { name: RefName::new(name), target })
    };
    listing.lines().filter_map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::commit;

    #[test]
    fn a_line_names_a_commit_or_another_ref() {
        let head = |target| vec![RemoteRef { name: RefName::new("HEAD"), target }];
        for (listing, expected) in [
            ("ref: refs/heads/a\tHEAD\n", head(RefTarget::Symbolic(RefName::new("refs/heads/a")))),
            (&format!("a\tbanner\n{}\tHEAD\n", commit('c')), head(RefTarget::Commit(commit('c')))),
            ("", vec![]),
        ] {
            assert_eq!(parse_remote_refs(listing.as_bytes()), expected, "{listing:?}");
        }
    }
}

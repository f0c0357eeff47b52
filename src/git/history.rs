//! A `Runner`'s questions about where commits are kept, and its own commits. Everything here blocks.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use bstr::ByteSlice;

use super::{GitCommand, Runner, is_object_id, read_small};
use crate::call::Call;
use crate::error::Result;

/// The object id that each line starts with, as in `FETCH_HEAD` and the answer of `ls-remote`.
pub fn leading_ids(listing: &[u8]) -> impl Iterator<Item = String> {
    let words = listing.lines().filter_map(|line| line.fields().next());
    words.filter(|word| is_object_id(word)).map(|id| id.to_str_lossy().into())
}

fn lines_of(commits: &HashSet<&str>) -> String {
    commits.iter().flat_map(|commit| [commit, "\n"]).collect()
}

impl Runner {
    /// The commits that a ref has been at, newest first. The ref must exist.
    pub fn reflog(&self, name: &str, call: &Call) -> Result<Vec<ReflogEntry>> {
        let log = self
            .quietly(&["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"], call);
        let entry = |line: &String| {
            let (commit, subject) = line.split_once(' ').unwrap_or((line, ""));
            ReflogEntry { commit: commit.into(), is_clone: subject.starts_with("clone:") }
        };
        Ok(log.lines()?.iter().map(entry).collect())
    }

    /// Those of `commits` that `tip` contains, at the same cost for any number of them. A pruned one is not.
    pub fn ancestors_among<'c>(
        &self,
        tip: &str,
        mut commits: HashSet<&'c str>,
        call: &Call,
    ) -> Result<HashSet<&'c str>> {
        let has_tip = commits.take(tip);
        if !commits.is_empty() {
            let check = self.quietly(&["cat-file", "--buffer", "--batch-check=%(objectname)"], call);
            let stored: HashSet<_> = check.input(lines_of(&commits)).lines()?.into_iter().collect();
            commits.retain(|commit| stored.contains(*commit));
        }
        let unreachable = self.unreachable_among(tip, &commits, call)?;
        commits.retain(|commit| !unreachable.contains(commit));
        Ok(commits.into_iter().chain(has_tip).collect())
    }

    /// Those of the stored `commits` that git does not reach from `tip`.
    pub fn unreachable_among<'c>(
        &self,
        tip: &str,
        commits: &HashSet<&'c str>,
        call: &Call,
    ) -> Result<HashSet<&'c str>> {
        if commits.is_empty() {
            return Ok(HashSet::new());
        }
        let list =
            self.quietly(&["rev-list", "--stdin", &format!("^{tip}"), "--"], call).input(lines_of(commits));
        Ok(list.text()?.lines().filter_map(|commit| commits.get(commit).copied()).collect())
    }

    /// A commit that no branch will have, so it needs neither a signature nor the user's name.
    pub fn bookkeeping_commit(
        &self,
        tree: &str,
        parents: &[&str],
        message: &str,
        call: &Call,
    ) -> Result<String> {
        let identity = |read: GitCommand| {
            let names = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"];
            names
                .into_iter()
                .fold(read, |read, name| read.env(name, "gitkeel"))
                .config("i18n.commitEncoding", "UTF-8")
        };
        let commit = self.quietly(&["commit-tree", "--no-gpg-sign", tree], call).with(identity);
        parents
            .iter()
            .fold(commit, |commit, parent| commit.args(&["-p", parent]))
            .input(format!("{message}\n"))
            .text()
    }

    /// What HEAD, every stash and every ref but the remote-tracking ones point at.
    pub fn local_tips(&self, call: &Call) -> Result<Vec<String>> {
        let mut tips = Vec::from_iter(self.resolve("HEAD", call)?);
        for line in self.quietly(&["for-each-ref", "--format=%(objectname) %(refname)"], call).lines()? {
            match line.split_once(' ') {
                Some((_, name @ "refs/stash")) => {
                    tips.extend(self.reflog(name, call)?.into_iter().map(|entry| entry.commit));
                    tips.extend(leading_ids(line.as_bytes()));
                }
                Some((id, name)) if !name.starts_with("refs/remotes/") => tips.push(id.into()),
                _ => {}
            }
        }
        Ok(tips)
    }

    /// Whether the repository's remotes have all of `tips` that `known` lacks. They are asked only if the refs here
    /// cannot tell.
    pub fn is_published(
        &self,
        tips: &[String],
        known: Vec<String>,
        git_dir: &Path,
        call: &Call,
    ) -> Result<bool> {
        // A submodule's pinned commit can be on no branch, and is then fetched by its id.
        let fetched = read_small(&git_dir.join("FETCH_HEAD"))?.unwrap_or_default();
        let mut published: Vec<_> = leading_ids(&fetched).chain(known).collect();
        let remotes = self.clone().with_config(call)?.config.remotes();
        if self.is_covered(tips, &published, &remotes, call)? {
            return Ok(true);
        }
        for remote in &remotes {
            let answer = self.quietly(&["ls-remote", "--", remote], call).output();
            let answer = call.unless_too_slow(answer)?.map(|output| output.streams.stdout);
            published.extend(leading_ids(&answer.unwrap_or_default()));
        }
        self.is_covered(tips, &published, &remotes, call)
    }

    /// A remote-tracking ref proves nothing once its remote has left the config.
    fn is_covered(
        &self,
        tips: &[String],
        published: &[String],
        remotes: &BTreeSet<String>,
        call: &Call,
    ) -> Result<bool> {
        let excluded = published.iter().map(|id| format!("^{id}"));
        let input: String = tips.iter().cloned().chain(excluded).map(|line| line + "\n").collect();
        let list = self.quietly(&["rev-list", "--ignore-missing", "--max-count=1", "--stdin", "--not"], call);
        let list = remotes.iter().fold(list, |list, remote| list.args(&[&format!("--remotes={remote}/*")]));
        Ok(list.input(input).bytes()?.is_empty())
    }
}

pub struct ReflogEntry {
    pub commit: String,
    /// Whether `git clone` wrote it, for a commit that nobody chose.
    pub is_clone: bool,
}

//! Questions about history: which commits contain which, and which ones the remotes have.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use bstr::ByteSlice;

use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::refs::IfCertain;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{CommitId, RefName, Repo, read_small};
use crate::path;

/// For more commits than this, one git is quicker than a walk for each.
const FEW_COMMITS: usize = 4;
/// The files in a git directory that name a stash which an open merge or rebase has made.
const AUTOSTASHES: [&str; 3] = ["MERGE_AUTOSTASH", "rebase-merge/autostash", "rebase-apply/autostash"];

#[derive(Debug, PartialEq, Eq)]
pub struct ReflogEntry {
    pub commit: CommitId,
    /// Whether `git clone` wrote the entry, for a commit that nobody chose.
    pub is_clone: bool,
    /// Whether the ref was only moved to a commit that existed: by a fast-forward, a reset, or a rebase of nothing.
    pub is_move: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct CommitWithParents {
    pub id: CommitId,
    pub parents: Vec<CommitId>,
}

impl Repo {
    /// Whether `ancestor` is `commit` or in its history. False too if `ancestor` has been pruned.
    pub fn contains(&self, commit: &CommitId, ancestor: &CommitId, call: &Call) -> Result<bool> {
        if commit == ancestor {
            return Ok(true);
        }
        if let Some(history) = self.history(call)
            && let Some(tips) = history.commits_at([commit, ancestor])
            && let Some(answer) = history.contains(tips)
        {
            return Ok(answer);
        }
        match self.without_hooks(&["merge-base", "--is-ancestor"], call)?.arg(ancestor).arg(commit).ask() {
            Err(error) if !error.is_stop() && !self.has_commit(ancestor, call)? => Ok(false),
            answer => Ok(answer?.is_some()),
        }
    }

    /// `None` if the two commits have no common ancestor here.
    pub fn merge_base(&self, first: &CommitId, second: &CommitId, call: &Call) -> Result<Option<CommitId>> {
        if let Some(history) = self.history(call)
            && let Some(tips) = history.commits_at([first, second])
            && let Some(base) = history.merge_base(tips)
        {
            return Ok(base.map(CommitId::from));
        }
        let base = self.read(&["merge-base"]).arg(first).arg(second).ask(call)?;
        base.map(CommitId::from_git).transpose()
    }

    /// How many commits each has that the other lacks.
    pub fn ahead_and_behind(&self, [ours, theirs]: [&CommitId; 2], call: &Call) -> Result<[u64; 2]> {
        if let Some(history) = self.history(call)
            && let Some(tips) = history.commits_at([ours, theirs])
            && let Some(counts) = history.ahead_and_behind(tips)
        {
            return Ok(counts);
        }
        let listing = self
            .read(&["rev-list", "--left-right", "--count", &format!("{ours}...{theirs}"), "--"])
            .run(call)?;
        let counts: Vec<u64> =
            listing.stdout.fields().filter_map(|count| count.to_str().ok()?.parse().ok()).collect();
        counts.try_into().map_err(|_| Error::new(Code::GitFailed, "The output of git rev-list is malformed."))
    }

    /// Whether the branch contains `commit`, or by its reflog once did.
    pub fn has_ever_contained(&self, branch: &RefName, commit: &CommitId, call: &Call) -> Result<bool> {
        if !self.has_commit(commit, call)? {
            return Ok(false);
        }
        let walk =
            self.without_hooks(&["rev-list", "--walk-reflogs"], call)?.arg(branch).arg("--").bytes()?;
        let tips: Vec<_> = leading_ids(&walk).chain(self.resolve(branch, call)?).collect();
        Ok(tips.contains(commit)
            || self.is_covered(std::slice::from_ref(commit), &tips, &BTreeSet::new(), call)?)
    }

    /// Those of `tips` that no other one contains, with each tag replaced by its commit. `None` if git fails.
    pub fn independent_commits(&self, tips: &[CommitId], call: &Call) -> Result<Option<Vec<CommitId>>> {
        let reduce = self.without_hooks(&["merge-base", "--independent"], call)?;
        let output = tips.iter().fold(reduce, TimedCommand::arg).output()?;
        Ok(output.succeeded().then(|| leading_ids(&output.streams.stdout).collect()))
    }

    /// The commits that `tip` contains and none of `excluded` does, children first. A pruned commit excludes nothing.
    pub fn commits_outside(
        &self,
        tip: &CommitId,
        excluded: &[&CommitId],
        call: &Call,
    ) -> Result<Vec<CommitWithParents>> {
        if let Some(line) = self.line_outside(tip, excluded, call) {
            return Ok(line);
        }
        let list = self.without_hooks(
            &["rev-list", "--ignore-missing", "--topo-order", "--parents", "--stdin", &tip.to_string(), "--"],
            call,
        )?;
        let listing = list.input(lines_of("^", excluded.iter().copied())).text()?;
        listing.lines().map(parse_commit_with_parents).collect()
    }

    /// `None` unless those commits form one line, which has only one order.
    fn line_outside(
        &self,
        tip: &CommitId,
        excluded: &[&CommitId],
        call: &Call,
    ) -> IfCertain<Vec<CommitWithParents>> {
        let history = self.history(call).filter(|_| excluded.len() <= FEW_COMMITS)?;
        let tip = history.commit_at(tip)?;
        let mut ranges = excluded.iter().map(|commit| history.range(history.commit_at(commit)?, tip));
        let first = ranges.next()??;
        let mut outside = ranges.try_fold(first, |outside, range| Some(&outside & &range?))?;
        let (mut line, mut next) = (Vec::new(), Some(tip));
        while let Some(id) = next.and_then(|id| outside.take(&id)) {
            let parents = history.commit(&id)?.parents;
            next = parents.first().copied();
            line.push(CommitWithParents {
                id: id.into(),
                parents: parents.into_iter().map(CommitId::from).collect(),
            });
        }
        outside.is_empty().then_some(line)
    }

    pub fn is_on_remote(&self, commit: &CommitId, remote: &str, call: &Call) -> Result<bool> {
        self.is_covered(std::slice::from_ref(commit), &[], &BTreeSet::from([remote.to_owned()]), call)
    }

    /// The newest commit of `tip`'s history that `branch` has ever been at or has contained.
    pub fn fork_point(&self, branch: &RefName, tip: &CommitId, call: &Call) -> Result<Option<CommitId>> {
        let found =
            self.without_hooks(&["merge-base", "--fork-point"], call)?.arg(branch).arg(tip).output()?;
        Ok(leading_ids(&found.streams.stdout).next())
    }
    /// The messages of `commits`, one after another in the order given.
    pub fn messages_of(&self, commits: &[&CommitId], call: &Call) -> Result<Vec<u8>> {
        let log = self
            .without_hooks(&["log", "--no-walk=unsorted", "--no-show-signature", "--encoding=UTF-8"], call)?;
        log.args(&["--format=%B", "--stdin"]).input(lines_of("", commits.iter().copied())).bytes()
    }

    /// Whether HEAD is detached at commits that no branch or tag has.
    pub fn has_stray_head(&self, call: &Call) -> Result<bool> {
        if self.symbolic_ref("HEAD", call)?.is_some() {
            return Ok(false);
        }
        let list = self.without_hooks(&["rev-list", "--ignore-missing", "--max-count=1", "HEAD"], call)?;
        let list = list.args(&["--not", "--branches", "--remotes", "--tags", "--"]);
        Ok(!list.bytes()?.is_empty())
    }

    /// The stashes that an open merge or rebase in `git_dir` has made.
    pub fn autostashes(&self, git_dir: &Path, call: &Call) -> Result<Vec<CommitId>> {
        let mut stashes = Vec::new();
        for name in AUTOSTASHES {
            stashes.extend(leading_ids(&read_small(&git_dir.join(name))?.unwrap_or_default()));
        }
        // A merge's stash is a ref, so it has no file here if the refs are kept in another way.
        if !self.keeps_refs_in_files() {
            stashes.extend(self.resolve(AUTOSTASHES[0], call)?);
        }
        Ok(stashes)
    }

    /// The commits that a ref has been at, newest first. The ref must exist.
    pub fn reflog(&self, name: &str, call: &Call) -> Result<Vec<ReflogEntry>> {
        let log = self.without_hooks(
            &["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"],
            call,
        )?;
        log.text()?.lines().map(parse_reflog_entry).collect()
    }

    /// Those of `commits` that `tip` contains. A pruned one is left out.
    pub fn ancestors_among<'c>(
        &self,
        tip: &CommitId,
        mut commits: HashSet<&'c CommitId>,
        call: &Call,
    ) -> Result<HashSet<&'c CommitId>> {
        let has_tip = commits.take(tip);
        if commits.len() <= FEW_COMMITS {
            commits = retained(commits, |commit| self.has_commit(commit, call))?;
        } else {
            let check = self.without_hooks(&["cat-file", "--buffer", "--batch-check=%(objectname)"], call)?;
            let stored: HashSet<_> = check
                .input(lines_of("", commits.iter().copied()))
                .lines()?
                .iter()
                .flat_map(CommitId::from_git)
                .collect();
            commits.retain(|commit| stored.contains(commit));
        }
        let unreachable = self.unreachable_among(tip, &commits, call)?;
        commits.retain(|commit| !unreachable.contains(commit));
        Ok(commits.into_iter().chain(has_tip).collect())
    }

    /// Those of `commits` that `tip` does not contain. None of them may have been pruned.
    pub fn unreachable_among<'c>(
        &self,
        tip: &CommitId,
        commits: &HashSet<&'c CommitId>,
        call: &Call,
    ) -> Result<HashSet<&'c CommitId>> {
        if commits.len() <= FEW_COMMITS {
            return retained(commits.clone(), |commit| Ok(!self.contains(tip, commit, call)?));
        }
        let list = self.without_hooks(&["rev-list", "--stdin", &format!("^{tip}"), "--"], call)?;
        let listing = list.input(lines_of("", commits.iter().copied())).bytes()?;
        Ok(leading_ids(&listing).filter_map(|commit| commits.get(&commit).copied()).collect())
    }

    /// What HEAD, every stash and every ref but the remote-tracking ones point at.
    pub fn local_tips(&self, call: &Call) -> Result<Vec<CommitId>> {
        let mut tips = Vec::from_iter(self.resolve("HEAD", call)?);
        for line in
            self.without_hooks(&["for-each-ref", "--format=%(objectname) %(refname)"], call)?.lines()?
        {
            match line.split_once(' ') {
                Some((_, name @ "refs/stash")) => {
                    tips.extend(self.reflog(name, call)?.into_iter().map(|entry| entry.commit));
                    tips.extend(leading_ids(line.as_bytes()));
                }
                Some((id, name)) if !name.starts_with("refs/remotes/") => tips.push(CommitId::from_git(id)?),
                _ => {}
            }
        }
        Ok(tips)
    }

    /// Whether each of `tips` is contained in one of `known` or in what a remote has. The remotes are asked only if the
    /// refs here cannot tell. A remote inside the folder `passing` does not count, as it goes with that folder.
    pub fn is_published(
        &self,
        tips: &[CommitId],
        known: Vec<CommitId>,
        git_dir: &Path,
        passing: &Path,
        call: &Call,
    ) -> Result<bool> {
        let passing = path::resolve(passing);
        let lasts = |url: &[u8]| {
            let folder = url.strip_prefix(b"file://").unwrap_or(url);
            let place = path::resolve(&path::join(&self.root, folder));
            !(place.starts_with(&passing) && (place.exists() || place.with_added_extension("git").exists()))
        };
        // A submodule's pinned commit can be on no branch, and is then fetched by its id.
        let fetched = read_small(&git_dir.join("FETCH_HEAD"))?.unwrap_or_default();
        let source = |line: &'_ [u8]| {
            let description = line.rsplit_once_str("\t").map_or(line, |(_, description)| description);
            description.split_once_str("' of ").map_or(description, |(_, url)| url).to_vec()
        };
        let fetched = fetched.lines().filter(|line| lasts(&source(line)));
        let mut published: Vec<_> = fetched.flat_map(leading_ids).chain(known).collect();
        let config = self.config(call)?;
        let mut remotes = config.remotes();
        remotes.retain(|remote| config.get(format!("remote.{remote}.url")).is_none_or(|url| lasts(url)));
        if self.is_covered(tips, &published, &remotes, call)? {
            return Ok(true);
        }
        for remote in &remotes {
            let answer = self.without_hooks(&["ls-remote", "--", remote], call)?.output();
            let answer = call.unless_too_slow(answer)?.map(|output| output.streams.stdout);
            published.extend(leading_ids(&answer.unwrap_or_default()));
        }
        self.is_covered(tips, &published, &remotes, call)
    }

    /// Whether `published` and the tracking refs of `remotes` contain all of `tips`. The tracking refs of a remote that
    /// has left the config prove nothing.
    pub fn is_covered(
        &self,
        tips: &[CommitId],
        published: &[CommitId],
        remotes: &BTreeSet<String>,
        call: &Call,
    ) -> Result<bool> {
        let input = [lines_of("", tips), lines_of("^", published)].concat();
        let list =
            self.without_hooks(&["rev-list", "--ignore-missing", "--max-count=1", "--stdin", "--not"], call)?;
        let list = remotes.iter().fold(list, |list, remote| list.args(&[&format!("--remotes={remote}/*")]));
        Ok(list.input(input).bytes()?.is_empty())
    }
}

/// The object id that each line starts with, as in `FETCH_HEAD` and the answer of `ls-remote`.
pub fn leading_ids(listing: &[u8]) -> impl Iterator<Item = CommitId> {
    let words = listing.lines().filter_map(|line| line.fields().next());
    words.flat_map(CommitId::from_git)
}

fn retained(
    commits: HashSet<&CommitId>,
    is_kept: impl Fn(&CommitId) -> Result<bool>,
) -> Result<HashSet<&CommitId>> {
    commits
        .into_iter()
        .filter_map(|commit| is_kept(commit).map(|is_kept| is_kept.then_some(commit)).transpose())
        .collect()
}

/// Input for `--stdin`: a line for each commit, with `prefix` before its id.
fn lines_of<'c>(prefix: &str, commits: impl IntoIterator<Item = &'c CommitId>) -> String {
    commits.into_iter().flat_map(|commit| [prefix.into(), commit.to_string(), "\n".into()]).collect()
}

fn parse_commit_with_parents(line: &str) -> Result<CommitWithParents> {
    let (id, parents) = line.split_once(' ').unwrap_or((line, ""));
    let parents = parents.split_whitespace().map(CommitId::from_git).collect::<Result<_>>()?;
    Ok(CommitWithParents { id: CommitId::from_git(id)?, parents })
}

fn parse_reflog_entry(line: &str) -> Result<ReflogEntry> {
    let (commit, subject) = line.split_once(' ').unwrap_or((line, ""));
    let is_move = !subject.starts_with("commit")
        && (subject.ends_with(": Fast-forward")
            || subject.starts_with("reset:")
            || subject.ends_with(&format!(" onto {commit}")));
    Ok(ReflogEntry { commit: CommitId::from_git(commit)?, is_clone: subject.starts_with("clone:"), is_move })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::commit;

    /// Spells out each word that is one hexadecimal digit as a whole id.
    fn with_ids(line: &str) -> String {
        let spell = |word: &str| if word.len() == 1 { word.repeat(40) } else { word.into() };
        line.split(' ').map(spell).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn only_a_whole_id_at_the_start_of_a_line_counts() {
        let id = "a".repeat(40);
        for (listing, count) in
            [(format!("{id}\t\tbranch 'a'\n{id}\n"), 2), (format!("ref: {id}\n\nabc\n"), 0)]
        {
            assert_eq!(leading_ids(listing.as_bytes()).collect::<Vec<_>>(), vec![commit('a'); count]);
        }
    }

    #[test]
    fn a_commit_is_followed_by_its_parents() {
        for (line, parents) in [("c", vec![]), ("c a", vec!['a']), ("c a b", vec!['a', 'b'])] {
            let parents = parents.into_iter().map(commit).collect();
            assert_eq!(
                parse_commit_with_parents(&with_ids(line)).unwrap(),
                CommitWithParents { id: commit('c'), parents }
            );
        }
    }

    #[test]
    fn a_reflog_entry_says_how_the_ref_came_to_its_commit() {
        for (line, is_clone, is_move) in [
            ("c clone: from /a", true, false),
            ("c commit: clone: x", false, false),
            ("c", false, false),
            ("c merge main: Fast-forward", false, true),
            ("c commit: x: Fast-forward", false, false),
            ("c rebase (finish): refs/heads/t onto c", false, true),
            ("c rebase (finish): refs/heads/t onto b", false, false),
        ] {
            assert_eq!(
                parse_reflog_entry(&with_ids(line)).unwrap(),
                ReflogEntry { commit: commit('c'), is_clone, is_move }
            );
        }
    }
}

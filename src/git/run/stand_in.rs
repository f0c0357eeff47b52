//! Asks git about another repository's objects or refs, through an empty repository of gitkeel's own making.
//!
//! Git thus reads none of the other's config, grafts or replace refs. Everything here blocks.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::disk::ScratchFile;
use crate::error::{Code, IoContext, Result};
use crate::git::{GitCommand, Isolated, RefName};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

pub struct StandIn {
    command: GitCommand,
    dir: ScratchFile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectType {
    Commit,
    /// A tree, a blob or a tag.
    Other,
    Missing,
}

/// How many commits only one of two tips has.
#[derive(Debug, PartialEq, Eq)]
pub struct Divergence {
    pub dropped: usize,
    pub added: usize,
}

/// A commit and its parents.
pub type CommitWithParents = (ObjectId, Vec<ObjectId>);

impl Isolated {
    pub fn stand_in(&self, objects: &Path, kind: gix_hash::Kind, uses_reftable: bool) -> Result<StandIn> {
        let dir = self.scratch.directory()?;
        let refs = if uses_reftable { "refStorage = reftable\n" } else { "" };
        let config = format!(
            "[core]\nrepositoryFormatVersion = 1\nbare = true\n[extensions]\nobjectFormat = {kind}\n{refs}"
        );
        let fill = || {
            fs::create_dir(dir.path().join("refs"))?;
            fs::write(dir.path().join("HEAD"), "ref: refs/heads/none\n")?;
            fs::write(dir.path().join("config"), config)
        };
        fill().during("write to", dir.path())?;
        let command =
            self.read(dir.path()).env("GIT_OBJECT_DIRECTORY", objects).config("core.multiPackIndex", "false");
        Ok(StandIn { command, dir })
    }
}

/// The questions about objects give `None` or nothing if git fails, as it does on a damaged store.
impl StandIn {
    pub fn git_dir(&self) -> &Path {
        self.dir.path()
    }

    /// Cuts history at these commits, as in a shallow clone. Each is an id in hex.
    pub fn set_shallow(&self, commits: &[Text]) -> Result<()> {
        let content: Vec<u8> = commits.iter().flat_map(|commit| [commit, &b"\n"[..]].concat()).collect();
        fs::write(self.git_dir().join("shallow"), content).during("write to", self.git_dir())
    }

    /// The type of each object, in order.
    pub fn object_types(&self, ids: &[ObjectId], call: &Call) -> Result<Vec<ObjectType>> {
        let args = ["cat-file", "--buffer", "--batch-check=%(objectname) %(objecttype)"];
        Ok(parse_types(&self.ask(&args, lines(ids), call)?.unwrap_or_default()))
    }

    /// The sizes of those objects that are there.
    pub fn object_sizes(&self, ids: &[ObjectId], call: &Call) -> Result<Vec<u64>> {
        let output = self.ask(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], lines(ids), call)?;
        Ok(output.unwrap_or_default().lines().filter_map(|line| line.to_str().ok()?.parse().ok()).collect())
    }

    /// The content of each of those blobs that is there, and has at most `limit` bytes.
    pub fn small_blobs(
        &self,
        ids: &[ObjectId],
        limit: u64,
        call: &Call,
    ) -> Result<foldhash::HashMap<ObjectId, Vec<u8>>> {
        const FORMAT: &str = "%(objectname) %(objectsize)";
        let header = |line: &[u8]| {
            let (id, size) = line.split_once_str(" ")?;
            Some((ObjectId::from_hex(id).ok()?, size.to_str().ok()?.parse::<usize>().ok()?))
        };
        let mut blobs = foldhash::HashMap::default();
        if ids.is_empty() {
            return Ok(blobs);
        }
        let sizes =
            self.ask(&["cat-file", "--buffer", &format!("--batch-check={FORMAT}")], lines(ids), call)?;
        let small = sizes
            .iter()
            .flat_map(|sizes| sizes.lines())
            .filter_map(header)
            .filter(|(_, size)| *size as u64 <= limit);
        for batch in small.map(|(id, _)| id).collect::<Vec<_>>().chunks(32) {
            let output =
                self.ask(&["cat-file", "--buffer", &format!("--batch={FORMAT}")], lines(batch), call)?;
            let mut rest = output.as_deref().unwrap_or_default();
            while let Some((line, after)) = rest.split_once_str("\n")
                && let Some((id, size)) = header(line)
                && let Some((content, [b'\n', next @ ..])) = after.split_at_checked(size)
            {
                blobs.insert(id, content.to_vec());
                rest = next;
            }
        }
        Ok(blobs)
    }

    /// Every object in the newest `limit` commits that `tips` lead to.
    pub fn objects_of_newest(&self, tips: &[ObjectId], limit: usize, call: &Call) -> Result<Vec<ObjectId>> {
        let limit = format!("--max-count={limit}");
        let args = [
            "rev-list",
            "--ignore-missing",
            "--objects",
            "--no-object-names",
            "--missing=allow-any",
            &limit,
            "--stdin",
        ];
        Ok(self.ask(&args, lines(tips), call)?.unwrap_or_default().lines().filter_map(parse_id).collect())
    }

    /// For each path, in order, the object that `revision` has there. No path may hold a newline.
    pub fn ids_at(
        &self,
        revision: &[u8],
        paths: &[&RepoPathBuf],
        call: &Call,
    ) -> Result<Vec<Option<ObjectId>>> {
        let names = paths.iter().flat_map(|path| [revision, b":", path, b"\n"].concat()).collect();
        let output = self.ask(&["cat-file", "--buffer", "--batch-check=%(objectname)"], names, call)?;
        Ok(output.unwrap_or_default().lines().map(parse_id).collect())
    }

    /// At most `limit` of the newest commits that `tips` lead to.
    pub fn newest_commits(
        &self,
        tips: &[ObjectId],
        limit: usize,
        call: &Call,
    ) -> Result<Vec<CommitWithParents>> {
        let args = ["rev-list", "--timestamp", "--parents", &format!("--max-count={limit}"), "--stdin"];
        Ok(self
            .ask(&args, lines(tips), call)?
            .and_then(|output| parse_commits(&output, limit))
            .unwrap_or_default())
    }

    /// Counts at most `limit` commits in all.
    pub fn divergence(
        &self,
        from: ObjectId,
        to: ObjectId,
        limit: usize,
        call: &Call,
    ) -> Result<Option<Divergence>> {
        let args = ["rev-list", "--left-right", &format!("--max-count={limit}"), "--stdin"];
        Ok(self.ask(&args, format!("{from}...{to}\n").into_bytes(), call)?.as_deref().map(parse_divergence))
    }

    /// How many commits `tips` lead to, up to `limit`. `None` if one of them is missing, or there are no tips.
    pub fn count_commits(&self, tips: &[ObjectId], limit: usize, call: &Call) -> Result<Option<usize>> {
        let output =
            self.ask(&["rev-list", &format!("--max-count={limit}"), "--stdin"], lines(tips), call)?;
        Ok(output.map(|output| output.lines().count()))
    }

    /// For each pair of commits, in order, the paths that differ from the first to the second.
    pub fn changed_paths(
        &self,
        pairs: &[(ObjectId, ObjectId)],
        call: &Call,
    ) -> Result<Option<Vec<Vec<RepoPathBuf>>>> {
        // On each line git takes the second commit for the parent of the first.
        let input = lines(pairs.iter().map(|(from, to)| format!("{to} {from}")));
        let args = ["diff-tree", "-r", "-z", "--raw", "--no-renames", "--always", "--stdin"];
        let lists = self.ask(&args, input, call)?.as_deref().map(parse_changed_paths);
        Ok(lists.filter(|lists| lists.len() == pairs.len()))
    }

    /// The missing objects that `tips` lead to and `known` do not. `None` if a missing commit stops the walk.
    pub fn missing_objects(
        &self,
        tips: &[ObjectId],
        known: &[ObjectId],
        call: &Call,
    ) -> Result<Option<Vec<ObjectId>>> {
        let input = [lines(tips), lines(known.iter().map(|id| format!("^{id}")))].concat();
        let output =
            self.ask(&["rev-list", "--objects", "--quiet", "--missing=print", "--stdin"], input, call)?;
        Ok(output.as_deref().and_then(parse_missing))
    }

    /// The name and value of each ref and of HEAD. A value is an id in hex, or `ref: ` and a name.
    pub fn refs(&self, call: &Call) -> Result<Vec<(RefName, Text)>> {
        let format = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)";
        let mut refs = parse_refs(&self.git(&["for-each-ref", format]).run(call)?.stdout);
        let head = match self.git(&["symbolic-ref", "--quiet", "--no-recurse", "HEAD"]).ask(call)? {
            Some(target) => Some([b"ref: ", &*target].concat()),
            None => self.git(&["rev-parse", "--quiet", "--verify", "HEAD"]).ask(call)?,
        };
        refs.extend(head.map(|head| (RefName::new("HEAD"), head.trim_end().into())));
        Ok(refs)
    }

    fn git(&self, args: &[&str]) -> GitCommand {
        self.command.clone().args(args)
    }

    /// Runs a command that reads `input`. `None` if git fails, or if there is no input and so git is not started.
    fn ask(&self, args: &[&str], input: Vec<u8>, call: &Call) -> Result<Option<Vec<u8>>> {
        if input.is_empty() {
            return Ok(None);
        }
        match self.git(args).input(input).run(call) {
            Err(error) if matches!(error.code, Code::GitFailed | Code::NotARepository) => Ok(None),
            output => Ok(Some(output?.stdout)),
        }
    }
}

fn lines(items: impl IntoIterator<Item = impl std::fmt::Display>) -> Vec<u8> {
    items.into_iter().flat_map(|item| format!("{item}\n").into_bytes()).collect()
}

fn parse_id(hex: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(hex).ok()
}

fn parse_types(output: &[u8]) -> Vec<ObjectType> {
    let type_of = |line: &[u8]| match line.rsplit_str(" ").next() {
        Some(b"commit") => ObjectType::Commit,
        Some(b"missing") => ObjectType::Missing,
        _ => ObjectType::Other,
    };
    output.lines().map(type_of).collect()
}

/// If the output was cut at `limit`, it may lack some commits of its oldest second, so that second is left out.
fn parse_commits(output: &[u8], limit: usize) -> Option<Vec<CommitWithParents>> {
    let is_cut = output.lines().count() == limit;
    let oldest = output.lines().next_back().and_then(|line| line.fields().next()).filter(|_| is_cut);
    let commit = |line: &[u8]| {
        let mut ids = line.fields().skip(1).map(parse_id);
        Some((ids.next()??, ids.collect::<Option<_>>()?))
    };
    output.lines().filter(|line| line.fields().next() != oldest).map(commit).collect()
}

fn parse_divergence(output: &[u8]) -> Divergence {
    Divergence { dropped: output.find_iter("<").count(), added: output.find_iter(">").count() }
}

/// A commit's id starts each list. Each change in it is a field that starts with ":", and then its path.
fn parse_changed_paths(output: &[u8]) -> Vec<Vec<RepoPathBuf>> {
    let mut fields = output.split_str("\0");
    let mut lists = Vec::<Vec<RepoPathBuf>>::new();
    while let Some(field) = fields.next().filter(|field| !field.is_empty()) {
        match lists.last_mut().filter(|_| field.starts_with(b":")) {
            Some(paths) => paths.extend(fields.next().map(RepoPathBuf::from)),
            None => lists.push(Vec::new()),
        }
    }
    lists
}

fn parse_missing(output: &[u8]) -> Option<Vec<ObjectId>> {
    output.lines().filter_map(|line| line.strip_prefix(b"?")).map(parse_id).collect()
}

fn parse_refs(output: &[u8]) -> Vec<(RefName, Text)> {
    let refs = output.lines().filter_map(|line| line.split_once_str(" "));
    refs.map(|(name, value)| (name.into(), value.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: u8) -> ObjectId {
        parse_id(format!("{number:040}").as_bytes()).unwrap()
    }

    /// In `text`, "#1" stands for `id(1)`, and so on.
    fn output(text: &str) -> Vec<u8> {
        text.replace('#', &"0".repeat(39)).into_bytes()
    }

    #[test]
    fn each_object_has_a_type_or_is_missing() {
        let types = parse_types(&output("#1 commit\n#2 tag\n#3 missing\n"));
        assert_eq!(types, [ObjectType::Commit, ObjectType::Other, ObjectType::Missing]);
    }

    #[test]
    fn a_cut_list_of_commits_loses_its_oldest_second() {
        let all = [(id(1), vec![id(2), id(3)]), (id(2), vec![id(3)]), (id(3), vec![])];
        for (limit, kept) in [(4, 3), (3, 1)] {
            let commits = parse_commits(&output("9 #1 #2 #3\n8 #2 #3\n8 #3\n"), limit);
            assert_eq!(commits.as_deref(), Some(&all[..kept]), "{limit}");
        }
        assert_eq!(parse_commits(b"9 not-an-id\n", 4), None);
    }

    #[test]
    fn each_side_of_a_range_is_counted() {
        for (text, dropped, added) in [("", 0, 0), (">#1\n>#2\n", 0, 2), (">#1\n<#2\n", 1, 1)] {
            assert_eq!(parse_divergence(&output(text)), Divergence { dropped, added }, "{text:?}");
        }
    }

    #[test]
    fn a_path_is_never_taken_for_a_commit_or_a_change() {
        for (text, expected) in [
            ("", &[][..]),
            ("#1\0#2\0", &[&[][..], &[]]),
            ("#1\0:fields M\0:a\0:fields A\0b\0#2\0", &[&[":a", "b"], &[]]),
        ] {
            let expected: Vec<Vec<_>> =
                expected.iter().map(|paths| paths.iter().copied().map(RepoPathBuf::from).collect()).collect();
            assert_eq!(parse_changed_paths(&output(text)), expected, "{text:?}");
        }
    }

    #[test]
    fn only_lines_with_a_question_mark_are_missing_objects() {
        for (text, expected) in [("", Some(vec![])), ("#1\n?#2\n", Some(vec![id(2)])), ("?x\n", None)] {
            assert_eq!(parse_missing(&output(text)), expected, "{text:?}");
        }
    }

    #[test]
    fn a_ref_keeps_its_bytes_and_its_target() {
        let expected =
            [(RefName::new(b"refs/\xff"), "12".into()), (RefName::new("refs/b"), "ref: refs/a".into())];
        assert_eq!(parse_refs(b"refs/\xff 12\nrefs/b ref: refs/a\n"), expected);
    }
}

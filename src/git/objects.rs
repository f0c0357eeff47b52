//! Reading the object store.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::revision::Peel;
use super::{GitCommand, Mode, Worktree};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// This many paths fit a command line on every system, unless they are very long.
const PATHS_PER_COMMAND: usize = 100;

pub struct TreeEntry {
    pub path: RepoPathBuf,
    pub mode: Mode,
    pub id: ObjectId,
}

impl Worktree {
    pub fn hash_kind(&self) -> Result<gix_hash::Kind> {
        self.object_hash.ok_or_else(|| {
            Error::new(Code::Unsupported, "The repository's object format is neither SHA-1 nor SHA-256.")
        })
    }

    /// The id of the empty tree, which git knows whether or not it is stored.
    pub fn empty_tree(&self) -> Result<ObjectId> {
        Ok(self.hash_kind()?.empty_tree())
    }

    /// The side of a comparison that `revision` names. `None` stands for the time before the first commit.
    pub fn revision_or_empty_tree(&self, revision: Option<&Text>) -> Result<Text> {
        revision.cloned().map_or_else(|| self.empty_tree().map(Text::from), Ok)
    }

    /// Every entry of a commit's tree, directories too. Blocks.
    pub fn list_tree(&self, commit: ObjectId, call: &Call) -> Result<Vec<TreeEntry>> {
        let list = self.read(&["ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options"]).arg(commit);
        let listing = list.without_replacements().run(call)?.stdout;
        parse_tree(&listing)
    }

    /// The files, symlinks and submodules that a revision has at exactly these paths. Blocks.
    pub fn tree_entries(
        &self,
        revision: &Text,
        paths: &[RepoPathBuf],
        call: &Call,
    ) -> Result<Vec<TreeEntry>> {
        let mut entries = Vec::new();
        for paths in paths.chunks(PATHS_PER_COMMAND) {
            let list = |names: Vec<Text>| {
                let list = self.read(&["ls-tree", "-z", "--full-tree"]).arg(names[0].clone()).paths(paths);
                parse_tree(&list.run(call)?.stdout)
            };
            let listed = self.with_revisions(&[revision], Peel::Tree, call, list)?;
            entries.extend(
                listed.into_iter().filter(|entry| entry.mode != Mode::TREE && paths.contains(&entry.path)),
            );
        }
        Ok(entries)
    }

    /// The commit that is checked out in the repository at `path`, if any. Blocks.
    pub fn submodule_head(&self, path: &RepoPath, call: &Call) -> Result<Option<ObjectId>> {
        let dir = path.on_disk(&self.root);
        if super::git_dir_at(&dir)?.is_none() {
            return Ok(None);
        }
        let ask = GitCommand::new(&self.git, &["rev-parse", "--quiet", "--verify", "HEAD"], &dir, &self.env);
        let id = ask.env("GIT_DIR", ".git").ask(call)?;
        Ok(id.and_then(|id| ObjectId::from_hex(id.trim_end()).ok()))
    }

    /// The size of each object, or `None` for one that is missing.
    pub fn sizes(&self, ids: &[ObjectId], call: &Call) -> Result<Vec<Option<u64>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let check =
            self.read(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]).without_replacements();
        Ok(parse_sizes(&check.input(one_per_line(ids)).run(call)?.stdout, ids.len()))
    }

    /// One blob's content, through git if this process cannot read it. `None` if it is missing. Blocks.
    pub fn blob(&self, id: &gix_hash::oid, call: &Call) -> Result<Option<Vec<u8>>> {
        match self.objects().blob(id) {
            None => Ok(self.blobs(&[id.to_owned()], call)?.pop().flatten()),
            found => Ok(found),
        }
    }

    /// The content of each blob that is present and has under `limit` bytes. No larger one is read. Blocks.
    pub fn small_blobs(&self, ids: &[ObjectId], limit: u64, call: &Call) -> Result<Vec<Option<Vec<u8>>>> {
        let objects = self.objects();
        let is_small = |size: Option<u64>| size.is_some_and(|size| size < limit);
        if ids.is_empty() || objects.is_readable() {
            let read = |id: &ObjectId| is_small(objects.size(id)).then(|| objects.blob(id)).flatten();
            return ids.iter().map(|id| call.check().map(|()| read(id))).collect();
        }

        let sizes = self.unless_unfetched(self.sizes(ids, call), call)?;
        let sizes = sizes.unwrap_or_else(|| vec![None; ids.len()]);
        let small = ids.iter().zip(&sizes).filter(|(_, size)| is_small(**size));
        let small: Vec<_> = small.map(|(id, _)| *id).collect();
        let mut blobs = self.blobs(&small, call)?.into_iter();
        Ok(sizes.into_iter().map(|size| is_small(size).then(|| blobs.next()?).flatten()).collect())
    }

    /// As `blob`, but a missing one is an error that names `path`. Blocks.
    pub fn required_blob(&self, id: &gix_hash::oid, path: &RepoPath, call: &Call) -> Result<Vec<u8>> {
        self.unless_unfetched(self.blob(id, call), call)?.flatten().ok_or_else(|| {
            let cause = "The repository is damaged, or is a partial clone that has not fetched it.";
            Error::new(Code::GitFailed, format!("The object {id} of {path} is missing. {cause}")).at(path)
        })
    }

    /// Turns the failure to read an object that a partial clone lacks into `None`. Newer gits report such an
    /// object as missing, but older ones fail. Blocks.
    pub fn unless_unfetched<T>(&self, read: Result<T>, call: &Call) -> Result<Option<T>> {
        match read {
            Err(error) if self.wanted_to_fetch(&error, call) => Ok(None),
            read => read.map(Some),
        }
    }

    /// The content of each blob, or `None` for one that is missing.
    pub fn blobs(&self, ids: &[ObjectId], call: &Call) -> Result<Vec<Option<Vec<u8>>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.cat_blobs(one_per_line(ids), ids.len(), call)
    }

    /// The one blob whose id starts with these hex digits, as the `index` line of a patch names it.
    pub fn blob_by_prefix(&self, prefix: &[u8], call: &Call) -> Result<Option<Vec<u8>>> {
        let objects = self.objects();
        if objects.is_readable() {
            return Ok(objects.complete(prefix).and_then(|id| objects.blob(&id)));
        }
        Ok(self.cat_blobs(prefix.into(), 1, call)?.pop().flatten())
    }

    /// `names` has `count` lines, each naming one object.
    fn cat_blobs(&self, names: Vec<u8>, count: usize, call: &Call) -> Result<Vec<Option<Vec<u8>>>> {
        let cat = self.read(&["cat-file", "--batch=%(objectsize)"]).without_replacements().unlimited();
        Ok(parse_blobs(&cat.input(names).run(call)?.stdout, count))
    }
}

fn one_per_line(ids: &[ObjectId]) -> Vec<u8> {
    bstr::join("\n", ids.iter().map(ObjectId::to_string))
}

/// Git prints a line for each object: its size, or its name and "missing".
fn parse_sizes(output: &[u8], count: usize) -> Vec<Option<u64>> {
    let mut lines = output.lines();
    (0..count).map(|_| lines.next()?.to_str().ok()?.parse().ok()).collect()
}

/// Git prints the same lines as for `parse_sizes`, and after each size that many bytes and a newline.
fn parse_blobs(mut rest: &[u8], count: usize) -> Vec<Option<Vec<u8>>> {
    let mut next = || {
        let header;
        (header, rest) = rest.split_once_str("\n")?;
        let (content, after) = rest.split_at_checked(header.to_str().ok()?.parse().ok()?)?;
        rest = after.get(1..)?;
        Some(content.to_vec())
    };
    (0..count).map(|_| next()).collect()
}

fn parse_tree(listing: &[u8]) -> Result<Vec<TreeEntry>> {
    let parse = |record: &[u8]| {
        let (fields, path) = record.split_once_str("\t")?;
        let mode = Mode::parse(fields.get(..6)?)?;
        let id = ObjectId::from_hex(fields.rsplit_once_str(" ")?.1).ok()?;
        Some(TreeEntry { path: path.into(), mode, id })
    };
    let entries: Option<_> = text::records(listing).map(parse).collect();
    entries.ok_or_else(|| Error::new(Code::GitFailed, "The output of git ls-tree is malformed."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_object_has_no_size() {
        for (output, expected) in [
            ("12\n0\n", [Some(12), Some(0)]),
            ("abc missing\n7\n", [None, Some(7)]),
            ("7\n", [Some(7), None]),
        ] {
            assert_eq!(parse_sizes(output.as_bytes(), 2), expected, "{output:?}");
        }
    }

    #[test]
    fn a_blob_ends_where_its_size_says() {
        for (output, expected) in [
            ("3\n1\n2\n0\n\n", [Some("1\n2"), Some("")]),
            ("abc missing\n1\nx\n", [None, Some("x")]),
            ("1\nx\n9\ncut", [Some("x"), None]),
        ] {
            assert_eq!(
                parse_blobs(output.as_bytes(), 2),
                expected.map(|blob| blob.map(Vec::from)),
                "{output:?}"
            );
        }
    }

    #[test]
    fn a_tree_entry_keeps_the_tabs_and_spaces_of_its_path() {
        let id = "1".repeat(40);
        for (record, expected) in [
            (format!("100644 blob {id}\ta b\tc\0"), Some((Mode::FILE, "a b\tc"))),
            (format!("040000 tree {id}\tsrc\0"), Some((Mode::TREE, "src"))),
            (format!("160000 commit {id}\tsub\0"), Some((Mode::GITLINK, "sub"))),
            (format!("100644 blob {id}\0"), None),
            ("100644 blob 11\ta\0".into(), None),
        ] {
            let entry = parse_tree(record.as_bytes()).ok().and_then(|mut entries| entries.pop());
            assert_eq!(
                entry.map(|entry| (entry.mode, entry.path)),
                expected.map(|(mode, path)| (mode, path.into())),
                "{record:?}"
            );
        }
    }
}

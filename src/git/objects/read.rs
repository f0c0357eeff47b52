//! Reads objects in this process, and through git where that fails. Everything here blocks.

use bstr::ByteSlice;
use gix_hash::{ObjectId, oid};

use super::local::LocalObjects;
use super::trees::{TreeEntry, parse_tree};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::refs::ListedRef;
use crate::git::{Blob, GitCommand, Mode, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Keep it only briefly, as `LocalObjects` explains.
pub struct Objects<'a> {
    repo: &'a Repo,
    pub(in crate::git) local: LocalObjects<'a>,
    call: &'a Call,
}

impl Repo {
    /// Turns the failure to read an object that a partial clone lacks into `None`. Newer gits report such an
    /// object as missing, but older ones fail.
    pub fn unless_unfetched<T>(&self, read: Result<T>, call: &Call) -> Result<Option<T>> {
        match read {
            Err(error) if self.wanted_to_fetch(&error, call) => Ok(None),
            read => read.map(Some),
        }
    }

    /// The objects as they are stored, which is what checkpoints and writes need.
    pub fn objects<'a>(&'a self, call: &'a Call) -> Objects<'a> {
        Objects { repo: self, local: self.local_objects(), call }
    }

    /// The objects as git shows them, with its replace refs applied.
    pub fn shown_objects<'a>(&'a self, call: &'a Call) -> Result<Objects<'a>> {
        self.objects_replaced_by(&self.list_refs(b"refs/replace/", call)?, call)
    }

    /// Whether git shows some objects in place of others.
    pub fn has_replace_refs(&self, call: &Call) -> Result<bool> {
        Ok(!self.shown_objects(call)?.local.replacements.is_empty())
    }

    pub(in crate::git) fn objects_replaced_by<'a>(
        &'a self,
        refs: &[ListedRef],
        call: &'a Call,
    ) -> Result<Objects<'a>> {
        let mut objects = self.objects(call);
        if !refs.is_empty() && self.config(call)?.boolean("core.usereplacerefs", true) != Some(false) {
            let hex_length = self.hash_kind()?.len_in_hex();
            let replaced =
                |it: &ListedRef| ObjectId::from_hex(RepoPath::new(&it.name).name().get(..hex_length)?).ok();
            objects.local.replacements = refs.iter().filter_map(|it| Some((replaced(it)?, it.id))).collect();
        }
        Ok(objects)
    }
}

impl Objects<'_> {
    /// A git that sees the same objects.
    fn git(&self, args: &[&str]) -> GitCommand {
        let read = self.repo.read(args);
        if self.local.replacements.is_empty() { read.without_replacements() } else { read }
    }

    /// The size of each object, or `None` for one that is missing.
    pub fn sizes(&self, ids: &[ObjectId]) -> Result<Vec<Option<u64>>> {
        self.each(ids, LocalObjects::size, |ids| {
            let check = self.git(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]);
            let output = check.input(one_per_line(ids)).run(self.call)?;
            Ok(parse_sizes(&output.stdout, ids.len()))
        })
    }

    /// The content of each blob, or `None` for one that is missing.
    pub fn blobs(&self, ids: &[ObjectId]) -> Result<Vec<Option<Vec<u8>>>> {
        self.each(ids, LocalObjects::blob, |ids| self.cat_blobs(one_per_line(ids), ids.len()))
    }

    /// Answers for each object in this process, and for all the rest with one git.
    fn each<'s, T>(
        &'s self,
        ids: &[ObjectId],
        local: impl Fn(&LocalObjects<'s>, &oid) -> Option<T>,
        by_git: impl FnOnce(&[ObjectId]) -> Result<Vec<Option<T>>>,
    ) -> Result<Vec<Option<T>>> {
        let mut answers = Vec::with_capacity(ids.len());
        let mut left = Vec::new();
        for id in ids {
            self.call.check()?;
            let answer = local(&self.local, id);
            left.extend(answer.is_none().then_some(*id));
            answers.push(answer);
        }
        if !left.is_empty() {
            for (unanswered, answer) in answers.iter_mut().filter(|it| it.is_none()).zip(by_git(&left)?) {
                *unanswered = answer;
            }
        }
        Ok(answers)
    }

    /// `None` if the blob is missing.
    pub fn blob(&self, id: &oid) -> Result<Option<Vec<u8>>> {
        Ok(self.blobs(&[id.to_owned()])?.pop().flatten())
    }

    /// As `blob`, but a missing one is an error that names `path`.
    pub fn required_blob(&self, id: &oid, path: &RepoPath) -> Result<Vec<u8>> {
        self.repo.unless_unfetched(self.blob(id), self.call)?.flatten().ok_or_else(|| {
            let cause = "The repository is damaged, or is a partial clone that has not fetched it.";
            Error::new(Code::GitFailed, format!("The object {id} of {path} is missing. {cause}")).at(path)
        })
    }

    /// As `required_blob`, but `None` if the blob has more than `limit` bytes, which are then not read.
    pub fn blob_up_to(&self, id: &oid, limit: u64, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        if let Some(bytes) = self.local.blob(id) {
            return Ok((bytes.len() as u64 <= limit).then_some(bytes));
        }
        let size =
            self.repo.unless_unfetched(self.sizes(&[id.to_owned()]), self.call)?.and_then(|sizes| sizes[0]);
        (size <= Some(limit)).then(|| self.required_blob(id, path)).transpose()
    }

    /// The content of each blob that is present and has under `limit` bytes. No larger one is read.
    pub fn small_blobs(&self, ids: &[ObjectId], limit: u64) -> Result<Vec<Option<Vec<u8>>>> {
        let is_small = |size: Option<u64>| size.is_some_and(|size| size < limit);
        let sizes = match self.repo.unless_unfetched(self.sizes(ids), self.call)? {
            Some(sizes) => sizes,
            None => ids.iter().map(|id| self.local.size(id)).collect(),
        };
        let small = ids.iter().zip(&sizes).filter(|(_, size)| is_small(**size));
        let mut blobs = self.blobs(&small.map(|(id, _)| *id).collect::<Vec<_>>())?.into_iter();
        Ok(sizes.into_iter().map(|size| is_small(size).then(|| blobs.next()?).flatten()).collect())
    }

    /// The one blob whose id starts with these hex digits, as the `index` line of a patch names it.
    pub fn blob_by_prefix(&self, prefix: &[u8]) -> Result<Option<Vec<u8>>> {
        if self.local.is_readable() {
            return Ok(self.local.complete(prefix).and_then(|id| self.local.blob(&id)));
        }
        Ok(self.cat_blobs(prefix.into(), 1)?.pop().flatten())
    }

    /// A commit's tree. Git is asked if it `may_be_replaced`, since only git applies replace refs.
    pub fn tree_of_commit(&self, commit: &oid, may_be_replaced: bool) -> Result<ObjectId> {
        if let Some(tree) = self.local.tree_of_commit(commit).filter(|_| !may_be_replaced) {
            return Ok(tree);
        }
        let tree = self.repo.rev_parse(format!("{commit}^{{tree}}").as_str().into(), self.call)?;
        tree.ok_or_else(|| Error::new(Code::GitFailed, format!("The commit {commit} is missing or damaged.")))
    }

    /// One tree's own entries. Each path is a single name.
    pub fn tree(&self, id: &oid) -> Result<Vec<TreeEntry>> {
        if let Some(entries) = self.local.tree(id) {
            return Ok(entries);
        }
        let list = self.git(&["ls-tree", "-z"]).arg(id.to_owned());
        parse_tree(&list.run(self.call)?.stdout)
    }

    /// Everything under a tree that lies at `directory`, in the index's order. Directories themselves are left out.
    pub fn files_of(&self, tree: &oid, directory: &RepoPath) -> Result<Vec<(RepoPathBuf, Blob)>> {
        let mut files = Vec::new();
        let mut pending = vec![(directory.to_owned(), Blob { mode: Mode::TREE, id: tree.to_owned() })];
        while let Some((path, blob)) = pending.pop() {
            if blob.mode == Mode::TREE {
                self.call.check()?;
                let entries = self.tree(&blob.id)?.into_iter().rev();
                pending.extend(entries.map(|it| (path.join(&it.path), Blob { mode: it.mode, id: it.id })));
            } else {
                files.push((path, blob));
            }
        }
        Ok(files)
    }

    /// `names` has `count` lines, each naming one object.
    fn cat_blobs(&self, names: Vec<u8>, count: usize) -> Result<Vec<Option<Vec<u8>>>> {
        let cat = self.git(&["cat-file", "--batch=%(objectsize)"]).unlimited();
        Ok(parse_blobs(&cat.input(names).run(self.call)?.stdout, count))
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
}

//! What the trees of a revision hold. Everything here blocks.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::history::Peel;
use crate::git::{
    Blob, CommitId, GitCommand, Mode, Repo, Selection, common_dir_of, git_dir_at, repository_at,
};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// This many paths fit a command line on every system, unless they are very long.
const PATHS_PER_COMMAND: usize = 100;

pub struct TreeEntry {
    pub path: RepoPathBuf,
    pub mode: Mode,
    pub id: ObjectId,
}

impl TreeEntry {
    pub(super) fn new(path: RepoPathBuf, Blob { mode, id }: Blob) -> Self {
        Self { path, mode, id }
    }
}

impl Repo {
    pub fn hash_kind(&self) -> Result<gix_hash::Kind> {
        self.object_hash.ok_or_else(|| {
            Error::new(Code::Unsupported, "The repository's object format is neither SHA-1 nor SHA-256.")
        })
    }

    /// The id of the empty tree, which git knows whether or not it is stored.
    pub fn empty_tree(&self) -> Result<ObjectId> {
        Ok(self.hash_kind()?.empty_tree())
    }

    /// The entries of a commit's tree, directories too, at least those in `selection`. Blocks.
    pub fn list_tree(&self, commit: ObjectId, selection: &Selection, call: &Call) -> Result<Vec<TreeEntry>> {
        let objects = self.local_objects();
        if let Some(tree) = objects.tree_of_commit(&commit)
            && let Some(added) = objects.compare_trees([self.empty_tree()?, tree], selection, call)
        {
            return Ok(added.into_iter().map(|added| TreeEntry::new(added.path, added.after)).collect());
        }
        drop(objects);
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
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let in_process = || {
            let history = self.history(call)?;
            let tree = history.tree_named(revision)?;
            let mut entries = Vec::new();
            for path in paths {
                call.check().ok()?;
                let found =
                    history.objects.local.entry_at(tree, path)?.filter(|found| found.mode != Mode::TREE);
                entries.extend(found.map(|found| TreeEntry::new(path.clone(), found)));
            }
            Some(entries)
        };
        if let Some(entries) = in_process() {
            return Ok(entries);
        }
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

    /// The tree that a commit has at each of these paths, if it has one there. Blocks.
    pub fn trees_at(
        &self,
        commit: &CommitId,
        paths: &[&RepoPath],
        call: &Call,
    ) -> Result<Vec<Option<ObjectId>>> {
        let in_process = self.history(call).and_then(|history| {
            let tree = history.tree_of(commit.0)?;
            let tree_at = |path: &&RepoPath| {
                Some(
                    history
                        .objects
                        .local
                        .entry_at(tree, path)?
                        .filter(|found| found.mode == Mode::TREE)
                        .map(|found| found.id),
                )
            };
            paths.iter().map(tree_at).collect()
        });
        if let Some(trees) = in_process {
            return Ok(trees);
        }
        let listing = self.read(&["ls-tree", "-r", "-d", "-z", "--full-tree"]).arg(commit).run(call)?.stdout;
        let all: BTreeMap<_, _> =
            parse_tree(&listing)?.into_iter().map(|entry| (entry.path, entry.id)).collect();
        Ok(paths.iter().map(|path| all.get(*path).copied()).collect())
    }

    /// The content of the file or the symlink that a revision has at `path`, if it has one. Blocks.
    pub fn read_at(&self, revision: &Text, path: &RepoPathBuf, call: &Call) -> Result<Option<Vec<u8>>> {
        // One reader serves the trees and the blob, since opening the packs is most of the cost.
        let in_process = self.history(call).and_then(|history| {
            Some((history.objects.local.entry_at(history.tree_named(revision)?, path)?, history.objects))
        });
        let (found, objects) = if let Some(known) = in_process {
            known
        } else {
            let listed = self.tree_entries(revision, std::slice::from_ref(path), call)?.pop();
            (listed.map(|TreeEntry { mode, id, .. }| Blob { mode, id }), self.shown_objects(call)?)
        };
        found
            .filter(|found| found.mode.is_blob())
            .map(|found| objects.required_blob(&found.id, path))
            .transpose()
    }

    /// The commit that is checked out in the repository at `path`, if any. Blocks.
    pub fn submodule_head(&self, path: &RepoPath, call: &Call) -> Result<Option<ObjectId>> {
        let dir = path.on_disk(&self.root);
        if git_dir_at(&dir)?.is_none() {
            return Ok(None);
        }
        if let Some(git_dir) = repository_at(&dir)?
            && let Some(head) = self.refs_at(&git_dir, &common_dir_of(&git_dir)?).and_then(|refs| refs.head())
        {
            return Ok(head.commit);
        }
        let ask = GitCommand::new(&self.git, &["rev-parse", "--quiet", "--verify", "HEAD"], &dir, &self.env);
        let id = ask.env("GIT_DIR", ".git").ask(call)?;
        Ok(id.and_then(|id| ObjectId::from_hex(id.trim_end()).ok()))
    }
}

pub(super) fn parse_tree(listing: &[u8]) -> Result<Vec<TreeEntry>> {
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

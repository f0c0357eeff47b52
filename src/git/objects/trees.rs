//! Has git list the trees of a revision. Everything here blocks.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::revision::Peel;
use crate::git::{GitCommand, Mode, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// This many paths fit a command line on every system, unless they are very long.
const PATHS_PER_COMMAND: usize = 100;

pub struct TreeEntry {
    pub path: RepoPathBuf,
    pub mode: Mode,
    pub id: ObjectId,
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
        if crate::git::git_dir_at(&dir)?.is_none() {
            return Ok(None);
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

//! Merging two commits into a tree, without a work tree or an index.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::call::Call;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{CommitId, Repo, TreeId};
use crate::repo_path::RepoPathBuf;
use crate::text;

#[derive(Debug, PartialEq, Eq)]
pub enum MergedTree {
    Clean(TreeId),
    Conflicts(Vec<RepoPathBuf>),
}

impl Repo {
    /// Git would obey a work tree's uncommitted `.gitattributes`, so it runs in `empty_dir`. It gets the attributes
    /// of `attribute_source` instead.
    pub fn merge_tree(
        &self,
        [ours, theirs]: [&CommitId; 2],
        attribute_source: &CommitId,
        empty_dir: &Path,

        call: &Call,
    ) -> Result<MergedTree> {
        let git = Self { root: empty_dir.to_owned(), git_dir: self.common_dir.clone(), ..self.clone() };

        let merge =
            git.without_hooks(&["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"], call)?;
        let mut merge = merge
            .arg("--allow-unrelated-histories")
            .arg(ours)
            .arg(theirs)
            .with(|command| command.env("GIT_WORK_TREE", empty_dir).index_file(&empty_dir.join("index")));
        if self.git.version >= (2, 43) {
            merge = merge.with(|command| command.env("GIT_ATTR_SOURCE", attribute_source));
        } else {
            self.write_attributes(attribute_source, [ours, theirs], empty_dir, call)?;
        }
        let output = merge.network_timeout().output()?;
        parse(output.exit.code, &output.streams.stdout).ok_or_else(|| {
            Error::new(Code::GitFailed, format!("git merge-tree failed: {:?}", output.transcript()))
                .with_streams(output.streams)
        })
    }

    /// Writes into `dir` each `.gitattributes` of `source` that bears on a path at which the two `sides` differ.
    fn write_attributes(
        &self,
        source: &CommitId,
        sides: [&CommitId; 2],
        dir: &Path,
        call: &Call,
    ) -> Result<()> {
        let changes = self.commit_changes(sides.map(Some), call)?;
        let directories: BTreeSet<_> = changes.iter().flat_map(|change| change.path.ancestors()).collect();
        let files: Vec<_> =
            directories.into_iter().map(|directory| directory.join(b".gitattributes")).collect();
        let objects = self.objects(call);
        for entry in self.tree_entries(&source.into(), &files, call)? {
            if entry.mode.is_file() && entry.path.is_safe() {
                let (file, content) =
                    (entry.path.on_disk(dir), objects.required_blob(&entry.id, &entry.path)?);
                fs::create_dir_all(entry.path.parent().on_disk(dir))
                    .and_then(|()| fs::write(&file, content))
                    .during("write", &file)?;
            }
        }
        Ok(())
    }
}

/// `None` if git failed. It exits with 1 for a bad name as for a conflict, but then prints no tree.
fn parse(exit_code: Option<i32>, output: &[u8]) -> Option<MergedTree> {
    let mut records = text::records(output);
    let tree = records.next()?;
    match exit_code? {
        0 => Some(MergedTree::Clean(TreeId::from_git(tree).ok()?)),
        1 => Some(MergedTree::Conflicts(records.map(RepoPathBuf::from).collect())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conflict_is_told_from_a_failure_by_its_tree() {
        let tree = gix_hash::Kind::Sha1.empty_tree();
        for (exit_code, output, expected) in [
            (Some(0), "t\0", Some(MergedTree::Clean(TreeId(tree)))),
            (Some(1), "t\0a\0b c\0", Some(MergedTree::Conflicts(vec!["a".into(), "b c".into()]))),
            (Some(1), "", None),
            (Some(128), "t\0", None),
            (None, "t\0", None),
        ] {
            let output = output.replace('t', &tree.to_string());
            assert_eq!(parse(exit_code, output.as_bytes()), expected, "{exit_code:?} {output:?}");
        }
    }
}

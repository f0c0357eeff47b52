//! Has git convert content, where that takes a filter, an encoding or `ident`. Nothing is stored in the repository.
//!
//! Everything here blocks.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::error::Result;
use crate::git::quote::in_quotes;
use crate::git::{GitCommand, Repo};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::{self, Text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// From the work tree's bytes to a blob's.
    Clean,
    Smudge,
}

impl Repo {
    /// A patch that creates each of the sorted `files` as git would store it. Each path comes with its staged
    /// blob, if any.
    pub fn patch_creating(&self, files: &[(&RepoPathBuf, Option<ObjectId>)], call: &Call) -> Result<Vec<u8>> {
        let index = self.write_index_of_files(files)?;
        let diff =
            self.read(&["diff-index", "--patch", "--text", "--no-ext-diff", "--no-textconv", "--no-renames"]);
        self.run_filters(diff.arg(self.empty_tree()?).arg("--").partial_index(index.path()), call)
    }

    /// Converts `content` as that of a file at `path`.
    pub fn convert(
        &self,
        path: &RepoPath,
        content: &[u8],
        direction: Direction,
        call: &Call,
    ) -> Result<Vec<u8>> {
        let objects = self.scratch.directory()?;
        // A filter may read the repository, as one does that encrypts a file again only if it has changed.
        let alternate = in_quotes(&Text::from(self.common_dir.join("objects").as_path()), false);
        let git = |args| {
            self.read(args)
                .env("GIT_OBJECT_DIRECTORY", objects.path())
                .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", alternate.clone())
                .config("core.safecrlf", "false")
        };
        let store = git(&["hash-object", "-w", "--stdin"]).input(content.into());
        let as_path = [b"--path=", &**path].concat();
        let (store, load) = match direction {
            Direction::Clean => (store.arg(as_path), git(&["cat-file", "blob"])),
            Direction::Smudge => (store.arg("--no-filters"), git(&["cat-file", "--filters"]).arg(as_path)),
        };
        let id = self.run_filters(store, call)?;
        self.run_filters(load.arg(id.trim_end()), call)
    }

    fn run_filters(&self, read: GitCommand, call: &Call) -> Result<Vec<u8>> {
        Ok(self.guard_filters(read.unlimited(), call)?.run(call)?.stdout)
    }

    /// Whether the attribute is set or unset for each path. `None` if it is unspecified, or has a value.
    pub fn is_attribute_set(
        &self,
        name: &str,
        paths: &[&RepoPathBuf],
        call: &Call,
    ) -> Result<Vec<Option<bool>>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let input = text::as_records(paths);
        let output = self.read(&["check-attr", "-z", "--stdin", name]).input(input).run(call)?.stdout;
        Ok(parse_attribute_states(&output))
    }
}

/// `git check-attr -z` prints three fields for each path: the path, the attribute's name and its state.
fn parse_attribute_states(output: &[u8]) -> Vec<Option<bool>> {
    let states = output.split_str("\0").skip(2).step_by(3);
    states.map(|state| matches!(state, b"set" | b"unset").then_some(state == b"set")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_set_or_an_unset_attribute_has_a_state() {
        for (state, expected) in
            [("set", Some(true)), ("unset", Some(false)), ("unspecified", None), ("rust", None), ("", None)]
        {
            let output = format!("set\0diff\0{state}\0b\0diff\0set\0");
            assert_eq!(parse_attribute_states(output.as_bytes()), [expected, Some(true)], "{state}");
        }
    }
}

//! The work trees of a repository. Everything here blocks.

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::Serialize;

use super::names::BRANCHES;
use super::{Head, Repo};
use crate::call::Call;
use crate::error::Result;
use crate::path;
use crate::text::Text;

#[derive(Serialize)]
pub struct ListedWorktree {
    dir: Text,
    head: Head,
    main: bool,
    locked: bool,
}

impl Repo {
    /// The main one is first. A bare repository has none.
    pub fn worktrees(&self, call: &Call) -> Result<Vec<ListedWorktree>> {
        let listing = self.read(&["worktree", "list", "--porcelain", "-z"]).run(call)?.stdout;
        let mut worktrees = Vec::new();
        for (position, record) in listing.split_str("\0\0").enumerate() {
            let field =
                |name: &str| record.split_str("\0").find_map(|line| line.strip_prefix(name.as_bytes()));
            let Some(dir) = field("worktree ").filter(|_| field("bare").is_none()) else { continue };
            let head = Head {
                branch: field("branch ").map(|name| name.strip_prefix(BRANCHES).unwrap_or(name).into()),
                commit: field("HEAD ").and_then(|id| ObjectId::from_hex(id).ok()).filter(|id| !id.is_null()),
            };
            let dir = self.work_tree_listed_as(&dir.into(), call)?;
            worktrees.push(ListedWorktree {
                dir,
                head,
                main: position == 0,
                locked: field("locked").is_some(),
            });
        }
        Ok(worktrees)
    }

    /// Git gives the git directory for a main work tree that does not hold it, such as a submodule's.
    pub(super) fn work_tree_listed_as(&self, listed: &Text, call: &Call) -> Result<Text> {
        let listed = listed.to_path_buf();
        let is_main = listed == self.common_dir || listed.join(".git") == self.common_dir;
        let dir = if is_main && self.git_dir == self.common_dir {
            self.root.clone()
        } else if listed == self.common_dir {
            let config = self.config(call)?;
            config
                .get("core.worktree")
                .map_or(listed, |dir| path::resolve(&path::join(&self.common_dir, dir)))
        } else {
            listed.components().collect()
        };
        Ok(dir.as_path().into())
    }
}

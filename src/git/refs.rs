//! The refs that gitkeel keeps for itself, under `refs/gitkeel/`. Changing them runs no hook.

use std::sync::Arc;

use bstr::ByteSlice;

use super::Worktree;
use crate::call::Call;
use crate::error::Result;
use crate::text::Text;

impl Worktree {
    /// The full names of the refs under `prefix`, which ends in "/".
    pub async fn refs_under(&self, prefix: &str, call: &Call) -> Result<Vec<Text>> {
        let listing = self.read(&["for-each-ref", "--format=%(refname)", prefix]).run(call).await?.stdout;
        Ok(listing.lines().map(Text::from).collect())
    }

    /// Sets each ref to its object, or deletes it. The caller holds a lock that makes it their only writer.
    pub async fn set_own_refs(self: &Arc<Self>, changes: &[(Text, Option<Text>)], call: &Call) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut commands = Vec::new();
        let mut stale_locks = Vec::new();
        for (name, id) in changes {
            commands.extend(match id {
                Some(id) => [&b"update "[..], name, b"\0", id, b"\0\0"].concat(),
                None => [&b"delete "[..], name, b"\0\0"].concat(),
            });
            stale_locks.push(crate::path::on_disk(&self.common_dir, &[name, &b".lock"[..]].concat()));
        }
        // Only a git that was killed can have left one.
        call.blocking(move || stale_locks.iter().for_each(|lock| drop(std::fs::remove_file(lock)))).await?;
        let update = self.read(&["update-ref", "--no-deref", "--stdin", "-z"]).input(commands);
        self.config(call).await?.disable_hooks(update).run(call).await.map(drop)
    }
}

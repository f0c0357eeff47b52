//! The refs that gitkeel keeps for itself, under `refs/gitkeel/`. Changing them runs no hook.

use foldhash::HashSet;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::error::Result;
use crate::git::{RefName, Repo, ref_lock, remove_abandoned_locks};

impl Repo {
    /// The full names of the refs under `prefix`, which ends in "/".
    pub fn refs_under(&self, prefix: &str, call: &Call) -> Result<Vec<RefName>> {
        Ok(self.list_refs(prefix.as_bytes(), call)?.into_iter().map(|listed| listed.name).collect())
    }

    /// Points each ref at its object. The caller holds a lock that makes it their only writer. Blocks.
    pub fn set_own_refs(&self, refs: &[(RefName, ObjectId)], call: &Call) -> Result<()> {
        let changes: Vec<_> = refs.iter().map(|(name, id)| (name.clone(), Some(*id))).collect();
        self.update_own_refs(&changes, call)
    }

    /// Deletes the refs under `prefix`, which ends in "/", except those in `kept`. The caller holds the same lock.
    pub fn delete_own_refs(&self, prefix: &str, kept: &[RefName], call: &Call) -> Result<()> {
        let kept: HashSet<_> = kept.iter().collect();
        let unwanted = self.refs_under(prefix, call)?.into_iter().filter(|name| !kept.contains(name));
        self.update_own_refs(&unwanted.map(|name| (name, None)).collect::<Vec<_>>(), call)
    }

    /// `None` deletes a ref.
    fn update_own_refs(&self, changes: &[(RefName, Option<ObjectId>)], call: &Call) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let mut commands = Vec::new();
        for (name, id) in changes {
            commands.extend(match id {
                Some(id) => [&b"update "[..], name, b"\0", id.to_string().as_bytes(), b"\0\0"].concat(),
                None => [&b"delete "[..], name, b"\0\0"].concat(),
            });
        }
        let locks: Vec<_> = changes.iter().map(|(name, _)| ref_lock(&self.common_dir, name)).collect();
        remove_abandoned_locks(&locks, &self.common_dir, call)?;
        let update =
            self.read(&["update-ref", "--no-deref", "--stdin", "-z"]).waiting_for_ref_locks().input(commands);
        self.config(call)?.disable_hooks(update).run(call).map(drop)
    }
}

//! The refs that keep git's garbage collector off the commits that checkpoints build on.

use foldhash::HashSet;

use super::Session;
use crate::error::Result;
use crate::git::{ContentId, Worktree};
use crate::text::Text;

/// Shared refs, because those of one linked worktree do not hold back a gc in another.
pub fn prefix(store_id: &str) -> String {
    format!("refs/gitkeel/checkpoints/{store_id}/")
}

impl Session<'_> {
    pub(super) fn pin_of(&self, commit: ContentId) -> Text {
        format!("{}{commit}", prefix(&self.format.id)).as_str().into()
    }

    pub fn pin(&mut self, worktree: &Worktree, commit: ContentId) -> Result<()> {
        if let Some(bases) = &mut self.bases_left {
            bases.insert(commit);
        }
        self.register(worktree)?;
        let name = self.pin_of(commit);

        if worktree.resolve(name.clone(), self.call)? == Some(commit.0.into()) {
            return Ok(());
        }
        worktree.set_own_refs(&[(name, Some(commit.0))], self.call)
    }

    /// Drops the pins that no checkpoint needs any more. What is left after a failure goes with a later one.
    pub fn release_pins(&self, worktree: &Worktree) {
        if !worktree.has_repository {
            return;
        }
        let _ = self.release_pins_of_gone_stores(worktree);
        let Some(bases) = &self.bases_left else { return };
        let needed: HashSet<_> = bases.iter().map(|base| self.pin_of(*base)).collect();
        let release = || {
            let pins = worktree.refs_under(&prefix(&self.format.id), self.call)?;
            let unneeded: Vec<_> =
                pins.into_iter().filter(|pin| !needed.contains(pin)).map(|pin| (pin, None)).collect();
            worktree.set_own_refs(&unneeded, self.call)
        };
        let _ = release();
    }
}

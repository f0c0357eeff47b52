//! The refs that keep git's garbage collector off the commits that checkpoints build on.

use std::sync::Arc;

use foldhash::HashSet;

use super::Session;
use crate::call::Call;
use crate::error::Result;
use crate::git::{ContentId, Worktree};
use crate::text::Text;

/// Shared refs, because those of one linked worktree do not hold back a gc in another.
pub fn prefix(store_id: &str) -> String {
    format!("refs/gitkeel/checkpoints/{store_id}/")
}

impl Session<'_> {
    fn pin_of(&self, commit: ContentId) -> Text {
        format!("{}{commit}", prefix(&self.id)).as_str().into()
    }

    pub async fn pin(&self, worktree: &Arc<Worktree>, commit: ContentId, call: &Call) -> Result<()> {
        let (name, commit) = (self.pin_of(commit), Some(commit.text()));
        if worktree.resolve(name.clone(), call).await? == commit {
            return Ok(());
        }
        worktree.set_own_refs(&[(name, commit)], call).await
    }

    /// Drops the pins that no checkpoint needs any more. What is left after a failure goes the next time.
    pub fn release_pins(&self, worktree: &Arc<Worktree>, call: &Call) {
        let release = || {
            let mut needed = HashSet::default();
            for id in self.store.ids()? {
                needed.extend(
                    self.store.try_record(&id)?.and_then(|record| record.base).map(|base| self.pin_of(base)),
                );
            }
            let pins = call.block_on(worktree.refs_under(&prefix(&self.id), call))?;
            let unneeded: Vec<_> =
                pins.into_iter().filter(|pin| !needed.contains(pin)).map(|pin| (pin, None)).collect();
            call.block_on(worktree.set_own_refs(&unneeded, call))
        };
        if self.has_collected {
            let _ = release();
        }
    }
}

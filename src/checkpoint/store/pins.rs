//! The refs that keep git's garbage collector off the commits that checkpoints build on.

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

    pub fn pin(&self, worktree: &Worktree, commit: ContentId, call: &Call) -> Result<()> {
        let (name, commit) = (self.pin_of(commit), Some(commit.text()));
        if call.block_on(worktree.resolve(name.clone(), call))? == commit {
            return Ok(());
        }
        worktree.set_own_refs(&[(name, commit)], call)
    }

    /// Drops the pins that no checkpoint needs any more. What is left after a failure goes the next time.
    pub fn release_pins(&self, worktree: &Worktree, call: &Call) {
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
            worktree.set_own_refs(&unneeded, call)
        };
        if self.has_collected {
            let _ = release();
        }
    }
}

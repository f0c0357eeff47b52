//! Makes the landings on one base take turns, across processes too, so that none is built only to be overtaken.
//!
//! The queue only saves work. A landing that goes without its turn is still a compare-and-swap.

use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use crate::call::{Call, NETWORK_TIMEOUT};
use crate::disk::FileLock;
use crate::error::Result;

/// How long a landing keeps its turn during its first `verify`.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);

pub struct LandingQueue {
    file: PathBuf,
    turn: Option<FileLock>,
    /// How long the turn is kept during the next `verify`.
    patience: Duration,
}

impl LandingQueue {
    pub fn new(file: PathBuf) -> Self {
        Self { file, turn: None, patience: FIRST_PATIENCE }
    }

    /// Waits for the turn, but after a while goes on without it, since its holder may be stuck or suspended.
    pub async fn wait_for_turn(&mut self, call: &Call) -> Result<()> {
        if self.turn.is_none() {
            self.turn =
                call.unless_too_slow(FileLock::take(&self.file, &call.or_timeout(NETWORK_TIMEOUT)).await)?;
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.turn = None;
    }

    /// Awaits `verify`, and gives up the turn if it is slow. The next `verify` keeps the turn longer by twice the
    /// overrun, so that a landing which is only slow gets through on its second attempt.
    pub async fn during<T>(&mut self, verify: impl Future<Output = T>) -> T {
        let mut verify = std::pin::pin!(verify);
        if let Ok(verdict) = tokio::time::timeout(self.patience, &mut verify).await {
            return verdict;
        }
        self.leave();
        let left = Instant::now();
        let verdict = verify.await;
        self.patience += 2 * left.elapsed();
        verdict
    }
}

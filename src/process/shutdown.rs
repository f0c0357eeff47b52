//! Ending a child with everything that it started.

use std::time::Duration;

use super::child::Child;
use crate::call::Call;

/// A process that survives KILL this long is stuck in the kernel, and waiting more will not help.
const KILL_WAIT: Duration = Duration::from_secs(2);
const LONGEST_POLL: Duration = Duration::from_millis(25);

/// TERM comes first because git removes its lock files on TERM, and cannot on KILL.
pub async fn end(child: &mut Child, grace: Duration, call: &Call) {
    if child.is_gone() {
        return;
    }
    child.terminate();
    tokio::select! {
        () = gone(child) => return,
        () = call.grace_over(grace) => {}
    }
    child.kill();
    let _ = tokio::time::timeout(KILL_WAIT, gone(child)).await;
}

/// Polls, since the system reports the end of one's own children only.
async fn gone(child: &mut Child) {
    let mut pause = Duration::from_millis(1);
    while !child.is_gone() {
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_POLL);
    }
}

//! A lock between processes, which the system frees when its holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::call::Call;
use crate::error::{Code, Error, IoContext, Result};
use crate::queue::QueueTurn;
use crate::text::Text;

const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub struct FileLock {
    file: File,
    /// The lock's place in this process's queue. While it is held, the other waiters here do not poll.
    turn: Option<QueueTurn>,
}

impl FileLock {
    /// Takes the lock, or gives `None` while another holds it. It waits only for the disk.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file =
            super::permissions::private_file().read(true).create(true).open(path).during("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file, turn: None })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", path, &cause)),
        }
    }

    /// This process's waiters queue, and the first one polls, because a wait in the system cannot be stopped.
    pub async fn take(path: &Path, call: &Call) -> Result<Self> {
        let turn = QueueTurn::take(path);
        let poll = async {
            turn.reached().await;
            let mut pause = FIRST_PAUSE;
            loop {
                let path = path.to_owned();
                if let Some(lock) = call.blocking(move || Self::try_take(&path)).await?? {
                    return Ok::<_, Error>(lock);
                }
                tokio::time::sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        };
        let mut lock = call.wait(poll).await.flatten().map_err(|mut reason| {
            if reason.code == Code::Timeout {
                reason.message = format!("{} Another call still holds {}.", reason.message, Text::from(path));
            }
            reason
        })?;
        lock.turn = Some(turn);
        Ok(lock)
    }

    pub fn file(&self) -> &File {
        &self.file
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that the host is just starting shares the descriptor.
        let _ = self.file.unlock();
    }
}

//! A lock between processes, which the system frees when its holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use crate::call::Call;
use crate::error::{Code, Error, IoContext, Result};
use crate::text::Text;

const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub struct FileLock(File);

impl FileLock {
    /// `None` while another holds it. Blocks only on the disk.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file =
            super::permissions::private_file().read(true).create(true).open(path).during("open", path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::io("lock", path, &cause)),
        }
    }

    /// Polls, because a thread that waits in the system cannot be told to stop. Blocks.
    pub fn take(path: &Path, call: &Call) -> Result<Self> {
        let mut pause = Duration::from_micros(500);
        loop {
            if let Some(lock) = Self::try_take(path)? {
                return Ok(lock);
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
            call.check().map_err(|mut reason| {
                if reason.code == Code::Timeout {
                    reason.message =
                        format!("{} Another call still holds {}.", reason.message, Text::from(path));
                }
                reason
            })?;
        }
    }

    pub fn file(&self) -> &File {
        &self.0
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that the host is just starting shares the descriptor.
        let _ = self.0.unlock();
    }
}

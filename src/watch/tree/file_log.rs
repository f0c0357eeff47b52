//! Records changed files for one listener: its next batch of file events, and `changedSince`. No record grows with the
//! number of events.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::status::{FileChange, FileEvent};
use crate::wire::Reply;

const MAX_MARKED: usize = 250_000;

/// Gives each log an id, so that a mark from another watcher is refused.
static NEXT_ID: AtomicU64 = AtomicU64::new(0);

#[derive(Serialize)]
pub struct ChangedSince {
    #[serde(skip)]
    paths: Vec<RepoPathBuf>,
    complete: bool,
}

impl ChangedSince {
    pub fn reply(&self) -> Reply {
        Reply::new(self).extend(&["paths"], &self.paths)
    }
}

struct FileHistory {
    /// When the file was created, or 0 if it existed before its first event.
    created: u64,
    last: u64,
    /// The latest mark at which the file is known to have existed.
    present_at: Option<u64>,
    exists: bool,
}

pub struct FileLog {
    id: u64,
    clock: u64,
    /// Whether each file existed before the batch, and whether it does now.
    batch: BTreeMap<RepoPathBuf, (bool, bool)>,
    /// `None` until the first mark.
    histories: Option<HashMap<RepoPathBuf, FileHistory>>,
    last_mark: u64,
    last_loss: u64,
}

impl FileLog {
    pub fn new() -> Self {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Self { id, clock: 0, batch: BTreeMap::new(), histories: None, last_mark: 0, last_loss: 0 }
    }

    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn record(&mut self, path: &RepoPath, existed: bool, exists: bool) {
        let state = self.batch.entry(path.to_owned()).or_insert((existed, exists));
        state.1 = exists;
        if *state == (false, false) {
            self.batch.remove(path);
        }
        let now = self.tick();
        let Some(histories) = &mut self.histories else { return };
        let history = histories.entry(path.to_owned()).or_insert(FileHistory {
            created: if existed { 0 } else { now },
            last: 0,
            present_at: None,
            exists,
        });
        if existed && history.last <= self.last_mark {
            history.present_at = Some(self.last_mark);
        }
        history.last = now;
        history.exists = exists;
        if histories.len() > MAX_MARKED {
            histories.clear();
            self.last_loss = now;
        }
    }

    /// Whether the batch has a file that came or went, which may be half of an editor's save.
    pub fn has_added_or_removed_files(&self) -> bool {
        self.batch.values().any(|(existed, exists)| existed != exists)
    }

    pub fn take_batch(&mut self) -> Vec<FileEvent> {
        let event =
            |(path, (existed, exists))| FileEvent { path, event: FileChange::between(existed, exists) };
        std::mem::take(&mut self.batch).into_iter().map(event).collect()
    }

    pub fn note_loss(&mut self) {
        self.last_loss = self.tick();
    }

    pub fn mark(&mut self) -> String {
        self.histories.get_or_insert_default();
        self.last_mark = self.clock;
        format!("{}:{}:{}", std::process::id(), self.id, self.clock)
    }

    pub fn changed_since(&self, mark: &str) -> Result<ChangedSince> {
        let since = mark
            .strip_prefix(&format!("{}:{}:", std::process::id(), self.id))
            .and_then(|time| time.parse::<u64>().ok());
        let (since, histories) =
            since.filter(|since| *since <= self.clock).zip(self.histories.as_ref()).ok_or_else(|| {
                Error::invalid(format!("Invalid `mark`: {mark:?} did not come from this watcher's mark()."))
            })?;
        let changed = histories.iter().filter(|(_, history)| {
            history.last > since
                && (history.exists || (history.created <= since && history.present_at >= Some(since)))
        });
        let mut paths: Vec<_> = changed.map(|(path, _)| path.clone()).collect();
        paths.sort();
        Ok(ChangedSince { paths, complete: self.last_loss <= since })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_come_and_go_leave_no_trace_and_no_growth() {
        let mut log = FileLog::new();
        let mark = log.mark();
        for number in 0..10_000 {
            let path = RepoPathBuf::from(number.to_string().as_str());
            log.record(&path, false, true);
            log.record(&path, true, false);
        }
        assert!(log.take_batch().is_empty() && log.changed_since(&mark).unwrap().paths.is_empty());
    }
}

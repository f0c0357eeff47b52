//! Proves that all earlier events have arrived, where they come in order: a file is made, and its own event awaited.
//! Everything here blocks.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use crate::call::lock;
use crate::disk;

const PREFIX: &str = "gitkeel-cookie-";
const PROBE: &str = "probe";
/// If a cookie takes longer than this, a sweep is the quicker way.
const PATIENCE: Duration = Duration::from_millis(250);

const ABANDONED_AFTER: Duration = Duration::from_mins(1);

pub struct Cookies {
    /// A git directory inside the watched tree, so that a cookie comes back on the same handle and shows in no status.
    directory: PathBuf,
    /// Tells this source's cookies from those of other watchers.
    own_prefix: String,
    counts: Mutex<Counts>,
    arrived: Condvar,
}

#[derive(Default)]
struct Counts {
    sent: u64,
    returned: u64,
    probe_events: u64,
}

impl Cookies {
    pub fn new(directory: &Path) -> Option<Self> {
        let own_prefix = format!("{PREFIX}{}-", disk::random_name().ok()?);
        Some(Self {
            directory: directory.to_owned(),
            own_prefix,
            counts: Mutex::default(),
            arrived: Condvar::new(),
        })
    }

    /// Takes note of an event, and returns whether it was for anyone's cookie.
    pub fn receive(&self, path: &Path) -> bool {
        let name = path.strip_prefix(&self.directory).ok().and_then(Path::to_str).unwrap_or_default();
        if let Some(own) = name.strip_prefix(&self.own_prefix) {
            let mut counts = lock(&self.counts);
            counts.probe_events += u64::from(own == PROBE);
            counts.returned = counts.returned.max(own.parse().unwrap_or(0));
            self.arrived.notify_all();
        }
        name.starts_with(PREFIX)
    }

    /// Whether a new cookie came back in time. While an earlier one is overdue, none is sent.
    pub fn round_trip(&self) -> bool {
        let number = {
            let mut counts = lock(&self.counts);
            if counts.returned < counts.sent {
                return false;
            }
            counts.sent += 1;
            counts.sent
        };
        let file = self.file(&number.to_string());
        if File::create_new(&file).is_err() {
            lock(&self.counts).returned = number;
            return false;
        }
        let _ = disk::remove_file(&file);
        let waited = self.arrived.wait_timeout_while(lock(&self.counts), PATIENCE, |it| it.returned < number);
        waited.is_ok_and(|(counts, _)| counts.returned >= number)
    }

    /// Whether this file system reports a new file, a write and a removal, each before a later cookie.
    pub fn passes_self_test(&self) -> bool {
        // The listing also makes Wine report this directory, which it does only for those that have been opened.
        let _ = self.remove_abandoned();
        let probe = self.file(PROBE);

        let is_reported = |change: &dyn Fn() -> io::Result<()>| {
            let before = lock(&self.counts).probe_events;
            change().is_ok() && self.round_trip() && lock(&self.counts).probe_events > before
        };
        let is_written = is_reported(&|| File::create_new(&probe).map(drop))
            && is_reported(&|| File::options().append(true).open(&probe)?.write_all(b"1"));
        is_reported(&|| disk::remove_file(&probe)) && is_written
    }

    /// Deletes the cookies that killed processes have left.
    fn remove_abandoned(&self) -> io::Result<()> {
        for entry in self.directory.read_dir()? {
            let entry = entry?;
            let is_cookie = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
            if is_cookie && entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                disk::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.directory.join(format!("{}{name}", self.own_prefix))
    }
}

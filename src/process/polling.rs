//! How often to look whether a process has ended: the system reports the end of one's own children only.

use std::time::Duration;

pub fn pauses() -> impl Iterator<Item = Duration> {
    [1, 2, 4, 8, 16].into_iter().chain(std::iter::repeat(25)).map(Duration::from_millis)
}

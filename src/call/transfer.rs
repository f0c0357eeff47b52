//! The progress of a call's transfers, kept until JavaScript takes it.

use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use serde::Serialize;

/// A server chooses the names of its phases, and so how many there are.
const MAX_WAITING: usize = 64;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Transfer {
    phase: String,
    done: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<u64>,
}

/// The latest state of each phase.
pub type Transfers = Arc<Mutex<Vec<Transfer>>>;

impl Transfer {
    /// Reads one line of git's progress meter, such as `Receiving objects:  50% (1/2), 3 KiB | 1 KiB/s`.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let is_redrawn = line.ends_with(b"\r");
        let line = line.strip_prefix(b"remote: ").unwrap_or(line).to_str().ok()?.trim_end();
        let (phase, rest) = line.split_once(": ")?;
        let (count, rest) = rest.trim_start().split_once([',', ')']).unwrap_or((rest.trim_start(), ""));
        let is_name = phase.len() < 80 && phase.chars().all(|it| it.is_alphabetic() || it == ' ');
        let (done, total) = match count.split_once("% (") {
            Some((_, fraction)) => {
                fraction.split_once('/').map(|(done, total)| (done, total.parse().ok()))?
            }
            None => (count, None),
        };
        let is_meter = is_name && (is_redrawn || rest.ends_with("done.") || total.is_some());
        is_meter.then_some(Self { phase: phase.into(), done: done.parse().ok()?, total })
    }

    pub(super) fn add_to(self, waiting: &mut Vec<Self>) {
        let is_full = waiting.len() >= MAX_WAITING;
        waiting.pop_if(|last| is_full || last.phase == self.phase);
        waiting.push(self);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_meter_is_progress() {
        for (line, expected) in [
            ("Receiving objects:  50% (1/2), 3 KiB | 1 KiB/s\r", Some(("Receiving objects", 1, Some(2)))),
            ("remote: Enumerating objects: 5, done.        \n", Some(("Enumerating objects", 5, None))),
            ("remote: Enumerating objects: 5\r", Some(("Enumerating objects", 5, None))),
            ("remote: error: 403\n", None),
            ("fatal: early EOF\n", None),
        ] {
            let expected = expected.map(|(phase, done, total)| Transfer { phase: phase.into(), done, total });
            assert_eq!(Transfer::parse(line.as_bytes()), expected, "{line}");
        }
    }
}

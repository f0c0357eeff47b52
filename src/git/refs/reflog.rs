//! Reads HEAD's reflog in this process, from a place in it that was marked earlier. Blocks.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use xxhash_rust::xxh3::xxh3_64;

use super::record::{HeadEntry, IfCertain, ReflogMark};
use super::reftable;
use crate::disk;
use crate::git::{CommitId, Repo, common_dir_of};

/// How much of the end of a line identifies it.
const TAIL_BYTES: usize = 512;
const MAX_BYTES: u64 = 256 << 20;

/// HEAD's moves, oldest first.
#[derive(Default)]
pub struct HeadReflog(pub Vec<HeadEntry>);

impl Repo {
    /// Where HEAD's reflog ends now, in this repository's git directory or a nested one's.
    pub fn mark_reflog(&self, git_dir: &Path) -> IfCertain<ReflogMark> {
        let location = if git_dir == self.git_dir {
            self.ref_location()?
        } else {
            self.ref_location_of(git_dir, &common_dir_of(git_dir).ok()?)?
        };
        if location.is_reftable {
            return Some(ReflogMark { position: reftable::last_update(&location.own)?, line: None });
        }
        Some(disk::if_present(mark_end(&location.own.join("logs/HEAD"))).ok()?.unwrap_or_default())
    }

    /// Empty if there is none, or it cannot be read.
    pub fn head_reflog(&self) -> HeadReflog {
        let read = || {
            let location = self.ref_location()?;
            if location.is_reftable {
                return reftable::head_log(&location.own, self.object_hash?);
            }
            Some(parse(&disk::read_start(&location.own.join("logs/HEAD"), MAX_BYTES).ok()?))
        };
        HeadReflog(read().unwrap_or_default())
    }
}

impl HeadReflog {
    /// The commits that HEAD has been at, oldest first. Git logs a move before it makes it, so one that is killed in
    /// between leaves an entry after which HEAD is still where it was.
    pub fn commits_reached(&self, now: Option<ObjectId>) -> Vec<CommitId> {
        let afterwards = self.0.iter().skip(1).map(|next| Some(next.old)).chain([now]);
        let made = self
            .0
            .iter()
            .zip(afterwards)
            .filter(|(entry, after)| entry.new == entry.old || *after != Some(entry.old));
        made.map(|(entry, _)| entry.new).filter(|id| !id.is_null()).map(CommitId::from).collect()
    }

    /// How many entries there were at `mark`. If that is lost, it goes by `seconds`, the time of the mark.
    pub fn count_at(&self, mark: Option<ReflogMark>, seconds: u64) -> usize {
        let marked = mark.and_then(|mark| {
            let earlier = &self.0[..self.0.partition_point(|entry| entry.mark.position <= mark.position)];
            match mark.line {
                None => Some(earlier.len()),
                line => earlier.iter().rposition(|entry| entry.mark.line == line).map(|at| at + 1),
            }
        });
        marked.unwrap_or_else(|| self.0.iter().take_while(|entry| entry.seconds < seconds).count())
    }
}

fn mark_at(position: u64, text_before: &[u8]) -> ReflogMark {
    let tail = &text_before[text_before.len().saturating_sub(TAIL_BYTES)..];
    let line = tail.lines().next_back().and_then(|line| u32::try_from(xxh3_64(line) >> 32).ok());
    ReflogMark { position, line }
}

fn mark_end(file: &Path) -> std::io::Result<ReflogMark> {
    let mut file = disk::open_regular(file)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES as u64);
    let mut tail = Vec::with_capacity(2 * TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    file.take(2 * TAIL_BYTES as u64).read_to_end(&mut tail)?;
    Ok(mark_at(start + tail.len() as u64, &tail))
}

fn parse(log: &[u8]) -> Vec<HeadEntry> {
    let mut position = 0;
    let entry = |line: &[u8]| {
        position += line.len() as u64;
        let (fields, message) = line.split_once_str("\t").unwrap_or((line, b""));
        let mut fields = fields.split_str(" ");
        let [old, new] = [fields.next()?, fields.next()?].map(|id| ObjectId::from_hex(id).ok());
        let seconds = fields.collect::<Vec<_>>().into_iter().nth_back(1)?.to_str().ok()?.parse().ok()?;
        let mark = mark_at(position, line);
        Some(HeadEntry { mark, old: old?, new: new?, seconds, message: message.trim_ascii_end().to_vec() })
    };
    log.lines_with_terminator().filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::commit;

    #[test]
    fn a_move_that_was_logged_and_never_made_does_not_count() {
        let id = |digit: char| digit.to_string().repeat(40);
        for (moves, now, expected) in
            [("01 12", '2', "12"), ("01 12", '1', "1"), ("01 12 13", '3', "13"), ("01 12 21", '1', "121")]
        {
            let line = |pair: &str| {
                format!("{} A <a@b> 1 +0000\n", pair.chars().map(id).collect::<Vec<_>>().join(" "))
            };
            let reflog = HeadReflog(parse(moves.split(' ').map(line).collect::<String>().as_bytes()));
            let reached = reflog.commits_reached(Some(commit(now).0));
            assert_eq!(reached, expected.chars().map(commit).collect::<Vec<_>>(), "{moves}");
        }
    }

    #[test]
    fn a_mark_is_found_after_older_entries_have_expired_and_else_its_time_counts() {
        let line = |seconds: u64| format!("{0} {0} A B <a@b> {seconds} +0000\tcommit: x\n", "1".repeat(40));
        let log = |times: &[u64]| times.iter().copied().map(line).collect::<String>().into_bytes();
        let marked = log(&[1, 2, 2]);
        let mark = Some(mark_at(marked.len() as u64, &marked));
        for (times, expected) in [(&[1, 2, 2, 2][..], 3), (&[2, 2, 3], 2), (&[1, 3], 1), (&[], 0)] {
            assert_eq!(HeadReflog(parse(&log(times))).count_at(mark, 2), expected, "{times:?}");
        }
    }
}

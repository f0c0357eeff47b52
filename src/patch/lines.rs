//! A text's lines by their positions, and the runs of lines that a change replaces. Pure.

use std::ops::Range;

use bstr::ByteSlice;

use super::limits::try_with_capacity;
use crate::error::{Code, Error, Result};

/// Comparing takes about 30 bytes for each line, so this keeps two texts near a gigabyte.
const MAX_LINES: usize = 1 << 24;

/// A run of lines that was replaced: their positions, from 0, in the old text and in the new.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineChange {
    pub before: Range<u32>,
    pub after: Range<u32>,
}

impl LineChange {
    pub fn invert(&self) -> Self {
        Self { before: self.after.clone(), after: self.before.clone() }
    }
}

/// One side of a `LineChange`, for use as an index.
pub fn positions(lines: &Range<u32>) -> Range<usize> {
    lines.start as usize..lines.end as usize
}

/// Adds a removed or an added line, by which the positions in the two texts went from `earlier` to `now`.
pub(super) fn record_changed_line(changes: &mut Vec<LineChange>, earlier: [u32; 2], now: [u32; 2]) {
    let last = changes.pop_if(|last| [last.before.end, last.after.end] == earlier);
    let start = last.map_or(earlier, |last| [last.before.start, last.after.start]);
    changes.push(LineChange { before: start[0]..now[0], after: start[1]..now[1] });
}

/// Reads `@@ -start,count +start,count @@` as positions from 0. An empty range names the line before it.
pub(super) fn parse_hunk_header(line: &[u8]) -> Option<LineChange> {
    let mut fields = line.strip_prefix(b"@@ ")?.fields();
    let mut range = |sign: &[u8]| {
        let field = fields.next()?.strip_prefix(sign)?.to_str().ok()?;
        let (start, count) = field.split_once(',').unwrap_or((field, "1"));
        let count: u32 = count.parse().ok()?;
        let start = start.parse::<u32>().ok()?.saturating_sub(u32::from(count > 0));
        Some(start..start.checked_add(count)?)
    };
    Some(LineChange { before: range(b"-")?, after: range(b"+")? })
}

/// A last line needs no newline.
pub fn line_count(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count() + usize::from(text.last().is_some_and(|last| *last != b'\n'))
}

/// A count or a position of lines, as it is stored.
pub fn narrow(number: usize) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}

pub struct Lines<'a> {
    text: &'a [u8],
    /// Where each line starts, and then where the last one ends.
    starts: Vec<u32>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a [u8]) -> Result<Self> {
        let count = line_count(text);
        if count > MAX_LINES || u32::try_from(text.len()).is_err() {
            let message =
                format!("A file is too long to compare: it has {count} lines, and the limit is {MAX_LINES}.");
            return Err(Error::new(Code::OutputLimit, message));
        }
        let mut starts = try_with_capacity(count + 1)?;
        starts.push(0);
        starts.extend(memchr::memchr_iter(b'\n', text).map(|at| narrow(at + 1)));
        starts.resize(count + 1, narrow(text.len()));
        Ok(Self { text, starts })
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn line(&self, position: usize) -> &'a [u8] {
        self.text_of(position..position + 1)
    }

    pub fn text_of(&self, lines: Range<usize>) -> &'a [u8] {
        &self.text[self.starts[lines.start] as usize..self.starts[lines.end] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hunk_header_gives_positions_from_zero() {
        for (line, expected) in [
            ("@@ -3,2 +5,4 @@ fn main", Some((2..4, 4..8))),
            ("@@ -3 +5 @@", Some((2..3, 4..5))),
            ("@@ -3,0 +0,0 @@", Some((3..3, 0..0))),
            ("@@ -4294967295,2 +1 @@", None),
            ("@@ +1 -1 @@", None),
        ] {
            assert_eq!(
                parse_hunk_header(line.as_bytes()).map(|hunk| (hunk.before, hunk.after)),
                expected,
                "{line}"
            );
        }
    }
}

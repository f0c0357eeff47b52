//! Reads one hunk: by the counts of its `@@` line if they hold, as git does, and otherwise by its own lines. Pure.

use bstr::ByteSlice;

use super::file_patch::Hunk;
use super::lines::{parse_hunk_header, record_changed_line};
use super::reader::Reader;
use crate::error::Result;

/// A hunk as far as it has been read.
#[derive(Default)]
struct Gathered {
    hunk: Hunk,
    /// Its lines in the old file and in the new.
    counts: [u32; 2],
}

/// Any other line that comes straight after a hunk may be one of its own, without its first character.
fn may_follow_hunk(line: &[u8]) -> bool {
    ["@@", "--", "diff ", "Index: ", "Only in ", "```", "~~~", "*** ", "</", "# gitkeel: "]
        .iter()
        .any(|start| line.starts_with_str(start))
}

impl Reader<'_> {
    /// `None` for an `@@` without numbers under which nothing changes.
    pub fn hunk(&mut self) -> Result<Option<Hunk>> {
        let start = *self;
        let header = self.advance();
        let ranges = parse_hunk_header(header);
        let expected = ranges
            .as_ref()
            .map(|ranges| [&ranges.before, &ranges.after].map(|lines| lines.end - lines.start));
        let mut hunk = match expected.and_then(|expected| self.counted_lines(expected)) {
            Some((hunk, rest)) => {
                *self = rest;
                hunk
            }
            None => self.loose_lines(expected)?,
        };
        hunk.heading =
            header[2..].split_once_str("@@").map_or(&header[2..], |(_, heading)| heading).trim_ascii().into();
        if let Some(ranges) = &ranges {
            [hunk.before.start, hunk.after.start] =
                [ranges.before.start as usize, ranges.after.start as usize];
        }
        match (hunk.changes.is_empty(), ranges) {
            (true, Some(_)) => Err(start.error("the hunk changes nothing")),
            (is_empty, _) => Ok((!is_empty).then_some(hunk)),
        }
    }

    /// The hunk and what follows it. `None` if it has fewer lines or more than `expected`.
    fn counted_lines(mut self, expected: [u32; 2]) -> Option<(Hunk, Self)> {
        let mut gathered = Gathered::default();
        while gathered.counts != expected {
            let ends_at_header = gathered.counts.map(|count| count + 1) == expected && self.is_at_next_file();
            (!ends_at_header && self.is_at_hunk_line()).then_some(())?;
            self.gather_line(&mut gathered).ok()?;
            (gathered.counts[0] <= expected[0] && gathered.counts[1] <= expected[1]).then_some(())?;
        }
        let next = self.past(|line| matches!(line, [] | [b' ', ..]));
        let is_rule = matches!(next.peek(), Some(b"-- " | b"--" | b"---"))
            && Some(next.past(|line| matches!(line, b"-- " | b"--" | b"---")))
                .is_some_and(|after| !after.is_at_change() && !after.is_at(" "));
        let lacks_context = gathered.hunk.context()[1] == 0
            && self.is_at(" ")
            && self.peek().is_some_and(|line| !line.trim_ascii().is_empty());
        ((is_rule || !next.is_at_change()) && !lacks_context).then_some((gathered.hunk, self))
    }

    /// Counts that are too large by one take another file's header for a removed and an added line.
    fn is_at_next_file(&self) -> bool {
        let mut lines = self.rest.lines();
        let mut name = |start: &str| {
            lines.next().is_some_and(|line| line.starts_with_str(start) || line.ends_with(b" /dev/null"))
        };
        self.is_at_plain_header() && name("--- a/") && name("+++ b/")
    }

    fn loose_lines(&mut self, expected: Option<[u32; 2]>) -> Result<Hunk> {
        let mut gathered = Gathered::default();
        let mut last = *self;
        while self.is_at_hunk_line() && (self.is_at_change() || !(self.is_at("+") || self.is_at("-"))) {
            last = *self;
            self.gather_line(&mut gathered)?;
        }
        let is_short = expected.is_some_and(|expected| {
            expected.iter().zip(gathered.counts).any(|(expected, found)| *expected > found)
        });
        if is_short && last.is_at_change() && !last.rest.contains(&b'\n') {
            return Err(last
                .error("the patch ends in this line, before its hunk does, and so may have been cut short"));
        }
        if is_short && gathered.hunk.blank_tail == 0 && self.peek().is_some_and(|line| !may_follow_hunk(line))
        {
            return Err(
                self.error("the hunk's header counts this line, which starts with no space, \"+\" or \"-\"")
            );
        }
        Ok(Hunk { is_loose: true, ..gathered.hunk.without_blank_tail() })
    }

    fn is_at_hunk_line(&self) -> bool {
        matches!(self.peek(), Some([] | [b' ' | b'+' | b'-', ..]))
    }

    fn gather_line(&mut self, Gathered { hunk, counts }: &mut Gathered) -> Result<()> {
        let at = *self;
        let (sides, text) = match self.advance() {
            [b'-', text @ ..] => ([true, false], text),
            [b'+', text @ ..] => ([false, true], text),
            // Editors strip the space from an empty line of context.
            [b' ', text @ ..] | text => ([true, true], text),
        };
        let bare = text.strip_suffix(b"\n").unwrap_or(text);
        let has_newline = !self.is_at("\\") || bare.is_empty();
        if !has_newline {
            self.advance();
        }
        let (earlier, is_blank) = (*counts, at.peek() == Some(b""));
        let blocks = [&mut hunk.before.text, &mut hunk.after.text];
        let has_ended = blocks
            .iter()
            .zip(sides)
            .any(|(block, has_line)| has_line && block.last().is_some_and(|last| *last != b'\n'));
        if has_ended {
            return if is_blank { Ok(()) } else { Err(at.error("this line follows the end of the file")) };
        }
        // The last line of a patch that was trimmed ends as the line before it did.
        let lacks_cr = !text.ends_with(b"\n") && !text.ends_with(b"\r") && at.follows_crlf;
        for (side, block) in blocks.into_iter().enumerate().filter(|(side, _)| sides[*side]) {
            block.extend_from_slice(bare);
            block.extend(lacks_cr.then_some(b'\r'));
            block.extend(has_newline.then_some(b'\n'));
            counts[side] += 1;
        }
        hunk.blank_tail = if is_blank { hunk.blank_tail + 1 } else { 0 };
        if sides != [true, true] {
            record_changed_line(&mut hunk.changes, earlier, *counts);
        }
        Ok(())
    }
}

//! Writes one file's patch as `git diff --binary` does, whole or a hunk at a time. Pure.

use std::ops::Range;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::Serialize;

use super::binary;
use super::file_patch::Notes;
use super::limits::{Pace, check_memory, try_with_capacity};
use super::lines::{LineChange, Lines, line_count, narrow, positions};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::git::{Mode, quote};
use crate::repo_path::RepoPath;
use crate::text::Text;

const SHORT_ID_DIGITS: usize = 7;
const MAX_HEADING_BYTES: usize = 80;
/// More than the memory that a short hunk takes, with its header.
const BYTES_PER_HUNK: usize = 512;

#[derive(Clone, Copy)]
pub struct WrittenSide<'a> {
    pub path: &'a RepoPath,
    pub mode: Mode,
    /// `None` if the file was too large to read.
    pub id: Option<ObjectId>,
}

#[derive(Clone, Copy)]
pub struct FileHeader<'a> {
    pub before: Option<WrittenSide<'a>>,
    pub after: Option<WrittenSide<'a>>,
    /// How alike the two sides of a rename are, in percent.
    pub similarity: u8,
    pub is_unconverted: bool,
}

#[derive(Clone, Copy)]
pub enum WrittenBody<'a> {
    /// The old content and the new, with the lines that differ.
    Text([&'a [u8]; 2], &'a [LineChange]),
    Binary([&'a [u8]; 2]),
    /// Says only that the contents differ.
    Omitted,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WrittenHunk {
    old_start: usize,
    old_lines: usize,
    new_start: usize,
    new_lines: usize,
    pub patch: Text,
}

/// Takes the text of a file's patches. It fails with `OutputLimit` before it holds more than its limit in all.
pub struct Output<'a> {
    text: Vec<u8>,
    room: usize,
    pace: Pace<'a>,
}

impl<'a> Output<'a> {
    pub fn new(limit: usize, call: &'a Call) -> Self {
        Self { text: Vec::new(), room: limit, pace: Pace::new(call) }
    }

    fn put(&mut self, pieces: &[&[u8]]) -> Result<()> {
        let length = pieces.iter().map(|piece| piece.len()).sum();
        let too_large = || Error::new(Code::OutputLimit, "The patch is over its limit.");
        self.room = self.room.checked_sub(length).ok_or_else(too_large)?;
        self.text.try_reserve(length)?;
        for piece in pieces {
            self.text.extend_from_slice(piece);
        }
        self.pace.step(length)
    }

    fn put_lines(&mut self, sign: &[u8], text: &[u8]) -> Result<()> {
        text.lines_with_terminator().try_for_each(|line| {
            self.put(&[
                sign,
                line,
                if line.ends_with(b"\n") { b"" } else { b"\n\\ No newline at end of file\n" },
            ])
        })
    }

    fn take(&mut self) -> Text {
        std::mem::take(&mut self.text).into()
    }
}

pub struct Writer<'a> {
    header: FileHeader<'a>,
    body: WrittenBody<'a>,
    /// The lines of the old text and of the new.
    lines: [Lines<'a>; 2],
    hunks: Vec<PlannedHunk<'a>>,
}

struct PlannedHunk<'a> {
    /// The lines of the old file and of the new.
    ranges: [Range<usize>; 2],
    heading: &'a [u8],
    changes: &'a [LineChange],
}

impl<'a> Writer<'a> {
    pub fn new(header: FileHeader<'a>, body: WrittenBody<'a>, context: usize) -> Result<Self> {
        let ([old, new], changes) = match body {
            WrittenBody::Text(contents, changes) if !header.changes_type() => (contents, changes),
            _ => Default::default(),
        };
        let lines = [Lines::new(old)?, Lines::new(new)?];
        Ok(Self { header, body, hunks: plan_hunks(&lines[0], changes, context)?, lines })
    }

    /// Empty if git would see no change.
    pub fn patch(&self, out: &mut Output<'_>) -> Result<Text> {
        if self.header.changes_type() {
            self.write_half(FileHeader { after: None, ..self.header }, 0, out)?;
            self.write_half(FileHeader { before: None, ..self.header }, 1, out)?;
        } else {
            self.write(&self.hunks, false, out)?;
        }
        Ok(out.take())
    }

    /// `None` for a binary file.
    pub fn hunks(&self, out: &mut Output<'_>) -> Result<Option<Vec<WrittenHunk>>> {
        let WrittenBody::Text(contents, _) = self.body else { return Ok(None) };
        if self.header.changes_type() {
            return Ok(Some(vec![WrittenHunk::new(
                &contents.map(|text| 0..line_count(text)),
                self.patch(out)?,
            )]));
        }
        let mut written = Vec::new();
        for hunk in &self.hunks {
            self.write(std::slice::from_ref(hunk), true, out)?;
            // Many small hunks can use up the memory too, so it is checked each time that their number doubles.
            if written.len() == written.capacity() {
                check_memory(written.len() * BYTES_PER_HUNK)?;
            }
            written.push(WrittenHunk::new(&hunk.ranges, out.take()));
        }
        Ok(Some(written))
    }

    /// Git writes a change of type as the deletion of side 0, and then the addition of side 1.
    fn write_half(&self, header: FileHeader<'a>, side: usize, out: &mut Output<'_>) -> Result<()> {
        let only = |contents: [&'a [u8]; 2]| [0, 1].map(|at| if at == side { contents[at] } else { b"" });
        let mut whole = Vec::new();
        let body = match self.body {
            WrittenBody::Text(contents, _) => {
                let [before, after] = only(contents).map(|text| 0..narrow(line_count(text)));
                whole.extend((!contents[side].is_empty()).then_some(LineChange { before, after }));
                WrittenBody::Text(only(contents), &whole)
            }
            WrittenBody::Binary(contents) => WrittenBody::Binary(only(contents)),
            WrittenBody::Omitted => WrittenBody::Omitted,
        };
        let half = Writer::new(header, body, 0)?;
        half.write(&half.hunks, false, out)
    }

    /// A hunk that is written alone gets full ids, by which `apply` finds the blob that its line numbers refer to.
    fn write(&self, hunks: &[PlannedHunk<'_>], is_alone: bool, out: &mut Output<'_>) -> Result<()> {
        let FileHeader { before, after, is_unconverted, .. } = self.header;
        let changes = self.header.changes();
        let [old_name, new_name] = self.header.names();
        let from = before.map_or(&b"/dev/null"[..], |_| &old_name);
        let to = after.map_or(&b"/dev/null"[..], |_| &new_name);
        let start = [b"diff --git ", &*old_name, b" ", &new_name, b"\n", &changes].concat();
        let index_line = |in_full| self.header.index_line(in_full).into_bytes();
        let mut notes = Notes {
            is_unconverted,
            is_partial: !hunks.is_empty() && hunks.len() < self.hunks.len() && !changes.is_empty(),
            ignores_whitespace: false,
        };
        match self.body {
            WrittenBody::Binary([old, new]) if old != new => {
                out.put(&[&start, &index_line(true), b"GIT binary patch\n"])?;
                for content in [new, old] {
                    check_memory(4 * content.len())?;
                    let mut literal = Vec::new();
                    binary::write_literal(&mut literal, content);
                    out.put(&[&literal])?;
                }
            }
            WrittenBody::Omitted => {
                return out.put(&[
                    &start,
                    &index_line(false),
                    b"Binary files ",
                    from,
                    b" and ",
                    to,
                    b" differ\n",
                ]);
            }
            _ if changes.is_empty() && hunks.is_empty() => return Ok(()),
            _ if hunks.is_empty() => {
                let is_empty_file = before.is_none() || after.is_none();
                out.put(&[&start, &if is_empty_file { index_line(false) } else { Vec::new() }])?;
                // A file that is only moved may still need converting for its new place.
                if before.zip(after).is_none_or(|(before, after)| before.path == after.path) {
                    return Ok(());
                }
            }
            _ => {
                out.put(&[&start, &index_line(is_alone), b"--- ", from, b"\n+++ ", to, b"\n"])?;
                for hunk in hunks {
                    notes.ignores_whitespace |= self.write_hunk(hunk, out)?;
                }
            }
        }
        let mut set = notes.lines().into_iter().filter(|(_, is_set)| **is_set);
        set.try_for_each(|(line, _)| out.put(&[line, b"\n"]))
    }

    /// Returns whether the context differs in the new file, as it can when whitespace is ignored.
    fn write_hunk(&self, hunk: &PlannedHunk<'_>, out: &mut Output<'_>) -> Result<bool> {
        let [old, new] = &self.lines;
        out.put(&[&hunk_header(&hunk.ranges, hunk.heading)])?;
        let mut has_loose_context = false;
        let mut shown = [hunk.ranges[0].start, hunk.ranges[1].start];
        let end = [hunk.ranges[0].end, hunk.ranges[1].end].map(|end| end..end);
        let changes = hunk.changes.iter().map(|change| [positions(&change.before), positions(&change.after)]);
        for [removed, added] in changes.chain([end]) {
            let unchanged = old.text_of(shown[0]..removed.start);
            has_loose_context |= unchanged != new.text_of(shown[1]..added.start);
            shown = [removed.end, added.end];
            out.put_lines(b" ", unchanged)?;
            out.put_lines(b"-", old.text_of(removed))?;
            out.put_lines(b"+", new.text_of(added))?;
        }
        Ok(has_loose_context)
    }
}

impl FileHeader<'_> {
    fn changes_type(&self) -> bool {
        self.before.zip(self.after).is_some_and(|(before, after)| !before.mode.has_type_of(after.mode))
    }

    fn names(&self) -> [Vec<u8>; 2] {
        let name = |prefix: &[u8], version: Option<WrittenSide<'_>>| {
            quote(&[prefix, version.map_or(b"", |version| version.path)].concat(), false)
        };
        [name(b"a/", self.before.or(self.after)), name(b"b/", self.after.or(self.before))]
    }

    /// The header lines for creation, deletion, a change of mode and a rename.
    fn changes(&self) -> Vec<u8> {
        let (before, after) = match (self.before, self.after) {
            (Some(before), Some(after)) => (before, after),
            (Some(before), None) => return format!("deleted file mode {}\n", before.mode).into(),
            (None, Some(after)) => return format!("new file mode {}\n", after.mode).into(),
            (None, None) => return Vec::new(),
        };
        let mut lines = Vec::new();
        if before.mode != after.mode {
            lines.extend(format!("old mode {}\nnew mode {}\n", before.mode, after.mode).bytes());
        }
        if before.path != after.path {
            let [from, to] = [before, after].map(|version| quote(version.path, false));
            lines.extend(format!("similarity index {}%\n", self.similarity).bytes());
            lines.extend([b"rename from ", &*from, b"\nrename to ", &to, b"\n"].concat());
        }
        lines
    }

    fn index_line(&self, in_full: bool) -> String {
        let ids = [self.before, self.after].map(|version| version.and_then(|version| version.id));
        let full = ids.iter().flatten().map(|id| id.kind().len_in_hex()).next();
        let digits = full.filter(|_| in_full).unwrap_or(SHORT_ID_DIGITS);
        let [old, new] =
            ids.map(|id| id.map_or("0".repeat(digits), |id| id.to_hex_with_len(digits).to_string()));
        match self.before.zip(self.after) {
            Some((before, after)) if before.mode == after.mode => {
                format!("index {old}..{new} {}\n", after.mode)
            }
            _ => format!("index {old}..{new}\n"),
        }
    }
}

impl WrittenHunk {
    fn new([old, new]: &[Range<usize>; 2], patch: Text) -> Self {
        Self {
            old_start: first_number(old),
            old_lines: old.len(),
            new_start: first_number(new),
            new_lines: new.len(),
            patch,
        }
    }
}

fn plan_hunks<'a>(
    old: &Lines<'a>,
    changes: &'a [LineChange],
    context: usize,
) -> Result<Vec<PlannedHunk<'a>>> {
    let is_near = |earlier: &LineChange, later: &LineChange| {
        (later.before.start - earlier.before.end) as usize <= context.saturating_mul(2)
    };
    let mut heading: &[u8] = b"";
    let mut searched = 0;
    let plan = |changes: &'a [LineChange]| {
        let first = &changes[0];
        let last = &changes[changes.len() - 1];
        let lead = context.min(first.before.start as usize);
        let tail = context.min(old.count() - last.before.end as usize);
        let ranges = [(&first.before, &last.before), (&first.after, &last.after)]
            .map(|(first, last)| first.start as usize - lead..last.end as usize + tail);
        heading =
            (searched..ranges[0].start).rev().find_map(|at| as_heading(old.line(at))).unwrap_or(heading);
        searched = ranges[0].start;
        PlannedHunk { ranges, heading, changes }
    };
    let mut hunks = try_with_capacity(changes.chunk_by(is_near).count())?;
    hunks.extend(changes.chunk_by(is_near).map(plan));
    Ok(hunks)
}

/// Git heads a hunk with the nearest line above it that starts like a name, which is often the function's.
pub fn as_heading(line: &[u8]) -> Option<&[u8]> {
    line.first().filter(|first| first.is_ascii_alphabetic() || matches!(first, b'_' | b'$'))?;
    Some(line[..line.len().min(MAX_HEADING_BYTES)].utf8_chunks().next()?.valid().as_bytes().trim_ascii_end())
}

fn hunk_header(ranges: &[Range<usize>; 2], heading: &[u8]) -> Vec<u8> {
    let [old, new] = ranges.each_ref().map(|lines| match lines.len() {
        1 => first_number(lines).to_string(),
        count => format!("{},{count}", first_number(lines)),
    });
    let space = if heading.is_empty() { "" } else { " " };
    [format!("@@ -{old} +{new} @@{space}").as_bytes(), heading, b"\n"].concat()
}

/// Lines are numbered from 1, and an empty range has the number of the line before it.
fn first_number(lines: &Range<usize>) -> usize {
    lines.start + usize::from(!lines.is_empty())
}

//! Writes one file's patch as `git diff --binary` does, whole or a hunk at a time. Pure.

use std::ops::Range;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::Serialize;

use super::binary;
use super::file_patch::{LineChange, Notes, positions};
use crate::git::{Mode, quote};
use crate::repo_path::RepoPath;
use crate::text::Text;

const SHORT_ID_DIGITS: usize = 7;
const MAX_HEADING_BYTES: usize = 80;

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

pub struct Writer<'a> {
    header: FileHeader<'a>,
    body: WrittenBody<'a>,
    hunks: Vec<HunkText>,
}

struct HunkText {
    /// The lines of the old file and of the new.
    ranges: [Range<usize>; 2],
    text: Vec<u8>,
    /// Whether the context differs in the new file, as it can when whitespace is ignored.
    has_loose_context: bool,
}

impl<'a> Writer<'a> {
    pub fn new(header: FileHeader<'a>, body: WrittenBody<'a>, context: usize) -> Self {
        let hunks = match body {
            WrittenBody::Text(contents, changes) if !header.changes_type() => {
                hunks_of(contents, changes, context)
            }
            _ => Vec::new(),
        };
        Self { header, body, hunks }
    }

    /// Empty if git would see no change.
    pub fn patch(&self) -> Vec<u8> {
        if self.header.changes_type() {
            return self.halves().iter().flat_map(Self::patch).collect();
        }
        self.write(&self.hunks, false)
    }

    /// `None` for a binary file.
    pub fn hunks(&self) -> Option<Vec<WrittenHunk>> {
        let WrittenBody::Text(contents, _) = self.body else { return None };
        if self.header.changes_type() {
            let ranges = contents.map(|content| 0..content.lines_with_terminator().count());
            return Some(vec![WrittenHunk::new(&ranges, self.patch())]);
        }
        let alone = |hunk: &HunkText| self.write(std::slice::from_ref(hunk), true);
        Some(self.hunks.iter().map(|hunk| WrittenHunk::new(&hunk.ranges, alone(hunk))).collect())
    }

    /// Splits a change of type into a deletion and an addition, as git writes it.
    fn halves(&self) -> [Self; 2] {
        let half = |header: FileHeader<'a>, side: usize| {
            let only = |contents: [&'a [u8]; 2]| [0, 1].map(|at| if at == side { contents[at] } else { b"" });
            match self.body {
                WrittenBody::Text(contents, _) => {
                    let contents = only(contents);
                    let ranges = contents.map(|content| 0..content.lines_with_terminator().count());
                    let hunk = whole_file_hunk(contents[side], b"-+"[side], ranges);
                    Self { header, body: WrittenBody::Text(contents, &[]), hunks: Vec::from_iter(hunk) }
                }
                WrittenBody::Binary(contents) => Self::new(header, WrittenBody::Binary(only(contents)), 0),
                WrittenBody::Omitted => Self::new(header, WrittenBody::Omitted, 0),
            }
        };
        [
            half(FileHeader { after: None, ..self.header }, 0),
            half(FileHeader { before: None, ..self.header }, 1),
        ]
    }

    /// A hunk that is written alone gets full ids, by which `apply` finds the blob that its line numbers refer to.
    fn write(&self, hunks: &[HunkText], is_alone: bool) -> Vec<u8> {
        let FileHeader { before, after, is_unconverted, .. } = self.header;
        let changes = self.header.changes();
        let [old_name, new_name] = self.header.names();
        let from = before.map_or(&b"/dev/null"[..], |_| &old_name);
        let to = after.map_or(&b"/dev/null"[..], |_| &new_name);
        let mut out = [b"diff --git ", &*old_name, b" ", &new_name, b"\n", &changes].concat();
        match self.body {
            WrittenBody::Binary([old, new]) if old != new => {
                out.extend(self.header.index_line(true).bytes());
                out.extend(b"GIT binary patch\n");
                binary::write_literal(&mut out, new);
                binary::write_literal(&mut out, old);
            }
            WrittenBody::Omitted => {
                out.extend(self.header.index_line(false).bytes());
                out.extend([b"Binary files ", from, b" and ", to, b" differ\n"].concat());
                return out;
            }
            _ if changes.is_empty() && hunks.is_empty() => return Vec::new(),
            _ if hunks.is_empty() => {
                let is_empty_file = before.is_none() || after.is_none();
                out.extend(if is_empty_file { self.header.index_line(false) } else { String::new() }.bytes());
                // A file that is only moved may still need converting for its new place.
                if before.zip(after).is_none_or(|(before, after)| before.path == after.path) {
                    return out;
                }
            }
            _ => {
                out.extend(self.header.index_line(is_alone).bytes());
                out.extend([b"--- ", from, b"\n+++ ", to, b"\n"].concat());
                for hunk in hunks {
                    out.extend_from_slice(&hunk.text);
                }
            }
        }
        let mut notes = Notes {
            is_unconverted,
            is_partial: !hunks.is_empty() && hunks.len() < self.hunks.len() && !changes.is_empty(),
            ignores_whitespace: hunks.iter().any(|hunk| hunk.has_loose_context),
        };
        for (line, _) in notes.lines().into_iter().filter(|(_, is_set)| **is_set) {
            out.extend([line, b"\n"].concat());
        }
        out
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
    fn new([old, new]: &[Range<usize>; 2], patch: Vec<u8>) -> Self {
        Self {
            old_start: first_number(old),
            old_lines: old.len(),
            new_start: first_number(new),
            new_lines: new.len(),
            patch: patch.into(),
        }
    }
}

fn hunks_of(contents: [&[u8]; 2], changes: &[LineChange], context: usize) -> Vec<HunkText> {
    let [old, new] = contents.map(|content| content.lines_with_terminator().collect::<Vec<_>>());
    let is_near = |earlier: &LineChange, later: &LineChange| {
        (later.before.start - earlier.before.end) as usize <= context.saturating_mul(2)
    };
    let mut heading: &[u8] = b"";
    let mut searched = 0;
    let write = |group: &[LineChange]| {
        let first = &group[0];
        let last = &group[group.len() - 1];
        let lead = context.min(first.before.start as usize);
        let tail = context.min(old.len() - last.before.end as usize);
        let ranges = [(&first.before, &last.before), (&first.after, &last.after)]
            .map(|(first, last)| first.start as usize - lead..last.end as usize + tail);
        heading =
            old[searched..ranges[0].start].iter().rev().find_map(|line| as_heading(line)).unwrap_or(heading);
        searched = ranges[0].start;

        let mut hunk = HunkText { text: hunk_header(&ranges, heading), ranges, has_loose_context: false };
        let mut shown = [hunk.ranges[0].start, hunk.ranges[1].start];
        let end = [hunk.ranges[0].end, hunk.ranges[1].end].map(|end| end..end);
        for [removed, added] in
            group.iter().map(|change| [positions(&change.before), positions(&change.after)]).chain([end])
        {
            let unchanged = &old[shown[0]..removed.start];
            hunk.has_loose_context |= *unchanged != new[shown[1]..added.start];
            shown = [removed.end, added.end];
            for (sign, lines) in [(b' ', unchanged), (b'-', &old[removed]), (b'+', &new[added])] {
                write_lines(&mut hunk.text, sign, lines.iter().copied());
            }
        }
        hunk
    };
    changes.chunk_by(is_near).map(write).collect()
}

/// `None` for an empty file.
fn whole_file_hunk(content: &[u8], sign: u8, ranges: [Range<usize>; 2]) -> Option<HunkText> {
    let mut text = hunk_header(&ranges, b"");
    write_lines(&mut text, sign, content.lines_with_terminator());
    (!content.is_empty()).then_some(HunkText { ranges, text, has_loose_context: false })
}

fn write_lines<'a>(out: &mut Vec<u8>, sign: u8, lines: impl Iterator<Item = &'a [u8]>) {
    for line in lines {
        out.push(sign);
        out.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            out.extend(b"\n\\ No newline at end of file\n");
        }
    }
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

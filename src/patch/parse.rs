//! Reads a patch in git's format or the plain unified one. Words between the files are skipped, as git skips them, but
//! no line that looks like a change is. Pure.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::binary;
use super::binary::{BinaryHunk, MAX_FILE_BYTES};
use super::file_patch::{Body, FilePatch, Hunk, Notes};
use super::header::{HeaderParser, NamedSides, Problem};
use super::prefixes::strip_prefixes;
use super::reader::Reader;
use crate::error::Result;
use crate::text::Text;

const LACKS_BINARY: Problem = "the patch lacks the content of this binary file";

/// What the lines outside a file's patch are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Between {
    /// They follow a hunk with nothing to set them off, and so may be a part of it.
    AfterHunk,
    Prose,
    /// A commit's message, which can hold anything.
    Message,
}

pub fn parse(patch: &[u8]) -> Result<Vec<FilePatch>> {
    let patch = patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch);
    let start = Reader { rest: patch, line: 1, follows_crlf: false };
    let mut reader = start;
    let mut files: Vec<FilePatch> = Vec::new();
    let mut prefixes = BTreeSet::new();
    let is_mail = ["From ", "From: ", "Subject: "].iter().any(|header| start.is_at(header));
    let mut between = if is_mail { Between::Message } else { Between::Prose };
    while reader.peek().is_some() {
        if reader.is_at("diff --git ") || reader.is_at_plain_header() {
            let file = reader.file(&mut prefixes)?;
            let unjoined = if let Some(last) = files.last_mut() { join(last, file) } else { Some(file) };
            files.extend(unjoined);
            between = Between::AfterHunk;
        } else {
            between = reader.skip_line(between)?;
        }
    }
    if files.is_empty() && !patch.trim_ascii().is_empty() {
        return Err(start.error("no file's header, such as \"diff --git\", follows"));
    }
    strip_prefixes(&mut files, &prefixes);
    for file in &mut files {
        if let Body::Text(hunks) = &mut file.body {
            hunks.sort_by_key(|hunk| hunk.before.start);
        }
    }
    Ok(files)
}

/// Joins `next` to `last` if both come from one diff of one file, so that they apply in one pass. Otherwise returns
/// `next`.
fn join(last: &mut FilePatch, next: FilePatch) -> Option<FilePatch> {
    let has_id = last.before.as_ref().is_some_and(|side| side.id.is_some());
    let is_same_diff =
        has_id && last.after.is_some() && last.before == next.before && last.after == next.after;
    match (&mut last.body, &next.body) {
        (Body::Text(hunks), Body::Text(more)) if is_same_diff => {
            hunks.extend_from_slice(more);
            last.notes.ignores_whitespace |= next.notes.ignores_whitespace;
            None
        }
        _ => Some(next),
    }
}

/// Whether `git log` or `git format-patch` begins a commit with this line.
fn begins_message(line: &[u8]) -> bool {
    let id = line.strip_prefix(b"commit ").or(line.strip_prefix(b"From ")).and_then(|rest| rest.get(..40));
    id.is_some_and(|id| id.iter().all(u8::is_ascii_hexdigit))
}

/// Whether it begins a patch that is indented, or a change as `diff` writes it without `-u`, such as `3c3`.
fn begins_other_format(line: &[u8]) -> bool {
    let is_range =
        |range: &[u8]| !range.is_empty() && range.iter().all(|byte| byte.is_ascii_digit() || *byte == b',');
    let is_command =
        line.find_byteset("acd").is_some_and(|at| is_range(&line[..at]) && is_range(&line[at + 1..]));
    let indented = Some(line.trim_ascii_start()).filter(|rest| rest.len() < line.len());
    is_command || indented.is_some_and(|rest| rest.starts_with(b"+++ ") || rest.starts_with(b"diff --git "))
}

impl Reader<'_> {
    /// Passes over a line outside the files' patches, and gives what the next one is.
    fn skip_line(&mut self, between: Between) -> Result<Between> {
        let (at, line) = (*self, self.advance().trim_ascii_end());
        let is_bullet =
            between == Between::Prose && matches!(line, [b'-', b' ', first, ..] if *first != b' ');
        let is_rule = line.len() > 1 && line.iter().all(|byte| *byte == b'-');
        let problem = match line {
            _ if at.is_at("diff --cc ") || at.is_at("diff --combined ") => {
                "the combined diff of a merge cannot be applied"
            }
            _ if between == Between::Message && !at.is_at("@@ -") && line != b"@@" => return Ok(between),
            [b'@', b'@', ..] => "this hunk follows neither a file's header nor another hunk",
            _ if at.is_at_change() && !is_bullet && !is_rule => "this change is in no hunk",
            _ if at.is_at("Binary files ") && line.ends_with(b" differ") => LACKS_BINARY,
            _ if begins_other_format(line) => "this change is indented, or is not in the unified format",
            _ if begins_message(line) => return Ok(Between::Message),
            [] | [b'`', b'`', b'`', ..] | [b'~', b'~', b'~', ..] => return Ok(Between::Prose),
            _ => return Ok(between),
        };
        Err(at.error(problem))
    }

    /// Adds the prefixes of the file's names to `seen`.
    fn file(&mut self, seen: &mut BTreeSet<Text>) -> Result<FilePatch> {
        let start = *self;
        let mut header = HeaderParser::default();
        if let Some(names) = self.peek().and_then(|line| line.strip_prefix(b"diff --git ")) {
            header = HeaderParser::of_git(names);
            self.advance();
        }
        while header.read(self.peek().unwrap_or_default()).map_err(|problem| self.error(problem))? {
            self.advance();
        }
        let (has_effect, is_copy) = (header.has_effect(), header.is_copy);
        let body = self.body()?;
        let is_empty = |side: fn(&Hunk) -> &[u8]| matches!(&body, Body::Text(hunks) if matches!(&hunks[..], [only] if side(only).is_empty()));
        let named =
            header.into_sides([is_empty(|hunk| &hunk.before.text), is_empty(|hunk| &hunk.after.text)]);
        let NamedSides { sides: [before, after], prefixes, may_have_prefix } =
            named.map_err(|problem| start.error(problem))?;
        seen.extend(prefixes);
        let notes = self.notes();
        let file = FilePatch {
            before,
            after,
            is_copy,
            may_have_prefix,
            body,
            notes,
            is_reversed: false,
            line: start.line,
        };
        if has_effect || file.has_body() { Ok(file) } else { Err(self.error("a hunk should start here")) }
    }

    fn body(&mut self) -> Result<Body> {
        if self.is_at("Binary files ") {
            return Err(self.error(LACKS_BINARY));
        }
        if self.is_at("GIT binary patch") {
            self.advance();
            let after =
                self.binary_hunk()?.ok_or_else(|| self.error("\"literal\" or \"delta\" is missing"))?;
            return Ok(Body::Binary { after: Some(after), before: self.binary_hunk()? });
        }
        let mut hunks = Vec::new();
        while let Some(next) =
            Some(self.past(|line| matches!(line, [] | [b' ', ..]))).filter(|next| next.is_at("@@"))
        {
            *self = next;
            hunks.extend(self.hunk()?);
        }
        Ok(Body::Text(hunks))
    }

    fn binary_hunk(&mut self) -> Result<Option<BinaryHunk>> {
        let start = *self;
        let (kind, size): (fn(_) -> _, _) = match self.peek().and_then(|line| line.split_once_str(" ")) {
            Some((b"literal", size)) => (BinaryHunk::Literal, size),
            Some((b"delta", size)) => (BinaryHunk::Delta, size),
            _ => return Ok(None),
        };
        let size = size.to_str_lossy().parse().ok().filter(|size| *size <= MAX_FILE_BYTES);
        let size = size.ok_or_else(|| start.error("the size is malformed, or over 512 MiB"))?;
        self.advance();
        let mut deflated = Vec::new();
        while let Some(line) = self.peek().filter(|line| !line.is_empty()) {
            binary::decode_line(line, &mut deflated)
                .ok_or_else(|| self.error("the binary data is damaged"))?;
            self.advance();
        }
        self.advance();
        let content = binary::inflate(&deflated, size);
        Ok(Some(kind(content.ok_or_else(|| start.error("the binary data is damaged or cut short"))?)))
    }

    fn notes(&mut self) -> Notes {
        let mut notes = Notes::default();
        for (line, is_set) in notes.lines() {
            if self.peek() == Some(line) {
                *is_set = true;
                self.advance();
            }
        }
        notes
    }
}

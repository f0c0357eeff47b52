//! Reads a patch in git's format or the plain unified one. Text between the files is skipped, as git skips it. Pure.

use std::ops::Range;

use bstr::ByteSlice;

use super::binary;
use super::binary::{BinaryHunk, MAX_FILE_BYTES};
use super::file_patch::{Body, FilePatch, Hunk, Notes};
use super::header::{HeaderParser, Problem};
use super::lines::{parse_hunk_header, record_changed_line};
use crate::error::{Error, Result};
use crate::text::Text;

const QUOTED_BYTES: usize = 100;

pub fn parse(patch: &[u8]) -> Result<Vec<FilePatch>> {
    let patch = patch.strip_prefix("\u{feff}".as_bytes()).unwrap_or(patch);
    let start = PatchParser { rest: patch, line: 1 };
    let mut parser = start;
    let mut files: Vec<FilePatch> = Vec::new();
    while let Some(line) = parser.peek() {
        if line.starts_with(b"diff --git ") || parser.is_at_plain_header() {
            let file = parser.file()?;
            let unjoined = if let Some(last) = files.last_mut() { join(last, file) } else { Some(file) };
            files.extend(unjoined);
        } else if line.starts_with(b"@@ -") {
            return Err(parser.error("this hunk follows neither a file's header nor another hunk"));
        } else if line.starts_with(b"diff --cc ") || line.starts_with(b"diff --combined ") {
            return Err(parser.error("the combined diff of a merge cannot be applied"));
        } else {
            parser.advance();
        }
    }
    if files.is_empty() && !patch.trim_ascii().is_empty() {
        return Err(start.error("no file's header, such as \"diff --git\", follows"));
    }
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

#[derive(Clone, Copy)]
struct PatchParser<'a> {
    rest: &'a [u8],
    /// The number of the first line of `rest`.
    line: usize,
}

impl<'a> PatchParser<'a> {
    /// The next line, without its LF or CRLF.
    fn peek(&self) -> Option<&'a [u8]> {
        self.rest.lines().next()
    }

    /// Takes the next line, with its ending.
    fn advance(&mut self) -> &'a [u8] {
        let line = self.rest.lines_with_terminator().next().unwrap_or_default();
        self.rest = &self.rest[line.len()..];
        self.line += 1;
        line
    }

    fn is_at(&self, start: &str) -> bool {
        self.rest.starts_with(start.as_bytes())
    }

    fn is_at_plain_header(&self) -> bool {
        let mut lines = self.rest.lines();
        ["--- ", "+++ "].iter().all(|start| lines.next().is_some_and(|line| line.starts_with_str(start)))
    }

    fn error(&self, problem: Problem) -> Error {
        let shown = self
            .peek()
            .map_or("the end".into(), |line| Text::from(&line[..line.len().min(QUOTED_BYTES)]).to_string());
        Error::invalid(format!("Invalid `patch` at line {}, {shown}: {problem}.", self.line))
    }

    fn file(&mut self) -> Result<FilePatch> {
        let start = *self;
        let mut header = HeaderParser::default();
        if let Some(names) = self.peek().and_then(|line| line.strip_prefix(b"diff --git ")) {
            header = HeaderParser::of_git(names);
            self.advance();
        }
        while header.read(self.peek().unwrap_or_default()).map_err(|problem| self.error(problem))? {
            self.advance();
        }
        let has_effect = header.has_effect();
        let is_copy = header.is_copy;
        let [before, after] = header.into_sides().map_err(|problem| start.error(problem))?;
        let body = self.body()?;
        let notes = self.notes();
        let file = FilePatch { before, after, is_copy, body, notes, is_reversed: false, line: start.line };
        if has_effect || file.has_body() { Ok(file) } else { Err(self.error("a hunk should start here")) }
    }

    fn body(&mut self) -> Result<Body> {
        if self.is_at("Binary files ") {
            return Err(self.error("the patch lacks the content of this binary file"));
        }
        if self.is_at("GIT binary patch") {
            self.advance();
            let after =
                self.binary_hunk()?.ok_or_else(|| self.error("\"literal\" or \"delta\" is missing"))?;
            return Ok(Body::Binary { after: Some(after), before: self.binary_hunk()? });
        }
        let mut hunks = Vec::new();
        while self.is_at("@@") {
            hunks.push(self.hunk()?);
        }
        self.check_no_change_follows()?;
        Ok(Body::Text(hunks))
    }

    /// Refuses a changed line that no hunk's header counts. Git would skip it, and so apply only part of what was
    /// meant.
    fn check_no_change_follows(mut self) -> Result<()> {
        while matches!(self.peek(), Some([] | [b' ', ..])) {
            self.advance();
        }
        let is_signature = matches!(self.peek(), Some(b"-- " | b"--" | b"---"));
        if (self.is_at("+") || self.is_at("-")) && !is_signature && !self.is_at_plain_header() {
            return Err(self.error("no hunk's header counts this line"));
        }
        Ok(())
    }

    fn hunk(&mut self) -> Result<Hunk> {
        let start = *self;
        let ranges = parse_hunk_header(self.advance());
        let ranges = ranges.ok_or_else(|| start.error("the hunk's header is malformed"))?;
        let heading = start.peek().and_then(|line| line.split_once_str(" @@")).unwrap_or_default().1;
        let mut hunk = Hunk { heading: heading.trim_ascii().into(), ..Hunk::default() };
        hunk.before.start = ranges.before.start as usize;
        hunk.after.start = ranges.after.start as usize;
        let length = |range: &Range<u32>| range.end - range.start;
        let expected = [length(&ranges.before), length(&ranges.after)];
        let mut counts = [0, 0];
        while counts != expected {
            let at = *self;
            let (sides, text) = self.hunk_line()?;
            let earlier = counts;
            for (side, block) in [&mut hunk.before, &mut hunk.after].into_iter().enumerate() {
                if !sides[side] {
                    continue;
                }
                if counts[side] == expected[side] {
                    return Err(at.error("the hunk has more such lines than its header counts"));
                }
                if counts[side] > 0 && !block.text.ends_with(b"\n") {
                    return Err(at.error("this line follows the end of the file"));
                }
                block.text.extend_from_slice(text);
                counts[side] += 1;
            }
            if sides != [true, true] {
                record_changed_line(&mut hunk.changes, earlier, counts);
            }
        }
        if hunk.changes.is_empty() { Err(start.error("the hunk changes nothing")) } else { Ok(hunk) }
    }

    /// Whether the line is in the old file and in the new, and its text.
    fn hunk_line(&mut self) -> Result<([bool; 2], &'a [u8])> {
        let at = *self;
        let (sides, text) = match self.advance() {
            [b'-', text @ ..] => ([true, false], text),
            [b'+', text @ ..] => ([false, true], text),
            // Editors strip the space from an empty line of context.
            [b' ', text @ ..] | text @ (b"\n" | b"\r\n") => ([true, true], text),
            _ => return Err(at.error("the hunk has fewer lines than its header counts")),
        };
        match text.strip_suffix(b"\n") {
            None => Err(at.error("the line has no newline, so the patch may have been cut short")),
            Some(bare) if self.is_at("\\ ") && !bare.is_empty() => {
                self.advance();
                Ok((sides, bare))
            }
            Some(_) => Ok((sides, text)),
        }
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

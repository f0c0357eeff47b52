//! A position in a patch's lines. Pure.

use bstr::ByteSlice;

use super::header::Problem;
use crate::error::Error;
use crate::text::Text;

const QUOTED_BYTES: usize = 100;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub rest: &'a [u8],
    /// The number of the first line of `rest`.
    pub line: usize,
    /// Whether the line before `rest` ended in CRLF.
    pub follows_crlf: bool,
}

impl<'a> Reader<'a> {
    /// The next line, without its LF or CRLF.
    pub fn peek(&self) -> Option<&'a [u8]> {
        self.rest.lines().next()
    }

    /// Takes the next line, with its ending.
    pub fn advance(&mut self) -> &'a [u8] {
        let line = self.rest.lines_with_terminator().next().unwrap_or_default();
        self.rest = &self.rest[line.len()..];
        self.line += 1;
        self.follows_crlf = line.ends_with(b"\r\n");
        line
    }

    pub fn is_at(&self, start: &str) -> bool {
        self.rest.starts_with(start.as_bytes())
    }

    pub fn is_at_plain_header(&self) -> bool {
        let mut lines = self.rest.lines();
        ["--- ", "+++ "].iter().all(|start| lines.next().is_some_and(|line| line.starts_with_str(start)))
    }

    pub fn error(&self, problem: Problem) -> Error {
        let shown = self
            .peek()
            .map_or("the end".into(), |line| Text::from(&line[..line.len().min(QUOTED_BYTES)]).to_string());
        Error::invalid(format!("Invalid `patch` at line {}, {shown}: {problem}.", self.line))
    }

    /// The reader at the first line from here on that `is_skipped` does not accept.
    pub fn past(mut self, is_skipped: impl Fn(&[u8]) -> bool) -> Self {
        while self.peek().is_some_and(&is_skipped) {
            self.advance();
        }
        self
    }

    /// Whether the line adds or removes one, and is neither a file's header nor the start of a mail's signature.
    pub fn is_at_change(&self) -> bool {
        let mut lines = self.rest.lines();
        let is_signature = matches!(lines.next(), Some(b"-- " | b"--"))
            && lines.next().is_some_and(|next| next.first().is_some_and(u8::is_ascii_digit));
        (self.is_at("+") || self.is_at("-")) && !is_signature && !self.is_at_plain_header()
    }
}

//! Two versions of a file as line counts, and as a patch that `git apply` takes. Pure.

use std::io::Write;
use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

use super::state::State;
use crate::error::Result;
use crate::status::{LineCounts, quote};

const CONTEXT_LINES: u32 = 3;
/// Of both sides, between the first and the last change. A comparison in this process cannot be stopped, and its
/// time can grow with the square of this, so a longer one goes to git.
const MAX_LINES_IN_PROCESS: usize = 4000;
/// A larger file counts as binary.
pub const MAX_COMPARED_BYTES: u64 = 16 << 20;
/// Git looks this far for a NUL.
const BINARY_TEST_BYTES: usize = 8000;

#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub state: State,
    /// Empty if there is no file. `None` if it is too large to compare.
    pub bytes: Option<&'a [u8]>,
}

const NO_FILE: Side<'static> = Side { state: State::Absent, bytes: Some(b"") };

impl<'a> Side<'a> {
    fn text(self) -> Option<&'a [u8]> {
        self.bytes.filter(|bytes| !is_binary(bytes))
    }

    fn git_mode(self) -> Option<&'static str> {
        match self.state {
            State::Symlink { .. } => Some("120000"),
            State::File { mode, .. } if mode & 0o100 != 0 => Some("100755"),
            State::File { .. } | State::Lfs { .. } | State::Unknown => Some("100644"),
            State::Absent | State::Directory { .. } => None,
        }
    }
}

pub struct Comparison<'a> {
    before: Side<'a>,
    after: Side<'a>,
    /// `None` if either side is binary.
    lines: Option<(Vec<Hunk>, InternedInput<&'a [u8]>)>,
}

impl<'a> Comparison<'a> {
    /// `by_git` gets two texts that stand for the sides line by line, and gives the lines that differ.
    pub fn of(
        before: Side<'a>,
        after: Side<'a>,
        by_git: impl FnOnce(&[u8], &[u8]) -> Result<Vec<Hunk>>,
    ) -> Result<Self> {
        let Some((old, new)) = before.text().zip(after.text()) else {
            return Ok(Self { before, after, lines: None });
        };
        let input = InternedInput::new(old, new);
        let changes = if is_quick(&input.before, &input.after) {
            let mut diff = Diff::compute(Algorithm::Myers, &input);
            diff.postprocess_lines(&input);
            diff.hunks().collect()
        } else {
            by_git(&numbered(&input.before), &numbered(&input.after))?
        };
        Ok(Self { before, after, lines: Some((changes, input)) })
    }

    pub fn counts(&self) -> LineCounts {
        self.lines.as_ref().map_or(LineCounts::Binary, |(changes, _)| LineCounts::Text {
            added: changes.iter().map(|hunk| hunk.after.end - hunk.after.start).sum(),
            removed: changes.iter().map(|hunk| hunk.before.end - hunk.before.start).sum(),
        })
    }

    /// Empty if only permissions that git does not know of have changed.
    pub fn patch(&self, path: &[u8]) -> Vec<u8> {
        let Self { before, after, .. } = *self;
        let [old, new] = [b"a/", b"b/"].map(|prefix| quote(&[prefix, path].concat(), false));
        let modes = match (before.git_mode(), after.git_mode()) {
            (Some(from), Some(to)) if from == to => String::new(),
            (Some("120000"), Some(_)) | (Some(_), Some("120000")) => {
                return [Self::whole(before, NO_FILE).patch(path), Self::whole(NO_FILE, after).patch(path)]
                    .concat();
            }
            (Some(from), Some(to)) => format!("old mode {from}\nnew mode {to}\n"),
            (Some(from), None) => format!("deleted file mode {from}\n"),
            (None, to) => format!("new file mode {}\n", to.unwrap_or_default()),
        };
        let [from, to] = [(before, &old), (after, &new)]
            .map(|(side, name)| if side.git_mode().is_some() { name.as_slice() } else { b"/dev/null" });
        let body = match &self.lines {
            _ if before.state.content() == after.state.content() => Vec::new(),
            None => [b"Binary files ", from, b" and ", to, b" differ\n"].concat(),
            Some(_) if before.bytes == after.bytes => Vec::new(),
            Some((changes, input)) => [b"--- ", from, b"\n+++ ", to, b"\n", &hunks(changes, input)].concat(),
        };
        if modes.is_empty() && body.is_empty() {
            return Vec::new();
        }
        let [old_id, new_id] = [before, after]
            .map(|side| side.state.content().map_or("0".repeat(7), |id| format!("{:.7}", id.to_string())));
        let ids = if body.is_empty() { String::new() } else { format!("index {old_id}..{new_id}\n") };
        [b"diff --git ", old.as_slice(), b" ", &new, b"\n", modes.as_bytes(), ids.as_bytes(), &body].concat()
    }

    /// The addition or the deletion of a file.
    fn whole(before: Side<'a>, after: Side<'a>) -> Self {
        Self::of(before, after, |_, _| unreachable!("one side is empty")).expect("only git can fail")
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_TEST_BYTES)].contains(&0)
}

fn is_quick(before: &[Token], after: &[Token]) -> bool {
    let same = |(old, new): &(&Token, &Token)| old == new;
    let start = before.iter().zip(after).take_while(same).count();
    let end = before[start..].iter().rev().zip(after[start..].iter().rev()).take_while(same).count();
    let [old, new] = [before, after].map(|lines| lines.len() - start - end);
    old == 0 || new == 0 || old + new <= MAX_LINES_IN_PROCESS
}

/// Each line as a number, which no line-ending rule or encoding can change.
fn numbered(lines: &[Token]) -> Vec<u8> {
    let mut text = Vec::new();
    for line in lines {
        writeln!(text, "{:x}", line.0).expect("a vector takes every write");
    }
    text
}

/// The crate's own printer takes only UTF-8, and does not mark a missing last newline.
fn hunks(changes: &[Hunk], input: &InternedInput<&[u8]>) -> Vec<u8> {
    let lines = |out: &mut Vec<u8>, sign: u8, tokens: &[Token], range: Range<u32>| {
        for token in &tokens[range.start as usize..range.end as usize] {
            let line = input.interner[*token];
            out.push(sign);
            out.extend_from_slice(line);
            out.extend_from_slice(if line.ends_with(b"\n") {
                b""
            } else {
                b"\n\\ No newline at end of file\n"
            });
        }
    };
    let mut out = Vec::new();
    for group in
        changes.chunk_by(|earlier, later| later.before.start - earlier.before.end <= 2 * CONTEXT_LINES)
    {
        let (first, last) = (&group[0], &group[group.len() - 1]);
        let lead = first.before.start.min(CONTEXT_LINES);
        let tail =
            (last.before.end..).take(CONTEXT_LINES as usize).filter(|at| (*at as usize) < input.before.len());
        let tail = tail.last().map_or(0, |at| at + 1 - last.before.end);
        let before = position(first.before.start - lead..last.before.end + tail);
        let after = position(first.after.start - lead..last.after.end + tail);
        out.extend(format!("@@ -{before} +{after} @@\n").bytes());
        let mut shown = first.before.start - lead;
        for hunk in group {
            lines(&mut out, b' ', &input.before, shown..hunk.before.start);
            lines(&mut out, b'-', &input.before, hunk.before.clone());
            lines(&mut out, b'+', &input.after, hunk.after.clone());
            shown = hunk.before.end;
        }
        lines(&mut out, b' ', &input.before, shown..shown + tail);
    }
    out
}

fn position(lines: Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => (lines.start + 1).to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}

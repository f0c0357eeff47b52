//! Two versions of a file as line counts, and as a patch that `git apply` takes. Pure.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, Hunk, InternedInput, Token};

use super::state::State;
use crate::status::{LineCounts, quote};

const CONTEXT_LINES: u32 = 3;
/// Between the first and the last change. The comparison cannot be stopped, and past this it can take minutes.
const MAX_COMPARED_LINES: usize = 150_000;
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
        self.bytes.filter(|bytes| !bytes[..bytes.len().min(BINARY_TEST_BYTES)].contains(&0))
    }

    fn git_mode(self) -> Option<&'static str> {
        match self.state {
            State::Symlink { .. } => Some("120000"),
            State::File { mode, .. } if mode & 0o100 != 0 => Some("100755"),
            State::File { .. } | State::Unknown => Some("100644"),
            State::Absent | State::Directory { .. } => None,
        }
    }
}

fn compare<'a>(before: Side<'a>, after: Side<'a>) -> Option<(Diff, InternedInput<&'a [u8]>)> {
    let input = InternedInput::new(before.text()?, after.text()?);
    let same = |(old, new): &(&Token, &Token)| old == new;
    let start = input.before.iter().zip(&input.after).take_while(same).count();
    let end =
        input.before[start..].iter().rev().zip(input.after[start..].iter().rev()).take_while(same).count();
    if input.before.len().min(input.after.len()) - start - end > MAX_COMPARED_LINES {
        return None;
    }
    Some((Diff::compute(Algorithm::Myers, &input), input))
}

pub fn count(before: Side<'_>, after: Side<'_>) -> LineCounts {
    compare(before, after).map_or(LineCounts::Binary, |(diff, _)| LineCounts::Text {
        added: diff.count_additions(),
        removed: diff.count_removals(),
    })
}

/// Empty if only permissions that git does not know of have changed.
pub fn patch(path: &[u8], before: Side<'_>, after: Side<'_>) -> Vec<u8> {
    let [old, new] = [b"a/", b"b/"].map(|prefix| quote(&[prefix, path].concat(), false));
    let modes = match (before.git_mode(), after.git_mode()) {
        (Some(from), Some(to)) if from == to => String::new(),
        (Some("120000"), Some(_)) | (Some(_), Some("120000")) => {
            return [patch(path, before, NO_FILE), patch(path, NO_FILE, after)].concat();
        }
        (Some(from), Some(to)) => format!("old mode {from}\nnew mode {to}\n"),
        (Some(from), None) => format!("deleted file mode {from}\n"),
        (None, to) => format!("new file mode {}\n", to.unwrap_or_default()),
    };
    let [from, to] = [(before, &old), (after, &new)]
        .map(|(side, name)| if side.git_mode().is_some() { name.as_slice() } else { b"/dev/null" });
    let body = match compare(before, after) {
        _ if before.state.content() == after.state.content() => Vec::new(),
        None => [b"Binary files ", from, b" and ", to, b" differ\n"].concat(),
        Some(_) if before.bytes == after.bytes => Vec::new(),
        Some((diff, input)) => [b"--- ", from, b"\n+++ ", to, b"\n", &hunks(diff, &input)].concat(),
    };
    if modes.is_empty() && body.is_empty() {
        return Vec::new();
    }
    let [old_id, new_id] = [before, after]
        .map(|side| side.state.content().map_or("0".repeat(7), |id| format!("{:.7}", id.to_string())));
    let ids = if body.is_empty() { String::new() } else { format!("index {old_id}..{new_id}\n") };
    [b"diff --git ", old.as_slice(), b" ", &new, b"\n", modes.as_bytes(), ids.as_bytes(), &body].concat()
}

/// The crate's own printer takes only UTF-8, and does not mark a missing last newline.
fn hunks(mut diff: Diff, input: &InternedInput<&[u8]>) -> Vec<u8> {
    diff.postprocess_lines(input);
    let changes: Vec<Hunk> = diff.hunks().collect();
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

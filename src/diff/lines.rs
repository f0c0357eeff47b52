//! Which lines differ between two texts. Blocks.

use bstr::ByteSlice;
use imara_diff::{Algorithm, Diff, InternedInput};

use super::line_count::count_lines;
use crate::call::Call;
use crate::error::Result;
use crate::git::Repo;
use crate::patch::LineChange;
use crate::status::LineCounts;

/// Git looks this far for a NUL.
const BINARY_TEST_BYTES: usize = 8000;

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_TEST_BYTES)].contains(&0)
}

/// The runs of lines that differ. They add and remove as many lines as git's would.
///
/// An in-process diff cannot be cancelled, so git does the work unless `count_lines` has found the edit short.
pub fn changed_lines(before: &[u8], after: &[u8], repo: &Repo, call: &Call) -> Result<Vec<LineChange>> {
    let in_process = count_lines(before, after).and_then(|counts| {
        if before.is_empty() != after.is_empty()
            && let LineCounts::Text { added, removed } = counts
        {
            return Some(vec![LineChange { before: 0..removed, after: 0..added }]);
        }
        let input = InternedInput::new(before, after);
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_lines(&input);
        let changes: Vec<_> = diff.hunks().collect();
        (counts_of(&changes) == counts).then_some(changes)
    });
    in_process.map_or_else(|| repo.changed_lines(before, after, call), Ok)
}

pub fn counts_of(changes: &[LineChange]) -> LineCounts {
    LineCounts::Text {
        added: changes.iter().map(|change| change.after.end - change.after.start).sum(),
        removed: changes.iter().map(|change| change.before.end - change.before.start).sum(),
    }
}

pub fn without_whitespace(line: &[u8]) -> impl Iterator<Item = u8> {
    line.iter().copied().filter(|byte| !byte.is_ascii_whitespace())
}

/// The two texts with the whitespace removed from each line, so that lines that differ only in whitespace are equal.
pub fn stripped(texts: [&[u8]; 2]) -> [Vec<u8>; 2] {
    let [old, new] = texts.map(|text| {
        let lines = text.lines_with_terminator();
        lines.flat_map(|line| without_whitespace(line).chain([b'\n'])).collect::<Vec<_>>()
    });
    // A last line without a newline can be context only if it ends both files, so it is made to match no other.
    let lacks_newline = texts.map(|text| !text.is_empty() && !text.ends_with(b"\n"));
    let ends_alike = old.lines().next_back() == new.lines().next_back();
    [(old, lacks_newline[0]), (new, lacks_newline[1])].map(|(mut stripped, lacks_it)| {
        if lacks_it || (ends_alike && lacks_newline.contains(&true)) {
            stripped.insert(stripped.len() - 1, b' ');
        }
        stripped
    })
}

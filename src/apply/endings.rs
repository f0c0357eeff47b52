//! Applies hunks whose author did not see the file's line endings, its BOM, or that it lacks a last newline. The file
//! keeps all three. Pure.

use bstr::ByteSlice;

use super::hunks::{Placement, edits_in_order};
use crate::call::Call;
use crate::diff::splice;
use crate::error::Result;
use crate::patch::Hunk;

pub const BOM: &[u8] = "\u{feff}".as_bytes();

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(BOM).unwrap_or(text)
}

fn has_open_end(text: &[u8]) -> bool {
    text.last().is_some_and(|last| *last != b'\n')
}

/// A patch that was saved with CRLF has a CR at the end of a line that has no newline, too.
fn plain(text: &[u8]) -> Vec<u8> {
    without_bom(text.strip_suffix(b"\r").unwrap_or(text)).replace("\r\n", "\n")
}

/// Whether the hunks' own lines differ in their endings or their BOM, and so mean them.
pub fn are_meant(hunks: &[Hunk]) -> bool {
    let lines = hunks
        .iter()
        .flat_map(|hunk| [&hunk.before.text, &hunk.after.text])
        .flat_map(|text| text.lines_with_terminator());
    let mut endings = lines.filter(|line| line.ends_with(b"\n")).map(|line| line.ends_with(b"\r\n"));
    let is_mixed = endings.next().is_some_and(|first| endings.any(|other| other != first));
    let changes_only_those = |hunk: &Hunk| plain(&hunk.before.text) == plain(&hunk.after.text);
    is_mixed
        || hunks.iter().any(|hunk| {
            hunk.before.text.starts_with(BOM) != hunk.after.text.starts_with(BOM) || changes_only_those(hunk)
        })
}

/// `None` unless each hunk fits in exactly one place. Only a hunk that fits as it is may go by its line number.
pub fn patch_keeping_endings(
    hunks: &[Hunk],
    text: &[u8],
    trusts_numbers: bool,
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let mut plain_hunks: Vec<_> = hunks.iter().cloned().map(Hunk::without_blank_tail).collect();
    for side in plain_hunks.iter_mut().flat_map(|hunk| [&mut hunk.before, &mut hunk.after]) {
        side.text = plain(&side.text);
    }
    let is_crlf = |line: &[u8]| line.ends_with(b"\r\n");
    let mut body = without_bom(text).to_vec();
    let bom = &text[..text.len() - body.len()];
    let closes_end = has_open_end(&body) && !hunks.iter().any(|hunk| has_open_end(&hunk.before.text));
    if closes_end {
        let last_ended = body.lines_with_terminator().nth_back(1);
        body.extend_from_slice(if last_ended.is_some_and(is_crlf) { b"\r\n" } else { b"\n" });
    }
    let plain_text = body.replace("\r\n", "\n");
    let trusts_numbers = trusts_numbers && plain_text == text && plain_hunks == hunks;
    let starts = Placement::new(&plain_hunks, &plain_text, false).starts_by_context(trusts_numbers, call)?;
    let Some(edits) = starts.and_then(|starts| edits_in_order(&plain_hunks, &starts)) else {
        return Ok(None);
    };

    // A new line ends as the one that it replaces, or else as the one above it.
    let lines: Vec<_> = body.lines_with_terminator().collect();
    let with_endings = edits.into_iter().map(|(removed, added)| {
        let up_to = (removed.start + usize::from(!removed.is_empty())).max(1);
        let model = lines[..up_to.min(lines.len())].iter().rfind(|line| line.ends_with(b"\n"));
        (removed, if model.is_some_and(|line| is_crlf(line)) { added.replace("\n", "\r\n") } else { added })
    });
    Ok(splice(lines.iter().copied(), with_endings).map(|patched| {
        let reopened = patched.strip_suffix(b"\r\n").or(patched.strip_suffix(b"\n")).filter(|_| closes_end);
        [bom, reopened.unwrap_or(&patched)].concat()
    }))
}

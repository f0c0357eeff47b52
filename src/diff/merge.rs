//! Combines two sets of changes to one text. Blocks.

use std::ops::Range;

use bstr::ByteSlice;

use super::lines::changed_lines;
use crate::call::Call;
use crate::error::Result;
use crate::git::Repo;
use crate::patch::{LineChange, positions};

/// How to treat two changes with no unchanged line between them. Git calls them a conflict.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touching {
    Conflict,
    Merge,
}

/// The text with the changes of both sides to `base`. `None` if they conflict.
pub fn merge(
    base: &[u8],
    [ours, theirs]: [&[u8]; 2],
    touching: Touching,
    repo: &Repo,
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let our_changes = changed_lines(base, ours, repo, call)?;
    let their_changes = changed_lines(base, theirs, repo, call)?;
    Ok(combine([ours, theirs], [&our_changes, &their_changes], touching))
}

fn combine(texts: [&[u8]; 2], changes: [&[LineChange]; 2], touching: Touching) -> Option<Vec<u8>> {
    let [our_lines, their_lines] = texts.map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    let mut ours = changes[0].iter().peekable();
    let mut previous = None;
    let mut edits = Vec::new();
    for theirs in changes[1] {
        let range = &theirs.before;
        while let Some(earlier) = ours.next_if(|ours| ours.before.end <= range.start && ours.before != *range)
        {
            previous = Some(earlier);
        }
        let added = &their_lines[positions(&theirs.after)];
        let added_by = |ours: &LineChange| &our_lines[positions(&ours.after)];
        let next = ours.peek().copied();
        match next.filter(|next| next.before.start < range.end || next.before == *range) {
            Some(same) if same.before == *range && added_by(same) == added => continue,
            Some(_) => return None,
            None => {}
        }
        // An adjacent change of ours may already contain their added lines, which merging would then add twice.
        let above =
            previous.filter(|above| above.before.end == range.start).map(|it| added_by(it).ends_with(added));
        let below =
            next.filter(|below| below.before.start == range.end).map(|it| added_by(it).starts_with(added));
        let conflicts = |holds_it: bool| touching == Touching::Conflict || (holds_it && !added.is_empty());
        if above.into_iter().chain(below).any(conflicts) {
            return None;
        }
        let start = previous.map_or(range.start, |above| above.after.end + (range.start - above.before.end));
        edits.push((positions(&(start..start + (range.end - range.start))), added.concat()));
    }
    splice(&our_lines, edits)
}

/// The `lines`, with each range replaced. `None` if the ranges overlap, or a line would follow one without a newline.
pub fn splice(lines: &[&[u8]], edits: impl IntoIterator<Item = (Range<usize>, Vec<u8>)>) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let mut done = 0;
    for (range, replacement) in edits.into_iter().chain([(lines.len()..lines.len(), Vec::new())]) {
        for piece in lines.get(done..range.start)?.iter().copied().chain([&*replacement]) {
            (piece.is_empty() || text.last().is_none_or(|last| *last == b'\n')).then_some(())?;
            text.extend_from_slice(piece);
        }
        done = range.end;
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use imara_diff::{Algorithm, Diff, InternedInput};

    use super::*;

    /// Each letter is a line.
    fn merged(base: &str, sides: [&str; 2], touching: Touching) -> Option<String> {
        let text = |letters: &str| letters.chars().flat_map(|letter| [letter, '\n']).collect::<String>();
        let sides = sides.map(text);
        let changes = sides.each_ref().map(|side| {
            Diff::compute(Algorithm::Myers, &InternedInput::new(&*text(base), side))
                .hunks()
                .collect::<Vec<_>>()
        });
        let merged = combine(sides.each_ref().map(String::as_bytes), [&changes[0], &changes[1]], touching)?;
        Some(merged.to_str_lossy().replace('\n', ""))
    }

    #[test]
    fn changes_merge_unless_they_overlap() {
        for (sides, apart, touching) in [
            (["Xabcd", "abcY"], Some("XabcY"), Some("XabcY")),
            (["aXcd", "aXcY"], Some("aXcY"), Some("aXcY")),
            (["aXcd", "abYd"], None, Some("aXYd")),
            (["abXd", "abYcd"], None, Some("abYXd")),
            (["aXcd", "aYcd"], None, None),
            (["abXcd", "abYcd"], None, None),
            (["aXYcd", "abYcd"], None, None),
            (["ad", "abYcd"], None, None),
        ] {
            assert_eq!(merged("abcd", sides, Touching::Conflict).as_deref(), apart, "{sides:?}");
            assert_eq!(merged("abcd", sides, Touching::Merge).as_deref(), touching, "{sides:?}");
        }
    }
}

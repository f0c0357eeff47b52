//! Combines two sets of changes to one text. Pure.

use std::ops::Range;

use bstr::ByteSlice;

use super::lines::changed_lines;
use crate::call::Call;
use crate::error::Result;
use crate::patch::{LineChange, Lines, check_memory, positions};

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
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let our_changes = changed_lines(base, ours, call)?;
    let their_changes = changed_lines(base, theirs, call)?;
    let lines = [Lines::new(ours)?, Lines::new(theirs)?];
    check_memory(2 * (ours.len() + theirs.len()) + 64 * their_changes.len())?;
    Ok(combine(&lines, [&our_changes, &their_changes], touching))
}

fn combine(
    [our_lines, their_lines]: &[Lines<'_>; 2],
    changes: [&[LineChange]; 2],
    touching: Touching,
) -> Option<Vec<u8>> {
    let mut ours = changes[0].iter().peekable();
    let mut previous = None;
    let mut edits = Vec::new();
    for theirs in changes[1] {
        let range = &theirs.before;
        while let Some(earlier) = ours.next_if(|ours| ours.before.end <= range.start && ours.before != *range)
        {
            previous = Some(earlier);
        }
        let added = their_lines.text_of(positions(&theirs.after));
        let added_by = |ours: &LineChange| our_lines.text_of(positions(&ours.after));
        let next = ours.peek().copied();
        match next.filter(|next| next.before.start < range.end || next.before == *range) {
            Some(same) if same.before == *range && added_by(same) == added => continue,
            Some(_) => return None,
            None => {}
        }
        // An adjacent change of ours may already contain their added lines, which merging would then add twice.
        let ours_added = |ours| added_by(ours).lines_with_terminator();
        let theirs_added = || added.lines_with_terminator();
        let count = theirs.after.len();
        let above = previous.filter(|above| above.before.end == range.start);
        let above = above.map(|it| ours_added(it).rev().take(count).eq(theirs_added().rev()));
        let below = next.filter(|below| below.before.start == range.end);
        let below = below.map(|it| ours_added(it).take(count).eq(theirs_added()));
        let conflicts = |holds_it: bool| touching == Touching::Conflict || (holds_it && !added.is_empty());
        if above.into_iter().chain(below).any(conflicts) {
            return None;
        }
        let start = previous.map_or(range.start, |above| above.after.end + (range.start - above.before.end));
        edits.push((positions(&(start..start + (range.end - range.start))), added));
    }
    splice((0..our_lines.count()).map(|at| our_lines.line(at)), edits)
}

/// The `lines`, with each range replaced. `None` if the ranges overlap, or a line would follow one without a newline.
pub fn splice<'a>(
    mut lines: impl Iterator<Item = &'a [u8]>,
    edits: impl IntoIterator<Item = (Range<usize>, impl AsRef<[u8]>)>,
) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    let mut append = |piece: &[u8]| {
        (piece.is_empty() || text.last().is_none_or(|last| *last == b'\n'))
            .then(|| text.extend_from_slice(piece))
    };
    let mut done = 0;
    for (range, replacement) in edits {
        (0..range.start.checked_sub(done)?).try_for_each(|_| append(lines.next()?))?;
        append(replacement.as_ref())?;
        done = range.end;
        range.into_iter().try_for_each(|_| lines.next().map(drop))?;
    }
    lines.try_for_each(append)?;
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a line.
    fn merged(base: &str, sides: [&str; 2], touching: Touching) -> Option<String> {
        let text = |letters: &str| letters.chars().flat_map(|letter| [letter, '\n']).collect::<String>();
        let sides = sides.map(text);
        let call = crate::call::Scope::host().unwrap().call();
        let merged =
            merge(text(base).as_bytes(), sides.each_ref().map(String::as_bytes), touching, &call).unwrap()?;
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

//! Which lines differ between two texts, with git's counts and in git's places. Pure.

use bstr::ByteSlice;

use super::matching::Trimmed;
use super::sliding::slide;
use crate::call::Call;
use crate::error::Result;
use crate::patch::{LineChange, Lines, Pace, line_count, narrow, try_filled, try_with_capacity};
use crate::status::LineCounts;

/// Git looks this far for a NUL.
const BINARY_TEST_BYTES: usize = 8000;

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(BINARY_TEST_BYTES)].contains(&0)
}

pub fn count_lines(texts: [&[u8]; 2], call: &Call) -> Result<LineCounts> {
    let trimmed = Trimmed::new(texts);
    let [removed, added] = if trimmed.middles.iter().any(|middle| middle.is_empty()) {
        trimmed.middles.map(line_count)
    } else {
        trimmed.changed(&mut Pace::new(call))?.map(|lines| lines.into_iter().map(usize::from).sum())
    };
    Ok(LineCounts::Text { added: narrow(added), removed: narrow(removed) })
}

/// The runs of lines that differ.
pub fn changed_lines(before: &[u8], after: &[u8], call: &Call) -> Result<Vec<LineChange>> {
    changes_between([before, after], None, call)
}

/// As `changed_lines`. If the texts are `stripped`, the `originals` have the indentation that places the runs.
pub(super) fn changes_between(
    texts: [&[u8]; 2],
    originals: Option<[&[u8]; 2]>,
    call: &Call,
) -> Result<Vec<LineChange>> {
    let pace = &mut Pace::new(call);
    let lines = [Lines::new(texts[0])?, Lines::new(texts[1])?];
    let trimmed = Trimmed::new(texts);
    let head = line_count(trimmed.head);
    let [mut removed, mut added] =
        [try_filled(false, lines[0].count())?, try_filled(false, lines[1].count())?];
    for (all, middle) in [&mut removed, &mut added].into_iter().zip(trimmed.changed(pace)?) {
        all[head..head + middle.len()].copy_from_slice(&middle);
    }
    let mut slide_side = |side: usize, changed: &mut [bool], other: &[bool]| {
        let original = originals.map(|texts| Lines::new(texts[side])).transpose()?;
        slide([&lines[side], original.as_ref().unwrap_or(&lines[side])], changed, other, pace)
    };
    slide_side(0, &mut removed, &added)?;
    slide_side(1, &mut added, &removed)?;

    let [old_runs, new_runs] = [&removed, &added].map(|changed| changed.split(|is_changed| !is_changed));
    let mut changes = Vec::new();
    let mut starts = [0, 0];
    for (old, new) in old_runs.zip(new_runs) {
        let ends = [starts[0] + narrow(old.len()), starts[1] + narrow(new.len())];
        if ends != starts {
            changes.try_reserve(1)?;
            changes.push(LineChange { before: starts[0]..ends[0], after: starts[1]..ends[1] });
        }
        starts = ends.map(|end| end + 1);
    }
    Ok(changes)
}

pub fn counts_of(changes: &[LineChange]) -> LineCounts {
    LineCounts::Text {
        added: changes.iter().map(|change| change.after.end - change.after.start).sum(),
        removed: changes.iter().map(|change| change.before.end - change.before.start).sum(),
    }
}

/// To git, a form feed is no whitespace.
pub fn without_whitespace(line: &[u8]) -> impl Iterator<Item = u8> {
    line.iter().copied().filter(|byte| !matches!(byte, b' ' | b'\t' | b'\r' | b'\n'))
}

/// The two texts with the whitespace removed from each line, so that lines that differ only in whitespace are equal.
pub fn stripped(texts: [&[u8]; 2], call: &Call) -> Result<[Vec<u8>; 2]> {
    let mut pace = Pace::new(call);
    let mut strip = |text: &[u8]| {
        let mut stripped = try_with_capacity(text.len() + 2)?;
        for line in text.lines_with_terminator() {
            pace.step(line.len())?;
            stripped.extend(without_whitespace(line).chain([b'\n']));
        }
        Result::Ok(stripped)
    };
    let [old, new] = [strip(texts[0])?, strip(texts[1])?];
    // A last line without a newline can be context only if it ends both files, so it is made to match no other.
    let lacks_newline = texts.map(|text| !text.is_empty() && !text.ends_with(b"\n"));
    let ends_alike = old.lines().next_back() == new.lines().next_back();
    Ok([(old, lacks_newline[0]), (new, lacks_newline[1])].map(|(mut stripped, lacks_it)| {
        if lacks_it || (ends_alike && lacks_newline.contains(&true)) {
            stripped.insert(stripped.len() - 1, b' ');
        }
        stripped
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::call::Scope;
    use crate::diff::splice;
    use crate::error::Code;
    use crate::patch::positions;

    fn call() -> Call {
        Scope::host().unwrap().call()
    }

    #[test]
    fn a_run_that_could_stand_in_several_places_stands_where_git_shows_it() {
        // Each "|" ends a line.
        for (case, before, after, expected) in [
            ("lowest", "a|a|", "a|a|a|", vec![(2..2, 2..3)]),
            ("opposite a removal", "x|a|a|", "a|a|a|", vec![(0..1, 0..1)]),
            ("a whole block", "if| b|", "if| a|if| b|", vec![(0..0, 0..2)]),
            ("no last newline", "a|b|", "a|b", vec![(1..2, 1..2)]),
            ("a common end inside a line", "ab|c|", "b|c|", vec![(0..1, 0..1)]),
            ("equal", "a|b", "a|b", vec![]),
        ] {
            let [before, after] = [before, after].map(|text| text.replace('|', "\n"));
            let changes = changed_lines(before.as_bytes(), after.as_bytes(), &call()).unwrap();
            assert_eq!(
                changes.into_iter().map(|it| (it.before, it.after)).collect::<Vec<_>>(),
                expected,
                "{case}"
            );
        }
    }

    #[test]
    fn a_search_stops_once_its_call_has() {
        let call = call();
        call.scope().close();
        let text = |step: usize| {
            (0..3000).flat_map(|at| [b"abcdefg"[at * at / step % 7], b'\n']).collect::<Vec<_>>()
        };
        assert_eq!(count_lines([&text(3), &text(11)], &call).unwrap_err().code, Code::Closed);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_changes_turn_one_text_into_the_other(before in "[ab \n\n]{0,60}", after in "[ab \n\n]{0,60}") {
            let texts @ [before, after] = [before.as_bytes(), after.as_bytes()];
            let changes = changed_lines(before, after, &call()).unwrap();
            prop_assert_eq!(counts_of(&changes), count_lines(texts, &call()).unwrap());
            let new = Lines::new(after).unwrap();
            let edits = changes.iter().map(|it| (positions(&it.before), new.text_of(positions(&it.after))));
            prop_assert_eq!(splice(before.lines_with_terminator(), edits), Some(after.to_vec()));
        }
    }
}

//! Counts the lines added and removed between two texts, where the counts are sure to be git's. Pure.
//!
//! Git finds a shortest edit, with two exceptions. It first discards frequent lines that stand among unmatched ones,
//! and so does this code. It also uses heuristics once the edit is long, and there this code returns `None`.

use bstr::ByteSlice;
use foldhash::HashMap;

use crate::status::LineCounts;

/// Git searches from both ends, and starts to guess after 256 steps from each.
const MAX_EDITS: usize = 500;
/// How far git looks to each side of a common line.
const WINDOW: usize = 100;

/// How often a line occurs in the other text.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Matches {
    None,
    Few,
    Many,
}

/// `None` if only git can tell.
pub fn count_lines(before: &[u8], after: &[u8]) -> Option<LineCounts> {
    if before.is_empty() || after.is_empty() {
        let [removed, added] =
            [before, after].map(|text| u32::try_from(text.lines_with_terminator().count()).ok());
        return Some(LineCounts::Text { added: added?, removed: removed? });
    }
    let [old, new] = [before, after].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
    let same = |(left, right): &(&&[u8], &&[u8])| left == right;
    let start = old.iter().zip(&new).take_while(same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(same).count();
    let [old_middle, new_middle] = [&old, &new].map(|lines| &lines[start..lines.len() - end]);

    let kept = if old_middle.is_empty() || new_middle.is_empty() {
        0
    } else {
        let [left, right] =
            [comparable(old_middle, old.len(), &new), comparable(new_middle, new.len(), &old)];
        (left.len() + right.len() - edit_distance(&left, &right)?) / 2
    };
    let [removed, added] = [old_middle, new_middle].map(|lines| u32::try_from(lines.len() - kept).ok());
    Some(LineCounts::Text { added: added?, removed: removed? })
}

/// The `lines` that git would try to match with `other`. They are the differing part of a text of `total` lines.
fn comparable<'a>(lines: &[&'a [u8]], total: usize, other: &[&[u8]]) -> Vec<&'a [u8]> {
    let mut occurrences: HashMap<&[u8], usize> = lines.iter().map(|line| (*line, 0)).collect();
    for line in other {
        if let Some(count) = occurrences.get_mut(line) {
            *count += 1;
        }
    }
    // Git's threshold for a frequent line: the power of two just above the square root of the line count.
    let many = (2_usize << (total.ilog2() / 2)).min(1024);
    let classify = |line: &&[u8]| match occurrences[line] {
        0 => Matches::None,
        count if count < many => Matches::Few,
        _ => Matches::Many,
    };
    let matches: Vec<_> = lines.iter().map(classify).collect();
    let is_comparable = |at: &usize| match matches[*at] {
        Matches::Many => !stands_among_new_lines(&matches, *at),
        other => other == Matches::Few,
    };
    (0..lines.len()).filter(is_comparable).map(|at| lines[at]).collect()
}

fn stands_among_new_lines(matches: &[Matches], at: usize) -> bool {
    /// Counts the unmatched and the frequent lines on one side, up to the first that is neither. The line itself is
    /// frequent.
    fn tally<'a>(side: impl Iterator<Item = &'a Matches>) -> (usize, usize) {
        side.take(WINDOW).take_while(|line| **line != Matches::Few).fold((0, 1), |(new, common), line| {
            if *line == Matches::None { (new + 1, common) } else { (new, common + 1) }
        })
    }
    let (new_above, common_above) = tally(matches[..at].iter().rev());
    let (new_below, common_below) = tally(matches[at + 1..].iter());
    new_above > 0 && new_below > 0 && 3 * (common_above + common_below) < new_above + new_below
}

/// The fewest insertions and deletions that turn one into the other, by Myers's method. `None` if over `MAX_EDITS`.
fn edit_distance(left: &[&[u8]], right: &[&[u8]]) -> Option<usize> {
    (left.len().abs_diff(right.len()) <= MAX_EDITS).then_some(())?;
    // `furthest` holds, for each diagonal, how far into `left` the edits so far reach. Diagonal `middle` is where x
    // equals y.
    let middle = MAX_EDITS + 1;
    let mut furthest = vec![0; 2 * middle + 1];
    (0..=MAX_EDITS).find(|edits| {
        (middle - edits..=middle + edits).step_by(2).any(|diagonal| {
            let below = furthest[diagonal - 1];
            let above = furthest[diagonal + 1];
            let inserts = diagonal == middle - edits || (diagonal != middle + edits && below < above);
            let mut x = if inserts { above } else { below + 1 };
            while left.get(x).is_some_and(|line| right.get(x + middle - diagonal) == Some(line)) {
                x += 1;
            }
            furthest[diagonal] = x;
            x >= left.len() && x + middle - diagonal >= right.len()
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(before: &str, after: &str) -> Option<(u32, u32)> {
        match count_lines(before.replace(' ', "\n").as_bytes(), after.replace(' ', "\n").as_bytes())? {
            LineCounts::Text { added, removed } => Some((added, removed)),
            LineCounts::Binary => unreachable!(),
        }
    }

    #[test]
    fn the_shortest_edit_is_counted() {
        for (before, after, expected) in [
            ("", "a b ", (2, 0)),
            ("a b ", "a b", (1, 1)),
            ("a b c a b b a ", "c b a b a c ", (2, 3)),
            ("a a a ", "a a ", (0, 1)),
        ] {
            assert_eq!(counts(before, after), Some(expected), "{before}");
        }
    }

    #[test]
    fn an_edit_so_long_that_git_would_guess_is_left_to_git() {
        let lines = |numbers: &mut dyn Iterator<Item = u32>| {
            numbers.map(|number| number.to_string() + " ").collect::<String>()
        };
        assert_eq!(counts(&lines(&mut (0..400)), &lines(&mut (0..400).rev())), None);
        assert_eq!(counts(&lines(&mut (0..4000)), &lines(&mut (4000..9000))), Some((5000, 4000)));
    }
}

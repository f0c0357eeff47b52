//! Finds where each hunk belongs in a text, and makes its changes there.

use bstr::ByteSlice;

use crate::call::Call;
use crate::diff::{splice, without_whitespace};
use crate::error::Result;
use crate::patch::{FilePatch, Hunk, HunkSide, LineChange, positions};

/// What is known of where the hunks belong.
#[derive(Clone, Copy)]
pub enum PositionHint<'a> {
    /// Only their line numbers, which other edits may have outdated.
    LineNumbers,
    /// How the text differs from the file that the patch was made from.
    ChangesSinceOriginal(&'a [LineChange]),
    /// The exact position of each hunk.
    Exact(&'a [usize]),
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// The hunk's side of the file that the patch was made from.
fn original_block<'a>(hunk: &'a Hunk, patch: &FilePatch) -> &'a HunkSide {
    if patch.is_reversed { &hunk.after } else { &hunk.before }
}

/// Whether each hunk's original lines are in `text`, exactly where it says.
pub fn were_made_from(patch: &FilePatch, hunks: &[Hunk], text: &[u8]) -> bool {
    let lines = lines_of(text);
    let is_there = |block: &HunkSide| {
        lines.get(block.start..).is_some_and(|rest| rest.starts_with(&lines_of(&block.text)))
    };
    hunks.iter().all(|hunk| is_there(original_block(hunk, patch)))
}

/// The text with every hunk applied. `None` if a hunk fits nowhere.
pub fn apply(
    patch: &FilePatch,
    hunks: &[Hunk],
    text: &[u8],
    hint: PositionHint<'_>,
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let lines = lines_of(text);
    let mut edits = Vec::new();
    let mut done = 0_usize;
    // How far the last hunk was from its line number.
    let mut drift = 0;
    let reach = match hint {
        PositionHint::LineNumbers => lines.len(),
        PositionHint::Exact(_) => 0,
        // The diff may have paired the two texts' lines otherwise, but not by more lines than its changes cover.
        PositionHint::ChangesSinceOriginal(changes) => {
            changes.iter().map(|it| it.before.len() + it.after.len()).sum()
        }
    };
    for (number, hunk) in hunks.iter().enumerate() {
        let search = HunkSearch::new(hunk, &lines, patch.notes.ignores_whitespace);
        let earliest = done.saturating_sub(search.context[0]);
        let expected = match hint {
            PositionHint::LineNumbers => hunk.before.start.saturating_add_signed(drift),
            PositionHint::Exact(starts) => starts[number],
            PositionHint::ChangesSinceOriginal(changes) => {
                position_now(original_block(hunk, patch).start, changes)
            }
        };
        let is_allowed = |position: usize| match hint {
            _ if position < earliest => false,
            PositionHint::ChangesSinceOriginal(changes) if !patch.is_reversed => {
                has_own_lines_at(position, hunk, changes)
            }
            _ => true,
        };
        let Some(position) = search.nearest(expected.min(lines.len()), reach, is_allowed, call)? else {
            return Ok(None);
        };
        drift = position.cast_signed() - hunk.before.start.cast_signed();
        for change in &hunk.changes {
            let removed = positions(&change.before);
            done = position + removed.end;
            edits.push((position + removed.start..done, search.after[positions(&change.after)].concat()));
        }
    }
    Ok(splice(&lines, edits))
}

/// How many changes lie wholly above a position of the original.
fn count_above(position: usize, changes: &[LineChange]) -> usize {
    changes.partition_point(|change| {
        (change.before.start as usize) < position && change.before.end as usize <= position
    })
}

fn position_now(position: usize, changes: &[LineChange]) -> usize {
    let above = changes[..count_above(position, changes)].last();
    above.map_or(position, |above| position - above.before.end as usize + above.after.end as usize)
}

/// Whether the lines at `position` are those that the hunk was made from, or new ones to which they may have moved.
/// Any other lines that match only look alike.
fn has_own_lines_at(position: usize, hunk: &Hunk, changes: &[LineChange]) -> bool {
    let edited = positions(&hunk.changes[0].before);
    let original = hunk.before.start + edited.start;
    let now = position + edited.start;
    let below = &changes[count_above(original, changes)..];
    let is_intact = below.first().is_none_or(|next| next.before.start as usize >= original + edited.len());
    let is_after_insertion = |next: &LineChange| {
        next.before.is_empty() && next.before.start as usize == original && next.after.end as usize == now
    };
    let holder = changes.get(changes.partition_point(|change| change.after.end as usize <= now));
    (is_intact && now == position_now(original, changes))
        || below.first().is_some_and(is_after_insertion)
        || holder.is_some_and(|change| positions(&change.after).contains(&now))
}

struct HunkSearch<'a> {
    hunk: &'a Hunk,
    lines: &'a [&'a [u8]],
    before: Vec<&'a [u8]>,
    after: Vec<&'a [u8]>,
    /// The lines of context before the first change and after the last.
    context: [usize; 2],
    ignores_whitespace: bool,
}

impl<'a> HunkSearch<'a> {
    fn new(hunk: &'a Hunk, lines: &'a [&'a [u8]], ignores_whitespace: bool) -> Self {
        Self {
            hunk,
            lines,
            before: lines_of(&hunk.before.text),
            after: lines_of(&hunk.after.text),
            context: hunk.context(),
            ignores_whitespace,
        }
    }

    /// The match nearest to `expected`. `None` if there is none, or if the hunk's result is nearer: it has
    /// then been applied already, and the match only looks alike.
    fn nearest(
        &self,
        expected: usize,
        reach: usize,
        is_allowed: impl Fn(usize) -> bool,
        call: &Call,
    ) -> Result<Option<usize>> {
        // The other hunks of the file shift this one towards its position on the other side.
        let looks_down_first = self.hunk.after.start >= self.hunk.before.start;
        for distance in 0..=reach.min(self.lines.len()) {
            if distance % 1024 == 0 {
                call.check()?;
            }
            let mut candidates = [Some(expected + distance), expected.checked_sub(distance)];
            if !looks_down_first {
                candidates.reverse();
            }
            let mut candidates = candidates.into_iter().flatten();
            if let Some(position) = candidates.clone().find(|at| self.matches_at(*at) && is_allowed(*at)) {
                return Ok(Some(position));
            }
            if self.context != [0, 0] && candidates.any(|position| self.is_applied_at(position)) {
                break;
            }
        }
        Ok(None)
    }

    /// The `length` lines at `position`, if the hunk may be there. A hunk with context on one side only must
    /// be at an end of the file.
    fn block_at(&self, position: usize, length: usize) -> Option<&[&[u8]]> {
        let is_allowed = match self.context {
            [0, (1..)] if self.hunk.before.start == 0 => position == 0,
            [(1..), 0] => position + length == self.lines.len(),
            _ => true,
        };
        self.lines.get(position..position + length).filter(|_| is_allowed)
    }

    fn matches_at(&self, position: usize) -> bool {
        let Some(block) = self.block_at(position, self.before.len()) else { return false };
        if !self.ignores_whitespace {
            return block == self.before;
        }
        let is_there =
            |change: &LineChange| block[positions(&change.before)] == self.before[positions(&change.before)];
        block
            .iter()
            .zip(&self.before)
            .all(|(line, wanted)| without_whitespace(line).eq(without_whitespace(wanted)))
            && self.hunk.changes.iter().all(is_there)
    }

    fn is_applied_at(&self, position: usize) -> bool {
        self.block_at(position, self.after.len()).is_some_and(|block| block == self.after)
    }
}

//! Finds where each hunk belongs in a text, and makes its changes there.

use bstr::ByteSlice;

use crate::call::Call;
use crate::diff::{splice, without_whitespace};
use crate::error::Result;
use crate::patch::{Block, FilePatch, Hunk, LineChange, positions};

/// What is known of where the hunks belong.
#[derive(Clone, Copy)]
pub enum Guide<'a> {
    /// Only their line numbers, which other edits may have outdated.
    LineNumbers,
    /// How the text differs from the file that the patch was made from.
    ChangesSinceOriginal(&'a [LineChange]),
    /// The position of each.
    Exact(&'a [usize]),
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// The hunk's side of the file that the patch was made from.
fn original_block<'a>(hunk: &'a Hunk, patch: &FilePatch) -> &'a Block {
    if patch.is_reversed { &hunk.after } else { &hunk.before }
}

/// Whether each hunk's original lines are in `text`, exactly where it says.
pub fn were_made_from(patch: &FilePatch, hunks: &[Hunk], text: &[u8]) -> bool {
    let lines = lines_of(text);
    let is_there =
        |block: &Block| lines.get(block.start..).is_some_and(|rest| rest.starts_with(&lines_of(&block.text)));
    hunks.iter().all(|hunk| is_there(original_block(hunk, patch)))
}

/// `None` if a hunk fits nowhere.
pub fn apply(
    patch: &FilePatch,
    hunks: &[Hunk],
    text: &[u8],
    guide: Guide<'_>,
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let lines = lines_of(text);
    let (mut changes, reach) = match guide {
        Guide::LineNumbers => (&[][..], lines.len()),
        Guide::Exact(_) => (&[][..], 0),
        // The lines that the changes cover bound how far another pairing of the two texts could put a hunk.
        Guide::ChangesSinceOriginal(changes) => {
            (changes, changes.iter().map(|it| it.before.len() + it.after.len()).sum())
        }
    };
    // A position in the text, with the same position in the hunks' numbering.
    let mut anchor = (0, 0);
    let mut edits = Vec::new();
    let mut done = 0_usize;
    for (number, hunk) in hunks.iter().enumerate() {
        let start = match guide {
            Guide::Exact(starts) => starts[number],
            Guide::LineNumbers => hunk.before.start,
            Guide::ChangesSinceOriginal(_) => original_block(hunk, patch).start,
        };
        while let Some((change, later)) = changes.split_first()
            && (change.before.start as usize) < start
            && change.before.end as usize <= start
        {
            anchor = (change.after.end as usize, change.before.end as usize);
            changes = later;
        }
        let search = Search::new(hunk, &lines, patch.notes.ignores_whitespace);
        let earliest = done.saturating_sub(hunk.changes[0].before.start as usize);
        let expected = (anchor.0 + start).saturating_sub(anchor.1).min(lines.len());
        let Some(position) = search.nearest(expected, earliest, reach, call)? else { return Ok(None) };
        if matches!(guide, Guide::LineNumbers) {
            anchor = (position, start);
        }
        for change in &hunk.changes {
            let removed = positions(&change.before);
            done = position + removed.end;
            edits.push((position + removed.start..done, search.after[positions(&change.after)].concat()));
        }
    }
    Ok(splice(&lines, edits))
}

struct Search<'a> {
    hunk: &'a Hunk,
    lines: &'a [&'a [u8]],
    before: Vec<&'a [u8]>,
    after: Vec<&'a [u8]>,
    /// The lines of context before the first change and after the last.
    context: [usize; 2],
    ignores_whitespace: bool,
}

impl<'a> Search<'a> {
    fn new(hunk: &'a Hunk, lines: &'a [&'a [u8]], ignores_whitespace: bool) -> Self {
        let before = lines_of(&hunk.before.text);
        let leading = hunk.changes.first().map_or(0, |first| first.before.start as usize);
        let trailing = hunk.changes.last().map_or(0, |last| before.len() - last.before.end as usize);
        Self {
            hunk,
            lines,
            before,
            after: lines_of(&hunk.after.text),
            context: [leading, trailing],
            ignores_whitespace,
        }
    }

    /// `None` too if the hunk's result is nearer than any match: it has been applied, and the match is a look-alike.
    fn nearest(&self, expected: usize, earliest: usize, reach: usize, call: &Call) -> Result<Option<usize>> {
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
            let mut candidates = candidates.into_iter().flatten().filter(|position| *position >= earliest);
            if let Some(position) = candidates.clone().find(|position| self.matches_at(*position)) {
                return Ok(Some(position));
            }
            if self.context != [0, 0] && candidates.any(|position| self.is_applied_at(position)) {
                break;
            }
        }
        Ok(None)
    }

    /// The lines at `position`, if a block of `length` can stand there. Context on one side only means an end of the file.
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

//! Makes a patch's changes in a text, each where it belongs or not at all. Pure.

use std::ops::Range;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::alignment::Alignment;
use super::outline::{Outline, depth_of};
use crate::call::Call;
use crate::diff::{splice, without_whitespace};
use crate::error::Result;
use crate::patch::{Hunk, LineChange, as_heading, positions};

/// The lines that go, and those that come in their place.
type Edit = (Range<usize>, Vec<u8>);

/// A text in which the place of every hunk is known.
pub struct Base {
    pub text: Vec<u8>,
    pub starts: Vec<usize>,
    /// Whether it may lack the diff's other hunks, which can have changed the lines that tell two blocks apart.
    pub is_guessed: bool,
}

/// The hunks of one file, with the text that they are to change.
pub struct Placement<'a> {
    hunks: &'a [Hunk],
    lines: Vec<&'a [u8]>,
    /// Whether lines that differ only in whitespace count as the same, unless a hunk removes them.
    ignores_whitespace: bool,
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

fn edits_at(hunk: &Hunk, start: usize) -> impl Iterator<Item = Edit> {
    let added = lines_of(&hunk.after.text);
    hunk.changes.iter().map(move |change| {
        let removed = positions(&change.before);
        (start + removed.start..start + removed.end, added[positions(&change.after)].concat())
    })
}

/// The edits of each hunk at its start. `None` if two hunks change the same place.
pub fn edits_in_order(hunks: &[Hunk], starts: &[usize]) -> Option<Vec<Edit>> {
    let mut edits: Vec<_> =
        hunks.iter().zip(starts).flat_map(|(hunk, start)| edits_at(hunk, *start)).collect();
    edits.sort_by_key(|(removed, _)| (removed.start, removed.end));
    edits.windows(2).all(|pair| pair[0].0 != pair[1].0).then_some(edits)
}

impl Base {
    /// `None` unless each hunk's old lines are in `text`, exactly where it says.
    pub fn before(hunks: &[Hunk], text: Vec<u8>) -> Option<Self> {
        let starts: Vec<_> = hunks.iter().map(|hunk| hunk.before.start).collect();
        Placement::new(hunks, &text, false).at(&starts)?;
        Some(Self { text, starts, is_guessed: false })
    }

    /// The text from which the hunks lead to `result`. `None` unless their new lines are there, where they say.
    pub fn leading_to(hunks: &[Hunk], result: &[u8], ignores_whitespace: bool) -> Option<Self> {
        let undoing: Vec<_> = hunks.iter().cloned().map(Hunk::reversed).collect();
        let in_result: Vec<_> = hunks.iter().map(|hunk| hunk.after.start).collect();
        let text = Placement::new(&undoing, result, ignores_whitespace).at(&in_result)?;
        let mut shift = 0;
        let start_of = |hunk: &Hunk| {
            let start = hunk.after.start.checked_add_signed(shift);
            shift += hunk
                .changes
                .iter()
                .map(|it| it.before.len().cast_signed() - it.after.len().cast_signed())
                .sum::<isize>();
            start
        };
        Some(Self { text, starts: hunks.iter().map(start_of).collect::<Option<_>>()?, is_guessed: true })
    }
}

impl<'a> Placement<'a> {
    pub fn new(hunks: &'a [Hunk], text: &'a [u8], ignores_whitespace: bool) -> Self {
        Self { hunks, lines: lines_of(text), ignores_whitespace }
    }

    /// Applies each hunk at its start. `None` if its lines are not there.
    pub fn at(&self, starts: &[usize]) -> Option<Vec<u8>> {
        let placed = || self.hunks.iter().zip(starts);
        placed().all(|(hunk, start)| self.fits(hunk, *start)).then_some(())?;
        splice(self.lines.iter().copied(), edits_in_order(self.hunks, starts)?)
    }

    /// Makes each change at the lines that are certainly those of `base`, and are still inside the same blocks.
    /// Unless it `needs_context`, the lines around a change may differ.
    pub fn following(&self, base: &Base, needs_context: bool) -> Option<Vec<u8>> {
        let base_lines = lines_of(&base.text);
        let mut known = LineKeys::new(self.ignores_whitespace);
        let texts = [&base_lines, &self.lines].map(|lines| Outline::new(lines, known.of(lines)));
        let mut known = HashMap::default();
        let qualified = texts.each_ref().map(|text| text.qualified_keys(&mut known));
        // Lines are told apart by their blocks first. If a block's first line has changed, only the lines alone match.
        [qualified.each_ref(), texts.each_ref().map(|text| &text.keys)].into_iter().find_map(|[old, new]| {
            self.aligned(base, &base_lines, &texts, &Alignment::new(old, new), needs_context)
        })
    }

    fn aligned(
        &self,
        base: &Base,
        base_lines: &[&[u8]],
        [old, new]: &[Outline; 2],
        alignment: &Alignment,
        needs_context: bool,
    ) -> Option<Vec<u8>> {
        let mut edits = Vec::new();
        for (hunk, &start) in self.hunks.iter().zip(&base.starts) {
            let mut starts_now = Vec::new();
            for (removed, added) in edits_at(hunk, start) {
                let old_lines = base_lines.get(removed.clone())?;
                let found = if removed.is_empty() {
                    self.gap_for(removed.start, &lines_of(&added), base_lines.len(), alignment)?
                } else {
                    alignment.start_of(removed.clone())?
                };
                let depth = old_lines.iter().copied().chain(lines_of(&added)).find_map(depth_of).unwrap_or(0);
                let is_in_same_blocks = old.has_same_holders(new, (removed.clone(), found, depth), alignment);
                (is_in_same_blocks && self.lines[found..].starts_with(old_lines)).then_some(())?;
                starts_now.push(found.checked_sub(removed.start - start));
                edits.push((found..found + removed.len(), added));
            }
            let first = *starts_now.first()?;
            let is_whole =
                |start: usize| starts_now.iter().all(|now| *now == Some(start)) && self.fits(hunk, start);
            (!needs_context || first.is_some_and(is_whole)).then_some(())?;
            (!base.is_guessed || !first.is_some_and(|first| self.fits_as_near(hunk, first))).then_some(())?;
        }
        edits.sort_by_key(|(removed, _)| removed.start);
        splice(self.lines.iter().copied(), edits)
    }

    /// Whether the hunk's old lines are at another place that is as near to its line number as `start`.
    fn fits_as_near(&self, hunk: &Hunk, start: usize) -> bool {
        let (wanted, named) = (lines_of(&hunk.before.text), hunk.before.start);
        let distance = start.abs_diff(named);
        let mut near = named.saturating_sub(distance)..self.lines.len().min(named + distance + 1);
        !wanted.is_empty() && near.any(|other| other != start && self.lines[other..].starts_with(&wanted))
    }

    /// Where lines go that were to be added before line `position` of a base of `base_length` lines.
    fn gap_for(
        &self,
        position: usize,
        added: &[&[u8]],
        base_length: usize,
        alignment: &Alignment,
    ) -> Option<usize> {
        let after_upper =
            position.checked_sub(1).map_or(Some(0), |upper| Some(alignment.counterpart(upper)? + 1));
        let before_lower =
            if position == base_length { Some(self.lines.len()) } else { alignment.counterpart(position) };
        match (after_upper, before_lower) {
            // With other new lines in the gap, nothing says which come first.
            (Some(upper), Some(lower)) => (upper == lower).then_some(upper),
            // On the side that is not certain, the lines may have been added already.
            (Some(gap), None) => (!self.lines[gap..].starts_with(added)).then_some(gap),
            (None, Some(gap)) => (!self.lines[..gap].ends_with(added)).then_some(gap),
            (None, None) => None,
        }
    }

    pub fn by_context(&self, trusts_numbers: bool, call: &Call) -> Result<Option<Vec<u8>>> {
        Ok(self.starts_by_context(trusts_numbers, call)?.and_then(|starts| self.at(&starts)))
    }

    /// The one place where each hunk fits. If it `trusts_numbers`, the place that a hunk names is enough, even if it
    /// would fit elsewhere too. A loose hunk names none, and is sought in the whole text.
    pub fn starts_by_context(&self, trusts_numbers: bool, call: &Call) -> Result<Option<Vec<usize>>> {
        let mut keys = LineKeys::new(self.ignores_whitespace);
        let text = keys.of(&self.lines);
        let mut lines_with = HashMap::<u32, Vec<usize>>::default();
        for (position, key) in text.iter().enumerate() {
            lines_with.entry(*key).or_default().push(position);
        }
        let mut starts = Vec::new();
        let mut done = 0_usize;
        // How far the last hunk was from its line number.
        let mut drift = 0;
        for hunk in self.hunks {
            let named = hunk.before.start.saturating_add_signed(drift);
            let earliest = if hunk.is_loose { 0 } else { done.saturating_sub(hunk.context()[0]) };
            let mut places_of = |block: &[u8]| -> Result<Vec<usize>> {
                let block = keys.of(&lines_of(block));
                let occurrences = |key: &u32| lines_with.get(key).map_or(&[][..], Vec::as_slice);
                let rarest = block.iter().enumerate().min_by_key(|(_, key)| occurrences(key).len());
                let candidates = rarest.iter().flat_map(|(offset, key)| {
                    occurrences(key).iter().filter_map(|at| at.checked_sub(*offset))
                });
                let mut places = Vec::new();
                for start in candidates.filter(|start| *start >= earliest) {
                    call.check()?;
                    places.extend(
                        (text[start..].starts_with(&block) && self.is_at_its_end(hunk, start, block.len()))
                            .then_some(start),
                    );
                }
                Ok(places)
            };
            let length = hunk.before.text.lines_with_terminator().count();
            let start = if length == 0 && self.lines.is_empty() && hunk.is_loose {
                0
            } else if trusts_numbers
                && !hunk.is_loose
                && named >= earliest
                && self.fits(hunk, named)
                && self.is_at_its_end(hunk, named, length)
            {
                named
            } else {
                let [only] = places_of(&hunk.before.text)?[..] else { return Ok(None) };
                // If the hunk's result is nearer to its number, it has been applied, and this place only looks alike.
                let applied =
                    if hunk.context() == [0, 0] { Vec::new() } else { places_of(&hunk.after.text)? };
                let new_length = hunk.after.text.lines_with_terminator().count();
                let is_applied = applied.iter().any(|&start| {
                    if hunk.is_loose {
                        start <= only && only + length <= start + new_length
                    } else {
                        start.abs_diff(named) < only.abs_diff(named)
                    }
                });
                if is_applied || self.is_under_other_heading(hunk, only) {
                    return Ok(None);
                }
                only
            };
            if !hunk.is_loose {
                drift = start.cast_signed() - hunk.before.start.cast_signed();
                done = start + hunk.changes.last().map_or(0, |last| last.before.end as usize);
            }
            starts.push(start);
        }
        Ok(Some(starts))
    }

    /// A hunk with context on one side only was made at an end of its file.
    fn is_at_its_end(&self, hunk: &Hunk, start: usize, length: usize) -> bool {
        match hunk.context() {
            _ if hunk.is_loose => true,
            [0, (1..)] if hunk.before.start == 0 => start == 0,
            [(1..), 0] => start + length == self.lines.len(),
            _ => true,
        }
    }

    /// Whether the text has the line that heads the hunk, and yet another one heads its changes at `start`.
    fn is_under_other_heading(&self, hunk: &Hunk, start: usize) -> bool {
        let is_its_own = |line: &&[u8]| as_heading(line) == Some(&hunk.heading);
        let first_change = start + hunk.changes.first().map_or(0, |first| first.before.start as usize);
        let above = self.lines[..start].iter().rfind(|line| as_heading(line).is_some());
        // A heading among the hunk's own lines has matched already.
        let within = self.lines[start..first_change].iter().any(|line| as_heading(line).is_some());
        !within && !above.is_some_and(is_its_own) && self.lines.iter().any(is_its_own)
    }

    /// Whether the hunk's old lines are at `start`.
    fn fits(&self, hunk: &Hunk, start: usize) -> bool {
        let wanted = lines_of(&hunk.before.text);
        let Some(block) = self.lines.get(start..).and_then(|rest| rest.get(..wanted.len())) else {
            return false;
        };
        if !self.ignores_whitespace {
            return block == wanted;
        }
        let is_there =
            |change: &LineChange| block[positions(&change.before)] == wanted[positions(&change.before)];
        block
            .iter()
            .zip(&wanted)
            .all(|(line, wanted)| without_whitespace(line).eq(without_whitespace(wanted)))
            && hunk.changes.iter().all(is_there)
    }
}

/// Numbers lines, so that equal ones compare in one step.
struct LineKeys {
    known: HashMap<Vec<u8>, u32>,
    ignores_whitespace: bool,
}

impl LineKeys {
    fn new(ignores_whitespace: bool) -> Self {
        Self { known: HashMap::default(), ignores_whitespace }
    }

    fn of(&mut self, lines: &[&[u8]]) -> Vec<u32> {
        let key = |line: &&[u8]| {
            let line =
                if self.ignores_whitespace { without_whitespace(line).collect() } else { line.to_vec() };
            let next = u32::try_from(self.known.len()).expect("a file that is patched is under 4 GiB");
            *self.known.entry(line).or_insert(next)
        };
        lines.iter().map(key).collect()
    }
}

//! Decides which lines of two texts have no counterpart in the other. Pure.
//!
//! Like git, it first sets aside the common start and end, and the lines that are not worth matching.

use std::hash::BuildHasher;

use bstr::ByteSlice;

use super::myers::{find_edit, rough_root};
use crate::error::Result;
use crate::patch::{Lines, Pace, line_count, narrow, try_filled, try_with_capacity};

/// A line that the other text has this often is frequent, however long the texts are.
const ALWAYS_FREQUENT: usize = 1024;
/// How many lines on each side of a frequent line decide whether it is matched.
const WINDOW: usize = 100;
const BLOCK_BYTES: usize = 256;
const FREE: u32 = u32::MAX;

/// Two texts, as the whole lines that both start and end with, and what each has in between.
pub struct Trimmed<'a> {
    pub head: &'a [u8],
    pub middles: [&'a [u8]; 2],
    tail: &'a [u8],
}

/// How often the other text has a line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Matches {
    None,
    Few,
    Many,
}

/// Each line of the middles as a number that equal lines share, and how often each whole text has each number.
struct Classes {
    of_lines: Vec<u32>,
    occurrences: Vec<[u16; 2]>,
}

impl<'a> Trimmed<'a> {
    pub fn new([old, new]: [&'a [u8]; 2]) -> Self {
        let is_same = |(left, right): &(&[u8], &[u8])| left == right;
        let blocks = old.chunks_exact(BLOCK_BYTES).zip(new.chunks_exact(BLOCK_BYTES));
        let mut common = BLOCK_BYTES * blocks.take_while(is_same).count();
        common += old[common..].chunks(1).zip(new[common..].chunks(1)).take_while(is_same).count();
        let head = &old[..old[..common].rfind_byte(b'\n').map_or(0, |at| at + 1)];

        let rests @ [old, new] = [old, new].map(|text| &text[head.len()..]);
        let blocks = old.rchunks_exact(BLOCK_BYTES).zip(new.rchunks_exact(BLOCK_BYTES));
        let mut common = BLOCK_BYTES * blocks.take_while(is_same).count();
        let bytes = old[..old.len() - common].rchunks(1).zip(new[..new.len() - common].rchunks(1));
        common += bytes.take_while(is_same).count();
        let mut tail = &old[old.len() - common..];
        if rests.iter().any(|rest| rest[..rest.len() - common].last().is_some_and(|last| *last != b'\n')) {
            tail = tail.split_once_str("\n").map_or(b"", |(_, whole_lines)| whole_lines);
        }
        Self { head, middles: rests.map(|rest| &rest[..rest.len() - tail.len()]), tail }
    }

    /// For each line of each middle, whether it is removed or added.
    pub fn changed(&self, pace: &mut Pace<'_>) -> Result<[Vec<bool>; 2]> {
        let counts = self.middles.map(line_count);
        if counts.contains(&0) {
            return Ok([try_filled(true, counts[0])?, try_filled(true, counts[1])?]);
        }
        let Classes { of_lines, occurrences } = self.classes(pace)?;
        let classes: [&[u32]; 2] = of_lines.split_at(counts[0]).into();
        let shared = line_count(self.head) + line_count(self.tail);
        let prune = |side: usize| {
            let many = rough_root(shared + counts[side]).min(ALWAYS_FREQUENT);
            let mut matches = try_with_capacity(counts[side])?;
            matches.extend(classes[side].iter().map(|class| match occurrences[*class as usize][1 - side] {
                0 => Matches::None,
                count if usize::from(count) < many => Matches::Few,
                _ => Matches::Many,
            }));
            let is_left_out = left_out(&matches)?;
            let mut positions = try_with_capacity(counts[side])?;
            positions.extend((0..counts[side]).filter(|at| !is_left_out[*at]).map(narrow));
            let mut list = try_with_capacity(positions.len())?;
            list.extend(positions.iter().map(|at| classes[side][*at as usize]));
            Result::Ok((is_left_out, positions, list))
        };
        let [(removed, old_positions, old), (added, new_positions, new)] = [prune(0)?, prune(1)?];
        drop((of_lines, occurrences));
        let (mut changed, positions) = ([removed, added], [old_positions, new_positions]);
        find_edit([&old, &new], pace, |side, range| {
            positions[side][range].iter().for_each(|at| changed[side][*at as usize] = true);
        })?;
        Ok(changed)
    }

    /// A line's number is the position of the first line that equals it. A table of positions takes a fifth of the
    /// memory of a map of lines.
    fn classes(&self, pace: &mut Pace<'_>) -> Result<Classes> {
        let [old, new] = [Lines::new(self.middles[0])?, Lines::new(self.middles[1])?];
        let total = old.count() + new.count();
        let line_at = |at: usize| at.checked_sub(old.count()).map_or_else(|| old.line(at), |at| new.line(at));
        let hasher = foldhash::fast::RandomState::default();
        let mut table = try_filled(FREE, (2 * total).next_power_of_two())?;
        let slot_of = |table: &[u32], line: &[u8]| {
            let mut slot = usize::try_from(hasher.hash_one(line) >> 32).unwrap_or(0) & (table.len() - 1);
            while table[slot] != FREE && line_at(table[slot] as usize) != line {
                slot = (slot + 1) & (table.len() - 1);
            }
            slot
        };
        let mut of_lines = try_with_capacity(total)?;
        let mut occurrences = try_filled([0_u16; 2], total)?;
        for at in 0..total {
            let line = line_at(at);
            pace.step(line.len())?;
            let slot = slot_of(&table, line);
            table[slot] = table[slot].min(narrow(at));
            of_lines.push(table[slot]);
            let count = &mut occurrences[table[slot] as usize][usize::from(at >= old.count())];
            *count = count.saturating_add(1);
        }
        for line in self.head.lines_with_terminator().chain(self.tail.lines_with_terminator()) {
            pace.step(line.len())?;
            if let Some(counts) = occurrences.get_mut(table[slot_of(&table, line)] as usize) {
                *counts = counts.map(|count| count.saturating_add(1));
            }
        }
        Ok(Classes { of_lines, occurrences })
    }
}

/// Which lines count as changed without a search: the unmatched ones, and the frequent ones that stand among those.
fn left_out(matches: &[Matches]) -> Result<Vec<bool>> {
    let mut is_left_out = try_with_capacity(matches.len())?;
    for run in matches.split(|line| *line == Matches::Few) {
        let unmatched = |at: usize| usize::from(run.get(at) == Some(&Matches::None));
        let mut above = 0;
        let mut below: usize = (0..run.len().min(WINDOW)).map(unmatched).sum();
        for at in 0..run.len() {
            below = below + unmatched(at + WINDOW) - unmatched(at);
            // The line itself counts as a frequent one on both of its sides.
            let frequent = at.min(WINDOW) + (run.len() - at - 1).min(WINDOW) + 2 - above - below;
            is_left_out.push(unmatched(at) == 1 || (above > 0 && below > 0 && 3 * frequent < above + below));
            above = above + unmatched(at) - at.checked_sub(WINDOW).map_or(0, unmatched);
        }
        is_left_out.extend((is_left_out.len() < matches.len()).then_some(false));
    }
    Ok(is_left_out)
}

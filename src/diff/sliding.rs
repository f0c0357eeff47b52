//! Where a run of added or removed lines could stand in several places, moves it to the one that git shows. Pure.

use crate::error::Result;
use crate::patch::{Lines, Pace, try_with_capacity};

/// How many places above the lowest are judged by their indentation.
const MAX_PLACES: usize = 100;
const MAX_INDENT: i32 = 200;
const MAX_BLANK_LINES: i32 = 20;
/// What it costs a place to be indented more than another.
const INDENT_COST: i32 = 60;

/// A run of changed lines in one text.
struct Run<'a> {
    lines: &'a Lines<'a>,
    changed: &'a mut [bool],
    start: usize,
    end: usize,
    unchanged_above: usize,
}

impl Run<'_> {
    /// Takes in the changed lines that the run has come to touch.
    fn grow(&mut self) {
        self.start -= self.changed[..self.start].iter().rev().take_while(|is_changed| **is_changed).count();
        self.end += self.changed[self.end..].iter().take_while(|is_changed| **is_changed).count();
    }

    fn slide_up(&mut self) -> bool {
        let can_slide = self.start > 0 && self.lines.line(self.start - 1) == self.lines.line(self.end - 1);
        if can_slide {
            (self.start, self.end, self.unchanged_above) =
                (self.start - 1, self.end - 1, self.unchanged_above - 1);
            self.changed.swap(self.start, self.end);
            self.grow();
        }
        can_slide
    }

    fn slide_down(&mut self) -> bool {
        let can_slide =
            self.end < self.changed.len() && self.lines.line(self.start) == self.lines.line(self.end);
        if can_slide {
            self.changed.swap(self.start, self.end);
            (self.start, self.end, self.unchanged_above) =
                (self.start + 1, self.end + 1, self.unchanged_above + 1);
            self.grow();
        }
        can_slide
    }
}

/// Joins and places the runs of `changed`. `lines` are compared, and `shown` are the same lines with their whitespace.
pub fn slide(
    [lines, shown]: [&Lines<'_>; 2],
    changed: &mut [bool],
    changed_in_other: &[bool],
    pace: &mut Pace<'_>,
) -> Result<()> {
    // For each number of unchanged lines, whether the other text has a run after that many.
    let mut faces_run = try_with_capacity(changed_in_other.len() + 1)?;
    faces_run.extend(changed_in_other.split(|is_changed| !is_changed).map(|run| !run.is_empty()));
    let mut run = Run { lines, changed, start: 0, end: 0, unchanged_above: 0 };
    while let Some(unchanged) = run.changed[run.end..].iter().position(|is_changed| *is_changed) {
        (run.start, run.end) = (run.end + unchanged, run.end + unchanged);
        run.unchanged_above += unchanged;
        run.grow();
        let places_above = loop {
            let length = run.end - run.start;
            while run.slide_up() {
                pace.step(lines.line(run.start).len())?;
            }
            let highest = run.end;
            while run.slide_down() {
                pace.step(lines.line(run.end - 1).len())?;
            }
            if length == run.end - run.start {
                break run.end - highest;
            }
        };
        if places_above == 0 {
            continue;
        }
        // A place opposite a run of the other text makes one change of the two.
        let facing = (0..=places_above).find(|up| faces_run[run.unchanged_above - up]);
        let judged = places_above.min(run.end - run.start + 1).min(MAX_PLACES);
        pace.step(judged * MAX_PLACES)?;
        for _ in 0..facing.unwrap_or_else(|| best_place(shown, [run.start, run.end], judged)) {
            run.slide_up();
        }
    }
    Ok(())
}

/// How far to move a run up, by `most` lines at most, so that its two `edges` best follow the indentation.
fn best_place(lines: &Lines<'_>, edges: [usize; 2], most: usize) -> usize {
    let place = |up: usize| {
        let [top, bottom] = edges.map(|edge| judge_edge(lines, edge - up));
        (up, top.0 + bottom.0, top.1 + bottom.1)
    };
    let better = |best: (usize, i32, i32), lower: (usize, i32, i32)| {
        if INDENT_COST * (lower.1 - best.1).signum() + lower.2 <= best.2 { lower } else { best }
    };
    (0..most).rev().map(place).fold(place(most), better).0
}

/// The indentation below a cut above the line `at`, and the cost of that cut. The weights are those of git's indent
/// heuristic.
fn judge_edge(lines: &Lines<'_>, at: usize) -> (i32, i32) {
    let (blank_above, above) = next_indent(lines, (0..at).rev());
    let (blank_further, further) = next_indent(lines, at + 1..lines.count());
    let own = if at < lines.count() { indent(lines.line(at)) } else { None };
    let (blank_below, below) = if own.is_some() { (0, own) } else { (blank_further + 1, further) };
    let has_blank = blank_above + blank_below > 0;
    let of_step = match above.zip(below) {
        Some((above, below)) if below > above && has_blank => 10,
        Some((above, below)) if below > above => -4,
        Some((above, below)) if below < above && has_blank => 17,
        Some((above, below)) if below < above => 23 + i32::from(further > Some(below)),
        _ => 0,
    };
    let of_ends = i32::from(at == 0) + 21 * i32::from(at == lines.count());
    (below.unwrap_or(-1), of_step + of_ends - 30 * blank_above - 24 * blank_below)
}

/// How many blank lines come first at `positions`, and the indentation of the line after them.
fn next_indent(lines: &Lines<'_>, positions: impl Iterator<Item = usize>) -> (i32, Option<i32>) {
    let mut blank = 0;
    for at in positions {
        if let Some(indent) = indent(lines.line(at)) {
            return (blank, Some(indent));
        }
        blank += 1;
        if blank == MAX_BLANK_LINES {
            return (blank, Some(0));
        }
    }
    (blank, None)
}

/// `None` for a blank line.
fn indent(line: &[u8]) -> Option<i32> {
    let mut columns = 0;
    for byte in line {
        match byte {
            b' ' => columns += 1,
            b'\t' => columns += 8 - columns % 8,
            b'\r' | b'\n' => {}
            _ => return Some(columns),
        }
        if columns >= MAX_INDENT {
            return Some(MAX_INDENT);
        }
    }
    None
}

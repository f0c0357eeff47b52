//! Finds an edit between two lists of numbers, by Myers's search from both ends. Pure.
//!
//! A long search settles for an edit that is not the shortest. It does so where git does, so that the counts are equal.

use std::ops::Range;

use crate::error::Result;
use crate::patch::{Pace, try_filled};

/// Up to this many edits from each end, the search is for the shortest.
const EXACT_EDITS: i32 = 256;
/// A run of this many equal lines is taken as a sign of the right path.
const LONG_RUN: i32 = 20;
/// A path is promising if it has passed more than this many lines for each edit.
const LINES_PER_EDIT: i32 = 4;

/// A number of lines of the old list, and one of the new.
type Point = [i32; 2];

/// Git's stand-in for a square root: the power of two just above it.
pub fn rough_root(number: usize) -> usize {
    2 << (number.max(1).ilog2() / 2)
}

/// Calls `mark` with a side and a range of positions, for all that is removed from side 0 or added to side 1.
pub fn find_edit(
    lists: [&[u32]; 2],
    pace: &mut Pace<'_>,
    mut mark: impl FnMut(usize, Range<usize>),
) -> Result<()> {
    let diagonals = lists[0].len() + lists[1].len() + 3;
    let most_edits = signed(rough_root(diagonals)).max(EXACT_EDITS);
    let mut storage = [try_filled(0, diagonals)?, try_filled(0, diagonals)?];
    let mut pending = vec![(lists.map(|list| 0..list.len()), false)];
    while let Some(([mut old, mut new], is_exact)) = pending.pop() {
        let pairs = lists[0][old.clone()].iter().zip(&lists[1][new.clone()]);
        let head = pairs.take_while(|(left, right)| left == right).count();
        (old.start, new.start) = (old.start + head, new.start + head);
        let pairs = lists[0][old.clone()].iter().rev().zip(lists[1][new.clone()].iter().rev());
        let tail = pairs.take_while(|(left, right)| left == right).count();
        (old.end, new.end) = (old.end - tail, new.end - tail);
        if old.is_empty() || new.is_empty() {
            mark(0, old);
            mark(1, new);
            continue;
        }
        let parts = [&lists[0][old.clone()], &lists[1][new.clone()]];
        let (point, [is_head_exact, is_tail_exact]) =
            split(parts, &mut storage, (!is_exact).then_some(most_edits), pace)?;
        let [x, y] = [old.start + unsigned(point[0]), new.start + unsigned(point[1])];
        pending.push(([x..old.end, y..new.end], is_tail_exact));
        pending.push(([old.start..x, new.start..y], is_head_exact));
    }
    Ok(())
}

/// A point that the edit passes, and whether the parts before and after it must get their shortest edits.
fn split(
    lists: [&[u32]; 2],
    [first, second]: &mut [Vec<i32>; 2],
    most_edits: Option<i32>,
    pace: &mut Pace<'_>,
) -> Result<(Point, [bool; 2])> {
    let mut forward = Front::<false>::new(lists, first);
    let mut backward = Front::<true>::new(lists, second);
    let mut edits = 0;
    loop {
        edits += 1;
        if let Some(point) = forward.advance(&backward, pace)? {
            return Ok((point, [true, true]));
        }
        if let Some(point) = backward.advance(&forward, pace)? {
            return Ok((point, [true, true]));
        }
        let Some(most_edits) = most_edits else { continue };
        if edits > EXACT_EDITS && (forward.met_long_run || backward.met_long_run) {
            if let Some(point) = forward.most_promising(edits) {
                return Ok((point, [true, false]));
            }
            if let Some(point) = backward.most_promising(edits) {
                return Ok((point, [false, true]));
            }
        }
        if edits >= most_edits {
            let [(ahead, from_start), (behind, from_end)] = [forward.furthest(), backward.furthest()];
            return Ok(if ahead > behind { (from_start, [true, false]) } else { (from_end, [false, true]) });
        }
    }
}

/// The paths from one end that have the same number of edits. It counts `x` old lines and `y` new ones from its own
/// end, but gives out points that count from the start.
struct Front<'a, const IS_BACKWARD: bool> {
    lists: [&'a [u32]; 2],
    size: Point,
    /// The greatest `x` that is reached on each diagonal `x - y`.
    reach: &'a mut [i32],
    /// Every second diagonal from `low` to `high` has a path.
    low: i32,
    high: i32,
    /// Whether the last advance passed a long run of equal lines.
    met_long_run: bool,
}

impl<'a, const IS_BACKWARD: bool> Front<'a, IS_BACKWARD> {
    fn new(lists: [&'a [u32]; 2], reach: &'a mut [i32]) -> Self {
        reach[lists[1].len() + 1] = 0;
        Self {
            lists,
            size: lists.map(|list| signed(list.len())),
            reach,
            low: 0,
            high: 0,
            met_long_run: false,
        }
    }

    fn slot(&self, diagonal: i32) -> usize {
        unsigned(diagonal + self.size[1] + 1)
    }

    fn is_match(&self, x: i32, y: i32) -> bool {
        let [x, y] = if IS_BACKWARD { self.point([x + 1, y + 1]) } else { [x, y] };
        self.lists[0][unsigned(x)] == self.lists[1][unsigned(y)]
    }

    fn point(&self, [x, y]: Point) -> Point {
        if IS_BACKWARD { [self.size[0] - x, self.size[1] - y] } else { [x, y] }
    }

    /// Ties go to the first diagonal, so the order decides which of several edits is found.
    fn diagonals(&self) -> impl Iterator<Item = i32> + use<IS_BACKWARD> {
        let Self { low, high, .. } = *self;
        (0..(high - low + 2) >> 1).map(move |at| if IS_BACKWARD { low + 2 * at } else { high - 2 * at })
    }

    fn ends(&self) -> impl Iterator<Item = Point> {
        self.diagonals().map(|diagonal| {
            let x = self.reach[self.slot(diagonal)];
            [x, x - diagonal]
        })
    }

    /// Adds one edit to each path. Returns the point where one meets a path of `other`, if any does.
    fn advance<const OTHER: bool>(
        &mut self,
        other: &Front<'_, OTHER>,
        pace: &mut Pace<'_>,
    ) -> Result<Option<Point>> {
        let [width, height] = self.size;
        self.low = self.next_outermost(self.low, -1, -height);
        self.high = self.next_outermost(self.high, 1, width);
        self.met_long_run = false;
        // The two fronts are on the same diagonals only after every second advance.
        let can_meet = ((width - height) % 2 == 0) == IS_BACKWARD;
        for diagonal in self.diagonals() {
            let slot = self.slot(diagonal);
            let start = self.reach[slot + 1].max(self.reach[slot - 1] + 1);
            let mut x = start;
            while x < width && x - diagonal < height && self.is_match(x, x - diagonal) {
                x += 1;
            }
            self.reach[slot] = x;
            self.met_long_run |= x - start > LONG_RUN;
            pace.step(unsigned(x - start) + 1)?;
            let opposite = width - height - diagonal;
            if can_meet
                && (other.low..=other.high).contains(&opposite)
                && x + other.reach[other.slot(opposite)] >= width
            {
                return Ok(Some(self.point([x, x - diagonal])));
            }
        }
        Ok(None)
    }

    /// The next outermost diagonal. At the `last` one the front turns back.
    fn next_outermost(&mut self, outermost: i32, outward: i32, last: i32) -> i32 {
        if outermost == last {
            return outermost - outward;
        }
        self.reach[self.slot(outermost + 2 * outward)] = -1;
        outermost + outward
    }

    /// The end of the path that has come furthest along both lists, if it is promising and ends in a long run.
    fn most_promising(&self, edits: i32) -> Option<Point> {
        let progress = |[x, y]: &Point| 2 * x.min(y);
        let ends_long_run = |&[x, y]: &Point| {
            (LONG_RUN..self.size[0]).contains(&x)
                && (LONG_RUN..self.size[1]).contains(&y)
                && (1..=LONG_RUN).all(|back| self.is_match(x - back, y - back))
        };
        let promising =
            self.ends().filter(|end| progress(end) > LINES_PER_EDIT * edits).filter(ends_long_run);
        promising.min_by_key(|end| -progress(end)).map(|end| self.point(end))
    }

    /// How many lines the longest path has passed, and its end.
    fn furthest(&self) -> (i32, Point) {
        let within_lists = |[x, y]: Point| {
            let excess = (x - self.size[0]).max(y - self.size[1]).max(0);
            [x - excess, y - excess]
        };
        let [x, y] = self.ends().map(within_lists).min_by_key(|[x, y]| -(x + y)).expect("a front has a path");
        (x + y, self.point([x, y]))
    }
}

fn signed(count: usize) -> i32 {
    i32::try_from(count).expect("the number of lines is limited")
}

fn unsigned(position: i32) -> usize {
    position.cast_unsigned() as usize
}

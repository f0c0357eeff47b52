//! Which lines of a text hold which, going by their indentation. Pure.

use std::ops::Range;

use foldhash::HashMap;

use super::alignment::Alignment;

pub struct Outline {
    /// Each line as a number, which is equal for equal lines.
    pub keys: Vec<u32>,
    counts: HashMap<u32, usize>,
    depths: Vec<Option<usize>>,
    /// For each position, the nearest line above it that is not blank.
    previous: Vec<Option<usize>>,
    parents: Vec<Option<usize>>,
}

/// `None` for a blank line. A line that starts with a bracket counts as inside the line that it continues.
pub fn depth_of(line: &[u8]) -> Option<usize> {
    let indent = line.iter().position(|byte| !byte.is_ascii_whitespace())?;
    Some(2 * indent + usize::from(b"{}()]".contains(&line[indent])))
}

impl Outline {
    pub fn new(lines: &[&[u8]], keys: Vec<u32>) -> Self {
        let depths = lines.iter().map(|line| depth_of(line)).collect();
        let mut outline =
            Self { keys, counts: HashMap::default(), depths, previous: vec![None], parents: Vec::new() };
        for line in 0..lines.len() {
            let parent = outline.depths[line].and_then(|depth| outline.holders(line, depth).next());
            outline.parents.push(parent);
            outline.previous.push(outline.depths[line].map_or(outline.previous[line], |_| Some(line)));
            *outline.counts.entry(outline.keys[line]).or_default() += 1;
        }
        outline
    }

    /// Keys that are equal only for equal lines inside equal blocks. `known` numbers them, for both texts.
    pub fn qualified_keys(&self, known: &mut HashMap<(u32, Option<u32>), u32>) -> Vec<u32> {
        let mut qualified = Vec::new();
        for (key, parent) in self.keys.iter().zip(&self.parents) {
            let next = u32::try_from(known.len()).expect("a file that is patched is under 4 GiB");
            qualified.push(*known.entry((*key, parent.map(|line| qualified[line]))).or_insert(next));
        }
        qualified
    }

    /// Whether `lines` of this text, which have `depth`, are in the same blocks as `position` of the new one.
    ///
    /// A block's first line may have been edited. It could then be any other block, unless it holds an anchor.
    pub fn has_same_holders(
        &self,
        new: &Self,
        (lines, position, depth): (Range<usize>, usize, usize),
        alignment: &Alignment,
    ) -> bool {
        let has_more = |more: &Self, fewer: &Self, key| more.counts.get(key) > fewer.counts.get(key);
        let is_same = |(&before, &after): (&usize, &usize)| {
            let [old_key, new_key] = [&self.keys[before], &new.keys[after]];
            let is_edited = || {
                has_more(self, new, old_key)
                    && has_more(new, self, new_key)
                    && alignment.has_anchor_in(before..lines.end)
            };
            alignment
                .counterpart(before)
                .map_or_else(|| old_key == new_key || is_edited(), |found| found == after)
        };
        let [before, after]: [Vec<_>; 2] =
            [self.holders(lines.start, depth).collect(), new.holders(position, depth).collect()];
        before.len() == after.len() && before.iter().zip(&after).all(is_same)
    }

    /// The lines that would hold one of `depth` at `position`, the innermost first.
    fn holders(&self, position: usize, depth: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.previous[position], |line| self.parents[*line])
            .skip_while(move |line| self.depths[*line] >= Some(depth))
    }
}

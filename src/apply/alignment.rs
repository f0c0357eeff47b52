//! Which lines of one text are certainly which lines of another. Pure.
//!
//! A line that occurs exactly once in each text is an anchor. Between two anchors that are neighbours in both, a line
//! has a counterpart only if every shortest way to edit the one text into the other keeps it as the same line.

use std::ops::Range;

use foldhash::HashMap;

/// Comparing two differing runs of lines without an anchor costs the product of their lengths. Past these limits, for
/// one pair and for all, they are not compared.
const MAX_CELLS: usize = 16 << 20;
const MAX_CELLS_IN_ALL: usize = 4 * MAX_CELLS;

/// Each line as a number, which is equal for equal lines.
pub type Keys = [u32];

pub struct Alignment {
    /// For each line of the old text, its position in the new.
    counterparts: Vec<Option<usize>>,
    /// The anchors' positions in the old text, in order.
    anchors: Vec<usize>,
}

impl Alignment {
    pub fn new(old: &Keys, new: &Keys) -> Self {
        let [in_old, in_new] = [old, new].map(only_positions);
        let anchor = |(position, key): (usize, &u32)| Some((position, in_old[key].and(*in_new.get(key)?)?));
        let anchors: Vec<_> = old.iter().enumerate().filter_map(anchor).collect();
        let mut is_new_anchor = vec![false; new.len()];
        for (_, position) in &anchors {
            is_new_anchor[*position] = true;
        }

        let mut counterparts = vec![None; old.len()];
        let mut above = None;
        let mut cells_left = MAX_CELLS_IN_ALL;
        for below in anchors.iter().copied().map(Some).chain([None]) {
            let (old_start, new_start) = above.map_or((0, 0), |(old, new)| (old + 1, new + 1));
            let (old_end, new_end) = below.unwrap_or((old.len(), new.len()));
            // Where the anchors are no neighbours in the new text, something has moved.
            if is_new_anchor.get(new_start..new_end).is_some_and(|between| !between.contains(&true)) {
                let inner = kept_lines(&old[old_start..old_end], &new[new_start..new_end], &mut cells_left);
                let inner = inner.into_iter().map(|(old, new)| (old_start + old, new_start + new));
                for (old, new) in inner.chain(above).chain(below) {
                    counterparts[old] = Some(new);
                }
            }
            above = below;
        }
        Self { counterparts, anchors: anchors.into_iter().map(|(old, _)| old).collect() }
    }

    pub fn counterpart(&self, line: usize) -> Option<usize> {
        *self.counterparts.get(line)?
    }

    /// Where the old `lines`, of which there are some, start in the new text, if they are still together.
    pub fn start_of(&self, lines: Range<usize>) -> Option<usize> {
        let start = self.counterpart(lines.start)?;
        lines.zip(start..).all(|(old, new)| self.counterpart(old) == Some(new)).then_some(start)
    }

    pub fn has_anchor_in(&self, old: Range<usize>) -> bool {
        self.anchors
            .get(self.anchors.partition_point(|line| *line < old.start))
            .is_some_and(|line| *line < old.end)
    }
}

/// Each key's position, if it has only one.
fn only_positions(keys: &Keys) -> HashMap<u32, Option<usize>> {
    let mut positions = HashMap::default();
    for (position, key) in keys.iter().enumerate() {
        positions.entry(*key).and_modify(|only| *only = None).or_insert(Some(position));
    }
    positions
}

/// The pairs of lines that every longest common subsequence has.
fn kept_lines(old: &Keys, new: &Keys, cells_left: &mut usize) -> Vec<(usize, usize)> {
    if old == new {
        return (0..old.len()).map(|line| (line, line)).collect();
    }
    let width = new.len() + 1;
    let cells = (old.len() + 1).saturating_mul(width);
    if cells > MAX_CELLS.min(*cells_left) {
        return Vec::new();
    }
    *cells_left -= cells;
    // How many lines the rests of the two can have in common. The limit on cells keeps that below 4,096.
    let mut common = vec![0_u16; cells];
    for (row, old_key) in old.iter().enumerate().rev() {
        for (column, new_key) in new.iter().enumerate().rev() {
            let at = row * width + column;
            common[at] = if old_key == new_key {
                common[at + width + 1] + 1
            } else {
                common[at + width].max(common[at + 1])
            };
        }
    }
    // Every other shortest edit lies between the one that deletes as early as it can and the one that inserts so.
    let walk = |deletes_first: bool| {
        let mut pairs = Vec::new();
        let (mut row, mut column) = (0, 0);
        while row < old.len() && column < new.len() {
            let at = row * width + column;
            let may_skip = common[if deletes_first { at + width } else { at + 1 }] == common[at];
            if !may_skip && old[row] == new[column] {
                pairs.push((row, column));
                (row, column) = (row + 1, column + 1);
            } else if may_skip == deletes_first {
                row += 1;
            } else {
                column += 1;
            }
        }
        pairs
    };
    walk(true)
        .into_iter()
        .zip(walk(false))
        .filter(|(first, second)| first == second)
        .map(|(pair, _)| pair)
        .collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn keys(letters: &str) -> Vec<u32> {
        letters.chars().map(u32::from).collect()
    }

    #[test]
    fn a_line_has_a_counterpart_only_where_nothing_else_could_be_meant() {
        // Each letter is a line, and each digit the position of its counterpart.
        for (old, new, expected) in [
            ("abc", "abc", "012"),
            ("abc", "Xabc", "123"),
            ("abc", "aXc", "0.2"),
            ("axxb", "axb", "0..2"),
            ("axb", "axxb", "0.3"),
            ("axyxyb", "aXxyxyb", "023456"),
            ("axbx", "bxax", "...."),
            ("axbycz", "czaxby", "234501"),
        ] {
            let alignment = Alignment::new(&keys(old), &keys(new));
            let found = (0..old.len())
                .map(|line| alignment.counterpart(line).map_or(".".into(), |at| at.to_string()));
            assert_eq!(found.collect::<String>(), expected, "{old} {new}");
        }
    }

    /// Every common subsequence, as pairs of positions.
    fn all_pairings(old: &Keys, new: &Keys, from: (usize, usize)) -> Vec<Vec<(usize, usize)>> {
        let pairs = (from.0..old.len()).flat_map(|row| (from.1..new.len()).map(move |column| (row, column)));
        let starting_with = |pair: (usize, usize)| {
            all_pairings(old, new, (pair.0 + 1, pair.1 + 1))
                .into_iter()
                .map(move |rest| [vec![pair], rest].concat())
        };
        pairs
            .filter(|(row, column)| old[*row] == new[*column])
            .flat_map(starting_with)
            .chain([Vec::new()])
            .collect()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_kept_lines_are_those_of_every_longest_common_subsequence(old in "[abc]{0,6}", new in "[abc]{0,6}") {
            let (old, new) = (keys(&old), keys(&new));
            let mut longest = all_pairings(&old, &new, (0, 0));
            let most = longest.iter().map(Vec::len).max();
            longest.retain(|pairs| Some(pairs.len()) == most);
            let in_all = longest[0].iter().copied().filter(|pair| longest.iter().all(|pairs| pairs.contains(pair)));
            prop_assert_eq!(kept_lines(&old, &new, &mut { MAX_CELLS }), in_all.collect::<Vec<_>>());
        }
    }
}

//! Names in a plan the ignored and skipped paths, which may have been changed or lost. Pure.

use std::collections::BTreeSet;

use super::plan::{Kept, Plan};
use crate::checkpoint::job::Loaded;
use crate::path;
use crate::status::Selection;
use crate::text::Text;

fn is_dot_git(path: &[u8]) -> bool {
    path::split(path::without_slash(path)).1 == b".git"
}

impl Plan {
    /// All that was uncaptured then, or is `now`. A repository's `.git` is named only if it has come or gone.
    pub fn report_uncaptured(&mut self, then: &Loaded, now: &BTreeSet<Text>, selection: &Selection) {
        let before: BTreeSet<_> = then.uncaptured().cloned().collect();
        for path in before.union(now) {
            if !(is_dot_git(path) && before.contains(path) && now.contains(path)) {
                self.report(path, then, selection);
            }
        }
    }

    /// What the turn between the two has lost, or has added where nothing is captured.
    pub fn report_uncaptured_between(&mut self, from: &Loaded, to: &Loaded, selection: &Selection) {
        let before: BTreeSet<_> = from.uncaptured().collect();
        let after: BTreeSet<_> = to.uncaptured().collect();
        let is_in_both = |path: &&&Text| {
            [from, to].iter().all(|loaded| loaded.picture.concerns(path::without_slash(path)))
        };
        for path in before.symmetric_difference(&after).filter(is_in_both) {
            self.report(path, from, selection);
        }
    }

    /// Where only some paths under an uncaptured directory are selected, those are named instead.
    fn report(&mut self, uncaptured: &Text, then: &Loaded, selection: &Selection) {
        let name = path::without_slash(uncaptured);
        if !selection.contains(name) {
            let inside = selection.paths().filter(|path| path::strip_directory(path, name).is_some());
            for path in inside.filter(|path| then.picture.captured(path).is_none()) {
                self.kept.entry(path.into()).or_insert(Kept::NotCaptured);
            }
        } else if !self.kept.contains_key(name) {
            self.kept.insert(uncaptured.clone(), Kept::NotCaptured);
        }
    }
}

//! The file events that have arrived and not been looked at, merged by path.

use foldhash::HashMap;

use crate::text::Text;

/// Past this many waiting paths, looking at everything is the cheaper way.
const MAX_WAITING: usize = 200_000;

/// The most that happened to a path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrival {
    /// It was open for writing. Only a write through mmap leaves no other trace.
    Closed,
    Modified,
    /// It came, went, or another took its place.
    Replaced,
}

#[derive(Default)]
pub struct Arrivals {
    pub paths: HashMap<Text, Arrival>,
    /// Why some events are missing, if any are.
    pub lost: Option<String>,
}

impl Arrivals {
    pub fn add(&mut self, path: Text, arrival: Arrival) {
        if self.lost.is_none() {
            self.paths.entry(path).and_modify(|known| *known = arrival.max(*known)).or_insert(arrival);
        }
        if self.paths.len() > MAX_WAITING {
            self.lose("Events came faster than they could be handled.".into());
        }
    }

    pub fn lose(&mut self, reason: String) {
        *self = Self { paths: HashMap::default(), lost: Some(reason) };
    }
}

//! The file events that have arrived and not been looked at, merged by path.

use foldhash::HashMap;

use crate::text::Text;

/// Past this many waiting paths, looking at everything is the cheaper way.
const MAX_WAITING: usize = 200_000;

/// What happened to a path. When events merge, the later variant wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Arrival {
    /// The file was closed after being open for writing, which is the only trace of a write through mmap.
    Closed,
    Modified,
    /// The path was created, removed or replaced.
    Replaced,
    /// The name has left its directory, though it may still open a file that is now spelled in another case.
    Unlisted,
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

    /// Adds what notify has reported of the tree at `root`.
    #[cfg(any(not(target_os = "linux"), test))]
    pub fn receive(&mut self, notice: crate::watch::backend::Notice, root: &std::path::Path) {
        use notify::EventKind;
        use notify::event::ModifyKind;

        use crate::watch::backend::Notice;

        let event = match notice {
            Notice::Lost(reason) => return self.lose(reason),
            Notice::Event(event) => event,
        };
        let arrival = match event.kind {
            EventKind::Access(_) => Arrival::Closed,
            EventKind::Modify(kind) if !matches!(kind, ModifyKind::Name(_)) => Arrival::Modified,
            _ => Arrival::Replaced,
        };
        for path in
            event.paths.iter().filter_map(|path| crate::path::normalize(path.strip_prefix(root).ok()?))
        {
            self.add(path, arrival);
        }
    }

    pub fn lose(&mut self, reason: String) {
        *self = Self { paths: HashMap::default(), lost: Some(reason) };
    }
}

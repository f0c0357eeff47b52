//! Turns the events of macOS and Windows into ones that are as exact as inotify's. Everything here blocks.
//!
//! Those systems merge events, repeat old ones, and may spell a path otherwise than its directory lists it. So an
//! event is only a hint of where to compare the disk with what is known.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::known_directory::{self, KnownDirectory};
use super::watched_tree::WatchedTree;
use crate::disk::FileKind;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;
use crate::watch::source::PathEvent;

/// One name in a watched directory.
struct Hint {
    name: Text,
    event_kind: PathEvent,
    /// Whether the event was for something under this name.
    is_on_the_way: bool,
}

impl WatchedTree {
    /// Returns the events that the disk confirms. A directory that may have been replaced is listed again here instead.
    pub fn confirm(&mut self, hinted: &HashMap<RepoPathBuf, PathEvent>) -> HashMap<RepoPathBuf, PathEvent> {
        let mut by_directory = BTreeMap::<RepoPathBuf, Vec<Hint>>::new();
        for (path, event_kind) in hinted {
            let path = self.as_git_spells(path);
            if let Some((directory, hint)) = self.place(&path, *event_kind) {
                by_directory.entry(directory.into()).or_default().push(hint);
            }
        }
        let mut path_events = HashMap::default();
        let mut to_compare = Vec::new();
        for (directory, hints) in by_directory {
            self.confirm_in(&directory, &hints, &mut path_events, &mut to_compare);
        }
        to_compare.sort();
        to_compare.dedup_by(|inner, outer| inner == outer || inner.strip_directory(outer).is_some());
        for directory in &to_compare {
            self.relist(directory);
            // A read may have seen a state that has passed since, and so is in neither listing.
            self.log.dirty(directory);
        }
        let is_compared = |path: &RepoPathBuf| {
            path.ancestors().any(|above| to_compare.binary_search_by(|known| (**known).cmp(above)).is_ok())
        };
        path_events.retain(|path, _| !is_compared(path));
        path_events
    }

    fn as_git_spells(&self, path: &RepoPath) -> RepoPathBuf {
        self.precomposes().then(|| path.precomposed()).flatten().unwrap_or_else(|| path.to_owned())
    }

    /// The deepest watched directory above `path`. `None` for the root, and for what is in an ignored directory.
    fn place<'a>(&self, path: &'a RepoPath, event_kind: PathEvent) -> Option<(&'a RepoPath, Hint)> {
        let watched = path.ancestors().map_while(|above| Some((above, self.listings.get(above)?)));
        let (directory, listing) = watched.last()?;
        let rest = path.strip_directory(directory)?;
        let name = rest.split(|byte| *byte == b'/').next().filter(|name| !name.is_empty())?;
        let is_on_the_way = name.len() < rest.len();
        let is_unwatched = is_on_the_way && listing.subdirectories.contains(name);
        (!is_unwatched).then(|| (directory, Hint { name: name.into(), event_kind, is_on_the_way }))
    }

    fn confirm_in(
        &self,
        directory: &RepoPath,
        hints: &[Hint],
        path_events: &mut HashMap<RepoPathBuf, PathEvent>,
        to_compare: &mut Vec<RepoPathBuf>,
    ) {
        let known = &self.listings[directory];
        let mut to_look_up = Vec::new();
        for hint in hints {
            let path = directory.join(&hint.name);
            let kind = kind_in(known, &hint.name);
            if &*hint.name == b".git" {
                path_events.extend((!directory.is_empty()).then_some((path, PathEvent::Modified)));
                continue;
            }
            // `Closed` is reported as a change only if the file's stat differs.
            path_events.extend((kind == Some(FileKind::File)).then_some((path, PathEvent::Closed)));
            if kind.is_none() || hint.is_on_the_way || hint.event_kind == PathEvent::Replaced {
                to_look_up.push(hint);
            }
        }
        if to_look_up.is_empty() {
            return;
        }

        let found = known_directory::read(&directory.on_disk(&self.root), None, self.precomposes());
        if !found.readable {
            return to_compare.push(directory.into());
        }
        let listed = &found.listing;
        for name in known.names().chain(listed.names()) {
            match (kind_in(known, name), kind_in(listed, name)) {
                (then, now) if then == now => None,
                (_, None) => path_events.insert(directory.join(name), PathEvent::Unlisted),
                _ => path_events.insert(directory.join(name), PathEvent::Replaced),
            };
        }
        for Hint { name, .. } in to_look_up {
            let path = directory.join(name);
            match (kind_in(known, name), kind_in(listed, name)) {
                (Some(FileKind::Directory), Some(FileKind::Directory))
                    if self.listings.contains_key(&path) =>
                {
                    to_compare.push(path);
                }
                // The name opens something but is not listed, so it is an 8.3 name or another spelling of an entry.
                (None, None) if path.on_disk(&self.root).symlink_metadata().is_ok() => {
                    to_compare.push(directory.into());
                }
                // A read may have seen the name before it went again.
                (None, None) => drop(path_events.insert(path, PathEvent::Unlisted)),

                _ => {}
            }
        }
    }
}

/// A symlink counts as a file.
fn kind_in(listing: &KnownDirectory, name: &[u8]) -> Option<FileKind> {
    if listing.subdirectories.contains(name) {
        return Some(FileKind::Directory);
    }
    listing.files.contains_key(name).then_some(FileKind::File)
}

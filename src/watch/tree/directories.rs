//! The watched directories, kept equal to the disk and to the coverage. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::HashMap;

use super::coverage::Coverage;
use super::file_version::Detail;
use super::journal::Journal;
use super::listing::{self, Found, Listing, Version};
use super::source::Source;
use crate::call::Scope;
use crate::disk::{CLOCK_TICK, Stamp, Stat};
use crate::engine::{Moment, Observation, PathTree};
use crate::git::repository_at;
use crate::ignore::Matcher;
use crate::path;
use crate::text::Text;
use crate::watch::Change;

const MAX_HIDDEN: usize = 50_000;

pub type Listings = BTreeMap<Text, Listing>;

pub struct Directories {
    pub root: PathBuf,
    /// `None` while polling.
    pub source: Option<Source>,
    pub coverage: Coverage,
    pub journal: Journal,
    pub notices: Vec<Change>,
    pub listings: Listings,
    /// Directories that hold a `.git`, and whether that makes them a repository.
    pub nested: BTreeMap<Text, bool>,
    /// Directories in which a change could be missed or misjudged.
    pub doubtful: BTreeSet<Text>,
    /// Whether a `.gitignore` may have been written under another of its names.
    pub rules_may_be_stale: bool,
    /// Ignored files that have changed, with whether each was there before. They are reported if they come to matter.
    hidden: HashMap<Text, bool>,
    quiet: Matcher,
    started: SystemTime,
    scope: Scope,
}

/// What it means for a file to be in both an old and a new listing.
#[derive(Clone, Copy, PartialEq)]
pub enum Survivors {
    /// Its directory was replaced, so it is another file.
    Changed,
    Compare,
}

impl Directories {
    pub fn new(root: PathBuf, coverage: Coverage, quiet: Matcher, scope: Scope) -> Self {
        Self {
            root,
            source: None,
            coverage,
            journal: Journal::new(),
            notices: Vec::new(),
            listings: Listings::new(),
            nested: BTreeMap::new(),
            doubtful: BTreeSet::new(),
            rules_may_be_stale: false,
            quiet,
            started: SystemTime::now(),
            hidden: HashMap::default(),
            scope,
        }
    }

    pub fn has_barrier(&self) -> bool {
        self.source.is_some() && Source::IS_BARRIER
    }

    /// Once its watcher has closed, a walk stops halfway and nothing here can be trusted.
    pub fn is_abandoned(&self) -> bool {
        self.scope.is_closed()
    }

    /// For the engine, once all events have been applied under a coverage that is current.
    pub fn observe(&mut self, since: Option<&Moment>) -> Option<Observation> {
        let inputs = self.coverage.inputs().clone();
        if !self.has_barrier() || !inputs.config.can_be_followed() {
            return None;
        }
        let now = Some(Moment::Watcher { id: self.journal.id(), time: self.journal.now() });
        let (mut dirty, dirty_ignored) = match since {
            Some(Moment::Watcher { id, time }) if *id == self.journal.id() => self.journal.dirty_since(*time),
            _ => return Some(Observation::of_everything(inputs, now)),
        };
        dirty.extend(self.doubtful.iter().cloned().chain(self.coverage.unfollowed_submodules()));
        dirty.sort();
        Some(Observation { inputs, now, dirty, dirty_ignored })
    }

    pub fn degrade(&mut self, reason: String) {
        self.source = None;
        self.journal.note_loss();
        self.notices.push(Change::Degraded(reason));
    }

    /// Watches and lists `top` and all that matters under it, a level at a time.
    pub fn cover(&mut self, top: &[u8], ignored: bool, with_versions: bool) {
        let mut level = vec![(Text::from(top), ignored)];
        while !level.is_empty() {
            // Watched before it is listed, so that no file slips in between.
            let directories: Vec<_> = level.iter().map(|(directory, _)| directory.clone()).collect();
            if let Some(Err(reason)) = self.source.as_mut().map(|source| source.watch(&directories)) {
                self.degrade(reason);
            }
            let with_versions = with_versions || !self.has_barrier();
            level = level
                .into_iter()
                .flat_map(|(directory, ignored)| self.admit(directory, ignored, with_versions))
                .collect();
        }
    }

    /// Returns the subdirectories to cover next.
    fn admit(&mut self, directory: Text, ignored: bool, with_versions: bool) -> Vec<(Text, bool)> {
        if self.is_abandoned() {
            return Vec::new();
        }
        let Found { listing, has_dot_git, readable, has_hard_links } =
            self.read_listing(&directory, with_versions);
        self.read_rules(&directory, listing.has_rules());
        if !readable {
            self.doubtful.insert(directory.clone());
        }
        if has_dot_git {
            self.follow_dot_git(&directory);
        }
        if has_hard_links && with_versions && self.has_barrier() {
            self.note_hard_link();
        }
        let subdirectories = listing.subdirectories.iter().map(|name| path::join(&directory, name));
        let judged = subdirectories.map(|path| (self.coverage.standing(&path, true, ignored), path));
        let next = judged
            .filter(|(standing, _)| standing.matters)
            .map(|(standing, path)| (path, standing.ignored))
            .collect();
        self.listings.insert(directory, Listing { ignored, ..listing });
        next
    }

    /// Whether names are composed as git does it on macOS, where both spellings lead to the file.
    pub fn precomposes(&self) -> bool {
        self.coverage.inputs().config.precomposes_names()
    }

    pub fn read_listing(&self, directory: &[u8], with_versions: bool) -> Found {
        let versions = with_versions.then(|| self.version_detail());
        listing::read(&path::on_disk(&self.root, directory), versions, self.precomposes())
    }

    pub fn version_detail(&self) -> Detail {
        if self.has_barrier() { Detail::Stamp } else { Detail::ContentIfRacy }
    }

    /// Stops watching `top` and all under it, and returns what was known of them.
    pub fn uncover(&mut self, top: &[u8]) -> Listings {
        let directories: Vec<_> =
            subtree(&self.listings, top).map(|(directory, _)| directory.clone()).collect();
        if let Some(source) = &mut self.source {
            source.unwatch(&directories);
        }
        for directory in &directories {
            self.nested.remove(directory);
            if self.doubtful.remove(directory) {
                self.journal.dirty(directory);
            }
        }
        directories.into_iter().filter_map(|directory| self.listings.remove_entry(&directory)).collect()
    }

    pub fn relist(&mut self, top: &[u8]) {
        let ignored = self.listings.get(top).is_some_and(|listing| listing.ignored);
        let nested = self.nested.clone();
        let old = self.uncover(top);
        self.cover(top, ignored, true);
        if self.record_difference(top, &old, Survivors::Compare) || self.nested != nested {
            self.journal.dirty(top);
        }
    }

    /// Records how the files now under `top` differ from `old`. Says whether any that matters to git does.
    pub fn record_difference(&mut self, top: &[u8], old: &Listings, survivors: Survivors) -> bool {
        let mut changes = Vec::new();
        for (directory, before) in
            old.iter().filter(|(directory, _)| !is_uncovered(&self.listings, directory))
        {
            let now = self.listings.get(directory);
            let gone =
                before.files.keys().filter(|name| now.is_none_or(|now| !now.files.contains_key(*name)));
            changes.extend(gone.map(|name| (path::join(directory, name), before.ignored, true, false)));
        }
        for (directory, now) in subtree(&self.listings, top) {
            let (before, was_ignored) = (old.get(directory), is_uncovered(old, directory));
            for (name, version) in &now.files {
                let earlier = before.and_then(|before| before.files.get(name));
                let path = || path::join(directory, name);
                let has_changed = match earlier {
                    None => !was_ignored || self.changed_since(&path(), self.started),
                    Some(earlier) => {
                        survivors == Survivors::Changed || self.differs(path, *earlier, *version)
                    }
                };
                changes.extend(has_changed.then(|| (path(), now.ignored, earlier.is_some(), true)));
            }
        }
        let mut any_matters = false;
        for (path, in_ignored, existed, exists) in changes {
            any_matters |=
                self.record(&path, in_ignored, existed, exists) || path::split(&path).1.starts_with(b".git");
        }
        self.forget_rules(old);
        any_matters
    }

    /// A file with no earlier version has had no event since the watcher started.
    pub fn differs(&self, path: impl Fn() -> Text, earlier: Version, now: Version) -> bool {
        match earlier {
            Some(earlier) => {
                now.is_none_or(|now| earlier.differs_from(now, || path::on_disk(&self.root, &path())))
            }
            None => self.changed_since(&path(), self.started - CLOCK_TICK),
        }
    }

    fn changed_since(&self, path: &[u8], moment: SystemTime) -> bool {
        Stat::of(&path::on_disk(&self.root, path)).is_ok_and(|stat| Stamp::from(&stat).changed_since(moment))
    }

    /// Says whether the file matters to git.
    pub fn record(&mut self, path: &Text, in_ignored: bool, existed: bool, exists: bool) -> bool {
        let matters = self.coverage.standing(path, false, in_ignored).matters;
        let existed = self.hidden.remove(path).unwrap_or(existed);
        if !matters && exists && self.hidden.len() < MAX_HIDDEN {
            self.hidden.insert(path.clone(), existed);
        }
        if matters && (existed || exists) && !self.quiet.ignores(path).unwrap_or(false) {
            self.journal.record(path, existed, exists);
        }
        matters
    }

    /// A checkout writes its files before the index and the rules that make them matter.
    fn record_revealed(&mut self, top: &[u8]) {
        let listed = subtree(&self.listings, top);
        let files = listed.flat_map(|(directory, listing)| {
            listing.files.keys().map(|name| (path::join(directory, name), listing.ignored))
        });
        for (path, in_ignored) in
            files.filter(|(path, _)| self.changed_since(path, self.started)).collect::<Vec<_>>()
        {
            self.record(&path, in_ignored, false, true);
        }
    }

    fn rejudge_hidden(&mut self, scope: &PathTree) {
        for (path, existed) in self.hidden.extract_if(|path, _| scope.contains(path)).collect::<Vec<_>>() {
            if let Some(in_ignored) = self.listings.get(path::split(&path).0).map(|listing| listing.ignored) {
                self.record(&path, in_ignored, existed, true);
            }
        }
    }

    /// Brings the watches under `top` that `scope` touches in line with changed rules or a changed index.
    pub fn rejudge(&mut self, top: &[u8], scope: &PathTree) {
        let mut pending = vec![Text::from(top)];
        while let Some(directory) = pending.pop() {
            let Some(listing) = self.listings.get(&directory) else { continue };
            if self.coverage.is_hidden_by_sparseness(&directory, listing.has_rules()) {
                self.doubtful.insert(directory.clone());
            }
            let (subdirectories, in_ignored) = (listing.subdirectories.clone(), listing.ignored);
            let paths = subdirectories.iter().map(|name| path::join(&directory, name));
            for path in paths.filter(|path| scope.touches(path)) {
                let standing = self.coverage.standing(&path, true, in_ignored);
                match (self.listings.get_mut(&path), standing.matters) {
                    (Some(listing), true) => {
                        listing.ignored = standing.ignored;
                        pending.push(path);
                    }
                    (Some(_), false) => {
                        let old = self.uncover(&path);
                        self.forget_rules(&old);
                    }
                    (None, true) => {
                        self.cover(&path, standing.ignored, false);
                        self.record_revealed(&path);
                        self.journal.dirty(&path);
                    }
                    (None, false) => {}
                }
            }
        }
        self.rejudge_hidden(scope);
    }

    /// A write to a file with several names gives an event for only the name that it was opened by.
    pub fn note_hard_link(&mut self) {
        self.journal.dirty(b"");
        self.rules_may_be_stale = true;
    }

    pub fn read_all_rules(&mut self) {
        let with_rules = self.listings.iter().filter(|(_, listing)| listing.has_rules());
        for directory in with_rules.map(|(directory, _)| directory.clone()).collect::<Vec<_>>() {
            self.read_rules(&directory, true);
        }
    }

    pub fn read_rules(&mut self, directory: &[u8], may_have_any: bool) {
        let has_rules = self.coverage.set_rules(directory, may_have_any);
        if !has_rules.is_ok_and(|has_rules| !self.coverage.is_hidden_by_sparseness(directory, has_rules)) {
            self.doubtful.insert(directory.into());
        }
    }

    /// Forgets the rules of the directories that are no longer watched.
    fn forget_rules(&mut self, old: &Listings) {
        for directory in old.keys().filter(|directory| !self.listings.contains_key(*directory)) {
            // Only reading can fail.
            let _ = self.coverage.set_rules(directory, false);
        }
    }

    /// Watches a `.git` that is new or may have been replaced.
    pub fn follow_dot_git(&mut self, directory: &[u8]) {
        let on_disk = path::on_disk(&self.root, directory);
        let git_dir = path::real(&self.repository_at(directory).unwrap_or_else(|| on_disk.join(".git")));
        if let (Some(source), Ok(git_dir), false) = (&mut self.source, git_dir, directory.is_empty())
            && let Err(reason) = source.watch_git_dir(directory, &git_dir)
        {
            self.degrade(reason);
        }
        self.note_dot_git(directory);
    }

    /// A `.git` that cannot be read just now leaves its directory in doubt.
    fn repository_at(&mut self, directory: &[u8]) -> Option<PathBuf> {
        repository_at(&path::on_disk(&self.root, directory)).unwrap_or_else(|_| {
            self.doubtful.insert(directory.into());
            None
        })
    }

    /// Says whether the directory has become a repository, or stopped being one.
    pub fn note_dot_git(&mut self, directory: &[u8]) -> bool {
        let on_disk = path::on_disk(&self.root, directory);
        let has_dot_git = !directory.is_empty() && on_disk.join(".git").symlink_metadata().is_ok();
        let is_repository = has_dot_git && self.repository_at(directory).is_some();
        let was = if has_dot_git {
            self.nested.insert(directory.into(), is_repository)
        } else {
            self.nested.remove(directory)
        };
        was.unwrap_or(false) != is_repository
    }
}

fn subtree<'a>(
    listings: &'a Listings,
    top: &[u8],
) -> impl Iterator<Item = (&'a Text, &'a Listing)> + use<'a> {
    let prefix = path::join(top, b"");
    let own = listings.get_key_value(top).filter(|_| !top.is_empty());
    own.into_iter().chain(
        listings.range(prefix.clone()..).take_while(move |(directory, _)| directory.starts_with(&prefix)),
    )
}

/// Whether the directory was there, but ignored, when `listings` were made. Its files then neither came nor went.
fn is_uncovered(listings: &Listings, directory: &[u8]) -> bool {
    let upwards = std::iter::once(directory).chain(path::ancestors(directory).rev());
    let outermost_missing =
        upwards.take_while(|directory| !listings.contains_key(*directory)).last().map(path::split);
    outermost_missing.is_some_and(|(parent, name)| {
        listings.get(parent).is_some_and(|parent| parent.subdirectories.contains(name))
    })
}

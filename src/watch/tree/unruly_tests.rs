//! The contracts of Windows and macOS, with a source that delays, reorders and drops events. Git is the oracle.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::listeners::Listener;
use super::shared::TreeWatch;
use super::tracker::Depth;
use crate::call::lock;
use crate::engine::{Coverage, Lease};
use crate::git::Repo;
use crate::ignore::{Matcher, OptionRules};
use crate::status::{Entry, ParseOptions, StatusOptions, parse};
use crate::testing::TestRepository;
use crate::trace::Source;
use crate::watch::source::backend::Backend;
use crate::watch::source::recursive::{Receive, RecursiveSource};
use crate::watch::source::{EventSource, Notice, PathEvent, Wake};
use crate::{disk, wire};

const STEPS: usize = 120;
const PATHS: [&str; 8] = ["a", "b", "d/a", "d/b", "d/e/a", "out/a", "d/.gitignore", ".gitignore"];
const CONTENTS: [&str; 4] = ["1\n", "2\n", "out\n", "b\n"];

/// Holds every event back until the test lets it through, or a cookie follows it.
#[derive(Default)]
struct Relay {
    receive: Option<Receive>,
    held: Vec<Notice>,
    swallows: Option<fn(&str) -> bool>,
}

impl Relay {
    fn deliver(&mut self) {
        let receive = self.receive.as_ref().unwrap();
        self.held.drain(..).for_each(receive);
    }
}

struct Fixture {
    repository: TestRepository,
    engine: Lease,
    watch: Arc<TreeWatch>,
    relay: Arc<Mutex<Relay>>,
    random: TestRng,
    _listener: Arc<Listener>,
}

impl Fixture {
    /// `swallows` picks, by name, the files of the git directory whose events never come.
    fn new(is_ordered: bool, swallows: Option<fn(&str) -> bool>) -> Self {
        let repository = TestRepository::with_files(&PATHS[..6]);
        let relay = Arc::new(Mutex::new(Relay { swallows, ..Relay::default() }));
        let shared = relay.clone();
        let start = move |repo: &Repo, wake: Wake| {
            let relay = shared.clone();
            let feed = |receive| {
                lock(&relay).receive = Some(receive);
                // Only the cookies come from the real system.
                let mut backend = Backend::start(&repo.root, move |notice| {
                    let mut relay = lock(&relay);
                    let Notice::Changed(path, _) = &notice else { return };
                    let name = path.to_string_lossy();
                    if name.contains("cookie") && !relay.swallows.is_some_and(|swallows| swallows(&name)) {
                        relay.held.push(notice);
                        relay.deliver();
                    }
                })?;
                backend.watch([repo.git_dir.clone()]).map(|()| backend)
            };
            Ok(Box::new(RecursiveSource::start(repo, is_ordered, wake, feed)?) as Box<dyn EventSource>)
        };
        let engine = Lease::of(repository.repo());
        let watch = TreeWatch::new(Arc::clone(&engine), Some(Box::new(start))).unwrap();
        let muted = Matcher::new(OptionRules::in_repository(wire::arguments("{}").unwrap(), false).unwrap());
        let listener = super::listeners::Listener::new(muted);
        watch.join(&listener, &repository.scope.call()).unwrap();
        let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
        Self { repository, engine, watch, relay, random, _listener: listener }
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    /// Makes one random change, and holds back the events that a system would give for it.
    fn change(&mut self) {
        let [name, other] = [(); 2].map(|()| PATHS[self.below(PATHS.len())]);
        let root = self.repository.root.clone();
        let (file, directory) = (root.join(name), root.join(name).parent().unwrap().to_owned());
        let mut events: Vec<(PathBuf, PathEvent)> = Vec::new();
        match self.below(10) {
            0..5 => {
                let missing = file.ancestors().take_while(|path| !path.exists());
                events.extend(missing.map(|path| (path.to_owned(), PathEvent::Replaced)));
                events.reverse();
                let content = CONTENTS[self.below(CONTENTS.len())].repeat(self.below(3) + 1);
                self.repository.write(name, &content);
                events.push((file, PathEvent::Modified));
            }
            5 if disk::remove_file(&file).is_ok() => events.push((file, PathEvent::Replaced)),
            6 if disk::rename(&file, root.join(other)).is_ok() => {
                events.extend([file, root.join(other)].map(|path| (path, PathEvent::Replaced)));
            }
            7 if directory != root && fs::remove_dir_all(&directory).is_ok() => {
                events.push((directory, PathEvent::Replaced));
            }
            8 => drop(self.repository.git("add -A")),
            9 => drop(self.repository.git("commit -q --allow-empty -m c")),
            _ => {}
        }
        lock(&self.relay).held.extend(events.into_iter().map(|(path, kind)| Notice::Changed(path, kind)));
    }

    fn read(&self, follows_hints: bool) -> (Vec<Entry>, Source) {
        let call = self.repository.scope.call();
        let options = StatusOptions { follows_hints, ..StatusOptions::without_renames(None) };
        let entries = self.engine.entries(&options, &call).unwrap().entries;
        let mut source = Source::Git;
        call.trace(|trace| source = trace.source);
        (entries, source)
    }

    /// Returns whether the read did without a sweep.
    fn agrees_with_git(&self, follows_hints: bool) -> bool {
        let output = self.repository.git("--no-optional-locks status --porcelain=v2 -z -uall --no-renames");
        let (entries, source) = self.read(follows_hints);
        assert_eq!(entries, parse(&output, ParseOptions { details: None }).unwrap().entries);
        source < Source::Sweep
    }
}

#[test]
fn with_cookies_a_status_has_every_earlier_change_however_late_its_event() {
    let mut fixture = Fixture::new(true, None);
    let mut narrowed = 0;
    for _ in 0..STEPS {
        for _ in 0..=fixture.below(3) {
            fixture.change();
        }
        if fixture.below(12) == 0 {
            lock(&fixture.relay).held = vec![Notice::Lost("overflow".into())];
        }
        narrowed += usize::from(fixture.agrees_with_git(false));
    }
    assert!(narrowed > STEPS / 3, "{narrowed}");
    let names = fs::read_dir(fixture.repository.root.join(".git")).unwrap();
    assert!(names.flatten().all(|entry| !entry.file_name().to_string_lossy().contains("cookie")));
}

#[test]
fn a_cookie_that_does_not_come_back_means_a_sweep() {
    let fixture = Fixture::new(true, None);
    fixture.agrees_with_git(false);
    lock(&fixture.relay).swallows = Some(|_| true);
    for content in ["2\n", "33\n"] {
        fixture.repository.write("a", content);
        assert!(!fixture.agrees_with_git(false));
    }
}

#[test]
fn a_source_that_returns_cookies_but_drops_other_events_fails_its_self_test() {
    let fixture = Fixture::new(true, Some(|name| name.ends_with("probe")));
    assert_eq!(fixture.watch.coverage(), Some(Coverage::Hints));
}

#[test]
fn with_hints_a_call_sweeps_and_a_watchers_status_is_right_once_the_hints_have_come() {
    let mut fixture = Fixture::new(false, None);
    let mut narrowed = 0;
    for _ in 0..STEPS {
        for _ in 0..=fixture.below(3) {
            fixture.change();
            // This status lags, and sees some changes before their events.
            fixture.read(true);
        }
        assert!(!fixture.agrees_with_git(false));
        let mut held = std::mem::take(&mut lock(&fixture.relay).held);
        let drops = fixture.below(8) == 0;
        while !held.is_empty() && !drops {
            let next = held.swap_remove(fixture.below(held.len()));
            lock(&fixture.relay).receive.as_ref().unwrap()(next);
            fixture.read(true);
        }
        if drops {
            fixture
                .watch
                .after_catching_up(Depth::Everything, &fixture.repository.scope.call(), |_| ())
                .unwrap();
        }
        narrowed += usize::from(fixture.agrees_with_git(true));
    }
    assert!(narrowed > STEPS / 2, "{narrowed}");
}

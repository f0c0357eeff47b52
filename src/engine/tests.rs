//! The engine against real git, with a scripted watcher in place of the system's.

use std::sync::{Arc, Mutex};

use super::{Coverage, Engine, Lease, LogPosition, Watch, WatchedChanges};
use crate::call::{Call, lock};
use crate::error::Result;
use crate::git::Repo;
use crate::repo_path::RepoPathBuf;
use crate::status::{Entry, ParseOptions, StatusOptions, parse};
use crate::testing::TestRepository;
use crate::trace::{Reason, Source, Trace};

struct Fixture {
    repository: TestRepository,
    engine: Lease,
}

impl Fixture {
    fn new() -> Self {
        let repository = TestRepository::with_files(&["a", "d/b", "d/c"]);
        Self { engine: Lease::of(repository.repo()), repository }
    }

    fn read(&self) -> (Vec<Entry>, Trace) {
        let call = self.repository.scope.call();
        let options = StatusOptions { details: Some(true), ..StatusOptions::default() };
        let entries = self.engine.entries(&options, &call).unwrap().entries;
        let mut trace = Trace::default();
        call.trace(|own| trace = own.clone());
        (entries, trace)
    }

    fn gits_entries(&self) -> Vec<Entry> {
        let output = self.repository.git("--no-optional-locks status --porcelain=v2 -z -uall");
        parse(&output, ParseOptions { details: Some(true) }).unwrap().entries
    }
}

/// Names the paths that it is told of.
struct Scripted {
    engine: Arc<Engine>,
    dirty: Mutex<Vec<RepoPathBuf>>,
}

impl Watch for Scripted {
    fn observe(
        &self,
        _: &Repo,
        _: Option<LogPosition>,
        _: Coverage,
        call: &Call,
    ) -> Result<Option<WatchedChanges>> {
        Ok(Some(WatchedChanges {
            now: LogPosition { log: 0, time: 0 },
            repo: self.engine.repo.clone(),
            inputs: self.engine.inputs(call)?,
            dirty: std::mem::take(&mut lock(&self.dirty)),
            dirty_ignored: Vec::new(),
            inner_files: None,
        }))
    }
}

fn watched() -> (Fixture, Arc<Scripted>) {
    let fixture = Fixture::new();
    let watch = Arc::new(Scripted { engine: Arc::clone(&fixture.engine), dirty: Mutex::default() });
    fixture.engine.attach(&(Arc::downgrade(&watch) as _));
    assert_eq!(fixture.read().1.source, Source::Sweep);
    (fixture, watch)
}

#[test]
fn a_sweep_gives_gits_entries() {
    let fixture = Fixture::new();
    fixture.repository.write("a", "staged\n");
    fixture.repository.git("add a");
    fixture.repository.git("rm -q --cached d/c");
    fixture.repository.write("a", "edited again\n");
    fixture.repository.write("d/b", "2\n");
    let (entries, trace) = fixture.read();
    assert_eq!((entries.len(), trace.source, trace.git_paths), (4, Source::Sweep, 0));
    assert_eq!(entries, fixture.gits_entries());
}

#[test]
fn only_the_paths_that_a_watcher_names_are_looked_at() {
    let (fixture, watch) = watched();
    fixture.repository.write("a", "edited\n");
    fixture.repository.write("d/new", "");
    assert_eq!(fixture.read().1.source, Source::Memory);

    lock(&watch.dirty).push("d".into());
    let (entries, trace) = fixture.read();
    assert_eq!((&entries[..], trace.source), (&fixture.gits_entries()[1..], Source::ChangedPaths));
}

#[test]
fn a_change_to_the_index_reaches_only_its_own_paths() {
    let (fixture, _watch) = watched();
    for command in
        ["rm -q --cached d/b", "rm -q --cached d/c", "add -N d", "add d", "update-index --chmod=+x a"]
    {
        fixture.repository.git(command);
        let (entries, trace) = fixture.read();
        assert_eq!((entries, trace.source), (fixture.gits_entries(), Source::ChangedPaths), "{command}");
    }
}

#[test]
fn only_a_setting_that_can_affect_files_takes_a_new_sweep() {
    let (fixture, _watch) = watched();
    fixture.repository.git("config remote.origin.url elsewhere");
    assert_eq!(fixture.read().1.source, Source::Memory);
    fixture.repository.git("config core.autocrlf input");
    assert_eq!(fixture.read().1.reasons, [Reason::EverythingChanged].into());
}

//! The tracker on the events of macOS and Windows. Each sequence is what notify makes of the flags that they send.

use std::fs;
use std::sync::Arc;

use notify::event::{CreateKind, DataChange, MetadataKind, ModifyKind, RemoveKind, RenameMode};
use notify::{Event, EventKind};

use super::filter::PathFilter;
use super::listeners::Listener;
use super::tracker::Tracker;
use super::watched_tree::WatchedTree;
use crate::call::lock;
use crate::engine::Lease;
use crate::ignore::{Matcher, OptionRules};
use crate::testing::TestRepository;
use crate::watch::source::backend::notices;
use crate::watch::source::{Notice, PathEvents};
use crate::{disk, wire};

const CREATED: EventKind = EventKind::Create(CreateKind::Any);
const REMOVED: EventKind = EventKind::Remove(RemoveKind::Any);
const RENAMED: EventKind = EventKind::Modify(ModifyKind::Name(RenameMode::Any));
const WRITTEN: EventKind = EventKind::Modify(ModifyKind::Data(DataChange::Content));
const TOUCHED: EventKind = EventKind::Modify(ModifyKind::Metadata(MetadataKind::Any));

struct Fixture {
    repository: TestRepository,
    tracker: Tracker,
    listener: Arc<Listener>,
}

impl Fixture {
    fn new() -> Self {
        let repository = TestRepository::with_files(&["File", "Dir/a", "Dir/deep/b"]);
        repository.write(".gitignore", "out/\n");
        repository.write("out/x", "");
        let call = repository.scope.call();
        let filter = PathFilter::load(&Lease::of(repository.repo()), &[], &call).unwrap();
        let muted = Matcher::new(OptionRules::in_repository(wire::arguments("{}").unwrap(), false).unwrap());
        let tree = WatchedTree::new(filter, Arc::default(), repository.scope.clone());
        let listener = super::listeners::Listener::new(muted);
        tree.listeners.add(&listener);
        Self { tracker: Tracker::start(tree, None, &call).unwrap(), listener, repository }
    }

    /// In two steps, since some file systems ignore a rename that changes only the case.
    fn rename(&self, path: &str, new_path: &str) {
        let [path, aside, new_path] = [path, "aside", new_path].map(|path| self.repository.root.join(path));
        disk::rename(&path, &aside).and_then(|()| disk::rename(&aside, &new_path)).unwrap();
    }

    fn report(&mut self, events: &[(EventKind, &str)]) -> Vec<String> {
        let mut path_events = PathEvents::default();
        for (kind, path) in events {
            for notice in notices(Ok(Event::new(*kind).add_path(path.into()))) {
                if let Notice::Changed(_, kind) = notice {
                    path_events.add((*path).into(), kind);
                }
            }
        }
        self.tracker.apply_hints(&path_events.paths, true);
        let batch = lock(&self.listener.files).take_batch();
        batch.iter().map(|file| format!("{:?} {}", file.event, String::from_utf8_lossy(&file.path))).collect()
    }
}

#[test]
fn repeated_flags_of_files_that_have_not_changed_report_nothing() {
    let mut fixture = Fixture::new();
    for path in ["", "File", "Dir", "Dir/deep", "Dir/deep/b", "out", "never/was"] {
        let flags = [CREATED, RENAMED, TOUCHED, WRITTEN, REMOVED].map(|kind| (kind, path));
        assert_eq!(fixture.report(&flags), [""; 0], "{path}");
    }
}

#[test]
fn merged_flags_report_what_the_disk_shows_and_only_once() {
    let mut fixture = Fixture::new();
    fixture.repository.write("File", "edited\n");
    fixture.repository.write("new", "");
    disk::remove_file(fixture.repository.root.join("Dir/a")).unwrap();
    let events =
        ["File", "new", "Dir/a"].map(|path| [CREATED, WRITTEN, REMOVED].map(|kind| (kind, path))).concat();
    assert_eq!(fixture.report(&events), ["Unlink Dir/a", "Change File", "Add new"]);
    assert_eq!(fixture.report(&events), [""; 0]);
}

#[test]
fn a_rename_that_changes_only_the_case_gives_both_ends_whichever_is_named() {
    for named in [&["File", "file"][..], &["File"], &["file"]] {
        let mut fixture = Fixture::new();
        fixture.rename("File", "file");
        let events: Vec<_> = named.iter().map(|path| (RENAMED, *path)).collect();
        assert_eq!(fixture.report(&events), ["Unlink File", "Add file"], "{named:?}");
        assert_eq!(fixture.report(&[(RENAMED, "File"), (RENAMED, "file")]), [""; 0], "{named:?}");
    }
}

#[test]
fn a_directory_in_another_case_takes_its_files_along() {
    let mut fixture = Fixture::new();
    fixture.rename("Dir", "dir");
    let expected = ["Unlink Dir/a", "Unlink Dir/deep/b", "Add dir/a", "Add dir/deep/b"];
    assert_eq!(fixture.report(&[(RENAMED, "Dir"), (RENAMED, "dir")]), expected);
}

#[test]
fn a_replaced_directory_reports_only_the_files_that_differ() {
    let mut fixture = Fixture::new();
    fixture.repository.write("Dir/deep/b", "edited\n");
    fixture.repository.write("Dir/c", "");
    assert_eq!(fixture.report(&[(CREATED, "Dir"), (WRITTEN, "Dir/c")]), ["Add Dir/c", "Change Dir/deep/b"]);
}

#[test]
fn a_file_that_is_reported_before_its_new_directory_is_found() {
    let mut fixture = Fixture::new();
    fixture.repository.write("new/deep/c", "");
    assert_eq!(fixture.report(&[(WRITTEN, "new/deep/c")]), ["Add new/deep/c"]);
    assert_eq!(fixture.report(&[(CREATED, "new"), (CREATED, "new/deep")]), [""; 0]);
}

#[test]
fn a_file_that_has_become_a_directory_goes_and_its_files_come() {
    let mut fixture = Fixture::new();
    disk::remove_file(fixture.repository.root.join("File")).unwrap();
    fixture.repository.write("File/inner", "");
    fs::remove_dir_all(fixture.repository.root.join("Dir/deep")).unwrap();
    fixture.repository.write("Dir/deep", "");
    let events = [(CREATED, "File/inner"), (REMOVED, "Dir/deep")];
    assert_eq!(
        fixture.report(&events),
        ["Add Dir/deep", "Unlink Dir/deep/b", "Unlink File", "Add File/inner"]
    );
}

#[test]
fn events_in_ignored_directories_and_in_the_git_directory_report_nothing() {
    let mut fixture = Fixture::new();
    fixture.repository.write("out/y", "");
    assert_eq!(fixture.report(&[(CREATED, "out/y"), (WRITTEN, ".git/index"), (CREATED, ".git")]), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_decomposed_name_is_listed_as_git_on_macos_reports_it() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("e\u{301}"), "").unwrap();
    let listing = super::known_directory::read(directory.path(), None, true).listing;
    assert_eq!(listing.names().collect::<Vec<_>>(), [&"\u{e9}".into()]);
}

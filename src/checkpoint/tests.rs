//! Checkpoints of a real repository, from `create` to the undo of a restore.

use std::fs;
use std::sync::{Arc, mpsc};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::restore::Restored;
use super::{CheckpointedTree, Checkpoints};
use crate::call::Call;
use crate::engine::Lease;
use crate::error::{Code, Result};
use crate::testing::TestRepository;
use crate::wire;

struct TestStore {
    repository: TestRepository,
    checkpoints: Checkpoints,
}

fn options<T: DeserializeOwned>(json: &Value) -> T {
    wire::arguments(&json.to_string()).unwrap()
}

/// The paths that a restore has left alone, each with its reason.
fn kept(restored: &Restored) -> Value {
    json!(restored.plan.kept)
}

impl TestStore {
    /// In a repository whose one commit has the files `a` and `src/b`, each holding "1".
    fn new() -> Self {
        let repository = TestRepository::with_files(&["a", "src/b"]);
        let engine = Arc::clone(&Lease::of(repository.repo()));
        let tree = Arc::new(CheckpointedTree::new(engine, repository.root.clone()));
        let dir = repository.root.join(".git/store");
        let checkpoints = Checkpoints::new(tree, dir, options(&json!({}))).unwrap();
        Self { repository, checkpoints }
    }

    fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Checkpoints, Call) -> F,
    ) -> Result<T> {
        let scope = &self.repository.scope;
        let (sender, receiver) = mpsc::channel();
        scope.spawn(work(self.checkpoints.clone(), scope.call()), move |outcome| drop(sender.send(outcome)));
        receiver.recv().unwrap()
    }

    fn create(&self) -> String {
        self.create_with(json!({}))
    }

    fn create_with(&self, given: Value) -> String {
        self.run(|store, call| async move { store.create(options(&given), options(&given), &call).await })
            .unwrap()
            .id
    }

    fn restore(&self, id: &str, until: Option<&str>, given: Value) -> Result<Restored> {
        let id = id.to_owned();
        let until = until.map(String::from);
        self.run(|store, call| async move { store.restore(id, until, options(&given), &call).await })
    }

    /// The path and the patch of each file that differs.
    fn diff(&self, range: Value) -> Vec<(String, String)> {
        let diffs = self.run(|store, call| async move {
            store.diff(options(&range), options(&json!({ "patch": true })), &call).await
        });
        let field = |diff: &Value, name: &str| diff[name].as_str().unwrap().to_owned();
        diffs
            .unwrap()
            .iter()
            .map(|diff| json!(diff))
            .map(|diff| (field(&diff, "path"), field(&diff, "patch")))
            .collect()
    }

    fn contents<const N: usize>(&self, paths: [&str; N]) -> [Option<String>; N] {
        paths.map(|path| fs::read_to_string(self.repository.root.join(path)).ok())
    }

    #[track_caller]
    fn assert_files<const N: usize>(&self, expected: [(&str, Option<&str>); N]) {
        assert_eq!(
            self.contents(expected.map(|(path, _)| path)),
            expected.map(|(_, content)| content.map(String::from))
        );
    }

    /// Changes `a`, deletes `src/b` and adds `new/c`.
    fn edit(&self) {
        self.repository.write("a", "2\n");
        fs::remove_dir_all(self.repository.root.join("src")).unwrap();
        self.repository.write("new/c", "3\n");
    }
}

#[test]
fn a_restore_puts_the_files_back_and_its_backup_undoes_it() {
    let store = TestStore::new();
    store.repository.write("a", "uncommitted\n");
    let id = store.create();
    store.edit();
    let edited = [("a", Some("2\n")), ("src/b", None), ("new/c", Some("3\n"))];

    assert_eq!(store.restore(&id, None, json!({ "dryRun": true })).unwrap().backup, None);
    store.assert_files(edited);

    let restored = store.restore(&id, None, json!({})).unwrap();
    store.assert_files([("a", Some("uncommitted\n")), ("src/b", Some("1\n"))]);
    assert!(!store.repository.root.join("new").exists());
    assert_eq!(kept(&restored), json!({}));

    store.restore(&restored.backup.unwrap(), None, json!({})).unwrap();
    store.assert_files(edited);
}

#[test]
fn a_diff_is_the_same_against_the_work_tree_and_against_its_checkpoint() {
    let store = TestStore::new();
    let from = store.create();
    assert_eq!(store.diff(json!({ "from": from })), []);
    store.edit();
    let diffs = store.diff(json!({ "from": from }));
    assert_eq!(diffs.iter().map(|(path, _)| path).collect::<Vec<_>>(), ["a", "new/c", "src/b"]);
    for ((_, patch), ending) in diffs.iter().zip(["@@\n-1\n+2\n", "@@\n+3\n", "@@\n-1\n"]) {
        assert!(patch.ends_with(ending), "{patch}");
    }
    assert_eq!(store.diff(json!({ "from": from, "to": store.create() })), diffs);
}

#[test]
fn an_ignored_file_is_left_alone_and_reported() {
    let store = TestStore::new();
    store.repository.write(".gitignore", "secret\n");
    store.repository.write("secret", "old\n");
    let id = store.create();
    store.repository.write("secret", "new\n");
    let restored = store.restore(&id, None, json!({})).unwrap();
    store.assert_files([("secret", Some("new\n"))]);
    assert_eq!(kept(&restored), json!({ "secret": "notCaptured" }));
}

#[test]
fn a_revert_keeps_a_later_edit_or_merges_with_it() {
    let store = TestStore::new();
    store.repository.write("a", "1\n2\n3\n4\n5\n");
    let from = store.create();
    store.repository.write("a", "one\n2\n3\n4\n5\n");
    store.repository.write("added", "1\n");
    let to = store.create();
    store.repository.write("a", "one\n2\n3\n4\nfive\n");

    let reverted = store.restore(&from, Some(&to), json!({})).unwrap();
    store.assert_files([("a", Some("one\n2\n3\n4\nfive\n")), ("added", None)]);
    assert_eq!(kept(&reverted), json!({ "a": "changedSince" }));

    store.restore(&from, Some(&to), json!({ "merge": true })).unwrap();
    store.assert_files([("a", Some("1\n2\n3\n4\nfive\n"))]);
}

#[test]
fn a_staged_blob_comes_back_after_git_has_pruned_it() {
    let store = TestStore::new();
    store.repository.write("a", "staged\n");
    store.repository.git("add a");
    store.repository.write("a", "unstaged\n");
    let id = store.create();
    store.repository.git("reset -q --hard");
    store.repository.git("prune");
    store.restore(&id, None, json!({ "index": true })).unwrap();
    assert_eq!(store.repository.git("show :a"), b"staged\n");
    store.assert_files([("a", Some("unstaged\n"))]);
}

#[test]
fn a_restore_with_altered_content_touches_no_file() {
    let store = TestStore::new();
    store.repository.write("a", "saved\n");
    let id = store.create();
    let object = String::from_utf8(store.repository.git("hash-object a")).unwrap();
    store.repository.write(&format!(".git/store/objects/{}", object.trim()), "other\n");
    store.edit();
    let error = store.restore(&id, None, json!({})).err().unwrap();
    assert!(error.message.contains("is lost or altered"), "{error}");
    store.assert_files([("a", Some("2\n")), ("src/b", None), ("new/c", Some("3\n"))]);
}

#[test]
fn the_base_commit_is_pinned_until_its_last_checkpoint_is_removed() {
    let store = TestStore::new();
    let pinned = || store.repository.git("for-each-ref --format=%(objectname) refs/gitkeel/");
    let remove = |id: &str| {
        let ids = vec![id.to_owned()];
        store.run(|store, call| async move { store.remove(ids, &call).await }).unwrap();
    };
    let first = store.create();
    assert_eq!(store.create_with(json!({ "ifChanged": true })), first);
    let second = store.create();
    remove(&first);
    assert_eq!(pinned(), store.repository.git("rev-parse HEAD"));
    remove(&second);
    assert_eq!(pinned(), b"");
    assert_eq!(store.restore(&second, None, json!({})).err().unwrap().code, Code::CheckpointNotFound);
}

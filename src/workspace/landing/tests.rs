//! Landing, from `Task::land` down to real git.

use std::fs;
use std::sync::{Arc, mpsc};

use serde_json::{Value, json};

use super::verifier::CandidateSender;
use crate::error::Result;
use crate::testing::TestRepository;
use crate::wire;
use crate::workspace::{Task, Verifier, open_project};

/// A task on `main` of a linked repository. The user's HEAD is detached, so that a landing only moves the ref.
struct Fixture {
    repository: TestRepository,
    task: Task,
}

fn options<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    wire::arguments(&value.to_string()).unwrap()
}

fn spawn<T: Send + 'static>(
    repository: &TestRepository,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> impl FnOnce() -> T {
    let (sender, receiver) = mpsc::channel();
    repository.scope.spawn(work, move |result| drop(sender.send(result)));
    move || receiver.recv().unwrap().unwrap()
}

impl Fixture {
    fn new() -> Self {
        let repository = TestRepository::with_files(&["shared"]);
        repository.git("checkout -q --detach");
        let dir = repository.root.with_file_name("project");
        let source = options(&json!({ "kind": "link", "path": repository.root }));
        let env = repository.env();
        let call = repository.scope.call();
        let start = async move {
            let project = open_project(dir, source, options(&json!([{}, {}])), env, &call).await?;
            Task::start(
                Arc::new(project),
                options(&json!({ "id": "t", "branch": "work", "base": "main" })),
                &call,
            )
            .await
        };
        let task = spawn(&repository, start)();
        Self { repository, task }
    }

    fn git(&self, args: &str) -> String {
        String::from_utf8(self.repository.git(args)).unwrap().trim_end().into()
    }

    /// Commits one file in the task, with its name as the message.
    fn commit_in_task(&self, file: &str, content: &str) {
        fs::write(self.repository.root.with_file_name("project").join("tasks/t").join(file), content)
            .unwrap();
        self.git(&format!("-C ../project/tasks/t add {file}"));
        self.git(&format!("-C ../project/tasks/t commit -qm {file} --author=Agent<a@example.invalid>"));
    }

    /// Commits one file on top of the base's first commit or this function's last, and gives the new commit.
    fn commit_on_base(&self, file: &str, content: &str) -> String {
        self.repository.write(file, content);
        self.git(&format!("add {file}"));
        self.git(&format!("commit -qm {file}"));
        self.git("branch -f main");
        self.git("rev-parse main")
    }

    fn start_landing(&self, strategy: &str, sender: Option<CandidateSender>) -> impl FnOnce() -> Value {
        let task = self.task.clone();
        let call = self.repository.scope.call();
        let options = options(&json!({ "strategy": strategy }));
        spawn(&self.repository, async move { Ok(json!(task.land(options, sender, &call).await?)) })
    }

    fn land(&self, strategy: &str) -> Value {
        self.start_landing(strategy, None)()
    }

    /// Lands two commits on a base that has moved on since the task began. Gives where the base and the task were.
    fn land_two_commits(&self, strategy: &str) -> [String; 2] {
        self.commit_in_task("first", "1\n");
        self.commit_in_task("second", "2\n");
        let base = self.commit_on_base("other", "3\n");
        let tip = self.git("rev-parse work");
        let outcome = self.land(strategy);
        assert_eq!(outcome, json!({ "kind": "landed", "commit": self.git("rev-parse main"), "attempts": 1 }));
        assert_eq!(self.git("ls-tree --name-only main"), "first\nother\nsecond\nshared");
        self.assert_task_is_untouched(&tip);
        assert!(!self.repository.root.join("first").exists());
        [base, tip]
    }

    fn assert_task_is_untouched(&self, tip: &str) {
        assert_eq!(self.git("-C ../project/tasks/t rev-parse HEAD"), tip);
        assert_eq!(self.git("-C ../project/tasks/t status --porcelain"), "");
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.repository.scope.exit();
    }
}

#[test]
fn a_merge_has_the_base_and_the_task_as_parents() {
    let fixture = Fixture::new();
    let [base, tip] = fixture.land_two_commits("merge");
    assert_eq!(fixture.git("log -1 --format=%P%n%B main"), format!("{base} {tip}\nMerge branch 'work'"));
    assert_eq!(fixture.land("merge"), json!({ "kind": "alreadyLanded" }));
}

#[test]
fn a_squash_is_one_commit_with_every_message() {
    let fixture = Fixture::new();
    let [base, _] = fixture.land_two_commits("squash");
    assert_eq!(fixture.git("log -1 --format=%P%n%B main"), format!("{base}\nfirst\n\nsecond"));
    assert_eq!(fixture.land("squash"), json!({ "kind": "alreadyLanded" }));
}

#[test]
fn a_rebase_copies_each_commit_with_its_author() {
    let fixture = Fixture::new();
    let [base, _] = fixture.land_two_commits("rebase");
    assert_eq!(
        fixture.git(&format!("log --format=%s:%an:%cn {base}..main")),
        "second:Agent:t\nfirst:Agent:t"
    );
    assert_eq!(fixture.git("rev-parse main~2"), base);
    assert_eq!(fixture.land("rebase"), json!({ "kind": "alreadyLanded" }));
}

#[test]
fn a_second_squash_lands_only_what_came_after_the_first() {
    let fixture = Fixture::new();
    fixture.commit_in_task("shared", "2\n");
    assert_eq!(fixture.land("squash")["kind"], "landed");
    fixture.commit_in_task("later", "3\n");
    assert_eq!(fixture.land("squash")["kind"], "landed");
    assert_eq!(fixture.git("show --name-only --format=%s main"), "later\n\nlater");
}

#[test]
fn a_landing_is_built_again_when_the_base_moves_under_it() {
    let fixture = Fixture::new();
    fixture.commit_in_task("first", "1\n");
    let verifier = Arc::new(Verifier::default());
    let next_candidate = || {
        let verifier = verifier.clone();
        spawn(&fixture.repository, async move { Ok(verifier.next_candidate().await) })().unwrap()
    };
    let outcome = fixture.start_landing("merge", verifier.take_sender());
    let overtaken = next_candidate();
    let base = fixture.commit_on_base("other", "2\n");
    verifier.answer(None);
    let rebuilt = next_candidate();
    assert_eq!(fixture.git("rev-parse main"), base);
    verifier.answer(None);

    assert_eq!(outcome(), json!({ "kind": "landed", "commit": rebuilt, "attempts": 2 }));
    assert_ne!(rebuilt, overtaken);
    assert_eq!(fixture.git("rev-parse main main^"), format!("{rebuilt}\n{base}"));
}

#[test]
fn work_that_someone_else_has_put_in_the_base_has_already_landed() {
    let fixture = Fixture::new();
    assert_eq!(fixture.land("merge"), json!({ "kind": "empty" }));
    fixture.commit_in_task("first", "1\n");
    let base = fixture.commit_on_base("first", "1\n");
    for strategy in ["merge", "squash", "rebase"] {
        assert_eq!(fixture.land(strategy), json!({ "kind": "alreadyLanded" }), "{strategy}");
    }
    assert_eq!(fixture.git("rev-parse main"), base);
}

#[test]
fn a_conflict_names_its_paths_and_changes_nothing() {
    let fixture = Fixture::new();
    fixture.commit_in_task("first", "1\n");
    fixture.commit_in_task("shared", "task\n");
    let base = fixture.commit_on_base("shared", "base\n");
    let tip = fixture.git("rev-parse work");
    for strategy in ["merge", "squash", "rebase"] {
        let conflict = json!({ "kind": "conflict", "paths": ["shared"], "onto": base });
        assert_eq!(fixture.land(strategy), conflict, "{strategy}");
    }
    assert_eq!(fixture.git("rev-parse main"), base);
    fixture.assert_task_is_untouched(&tip);
}

//! The engine against real git, with a scripted watcher in place of the system's.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::*;
use crate::git::OpenOptions;
use crate::status::{Entry, ParseOptions, parse};
use crate::trace::{Source, Trace};
use crate::wire;

struct Fixture {
    home: tempfile::TempDir,
    engine: Engine,
    scope: Scope,
}

impl Fixture {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("repo");
        fs::create_dir_all(root.join("d")).unwrap();
        for file in ["a", "d/b", "d/c"] {
            fs::write(root.join(file), "1\n").unwrap();
        }
        let env = environment(&home);
        for args in ["init -q", "add -A", "-c user.name=t -c user.email=t@example.invalid commit -qm c"] {
            git(&home, args);
        }
        let scope = Scope::host().unwrap();
        let call = scope.call();
        let options: OpenOptions = wire::arguments("{}").unwrap();
        let inherited = wire::arguments(&serde_json::to_string(&env).unwrap()).unwrap();
        let worktree = call.block_on(Worktree::discover(&root, options, inherited, &call)).unwrap();
        Self { home, engine: Engine::new(worktree.into()), scope }
    }

    fn write(&self, path: &str, content: &str) {
        fs::write(self.engine.worktree.root.join(path), content).unwrap();
    }

    fn read(&self) -> (Vec<Entry>, Trace) {
        let call = self.scope.call();
        let options = StatusOptions { details: Some(true), ..StatusOptions::default() };
        let entries = self.engine.entries(&options, &call).unwrap().entries;
        let mut trace = Trace::default();
        call.trace(|own| trace = own.clone());
        (entries, trace)
    }

    fn gits_entries(&self) -> Vec<Entry> {
        let output = git(&self.home, "--no-optional-locks status --porcelain=v2 -z -uall");
        parse(&output, ParseOptions { details: Some(true) }).unwrap().entries
    }
}

fn environment(home: &tempfile::TempDir) -> std::collections::BTreeMap<String, PathBuf> {
    let inherited =
        ["PATH", "SYSTEMROOT"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?.into())));
    let own = [("HOME", home.path().into()), ("GIT_CONFIG_NOSYSTEM", "1".into())];
    inherited.chain(own).map(|(name, value)| (name.into(), value)).collect()
}

fn git(home: &tempfile::TempDir, args: &str) -> Vec<u8> {
    let mut command = Command::new("git");
    command.args(args.split(' ')).current_dir(home.path().join("repo")).env_clear().envs(environment(home));
    let output = command.output().unwrap();
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Names the paths that it is told of, and those that a change of inputs reaches.
struct Scripted {
    worktree: Arc<Worktree>,
    inputs: Mutex<Option<Arc<Inputs>>>,
    dirty: Mutex<Vec<Text>>,
}

impl Watch for Scripted {
    fn observe(&self, since: Option<&Moment>, call: &Call) -> Result<Option<Observation>> {
        let mut known = lock(&self.inputs);
        let inputs = Inputs::load(&self.worktree, known.clone(), call)?;
        let now = Some(Moment::Watcher { id: 0, time: 0 });
        Ok(Some(match since.and(known.replace(inputs.clone())) {
            Some(old) => {
                let mut dirty =
                    [inputs.paths_changed_since(&old), std::mem::take(&mut lock(&self.dirty))].concat();
                dirty.sort();
                Observation { inputs, now, dirty, dirty_ignored: Vec::new() }
            }
            None => Observation::of_everything(inputs, now),
        }))
    }
}

fn watched() -> (Fixture, Arc<Scripted>) {
    let fixture = Fixture::new();
    let worktree = fixture.engine.worktree.clone();
    let watch = Arc::new(Scripted { worktree, inputs: Mutex::default(), dirty: Mutex::default() });
    fixture.engine.attach(Arc::<Scripted>::downgrade(&watch), &fixture.scope);
    assert_eq!(fixture.read().1.source, Source::Sweep);
    (fixture, watch)
}

#[test]
fn a_sweep_gives_gits_entries() {
    let fixture = Fixture::new();
    fixture.write("a", "staged\n");
    git(&fixture.home, "add a");
    git(&fixture.home, "rm -q --cached d/c");
    fixture.write("a", "edited again\n");
    fixture.write("d/b", "2\n");
    let (entries, trace) = fixture.read();
    assert_eq!((entries.len(), trace.source, trace.git_paths), (4, Source::Sweep, 0));
    assert_eq!(entries, fixture.gits_entries());
}

#[test]
fn only_the_paths_that_a_watcher_names_are_looked_at() {
    let (fixture, watch) = watched();
    fixture.write("a", "edited\n");
    fixture.write("d/new", "");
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
        git(&fixture.home, command);
        let (entries, trace) = fixture.read();
        assert_eq!((entries, trace.source), (fixture.gits_entries(), Source::ChangedPaths), "{command}");
    }
}

#[test]
fn only_a_setting_that_can_affect_files_takes_a_new_sweep() {
    let (fixture, _watch) = watched();
    git(&fixture.home, "config remote.origin.url elsewhere");
    assert_eq!(fixture.read().1.source, Source::Memory);
    git(&fixture.home, "config core.autocrlf input");
    assert_eq!(fixture.read().1.reasons, [Reason::EverythingChanged].into());
}

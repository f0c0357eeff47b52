//! A temporary repository for tests, with real git and an isolated config.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::call::Scope;
use crate::git::{OpenOptions, Repo};
use crate::process::Env;
use crate::repo_path::RepoPath;
use crate::wire;

const CONFIG: &str = "[user]\nname = t\nemail = t@example.invalid\n[init]\ndefaultBranch = main\n";

pub fn path(text: &str) -> &RepoPath {
    RepoPath::new(text.as_bytes())
}

pub struct TestRepository {
    pub home: tempfile::TempDir,
    pub root: PathBuf,
    pub scope: Scope,
}

impl TestRepository {
    /// With one commit, in which each of the files holds "1".
    pub fn with_files(files: &[&str]) -> Self {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join(".gitconfig"), CONFIG).unwrap();
        let root = crate::path::resolve(home.path()).join("repo");
        fs::create_dir(&root).unwrap();
        let repository = Self { home, root, scope: Scope::host().unwrap() };
        for file in files {
            repository.write(file, "1\n");
        }
        for args in ["init -q", "add -A", "commit -qm c"] {
            repository.git(args);
        }
        repository
    }

    pub fn write(&self, path: &str, content: &str) {
        let file = self.root.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    /// The arguments are split at spaces.
    pub fn git(&self, args: &str) -> Vec<u8> {
        let mut command = Command::new("git");
        command.args(args.split(' ')).current_dir(&self.root).env_clear().envs(self.variables());
        let output = command.output().unwrap();
        assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    pub fn env(&self) -> Env {
        wire::arguments(&serde_json::to_string(&self.variables()).unwrap()).unwrap()
    }

    pub fn repo(&self) -> Repo {
        let call = self.scope.call();
        let options: OpenOptions = wire::arguments("{}").unwrap();
        Repo::discover(&self.root, options.into_setup(self.env()).unwrap(), &call).unwrap()
    }

    fn variables(&self) -> BTreeMap<&str, PathBuf> {
        let inherit = |name| Some((name, std::env::var_os(name)?.into()));
        let own = [("HOME", self.home.path().into()), ("GIT_CONFIG_NOSYSTEM", "1".into())];
        ["PATH", "SYSTEMROOT"].into_iter().filter_map(inherit).chain(own).collect()
    }
}

/// The commit whose id is `digit` throughout.
pub fn commit(digit: char) -> crate::git::CommitId {
    crate::git::CommitId::from_git(digit.to_string().repeat(40)).unwrap()
}

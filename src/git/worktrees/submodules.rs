//! Questions about submodules, and the commands that check one out.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use bstr::ByteSlice;

use crate::call::Call;
use crate::error::{IoContext, Result};
use crate::git::history::leading_ids;
use crate::git::{CommitId, Config, Repo, read_small};
use crate::repo_path::RepoPathBuf;
use crate::text::{self, Text};

/// The file in a submodule's git directory that lists the commits which came from the user's own copy of it.
const BORROWED: &str = "gitkeel/borrowed";

pub struct SubmoduleConfig {
    name: Text,
    /// The path under `modules` at which a new worktree keeps its git directory.
    pub folder: RepoPathBuf,
    pub path: RepoPathBuf,
    /// Whether `update` is `none`, in the config or else in `.gitmodules`.
    pub is_opted_out: bool,
}

impl SubmoduleConfig {
    fn config_key(&self, name: &str) -> Vec<u8> {
        [b"submodule.", &*self.name, b".", name.as_bytes()].concat()
    }
}

#[derive(Clone, Copy)]
pub struct SubmoduleUpdate {
    /// Whether the submodule has the commit already. Git would still fetch it if no ref leads to it.
    pub has_commit: bool,
    /// Whether the folder has only a `.git`, as after a clone that was cut short.
    pub is_empty: bool,
}

/// The commits that a submodule got from the user's own copy of it, which are therefore not a task's work.
pub fn borrowed_commits(git_dir: &Path) -> Result<Vec<CommitId>> {
    Ok(leading_ids(&read_small(&git_dir.join(BORROWED))?.unwrap_or_default()).collect())
}

fn note_borrowed(git_dir: &Path, commits: &[CommitId]) -> Result<()> {
    let file = git_dir.join(BORROWED);
    let commits: Vec<_> = commits.iter().map(CommitId::to_string).collect();
    let append = || {
        std::fs::create_dir_all(git_dir.join("gitkeel"))?;
        writeln!(std::fs::File::options().append(true).create(true).open(&file)?, "{}", commits.join("\n"))
    };
    append().during("write", &file)
}

/// Reads the `path` and `update` settings of `.gitmodules`. An `update` in `config` overrides the one there.
fn parse_submodules(listing: &[u8], config: &Config) -> Vec<SubmoduleConfig> {
    let settings: BTreeMap<_, _> =
        text::records(listing).filter_map(|record| record.split_once_str("\n")).collect();
    let submodule = |(key, path): (&&[u8], &&[u8])| {
        let section = key.strip_suffix(b".path")?;
        let update_key = [section, b".update"].concat();
        let update = config.get(&update_key).map(|value| &**value).or(settings.get(&*update_key).copied());
        let name = section.strip_prefix(b"submodule.")?;
        // With this extension git takes only one name there.
        let is_flat = config.is_true("extensions.submodulepathconfig");
        let folder = if is_flat { name.replace("%", "%25").replace("/", "%2f").into() } else { name.into() };
        Some(SubmoduleConfig {
            name: name.into(),
            folder,
            path: (*path).into(),
            is_opted_out: update == Some(b"none"),
        })
    };
    settings.iter().filter_map(submodule).collect()
}

impl Repo {
    /// The submodules that the `.gitmodules` of `commit` lists, or else that of the work tree.
    pub fn submodules(&self, commit: Option<&CommitId>, call: &Call) -> Result<Vec<SubmoduleConfig>> {
        let source =
            commit.map_or("--file=.gitmodules".into(), |commit| format!("--blob={commit}:.gitmodules"));
        let args = ["config", "-z", &source, "--get-regexp", r"^submodule\..*\.(path|update)$"];
        Ok(parse_submodules(&self.without_hooks(&args, call)?.output()?.streams.stdout, &*self.config(call)?))
    }

    /// As `git submodule update --init`, but the config, which every worktree shares, is not written.
    pub fn update_submodule(
        &self,
        submodule: &SubmoduleConfig,
        update: SubmoduleUpdate,
        call: &Call,
    ) -> Result<()> {
        let flags = [update.has_commit.then_some("--no-fetch"), update.is_empty.then_some("--force")];
        let flags: Vec<_> = flags.into_iter().flatten().collect();
        let update =
            self.without_hooks(&["submodule", "--quiet", "update", "--checkout"], call)?.args(&flags);
        // Under `extensions.submodulePathConfig`, the shared config names no git directory, or the user's own.
        let git_dir = crate::path::with_slashes(&submodule.folder.on_disk(&self.git_dir.join("modules")));
        let with_all_active = |command: crate::git::GitCommand| {
            command
                .config("submodule.active", ".")
                .config(submodule.config_key("gitdir"), git_dir)
                .paths([&submodule.path])
        };
        update.with(with_all_active).hook_timeout().run()
    }

    /// Has each submodule count as initialised from now on, as in a clone with `--recurse-submodules`.
    pub fn activate_submodules(&self, call: &Call) -> Result<()> {
        if self.config(call)?.has("submodule.active") {
            return Ok(());
        }
        self.without_hooks(&["config", "submodule.active", "."], call)?.run()
    }

    /// Makes `target` a git directory with this repository's objects and tags, and with what it knows of its remote.
    pub fn copy_as_submodule(&self, source: &Path, target: &Path, call: &Call) -> Result<()> {
        let clone = self.without_hooks(&["clone", "--quiet", "--bare", "--origin=origin", "--"], call)?;
        clone.arg(source).arg(target).network_timeout().run()?;
        let copy = self.other_without_files(target, call)?;
        let list =
            |git: &Self, format, prefix| git.without_hooks(&["for-each-ref", format, prefix], call)?.bytes();
        let deletions = list(&copy, "--format=delete %(refname)", "refs/heads/")?;
        let creation = "--format=%(if)%(symref)%(then)%(else)update %(refname) %(objectname)%(end)";
        let creations = list(self, creation, "refs/remotes/origin/")?;
        let commands = deletions.lines().chain(creations.lines()).filter(|line| !line.is_empty());
        let commands: Vec<u8> = commands.flat_map(|line| [line, b"\n"].concat()).collect();
        copy.without_hooks(&["update-ref", "--stdin"], call)?.input(commands).run()?;

        let set = |key: &str, value: Text| copy.set_config(key, value, call);
        match self.config(call)?.get("remote.origin.url") {
            Some(url) => {
                set("remote.origin.url", url.clone())?;
                set("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*".into())?;
            }
            None => copy.without_hooks(&["config", "--remove-section", "remote.origin"], call)?.run()?,
        }
        set("core.bare", "false".into())?;
        note_borrowed(target, &self.local_tips(call)?)
    }

    /// Fetches one commit from the git directory `source`, which has it.
    pub fn borrow_commit(&self, git_dir: &Path, source: &Path, commit: &CommitId, call: &Call) -> Result<()> {
        if !self.has_commit(commit, call)? {
            let flags = ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance"];
            let fetch = self.without_hooks(&flags, call)?.args(&["--no-recurse-submodules", "--"]);
            fetch.arg(source).arg(commit).network_timeout().run()?;
        }
        note_borrowed(git_dir, std::slice::from_ref(commit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_needs_a_path_and_can_opt_out() {
        for (listing, expected) in [
            ("submodule.a.b.path\nlib/a\0", vec![("a.b", "lib/a", false)]),
            ("submodule.a.update\nnone\0submodule.a.path\np\0", vec![("a", "p", true)]),
            ("submodule.a.update\nrebase\0submodule.a.path\np\0", vec![("a", "p", false)]),
            ("submodule.a.update\nnone\0", vec![]),
        ] {
            let found = parse_submodules(listing.as_bytes(), &Config::default());
            let found: Vec<_> = found.into_iter().map(|it| (it.folder, it.path, it.is_opted_out)).collect();
            let expected =
                expected.into_iter().map(|(name, path, is_out)| (name.into(), path.into(), is_out));
            assert_eq!(found, expected.collect::<Vec<(RepoPathBuf, RepoPathBuf, _)>>(), "{listing:?}");
        }
    }
}

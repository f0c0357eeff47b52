//! Making a task's worktree and taking it away. Its folder is whole or absent at every moment. Everything here blocks.

use std::fs;
use std::path::{Path, PathBuf};

use super::index;
use super::job::Job;
use super::outcome::Flow;
use crate::error::{IoContext, Result};
use crate::git::{linked_git_dirs, linked_root};
use crate::process::{self, reap::Reaped};
use crate::text::Text;
use crate::{checkpoint, disk, ledger, path};

impl Job<'_> {
    /// The git directories that name the task's folder as their worktree, whether or not it is there.
    pub fn own_git_dirs(&self) -> Result<Vec<PathBuf>> {
        let dir = path::resolve(&self.dir());
        let mut own = Vec::new();
        for git_dir in linked_git_dirs(&self.project.common_dir)? {
            if linked_root(&git_dir)?.as_ref() == Some(&dir) {
                own.push(git_dir);
            }
        }
        Ok(own)
    }

    /// Registers the worktree, as yet without files. The caller holds the repository's lock.
    pub fn add_worktree(&self, tip: Option<&str>) -> Result<()> {
        let dir = self.dir();
        self.clear_folder()?;
        for git_dir in self.own_git_dirs()? {
            // Its folder was deleted by hand, and its submodules may have commits that are nowhere else.
            if git_dir.join("modules").exists() {
                self.set_aside(&git_dir.join("modules"), &self.project.common_dir.join("gitkeel"))?;
            }
        }
        self.forget_worktree()?;
        // Git 2.39 cannot add a worktree without a commit.
        let commit = tip.map_or_else(
            || self.bookkeeping_commit(&self.empty_tree()?, &[], "gitkeel"),
            |tip| Ok(tip.into()),
        )?;
        let add = self.git(&["worktree", "add", "--quiet", "--detach", "--no-checkout"]);
        add.with(|read| read.arg(dir.as_path())).args(&[&commit]).run()?;
        ledger::note_file(&self.project.common_dir, &self.git_dir()?, None, Some(&commit));
        Ok(())
    }

    /// Gives a worktree that `add_worktree` has registered its branch and its files.
    pub fn check_out(&mut self, has_commit: bool) -> Flow<()> {
        let git_dir = self.git_dir()?;
        self.git = self.git.within(&self.dir(), &git_dir);
        self.point_head_at_branch()?;
        self.copy_git_crypt_keys(&git_dir)?;
        let read_tree = ["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"];
        self.fill_folder(&git_dir, has_commit.then_some(&read_tree))
    }

    /// Brings back a deleted folder from its git directory, which may hold staged work and submodules' commits.
    pub fn revive_worktree(&mut self) -> Flow<()> {
        if !self.record.is_ready || self.dir().symlink_metadata().is_ok() {
            return Ok(());
        }
        let Some(git_dir) = self.own_git_dirs()?.pop() else { return Ok(()) };
        self.git = self.git.within(&self.dir(), &git_dir);
        self.fill_folder(&git_dir, Some(&["checkout-index", "--all", "--index"]))
    }

    /// Has git write the files elsewhere, and renames that folder into place.
    fn fill_folder(&mut self, git_dir: &Path, check_out: Option<&[&str]>) -> Flow<()> {
        let dir = self.dir();
        let incoming = self.project.scratch.directory()?;
        // Git's own pointer is kept where there is one, since it may be a relative path.
        let own_pointer = [b"gitdir: ", &*Text::from(git_dir), b"\n"].concat();
        let pointer = disk::if_present(fs::read(dir.join(".git"))).during("read", &dir)?;
        let write_pointer = |content: &[u8]| {
            fs::write(incoming.path().join(".git"), content).during("write to", incoming.path())
        };
        write_pointer(&own_pointer)?;
        if let Some(args) = check_out {
            index::change(&self.git.over(incoming.path()).quietly(args, self.call).slow(), git_dir)?;
        }
        pointer.as_deref().map_or(Ok(()), write_pointer)?;
        self.clear_folder()?;
        // From here on, a crash leaves a worktree that `revive_worktree` completes.
        self.record.is_ready = true;
        self.record.needs_set_up = true;
        self.save()?;
        Ok(disk::rename(incoming.path(), &dir).during("create", &dir)?)
    }

    /// The entry in HEAD's reflog records which submodule pointers the task started from.
    pub fn point_head_at_branch(&self) -> Result<()> {
        let point = self.git(&["symbolic-ref", "-m", "gitkeel: start", "HEAD", &self.branch_ref()]);
        point.with(|read| read.config("core.logAllRefUpdates", "true")).run()
    }

    /// A folder that is not ready holds only its `.git`. Anything more is not known to be ours, and is kept.
    fn clear_folder(&self) -> Result<()> {
        let dir = self.dir();
        let Some(entries) = disk::if_present(disk::entries(&dir, b"")).during("list", &dir)? else {
            return Ok(());
        };
        if entries.iter().any(|(name, kind)| &**name != b".git" || kind.is_directory()) {
            return self.set_aside(&dir, &self.project.dir);
        }
        disk::if_present(disk::remove_file(dir.join(".git")))
            .and_then(|_| fs::remove_dir(&dir))
            .during("remove", &dir)
    }

    /// Moves `dir` to the folder `leftovers` in `parent`, which nothing empties.
    fn set_aside(&self, dir: &Path, parent: &Path) -> Result<()> {
        let folder = parent.join("leftovers");
        let target = folder.join(format!("{}-{}", self.record.key, disk::random_name()?));
        fs::create_dir_all(&folder).and_then(|()| disk::rename(dir, target)).during("move away", dir)
    }

    /// Removes git's record of this worktree alone. `worktree prune` would take the user's too.
    pub fn forget_worktree(&self) -> Result<()> {
        for git_dir in self.own_git_dirs()? {
            self.drop_checkpoint_pins(&git_dir)?;
            ledger::note_file(&self.project.common_dir, &git_dir, None, None);
            self.move_to_trash(&git_dir)?;
        }
        Ok(())
    }

    /// The worktree's checkpoints go with its git directory, and must not pin their commits for ever.
    fn drop_checkpoint_pins(&self, git_dir: &Path) -> Result<()> {
        let Some(prefix) = checkpoint::pins_of_default_store(git_dir) else { return Ok(()) };
        let deletions = self.git(&["for-each-ref", "--format=delete %(refname)", &prefix]).bytes()?;
        self.git(&["update-ref", "--stdin"]).input(deletions).run()
    }

    /// By one rename, so that a crash cannot leave half a worktree that looks like deleted files.
    pub fn move_to_trash(&self, dir: &Path) -> Result<()> {
        self.try_move_to_trash(dir, &disk::random_name()?).during("remove", dir)
    }

    pub fn try_move_to_trash(&self, dir: &Path, name: &str) -> std::io::Result<()> {
        let move_into =
            |trash: PathBuf| fs::create_dir_all(&trash).and_then(|()| disk::rename(dir, trash.join(name)));
        let [own, beside_repository] = self.trash_folders();
        let moved = match move_into(own) {
            Err(error) if error.kind() == std::io::ErrorKind::CrossesDevices => move_into(beside_repository),
            moved => moved,
        };
        disk::if_present(moved).map(drop)
    }

    /// A linked repository can be on another file system than the project.
    fn trash_folders(&self) -> [PathBuf; 2] {
        let Self { project, record, .. } = self;
        let name = format!("trash-{}-{}", project.record.id, record.key);
        [project.dir.join("trash").join(&record.key), project.common_dir.join("gitkeel").join(name)]
    }

    /// What cannot be deleted stays there, in nobody's way.
    pub fn empty_trash(&self) {
        for folder in self.trash_folders() {
            let _ = fs::remove_dir_all(folder);
        }
    }

    pub fn reap(&self, dry_run: bool) -> Result<Reaped> {
        let request = process::reap::Request::of(vec![self.dir()], dry_run);
        self.call.block_on(process::reap(request, self.git.env.clone(), self.call))
    }
}

//! What tasks have done to a repository, kept so that an audit can tell it from an agent's doing.
//!
//! An entry is written before the change that it describes. If it is missing the audit only reports that change, so a
//! failed write is no error.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::git::{BranchName, CommitId, linked_root};
use crate::repo_path::{self, RepoPath};
use crate::text::Text;
use crate::{disk, path, wire};

const VERSION: u64 = 1;
/// A larger `ledger` is renamed to `ledger.old`, which replaces the one before it.
const MAX_BYTES: u64 = 128 << 10;
const MAX_RECORD_BYTES: u64 = 16 << 20;

/// The move of a ref, or a change to a worktree or an index, which is named by its path from `.git/`. A deletion has no
/// `to`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerEntry {
    pub name: Text,
    pub from: Option<Text>,
    pub to: Option<Text>,
}

#[derive(Serialize, Deserialize)]
struct LedgerLine {
    version: u64,
    entry: LedgerEntry,
}

/// The ledger's two files, the older one first.
fn files(common_dir: &Path) -> [PathBuf; 2] {
    ["ledger.old", "ledger"].map(|name| common_dir.join("gitkeel").join(name))
}

/// Appends an entry.
pub fn note(common_dir: &Path, name: &[u8], from: Option<&CommitId>, to: Option<&CommitId>) {
    let [older, file] = files(common_dir);
    if file.metadata().is_ok_and(|found| found.len() > MAX_BYTES) {
        let _ = disk::rename(&file, older);
    }
    let [from, to] = [from, to].map(|commit| commit.map(Text::from));
    let entry = LedgerEntry { name: name.into(), from, to };
    let line = wire::to_json(&LedgerLine { version: VERSION, entry });
    let _ = fs::create_dir(common_dir.join("gitkeel"));
    let _ =
        fs::File::options().append(true).create(true).open(file).and_then(|mut file| file.write_all(&line));
}

/// As `note`, for a file or a folder in the common directory.
pub fn note_file(common_dir: &Path, file: &Path, from: Option<&CommitId>, to: Option<&CommitId>) {
    let inside =
        path::resolve(file).strip_prefix(path::resolve(common_dir)).ok().and_then(repo_path::normalize);
    if let Some(inside) = inside {
        note(common_dir, &RepoPath::new(b".git").join(&inside), from, to);
    }
}

/// Every entry, oldest first. A line that is damaged or has a newer format is skipped.
pub fn read(common_dir: &Path) -> Vec<LedgerEntry> {
    let contents = files(common_dir).map(|file| disk::read_start(&file, 2 * MAX_BYTES).unwrap_or_default());
    let lines = contents.iter().flat_map(|content| content.lines());
    let lines = lines.filter_map(|line| serde_json::from_slice::<LedgerLine>(line).ok());
    lines.filter(|line| line.version == VERSION).map(|line| line.entry).collect()
}

/// The branch of the task whose worktree has this git directory, if it is a task's.
pub fn task_branch(git_dir: &Path) -> Option<BranchName> {
    #[derive(Deserialize)]
    struct TaskFile {
        record: TaskBranch,
    }
    #[derive(Deserialize)]
    struct TaskBranch {
        branch: BranchName,
    }
    let root = linked_root(git_dir).ok()??;
    let tasks = root.parent().filter(|tasks| tasks.ends_with("tasks"))?;
    let record = tasks.with_file_name("records").join(root.file_name()?).with_added_extension("json");
    let file: TaskFile = serde_json::from_slice(&disk::read_start(&record, MAX_RECORD_BYTES).ok()?).ok()?;
    Some(file.record.branch)
}

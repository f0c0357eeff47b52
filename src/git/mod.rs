//! Everything that starts git or reads its files. All of it blocks, but for `GitRequest`.

mod branches;
mod checkout;
mod command;
mod commit;
mod commit_tree;
mod config;
mod content_id;
mod diff;
mod diff_index;
mod discover;
mod environment;
mod failure;
mod fetch;
mod files;
mod filters;
mod fsmonitor;
mod head;
mod history;
mod hooks;
mod ids;
mod index;
mod index_update;
mod init;
mod isolated;
mod layout;
mod lfs;
mod locks;
mod log;
mod ls_files;
mod merge_tree;
mod names;
mod numstat;
mod object_store;
mod objects;
mod operation;
mod pathspec;
mod program;
mod push;
mod quote;
mod ref_reads;
mod ref_writes;
mod refs;
mod remotes;
mod request;
mod revision;
mod runner;
mod stage_records;
mod staging;
mod stand_in;
mod status;
mod submodules;
mod timed_command;
mod untrusted;
mod upstream;
mod urls;
mod user_files;
mod warnings;
mod worktrees;

use std::path::PathBuf;
use std::sync::Mutex;

pub use branches::{CUSTOMARY_DEFAULT_BRANCHES, DefaultBranch};
use command::GitCommand;
pub use commit::{CommitAttempt, check_message, submodule_warnings};
pub use config::{Config, is_include};
pub use content_id::{ContentId, is_object_id};
pub use diff::{Blob, RawChange, parse_hunk_header, record_changed_line};
pub use diff_index::RenameDetection;
pub use discover::{GitOptions, OpenOptions};
pub use fetch::{RefTarget, RemoteRef};
pub use filters::Direction;
pub use fsmonitor::{MonitorReply, NO_TOKEN};
pub use head::Head;
pub use history::CommitWithParents;
pub use ids::{CommitId, TreeId};
#[cfg(fuzzing)]
pub use index::fuzz;
pub use index::{CachedTree, Index, IndexChild, IndexEntry, IndexStamp, Mode, StatData};
pub use index_update::{IndexUpdate, wait_for_index};
pub use isolated::Isolated;
pub use layout::{
    common_dir_of, follow_pointer, git_dir_at, is_git_dir, linked_git_dirs, linked_root, read_small,
    repository_at,
};
pub use lfs::{LfsPointer, LfsStore, MAX_POINTER_BYTES};
pub use locks::{explain_lock, ref_lock, remove_abandoned_locks};
pub use log::{LogEntry, LogQuery};
pub use ls_files::FileSet;
pub use merge_tree::MergedTree;
pub use names::{BranchName, RefName};
pub use numstat::{CountsByPath, LineCounts};
pub use object_store::ObjectStore;
pub use objects::TreeEntry;
pub use operation::{OPERATION_FILES, Operation};
pub use pathspec::{MAX_ARGUMENTS, Selection};
pub use push::{FailedPush, PushFailure};
pub use quote::quote;
pub use ref_reads::head_file_names;
pub use ref_writes::RefChange;
pub use request::GitRequest;
pub use runner::Runner;
pub use stage_records::StageRecord;
pub use staging::{FlagChange, LsFilesEntry};
pub use stand_in::{Divergence, ObjectType, StandIn};
pub use status::{IgnoreSubmodules, Ignored, Renames, StatusQuery, Untracked, warning_hides_files};
pub use submodules::{SubmoduleConfig, SubmoduleUpdate, borrowed_commits};
pub use timed_command::{Attempted, FailedCommand};
pub use upstream::{Tracking, Upstream};
pub use warnings::unreadable_directory;

use crate::disk::Scratch;
use crate::process::{Env, EnvChanges};

/// A work tree whose ownership git has accepted, and how to run git in it.
pub struct Worktree {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// The user's index, or a private copy through which this work tree is being read.
    pub index_file: PathBuf,
    pub scratch: Scratch,
    git: program::Git,
    /// The environment of reads: as it was when the work tree was opened.
    env: Env,
    env_changes: EnvChanges,
    trusted: bool,
    object_hash: Option<gix_hash::Kind>,
    /// Whether git, started at the root, finds this repository by itself.
    pub discoverable: bool,
    /// False for a plain folder. Its `git_dir` is then only a place for gitkeel's own files, where git cannot run.
    pub has_repository: bool,
    config: Mutex<Option<std::sync::Arc<Config>>>,
    index: Mutex<Option<std::sync::Arc<Index>>>,
}

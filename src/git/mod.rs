//! Everything that starts git or reads its files. All of it blocks, but for `GitRequest`.

mod branch_commands;
mod branches;
mod checkout;
mod command;

mod commit_tree;
mod config;
mod config_files;
mod content_id;
mod diff;
mod diff_index;
mod discover;
mod environment;
mod failure;
mod fetch;
mod files;
mod filter_guard;
mod filters;
mod fsmonitor;

mod history;
mod hook_trace;
mod hooks;
mod ident;
mod ids;
mod index;

mod init;
mod isolated;
mod layout;
mod lfs;
mod locks;
mod ls_files;
mod merge_tree;
mod names;
mod nanoseconds;
mod numstat;

mod maintenance;
mod object_format;
mod objects;
mod operation;
mod pathspec;
mod pending;
mod presence;
mod program;
mod push;
mod quote;

mod refs;
mod remotes;
mod repo;
mod request;

mod sequencing;
mod staging;
mod stand_in;
mod status;
mod submodules;
mod timed_command;
mod trust;
mod upstream;
mod urls;
mod user_files;
mod warnings;
mod worktrees;

pub use self::hook_trace::HookTrace;
pub use self::refs::OverviewPlaces;
pub use branches::{CUSTOMARY_DEFAULT_BRANCHES, DefaultBranch, DefaultBranchHints};
use command::GitCommand;
pub use commit_tree::check_message;
pub use config::{Config, is_include};
pub use content_id::{ContentId, is_object_id};
pub use diff::RawChange;
pub use diff_index::RenameDetection;
pub use discover::{GitOptions, GitSetup, OpenOptions};
pub use fetch::{RefTarget, RemoteRef};
pub use filters::Direction;
pub use fsmonitor::{MonitorReply, NO_TOKEN};
pub use pending::PendingCommit;

pub use history::{Arrival, CommitWithParents, LogEntry, LogQuery, split_after_rebase};
pub use ids::{CommitId, TreeId};
#[cfg(fuzzing)]
pub use index::fuzz;
pub use index::{
    Blob, CachedTree, CleanFile, EntryChange, EntryValue, Index, IndexChild, IndexEdit, IndexEntry,
    IndexStamp, IndexVersion, KnownTrees, Mode, Obstacle, StatData,
};

pub use isolated::Isolated;
pub use layout::{
    common_dir_of, follow_pointer, git_dir_at, is_git_dir, layout_files, linked_git_dirs, linked_root,
    nearest_root, read_small, repository_at,
};
pub use lfs::{LfsPointer, LfsStore, MAX_POINTER_BYTES, has_standard_lfs_filter, lfs_blob};
pub use locks::{OWN_LOCK_MARK, explain_lock, ref_lock, remove_abandoned_locks};
pub use ls_files::FileSet;
pub use merge_tree::MergedTree;
pub use names::{BranchName, RefName};
pub use numstat::{CountsByPath, LineCounts};

pub use objects::{LocalObjects, ObjectWriter, Objects, TreeEntry};
pub use operation::{OPERATION_FILES, OpenOperation, Operation};
pub use pathspec::{MAX_ARGUMENTS, Selection};
pub use push::{FailedPush, PushFailure};
pub use quote::quote;

pub use init::UserGit;
pub use refs::{Head, HeadEntry, HeadReflog, RefChange, ReflogMark};
pub use repo::Repo;
pub use request::GitRequest;
pub use sequencing::Resumption;

pub use stand_in::{Divergence, ObjectType, StandIn};
pub use status::{IgnoreSubmodules, Ignored, Renames, StatusQuery, Untracked, warning_hides_files};
pub use submodules::{SubmoduleConfig, SubmoduleUpdate, borrowed_commits};
pub use timed_command::{Attempted, FailedCommand};
pub use trust::{is_withheld_warning, withheld_warning};
pub use upstream::{Tracking, Upstream};
pub use warnings::unreadable_directory;
pub use worktrees::comes_back_to;

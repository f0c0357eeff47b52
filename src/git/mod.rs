//! Everything that starts git or reads its files. All of it blocks, but for `GitRequest`.

mod branches;
mod changes;
mod commits;
mod config;
mod content_id;
mod discovery;
mod filters;
mod history;
mod ids;
mod index;
mod locks;
mod names;
mod objects;
mod pathspec;
mod quote;
mod refs;
mod remotes;
mod repo;
mod run;
mod worktrees;

pub use self::refs::OverviewPlaces;
pub use branches::list::{CUSTOMARY_DEFAULT_BRANCHES, DefaultBranch, DefaultBranchHints};
pub use branches::upstream::Upstream;
pub use changes::diff_index::RenameDetection;
pub use changes::fsmonitor::{MonitorReply, NO_TOKEN};
pub use changes::ls_files::FileSet;
pub use changes::numstat::{CountsByPath, LineCounts};
pub use changes::raw::RawChange;
pub use changes::status::{IgnoreSubmodules, Ignored, Renames, StatusQuery, Untracked};
pub use commits::commit_tree::check_message;
pub use commits::hook_trace::HookTrace;
pub use commits::merge_tree::MergedTree;
pub use commits::operation::{OPERATION_FILES, OpenOperation, Operation};
pub use commits::pending::PendingCommit;
pub use commits::sequencing::Resumption;
pub use config::values::{Config, is_include};
pub use content_id::{ContentId, is_object_id};
pub use discovery::discover::{GitOptions, GitSetup, OpenOptions};
pub use discovery::init::UserGit;
pub use discovery::layout::{
    common_dir_of, follow_pointer, git_dir_at, is_git_dir, layout_files, linked_git_dirs, linked_root,
    nearest_root, read_small, repository_at,
};
pub use filters::convert::Direction;
pub use filters::lfs::{LfsPointer, LfsStore, MAX_POINTER_BYTES, has_standard_lfs_filter, lfs_blob};
pub use filters::trust::{is_withheld_warning, withheld_warning};
pub use history::{Arrival, CommitWithParents, LogEntry, LogQuery, split_after_rebase};
pub use ids::{CommitId, TreeId};
#[cfg(fuzzing)]
pub use index::fuzz;
pub use index::{
    Blob, CachedTree, CleanFile, EntryChange, EntryValue, Index, IndexChild, IndexEdit, IndexEntry,
    IndexStamp, IndexVersion, KnownTrees, Mode, Obstacle, StatData,
};
pub use locks::{OWN_LOCK_MARK, explain_lock, ref_lock, remove_abandoned_locks};
pub use names::{BranchName, RefName};
pub use objects::{LocalObjects, ObjectWriter, Objects, TreeEntry};
pub use pathspec::{MAX_ARGUMENTS, Selection};
pub use quote::quote;
pub use refs::{Head, HeadEntry, HeadReflog, RefChange, ReflogMark};
pub use remotes::fetch::{RefTarget, RemoteRef};
pub use remotes::push::{FailedPush, PushFailure};
pub use repo::Repo;
use run::command::GitCommand;
pub use run::isolated::Isolated;
pub use run::phrases;
pub use run::request::GitRequest;
pub use run::stand_in::{Divergence, ObjectType, StandIn};
pub use run::timed_command::{Attempted, FailedCommand};
pub use run::warnings::{unreadable_directory, warning_hides_files};
pub use worktrees::list::comes_back_to;
pub use worktrees::submodules::{SubmoduleConfig, SubmoduleUpdate, borrowed_commits};

//! Running programs so that none outlives its call.

#[cfg(unix)]
mod child;
mod command;
mod command_line;
mod env;
mod folder_use;
#[cfg(unix)]
mod fork;
#[cfg(unix)]
mod groups;
#[cfg(unix)]
mod guardian;
#[cfg(unix)]
mod lock_holders;
mod meter;
mod polling;
#[cfg(unix)]
mod posix_spawn;
pub mod reap;
mod run;
#[cfg(target_os = "linux")]
mod strays;
mod stream;
#[cfg(unix)]
mod table;
mod token;
mod tree;
#[cfg(windows)]
mod windows;

pub use command::{Command, Lasting, Stop, find_program};
pub use env::{Env, EnvChanges};
pub use folder_use::FolderUse;
#[cfg(unix)]
pub use groups::dismiss_idle_guardian;
#[cfg(unix)]
pub use guardian::Guardian;
#[cfg(unix)]
pub use lock_holders::{may_be_committing, may_be_held};
pub use reap::{ReapOptions, reap};
pub use run::{Capture, Output, RunOptions, run, run_blocking, run_redacted};
pub use stream::{Outlet, Stdin, Streaming};
#[cfg(windows)]
use windows::child;
#[cfg(windows)]
pub use windows::{may_be_committing, may_be_held};

/// A process's start time and a file's times come from clocks that tick differently.
const CLOCK_SLACK: std::time::Duration = std::time::Duration::from_secs(1);

//! Running programs so that none outlives its call.

#[cfg_attr(unix, path = "child_unix.rs")]
#[cfg_attr(windows, path = "child_windows.rs")]
mod child;
mod command;
#[cfg(unix)]
mod lock_holders;
#[cfg(unix)]
mod posix_spawn;
pub mod reap;
#[cfg(unix)]
mod reaper;
mod run;
#[cfg(target_os = "linux")]
mod strays;
mod stream;
#[cfg(unix)]
mod table;
mod tree;

pub use command::{Command, Env, EnvChanges, find_program};
#[cfg(unix)]
pub use lock_holders::may_be_held;
pub use reap::{ReapOptions, reap};
pub use run::{Capture, Output, RunOptions, run};
pub use stream::{Outlet, Stdin, Streaming};

/// Windows does not show where a process works, so no lock can be proven abandoned.
#[cfg(windows)]
pub fn may_be_held(_: &std::path::Path, _: std::time::Duration, _: &[std::path::PathBuf]) -> bool {
    true
}

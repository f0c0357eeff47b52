//! Running programs so that none outlives its call.

#[cfg_attr(unix, path = "child_unix.rs")]
#[cfg_attr(windows, path = "child_windows.rs")]
mod child;
mod command;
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
pub use reap::{ReapOptions, reap};
pub use run::{Capture, Output, RunOptions, run};
pub use stream::{Outlet, Stdin, Streaming};

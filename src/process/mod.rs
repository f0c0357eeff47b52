//! Running programs so that none outlives its call.

#[cfg_attr(unix, path = "child_unix.rs")]
#[cfg_attr(windows, path = "child_windows.rs")]
mod child;
mod command;
mod run;
mod shutdown;
#[cfg(unix)]
mod spawn_unix;

pub use command::{Command, Env, EnvChanges, find_program};
pub use run::{Capture, Exit, Output, RunOptions, run};

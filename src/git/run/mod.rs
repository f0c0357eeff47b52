//! Starting git: its program, its environment, its timeouts, and what its failures mean.

pub mod command;
pub mod environment;
pub mod failure;
pub mod isolated;
pub mod nanoseconds;
pub mod phrases;
pub mod program;
pub mod request;
pub mod stand_in;
pub mod timed_command;
pub mod warnings;

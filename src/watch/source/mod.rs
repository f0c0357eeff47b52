//! The system's file events, and what each kind of source vouches for.

#[cfg(any(not(target_os = "linux"), test))]
pub mod backend;
mod contract;
#[cfg(any(not(target_os = "linux"), test))]
mod cookie;
#[cfg(target_os = "linux")]
mod inotify;
mod path_events;
#[cfg(any(not(target_os = "linux"), test))]
pub mod recursive;

#[cfg(not(target_os = "linux"))]
pub use self::backend::Backend as DirectoryWatches;
#[cfg(all(test, target_os = "linux"))]
pub use self::contract::Wake;
pub use self::contract::{EventSource, Notice, Placed, StartSource, Unavailable};
#[cfg(target_os = "linux")]
pub use self::inotify::{DirectoryWatches, start_source};
pub use self::path_events::{PathEvent, PathEvents};
#[cfg(not(target_os = "linux"))]
pub use self::recursive::start_source;

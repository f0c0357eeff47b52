//! The only Rust that names napi. It converts, and decides nothing. `src/js/native.ts` declares it for TypeScript.

pub mod audit;
pub mod checkpoints;
pub mod child;
pub mod daily;
pub mod functions;
pub mod host;
pub mod ignore;
pub mod options;
pub mod outcome;
pub mod repository;
pub mod request;
pub mod watcher;
pub mod workspace;

//! The git layer for coding agents. `docs/architecture.md` maps the modules.
//!
//! Only the binding is public, so that the compiler finds dead code.

#![cfg_attr(
    not(feature = "binding"),
    allow(dead_code, unused_imports, reason = "the binding is the only caller")
)]

mod apply;
mod audit;
#[cfg(feature = "binding")]
pub mod binding;
mod call;
mod checkpoint;
mod commit;
mod daily;
mod diff;
mod disk;
mod engine;
mod error;
mod files;
mod git;
mod ignore;
mod ledger;
mod local;
mod outcome;
mod patch;
mod path;
mod probe;
mod process;
mod queue;
mod redact;
mod repo_path;
mod repository;
mod snapshot;
mod status;
mod subscription;
#[cfg(test)]
mod testing;
mod text;
mod trace;
mod watch;
mod wire;
mod workspace;
mod write;

/// Gives `bytes` to each parser and each reader of a stored format, none of which may panic.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    if let Ok(parsed) = status::parse(bytes, status::ParseOptions { details: Some(true) }) {
        parsed.reply();
    }
    for read in [git::fuzz, patch::fuzz, audit::fuzz, checkpoint::fuzz, workspace::fuzz, write::fuzz] {
        read(bytes);
    }
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 512,
        ..Default::default()
    }
}

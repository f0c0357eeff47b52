//! The git layer for coding agents. `docs/architecture.md` maps the modules.

pub mod apply;
pub mod audit;
#[cfg(feature = "binding")]
pub mod binding;
pub mod call;
pub mod checkpoint;
pub mod commit;
pub mod daily;
pub mod diff;
pub mod disk;
pub mod engine;
pub mod error;
pub mod files;
pub mod git;
pub mod ignore;
pub mod ledger;
pub mod local;
pub mod patch;
pub mod path;
pub mod probe;
pub mod process;
pub mod queue;
pub mod redact;
pub mod repo_path;
pub mod repository;
pub mod snapshot;
pub mod status;
pub mod subscription;
#[cfg(test)]
mod testing;
pub mod text;
pub mod trace;
pub mod watch;
pub mod wire;
pub mod workspace;
pub mod write;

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

//! How a read was answered, for someone who asks why it was slow. `docs/status.md` explains each value.

use std::collections::BTreeSet;

use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    pub source: Source,
    pub reasons: BTreeSet<Reason>,
    /// How many files' content the engine read.
    pub files_read: usize,
    /// How many paths git was asked about by name.
    pub git_paths: usize,
    /// How many git processes the call started.
    pub git_processes: usize,
}

/// Where an answer came from, listed from the cheapest to the dearest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    #[default]
    Memory,
    ChangedPaths,
    Sweep,
    Git,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    // Why the whole tree was swept.
    Unwatched,
    Fresh,
    FirstRead,
    EverythingChanged,

    // Why git was asked about some paths.
    Submodule,
    NestedRepository,
    Conversion,
    Attributes,
    Timestamps,
    Conflict,
    SparseCheckout,
    SpecialFile,
    DecomposedName,
    Unreadable,

    // Why git compared HEAD with the index, or counted lines.
    Renames,
    Objects,
    LineCounts,

    // Why git gave the whole answer.
    Options,
    Index,
    Config,
    Refs,
    ManyPaths,
    Error,
}

impl Trace {
    pub fn reach(&mut self, source: Source) {
        self.source = self.source.max(source);
    }

    pub fn note(&mut self, source: Source, reason: Reason) {
        self.reach(source);
        self.reasons.insert(reason);
    }

    pub fn merge(&mut self, other: &Self) {
        self.reach(other.source);
        self.reasons.extend(&other.reasons);
        self.files_read += other.files_read;
        self.git_paths += other.git_paths;
        self.git_processes += other.git_processes;
    }
}

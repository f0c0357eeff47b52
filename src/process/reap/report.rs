//! What `reap` has done with each process that it found.

use serde::Serialize;

use crate::text::Text;

#[derive(Default, Serialize)]
pub struct Reaped {
    pub ended: Vec<Ended>,
    pub spared: Vec<Spared>,
}

#[derive(Serialize)]
pub struct Ended {
    pub pid: i32,
    pub command: Text,
    pub how: ReapOutcome,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ReapOutcome {
    Terminated,
    Killed,
    Survived,
    Planned,
}

#[derive(Serialize)]
pub struct Spared {
    pub pid: i32,
    pub reason: SpareReason,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum SpareReason {
    #[serde(rename = "self")]
    Itself,
    Ancestor,
    Terminal,
    OtherUser,
    Young,
}

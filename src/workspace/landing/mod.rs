//! Bringing a task's commits onto its base.

pub mod candidate;
pub mod land;
pub mod publish;
pub mod push;
pub mod queue;
#[cfg(test)]
mod tests;
pub mod verifier;

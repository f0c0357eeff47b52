//! The work tree as it is now, for comparing with a checkpoint. A path that the scan did not capture is read from disk.

use super::manifest::Manifest;
use crate::error::Result;
use crate::probe::{PathState, Probe};
use crate::repo_path::RepoPath;

/// An ignored or skipped file is read only to decide whether to report it, which is not worth a long read.
const MAX_UNCAPTURED_BYTES: u64 = 64 << 20;

pub struct CurrentTree<'a> {
    pub manifest: &'a Manifest,
    probe: Probe<'a>,
}

#[derive(Clone, Copy)]
pub struct CurrentState {
    pub state: PathState,
    /// False for a path that exists but is ignored, skipped or unreadable.
    pub is_captured: bool,
}

impl<'a> CurrentTree<'a> {
    pub fn new(manifest: &'a Manifest, probe: Probe<'a>) -> Self {
        Self { manifest, probe }
    }

    pub fn at(&mut self, path: &RepoPath) -> Result<CurrentState> {
        if let Some(state) = self.manifest.captured(path) {
            return Ok(CurrentState { state, is_captured: true });
        }
        let state = self.probe.look(path, MAX_UNCAPTURED_BYTES)?.state;
        Ok(CurrentState { state, is_captured: state == PathState::Absent })
    }

    /// Whether a sparse checkout now leaves out the path, and git would check it out with the content of `state`.
    pub fn is_left_out_as(&self, path: &RepoPath, state: PathState) -> bool {
        self.manifest.overlay.get(path) == Some(&PathState::Unknown)
            && self
                .manifest
                .base
                .at(path)
                .is_some_and(|entry| state.content().is_none_or(|id| id.0 == entry.id))
    }
}

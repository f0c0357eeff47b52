//! The work tree as it is now, for comparing with a checkpoint. Where the survey is silent, the disk is asked.

use super::picture::Picture;
use crate::error::Result;
use crate::probe::{PathState, Probe};

/// An ignored or skipped file is read only to see whether it needs a mention.
const MAX_UNCAPTURED_BYTES: u64 = 64 << 20;

pub struct Present<'a> {
    pub picture: &'a Picture,
    probe: Probe<'a>,
}

#[derive(Clone, Copy)]
pub struct Now {
    pub state: PathState,
    /// False for what is there but ignored, skipped or unreadable.
    pub is_captured: bool,
}

impl<'a> Present<'a> {
    pub fn new(picture: &'a Picture, probe: Probe<'a>) -> Self {
        Self { picture, probe }
    }

    pub fn at(&mut self, path: &[u8]) -> Result<Now> {
        if let Some(state) = self.picture.captured(path) {
            return Ok(Now { state, is_captured: true });
        }
        let state = self.probe.look(path, MAX_UNCAPTURED_BYTES)?.state;
        Ok(Now { state, is_captured: state == PathState::Absent })
    }

    /// Whether a sparse checkout has since dropped the path, and git would bring back this very content.
    pub fn is_left_out_as(&self, path: &[u8], state: PathState) -> bool {
        self.picture.overlay.get(path) == Some(&PathState::Unknown)
            && self
                .picture
                .base
                .at(path)
                .is_some_and(|entry| state.content().is_none_or(|id| id.0 == entry.id))
    }
}

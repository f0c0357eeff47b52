//! Tells when the branches, the tags, the stash or the worktrees have changed. Blocks.

use std::time::SystemTime;

use crate::call::Call;
use crate::disk::Stamps;
use crate::error::Result;
use crate::git::{OverviewPlaces, Repo};

#[derive(Default)]
pub struct Overview {
    /// `None` if the places were too fresh for their stamps to tell of the next change.
    stamps: Option<Stamps>,
    /// `None` while the refs cannot be read, which is for the listener's own read to report.
    pub digest: Option<u128>,
}

impl Overview {
    /// `None` if a place has come or gone, so that the watches must move first.
    pub fn read(repo: &Repo, watched: &OverviewPlaces, call: &Call) -> Result<Option<Self>> {
        let places = watched.folders.iter().chain(&watched.files).cloned();
        let stamps = Stamps::take_afterwards(places, SystemTime::now());
        if repo.overview_places()? != *watched {
            return Ok(None);
        }
        let digest = repo.overview_digest(call).ok();
        call.check().map(|()| Some(Self { stamps, digest }))
    }

    pub fn is_current(&self) -> bool {
        self.stamps.as_ref().is_some_and(Stamps::are_current)
    }
}

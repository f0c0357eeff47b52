//! A caller's options for `reap`, and what they come to.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::error::Result;
use crate::path;
use crate::process::tree::DEFAULT_GRACE;
use crate::text::Text;
use crate::wire::Amount;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReapOptions {
    dirs: Vec<Text>,
    min_age_ms: Option<Amount>,
    grace_ms: Option<Amount>,
    dry_run: Option<bool>,
}

pub struct ReapRequest {
    pub dirs: Vec<PathBuf>,
    pub min_age: Duration,
    pub grace: Duration,
    pub dry_run: bool,
}

impl ReapRequest {
    pub fn of(dirs: Vec<PathBuf>, dry_run: bool) -> Self {
        Self { dirs, min_age: Duration::ZERO, grace: DEFAULT_GRACE, dry_run }
    }
}

impl ReapOptions {
    /// Pins relative paths, so it must be called before the working directory can change.
    pub fn request(self, default_min_age: Duration) -> Result<ReapRequest> {
        Ok(ReapRequest {
            dirs: self.dirs.iter().map(|dir| path::absolute("dirs", dir)).collect::<Result<_>>()?,
            min_age: self.min_age_ms.map_or(default_min_age, Amount::millis),
            grace: self.grace_ms.map_or(DEFAULT_GRACE, Amount::millis),
            dry_run: self.dry_run.unwrap_or(false),
        })
    }
}

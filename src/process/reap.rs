//! The backstop after a crash: ends the processes that are working in given directories.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Env;
use super::tree::DEFAULT_GRACE;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::error::{Error, Result};
use crate::path;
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

#[derive(Default, Serialize)]
pub struct Reaped {
    pub ended: Vec<Ended>,
    pub spared: Vec<Spared>,
}

#[derive(Serialize)]
pub struct Ended {
    pub pid: i32,
    pub command: Text,
    pub how: How,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    Terminated,
    Killed,
    Survived,
    Planned,
}

#[derive(Serialize)]
pub struct Spared {
    pub pid: i32,
    pub reason: Reason,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    #[serde(rename = "self")]
    Itself,
    Ancestor,
    Terminal,
    OtherUser,
    Young,
}

pub struct Request {
    pub dirs: Vec<PathBuf>,
    pub min_age: Duration,
    pub grace: Duration,
    pub dry_run: bool,
}

impl Request {
    pub fn of(dirs: Vec<PathBuf>, dry_run: bool) -> Self {
        Self { dirs, min_age: Duration::ZERO, grace: DEFAULT_GRACE, dry_run }
    }
}

impl ReapOptions {
    /// Pins relative paths, so it must be called before the working directory can change.
    pub fn request(self, default_min_age: Duration) -> Result<Request> {
        Ok(Request {
            dirs: self.dirs.iter().map(|dir| path::absolute("dirs", dir)).collect::<Result<_>>()?,
            min_age: self.min_age_ms.map_or(default_min_age, Amount::millis),
            grace: self.grace_ms.map_or(DEFAULT_GRACE, Amount::millis),
            dry_run: self.dry_run.unwrap_or(false),
        })
    }
}

pub async fn reap(mut request: Request, env: Env, call: &Call) -> Result<Reaped> {
    let call = &call.or_timeout(DEFAULT_TIMEOUT + request.grace);
    let dirs = std::mem::take(&mut request.dirs);
    request.dirs = call.blocking(move || checked(&dirs, &env)).await??;
    #[cfg(unix)]
    return super::reaper::end_all(request, call).await;
    #[cfg(windows)]
    return Err(Error::new(
        crate::error::Code::Unsupported,
        "Processes cannot be reaped on Windows, which does not tell a leaked one from the user's own shell. \
         Those that gitkeel starts there end with the host, however it ends.",
    ));
}

/// As `reap`, for work that is on a thread already.
pub fn reap_blocking(request: Request, env: Env, call: &Call) -> Result<Reaped> {
    call.block_on(reap(request, env, call))
}

/// Nearly all that a user runs has its working directory at or under their home.
fn checked(dirs: &[PathBuf], env: &Env) -> Result<Vec<PathBuf>> {
    let homes = env.homes();
    let check = |given: &PathBuf| {
        let dir = path::resolve(given);
        if dir.parent().is_some() && !homes.iter().any(|home| home.starts_with(&dir)) {
            return Ok(dir);
        }
        let given = Text::from(given.as_path());
        let message = format!(
            "Refusing to reap under {given}: it is the root, or is or holds the home directory. Name the work directories."
        );
        Err(Error::invalid(message).at(given))
    };
    dirs.iter().map(check).collect()
}

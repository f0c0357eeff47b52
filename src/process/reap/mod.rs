//! The backstop after a crash: ends the processes that are working in given directories.

#[cfg_attr(windows, expect(dead_code, reason = "Windows reaps nothing"))]
mod report;
#[cfg_attr(windows, expect(dead_code, reason = "Windows reaps nothing"))]
mod request;
#[cfg(unix)]
mod unix;

use std::path::PathBuf;

pub use self::report::{ReapOutcome, Reaped};
pub use self::request::{ReapOptions, ReapRequest};
use super::Env;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::error::{Error, Result};
use crate::path;
use crate::text::Text;

pub async fn reap(mut request: ReapRequest, env: Env, call: &Call) -> Result<Reaped> {
    let call = &call.or_timeout(DEFAULT_TIMEOUT + request.grace);
    let dirs = std::mem::take(&mut request.dirs);
    request.dirs = call.blocking(move || resolve_and_check(&dirs, &env)).await??;
    #[cfg(unix)]
    return unix::end_all(request, call).await;
    #[cfg(windows)]
    return Err(Error::new(
        crate::error::Code::Unsupported,
        "Processes cannot be reaped on Windows, which does not tell a leaked one from the user's own shell. \
         Those that gitkeel starts there end with the host, however it ends.",
    ));
}

/// As `reap`, for work that is on a thread already.
pub fn reap_blocking(request: ReapRequest, env: Env, call: &Call) -> Result<Reaped> {
    call.block_on(reap(request, env, call))
}

/// Refuses the root, the home directory and what holds it, since nearly all that a user runs is working under those.
fn resolve_and_check(dirs: &[PathBuf], env: &Env) -> Result<Vec<PathBuf>> {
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

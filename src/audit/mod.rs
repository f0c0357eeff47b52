//! Audits: captures the state of a repository's refs, index, config and hooks, compares two states, and judges the
//! changes.

mod capture;
mod change;
mod compare;
mod conflicts;
mod digest;
mod error;
mod index;
mod message;
mod objects;
mod policy;
mod risk;
mod state;

use std::path::PathBuf;

pub use self::conflicts::find_conflicts;
pub use self::policy::judge;
use self::state::BeforeAndAfter;
use crate::call::{Call, DEFAULT_TIMEOUT};
use crate::error::Result;
use crate::git::{GitOptions, Isolated};
use crate::process::Env;
use crate::wire::Reply;

pub async fn capture_state(dir: PathBuf, options: GitOptions, inherited: Env, call: &Call) -> Result<Reply> {
    let call = call.or_timeout(DEFAULT_TIMEOUT).reading_from(&dir);
    let work = move |call: &Call| {
        Ok(Reply::new(&capture::capture(&dir, &Isolated::find(options, inherited, call)?, call)?))
    };
    call.reading(work).await
}

/// `json` holds the two states. It can be megabytes, so it is read on a thread.
pub async fn compare_states(json: String, options: GitOptions, inherited: Env, call: &Call) -> Result<Reply> {
    let work = move |call: &Call| {
        let BeforeAndAfter { before, after } = BeforeAndAfter::parse(&json)?;
        let git = Isolated::find(options, inherited, call)?;
        Ok(Reply::list(&compare::compare(&before, &after, &git, call)?))
    };
    call.or_timeout(DEFAULT_TIMEOUT).reading(work).await
}

/// Reads `bytes` as each stored part of a state.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    use base64::Engine;
    drop(index::PackedIndex(base64::engine::general_purpose::STANDARD.encode(bytes)).entries());
    for repository in
        serde_json::from_slice::<state::AuditState>(bytes).into_iter().flat_map(|state| state.repositories)
    {
        drop((repository.index.entries(), repository.objects.listed()));
    }
}

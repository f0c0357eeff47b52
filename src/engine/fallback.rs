//! How a step of the engine hands the whole status to git.

use crate::error::Error;
use crate::trace::Reason;

/// Why the engine leaves a whole answer to git.
pub struct Fallback(pub Reason);

pub type OrFallback<T> = std::result::Result<T, Fallback>;

impl From<Error> for Fallback {
    fn from(_: Error) -> Self {
        Self(Reason::Error)
    }
}

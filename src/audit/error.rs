//! The error for a stored state that cannot be read.

use crate::error::Error;

pub fn damaged(part: &str) -> Error {
    Error::invalid(format!("Invalid state: its {part} cannot be read. Pass what captureState returned."))
}

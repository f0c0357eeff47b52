//! A submodule's content in a patch, which is one line that names its commit. Pure.

use bstr::ByteSlice;
use gix_hash::{ObjectId, oid};

const SUBMODULE: &str = "Subproject commit ";

/// The line that stands for a submodule in a patch.
pub fn submodule_text(commit: &oid) -> Vec<u8> {
    format!("{SUBMODULE}{commit}\n").into_bytes()
}

pub fn submodule_commit(text: &[u8]) -> Option<ObjectId> {
    let id = text.strip_prefix(SUBMODULE.as_bytes())?.trim_end();
    ObjectId::from_hex(id.strip_suffix(b"-dirty").unwrap_or(id)).ok()
}

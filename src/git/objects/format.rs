//! The bytes of a tree object, and the id of any object. Pure.

use std::io;

use gix_hash::{Kind, ObjectId};

/// `entries` are in a tree's order, each with its name, its mode and its id.
pub fn encode_tree<'a>(entries: impl IntoIterator<Item = (&'a [u8], u32, ObjectId)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, mode, id) in entries {
        bytes.extend([format!("{mode:o} ").as_bytes(), name, b"\0", id.as_bytes()].concat());
    }
    bytes
}

/// What precedes an object's content, in its hash and in a loose file.
pub fn object_header(object_type: &str, size: u64) -> String {
    format!("{object_type} {size}\0")
}

pub fn object_id(kind: Kind, object_type: &str, content: &[u8]) -> io::Result<ObjectId> {
    let mut hasher = gix_hash::hasher(kind);
    hasher.update(object_header(object_type, content.len() as u64).as_bytes());
    hasher.update(content);
    hasher.try_finalize().map_err(|cause| io::Error::other(cause.to_string()))
}

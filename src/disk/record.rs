//! A JSON file with a version, which is replaced whole. Everything here blocks.

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::permissions;
use crate::error::{Code, Error, IoContext, Result};
use crate::text::Text;
use crate::wire;

/// A journal has an entry for each file that its transaction changes.
const MAX_BYTES: u64 = 1 << 30;

/// Either kind of file survives a kill. Only a flushed one is sure to survive a power cut.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Flushed,
    Cached,
}

#[derive(Deserialize)]
struct VersionHeader {
    version: u64,
}

#[derive(Serialize, Deserialize)]
struct RecordFile<T> {
    version: u64,
    record: T,
}

pub enum LoadedRecord<T> {
    Absent,
    Whole(T),
    /// Holds a sentence that names the file and its fault.
    Damaged(String),
}

/// A file that cannot be parsed is `Damaged`. A version after `newest`, and a failure to read, are errors.
pub fn load<T: DeserializeOwned>(file: &Path, newest: u64) -> Result<LoadedRecord<T>> {
    match super::if_present(super::read_start(file, MAX_BYTES)).during("read", file)? {
        Some(bytes) => parse(&bytes, file, newest),
        None => Ok(LoadedRecord::Absent),
    }
}

pub fn parse<T: DeserializeOwned>(bytes: &[u8], file: &Path, newest: u64) -> Result<LoadedRecord<T>> {
    let name = Text::from(file);
    match serde_json::from_slice(bytes) {
        Ok(VersionHeader { version }) if version > newest => {
            Err(Error::newer_format(&name, version, newest).at(name))
        }
        _ => Ok(match serde_json::from_slice::<RecordFile<T>>(bytes) {
            Ok(versioned) => LoadedRecord::Whole(versioned.record),
            Err(cause) => LoadedRecord::Damaged(format!("{name} is damaged: {cause}.")),
        }),
    }
}

/// The error for a damaged record that nothing here can make good.
pub fn damage(file: &Path, fault: &str, remedy: &str) -> Error {
    Error::new(Code::Io, format!("{fault} {remedy}")).at(file)
}

/// Replaces the file by one rename. The caller holds the lock that makes it the only writer.
pub fn save(file: &Path, version: u64, record: &impl Serialize, durability: Durability) -> Result<()> {
    let incoming = file.with_added_extension("new");
    let write = || {
        let mut opened = permissions::private_file().create(true).truncate(true).open(&incoming)?;
        opened.write_all(&wire::to_json(&RecordFile { version, record }))?;
        if durability == Durability::Flushed {
            super::flush_file(&opened)?;
        }
        super::rename(&incoming, file)
    };
    write().during("write", file)
}

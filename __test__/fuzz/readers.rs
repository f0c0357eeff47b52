//! The status parser, the index decoder and the readers of stored formats must refuse any input without a panic.
#![no_main]

use gitkeel::{audit, checkpoint, git, status, workspace};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(parsed) = status::parse(bytes, status::ParseOptions { details: Some(true) }) {
        parsed.reply();
    }
    git::fuzz(bytes);
    gitkeel::patch::fuzz(bytes);
    audit::fuzz(bytes);
    checkpoint::fuzz(bytes);
    workspace::fuzz(bytes);
    gitkeel::write::fuzz(bytes);
});

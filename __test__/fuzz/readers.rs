//! The parsers and the readers of stored formats must refuse any input without a panic.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| gitkeel::fuzz(bytes));

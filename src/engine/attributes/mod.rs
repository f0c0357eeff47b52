//! Git's attributes, and how they convert a file's content.

pub mod conversion;
pub mod cursor;
pub mod file_attributes;
pub mod parse;

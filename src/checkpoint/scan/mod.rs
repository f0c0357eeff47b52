//! Lists the work tree's files with their hashes, as they are now. It stores nothing. Everything here blocks.

mod cache;
mod comparison;
mod compose;
mod ignored;
mod layout;
mod nested;
mod passes;
mod pointers;
mod prober;
mod request;
mod scanner;
mod select;
mod tracked;

pub use self::compose::Scan;
pub use self::ignored::Inode;
pub use self::request::{LARGE_FILE_BYTES, Purpose, ScanRequest};
pub use self::scanner::Scanner;

//! Finding a repository, its directories and the files that git reads for it.

pub mod discover;
pub mod init;
pub mod layout;
pub mod presence;
pub mod status_files;
pub mod user_files;

//! The one differ, behind the diffs of repositories and of checkpoints: renames, line counts, patches and hunks.
//!
//! Its caller says which paths may have changed, and where their contents are. Everything here blocks.

mod budget;
mod comparison;
mod differ;
mod file_pair;
mod lines;
mod matching;
mod merge;
mod myers;
mod options;
mod renames;
mod result;
mod similarity;
mod sliding;

pub use self::differ::Differ;
pub use self::file_pair::{Content, Contents, FilePair, FileSpec, ReadSide, Side, with_contents};
pub use self::lines::{changed_lines, count_lines, is_binary, without_whitespace};
pub use self::merge::{Touching, merge, splice};
pub use self::options::DiffOptions;
pub use self::renames::{Rename, RenameSearch};
pub use self::result::FileDiff;

//! Turning a failed git into an error that says what to do. Git exits with 128 for nearly all of them.

use std::path::Path;

use bstr::ByteSlice;

use crate::error::{Code, Error};
use crate::git::phrases;
use crate::process::Output;
use crate::text::Text;

const QUOTED_BYTES: usize = 2000;

pub fn explain(subcommand: &Text, dir: &Path, output: Output) -> Error {
    let dir = Text::from(dir);
    let stderr = &output.streams.stderr;
    let failed = format!("git {} failed in {dir}", subcommand.as_bstr());

    let (code, cause) = if phrases::OTHER_OWNER.are_in(stderr) {
        let remedy = "If you trust its owner, add it to safe.directory in your global git config.";
        (Code::UnsafeOwnership, format!("The repository at {dir} belongs to another user. {remedy}"))
    } else if phrases::NO_REPOSITORY.are_in(stderr) {
        (
            Code::NotARepository,
            format!("{dir} is not in a git repository. Pass a directory inside one, or run `git init`."),
        )
    } else if phrases::CORRUPT_INDEX.are_in(stderr) {
        let remedy = "To rebuild it, move the file \"index\" out of the git directory and run `git reset`; \
            your files are kept, but not what was staged.";
        (Code::GitFailed, format!("{failed}: the index is corrupt. {remedy}"))
    } else if phrases::CORRUPT_BRANCH.are_in(stderr) {
        let remedy =
            "Find its last commit in the reflog, and write that id to the branch's file under refs/heads.";
        (Code::GitFailed, format!("{failed}: the current branch is corrupt. {remedy}"))
    } else {
        match output.exit.signal {
            Some(signal) => (Code::GitFailed, format!("{failed}: it was ended by signal {signal}.")),
            None => (Code::GitFailed, format!("{failed} with exit code {}.", output.exit.code.unwrap_or(-1))),
        }
    };
    let said = stderr[stderr.len().saturating_sub(QUOTED_BYTES)..].trim().to_str_lossy();
    let said =
        said.replace(|character: char| character.is_control() && !matches!(character, '\n' | '\t'), "?");
    let error = Error::new(code, format!("{cause}\n{said}").trim_end());
    Error { exit_code: output.exit.code, ..error }.at(dir).with_streams(output.streams)
}

/// A git that could not start for want of its directory has no repository to work in.
pub fn explain_start(error: Error, dir: &Path) -> Error {
    let dir = Text::from(dir);
    if error.code != Code::SpawnFailed || error.path.as_ref() != Some(&dir) {
        return error;
    }
    let message = format!("{dir} is missing or not a directory. Pass a directory inside a git repository.");
    Error::new(Code::NotARepository, message).at(dir)
}

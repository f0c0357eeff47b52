//! Committing all that is in the worktree.

use serde::Deserialize;

use super::job::Job;
use super::outcome::{Block, Flow, Halt, Outcome, Rejecter, says, transcript};
use crate::error::Error;
use crate::path;
use crate::text::Text;

#[derive(Deserialize)]
pub struct CommitOptions {
    message: Text,
    exclude: Option<Vec<Text>>,
}

pub fn check_message(name: &str, message: &[u8]) -> Result<(), Error> {
    if message.trim_ascii().is_empty() {
        Err(Error::invalid(format!("Invalid `{name}`: it is empty.")))
    } else {
        Ok(())
    }
}

impl Job<'_> {
    pub fn commit(&mut self, options: &CommitOptions) -> Flow<Outcome> {
        check_message("message", &options.message)?;
        let excluded = options
            .exclude
            .iter()
            .flatten()
            .map(|path| path::within(&self.dir(), path))
            .collect::<Result<Vec<_>, _>>()?;
        self.finish_moving()?;
        self.settled_tip()?;
        // As after a `stash pop`. Staging them would commit the conflict markers.
        let unmerged = self.unmerged_paths()?;
        if !unmerged.is_empty() {
            return Err(Halt::blocked(Block::OperationInProgress, unmerged));
        }
        let warnings = self.stage(&excluded)?;
        if self
            .git(&[
                "diff",
                "--cached",
                "--quiet",
                "--no-ext-diff",
                "--no-textconv",
                "--ignore-submodules=none",
            ])
            .ask()?
            .is_some()
        {
            return Ok(Outcome::Clean);
        }
        let commit = self
            .git
            .as_user(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], self.call)
            .input(&*options.message);
        let output = commit.clone().output()?;
        match output.exit.code {
            Some(0) => Ok(Outcome::Committed { commit: self.git(&["rev-parse", "HEAD"]).text()?, warnings }),
            Some(1) => Err(Halt::rejected(Rejecter::Hook, &output)),
            _ => Err(commit.read.failure(output).into()),
        }
    }

    /// Returns git's warnings of repositories that it staged as a bare link, without their files.
    fn stage(&self, excluded: &[Text]) -> Flow<Vec<String>> {
        let pathspecs = |magic: &str| -> Vec<u8> {
            excluded
                .iter()
                .flat_map(|path| {
                    [magic.as_bytes(), if path.is_empty() { b"." } else { path }, b"\0"].concat()
                })
                .collect()
        };
        let from_input = ["--pathspec-from-file=-", "--pathspec-file-nul"];
        let add = self
            .git(&["add", "--all", "--sparse"])
            .args(&from_input)
            .input([b".\0", &*pathspecs(":(exclude,literal)")].concat());
        let output = add.clone().output()?;
        if says(&output, &["index.lock"]) && !output.succeeded() {
            return Err(Halt::blocked(Block::OperationInProgress, Vec::new()));
        }
        // Git stages the rest, and then complains of an excluded path that is also ignored.
        if !(output.succeeded() || (output.exit.code == Some(1) && says(&output, &["paths are ignored"]))) {
            return Err(add.read.failure(output).into());
        }
        if !excluded.is_empty() {
            self.git(&["reset", "--quiet"]).args(&from_input).input(pathspecs(":(literal)")).run()?;
        }
        let is_of_a_repository = |line: &&str| line.starts_with("warning: adding embedded git repository");
        Ok(transcript(&output).lines().filter(is_of_a_repository).map(String::from).collect())
    }
}

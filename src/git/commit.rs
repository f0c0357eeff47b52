//! `git commit` of an index, with the user's hooks and signing, for repositories and tasks alike. Everything here blocks.

use std::path::Path;

use bstr::ByteSlice;

use super::quote::quote;
use super::{Runner, explain_lock};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::process::Output;
use crate::text::Text;

pub enum Attempt {
    Made(String),
    /// With what the hook said.
    Rejected(Output),
    IndexLocked,
    HeadMoved,
}

struct ListedCommit {
    id: String,
    tree: String,
    parent: Option<String>,
}

pub fn check_message(name: &str, message: &[u8]) -> Result<()> {
    if message.trim_ascii().is_empty() {
        Err(Error::invalid(format!("Invalid `{name}`: it is empty.")))
    } else {
        Ok(())
    }
}

/// `embedded` repositories went in as a bare link, and the work inside the `left_out` submodules did not go in.
pub fn submodule_warnings<'a>(
    embedded: &[Text],
    left_out: impl IntoIterator<Item = &'a Text>,
) -> Vec<String> {
    let warn =
        |problem: &str, path: &Text| format!("warning: {problem}: {}", quote(path, false).to_str_lossy());
    let embedded = embedded.iter().map(|path| warn("adding embedded git repository", path));
    embedded
        .chain(left_out.into_iter().map(|path| warn("work inside a submodule is not committed", path)))
        .collect()
}

impl Runner {
    /// The index must differ from `head`, where the caller has seen HEAD. A commit that was made is reported, even if
    /// the call was stopped during the hook that follows it.
    pub fn commit(
        &self,
        message: &[u8],
        head: Option<&str>,
        git_dir: &Path,
        common_dir: &Path,
        call: &Call,
    ) -> Result<Attempt> {
        let is_private = self.index_file.is_some();
        let planned_tree = if is_private { self.index_tree(call)? } else { None };
        let commit = self.as_user(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], call);
        let mut commit = commit.input(message).patient();
        if message.is_utf8() {
            commit = commit.with(|read| read.config("i18n.commitEncoding", "UTF-8"));
        }
        let outcome = commit.clone().output();
        let call = &call.past_stopping();
        let output = match outcome {
            Err(stop) if stop.is_stop() => return self.made_despite(stop, head, call),
            outcome => outcome?,
        };
        match output.exit.code {
            Some(0) if is_private => self.check_parent(head, planned_tree.as_ref(), call),
            Some(0) => Ok(Attempt::Made(self.quietly(&["rev-parse", "HEAD"], call).text()?)),
            // Git also exits with 1 when it cannot store the trees.
            Some(1) if self.index_tree(call)?.is_some() => Ok(Attempt::Rejected(output)),
            Some(_) if !is_private && git_dir.join("index.lock").exists() => Ok(Attempt::IndexLocked),
            Some(_) if self.resolve("HEAD", call)?.as_deref() != head => Ok(Attempt::HeadMoved),
            Some(_) => {
                let branch = self.target_of("HEAD", call)?.unwrap_or_else(|| "HEAD".into());
                Err(explain_lock(commit.read.failure(output), common_dir, &branch))
            }
            None if is_private => self.made_despite(commit.read.failure(output), head, call),
            None => Err(commit.read.failure(output)),
        }
    }

    fn made_despite(&self, interruption: Error, head: Option<&str>, call: &Call) -> Result<Attempt> {
        let first = self.commits_since(head, call).ok().and_then(|mut commits| commits.pop());
        match first.filter(|first| first.parent.as_deref() == head) {
            Some(first) if self.index_tree(call)?.as_ref() == Some(&first.tree) => {
                Ok(Attempt::Made(first.id))
            }
            _ => Err(interruption),
        }
    }

    /// A private index was built on `head`. If another commit came just before git started, this one would undo it.
    fn check_parent(
        &self,
        head: Option<&str>,
        planned_tree: Option<&String>,
        call: &Call,
    ) -> Result<Attempt> {
        let commits = self.commits_since(head, call)?;
        let (Some(last), Some(first)) = (commits.first(), commits.last()) else {
            return Ok(Attempt::HeadMoved);
        };
        let is_planned = |commit: &ListedCommit| Some(&commit.tree) == planned_tree;
        // Any later commit is then the post-commit hook's, or someone else's.
        let is_in_place = first.parent.as_deref() == head && (commits.len() == 1 || is_planned(first));
        if let Some(parent) = last.parent.as_ref().filter(|_| !is_in_place)
            && (is_planned(last) || self.index_tree(call)?.as_ref() == Some(&last.tree))
        {
            self.quietly(&["update-ref", "-m", "gitkeel: HEAD had moved", "HEAD", parent, &last.id], call)
                .run()?;
            return Ok(Attempt::HeadMoved);
        }
        Ok(Attempt::Made(first.id.clone()))
    }

    /// The commits on HEAD's line of first parents that `head` lacks, newest first.
    fn commits_since(&self, head: Option<&str>, call: &Call) -> Result<Vec<ListedCommit>> {
        let list =
            self.quietly(&["rev-list", "--first-parent", "--no-commit-header", "--format=%H %T %P"], call);
        let list = list.args(&["--encoding=UTF-8", "HEAD", "--not"]).args(head.as_slice()).args(&["--"]);
        let parse = |line: &String| {
            let mut ids = line.split_whitespace().map(String::from);
            Some(ListedCommit { id: ids.next()?, tree: ids.next()?, parent: ids.next() })
        };
        Ok(list.lines()?.iter().filter_map(parse).collect())
    }
}

//! Making commits from trees. No ref moves and no hook runs.

use bstr::ByteSlice;

use crate::call::Call;
use crate::error::{Error, Result};
use crate::git::config::ident::Ident;
use crate::git::run::timed_command::TimedCommand;
use crate::git::{CommitId, Repo, TreeId};
use crate::text::Text;

const AUTHOR_VARIABLES: [&str; 3] = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];

pub fn check_message(name: &str, message: &[u8]) -> Result<()> {
    if message.trim_ascii().is_empty() {
        Err(Error::invalid(format!("Invalid `{name}`: it is empty.")))
    } else {
        Ok(())
    }
}

impl Repo {
    /// The author that a new commit would get. It fails, as a commit does, if the user has no identity.
    pub fn default_author(&self, call: &Call) -> Result<Ident> {
        if let Some(author) = Ident::of("author", &*self.config(call)?, &self.env) {
            return Ok(author);
        }
        let ident = self.read(&["var", "GIT_AUTHOR_IDENT"]).run(call)?.stdout;
        let (name, rest) = ident.trim_end().split_once_str(" <").unwrap_or_default();
        let (email, date) = rest.split_once_str("> ").unwrap_or_default();
        Ok(Ident([name.into(), email.into(), [b"@", date].concat().into()]))
    }

    pub fn author_and_message(&self, commit: &CommitId, call: &Call) -> Result<(Ident, Vec<u8>)> {
        let in_process = || {
            let commit = self.history(call)?.commit(&commit.0)?;
            let [header, message] = commit.header_and_message()?;
            let (name, rest) =
                header.lines().find_map(|line| line.strip_prefix(b"author "))?.split_once_str(" <")?;
            let (email, date) = rest.split_once_str("> ")?;
            Some((Ident([name.into(), email.into(), [b"@", date].concat().into()]), message.to_vec()))
        };
        if let Some(found) = in_process() {
            return Ok(found);
        }
        let log = self
            .without_hooks(&["log", "-1", "--no-show-signature", "--no-mailmap", "--encoding=UTF-8"], call)?;
        let description = log
            .args(&["--date=raw", "--format=format:%an%x00%ae%x00@%ad%x00%B"])
            .arg(commit)
            .arg("--")
            .bytes()?;
        let mut fields = description.splitn_str(4, "\0");
        let author = Ident(std::array::from_fn(|_| fields.next().unwrap_or_default().into()));
        Ok((author, fields.next().unwrap_or_default().into()))
    }

    /// This repository, in which commits are by `author`, and hooks are told so.
    pub fn with_author(mut self, Ident(values): Ident) -> Self {
        for (name, value) in AUTHOR_VARIABLES.into_iter().zip(values) {
            self.env.set(name, value);
        }
        self
    }

    /// A commit in the user's name, which is signed if they sign their commits. A plain one is stored without git.
    pub fn commit_tree(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &[u8],
        call: &Call,
    ) -> Result<CommitId> {
        let config = self.config(call)?;
        // Unlike `git commit`, `commit-tree` does not read this setting itself.
        let is_signed = config.is_true("commit.gpgsign");
        let is_plain = !is_signed && message.is_utf8() && !message.contains(&0) && parents.len() <= 1;
        if is_plain
            && let [Some(author), Some(committer)] =
                ["author", "committer"].map(|role| Ident::of(role, &config, &self.env))
        {
            return self.store_commit(tree, parents, [&author, &committer], message, call);
        }
        let signing = if is_signed { "--gpg-sign" } else { "--no-gpg-sign" };
        finish_commit(
            self.without_hooks(&["commit-tree", signing], call)?.arg(tree).hook_timeout(),
            parents,
            message,
        )
    }

    fn store_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        [author, committer]: [&Ident; 2],
        message: &[u8],
        call: &Call,
    ) -> Result<CommitId> {
        let parents: String =
            parents.iter().flat_map(|parent| ["parent ".into(), parent.to_string(), "\n".into()]).collect();
        let start = format!("tree {tree}\n{parents}author ");
        let objects = self.object_writer(call)?;
        let id = objects.commit(
            &[start.as_bytes(), &author.line(), b"\ncommitter ", &committer.line(), b"\n\n", message]
                .concat(),
        )?;
        objects.flush().map(|()| id.into())
    }

    /// As `commit_tree`, with the author and the message of `original`.
    pub fn copy_commit(
        &self,
        original: &CommitId,
        tree: &TreeId,
        parent: &CommitId,
        call: &Call,
    ) -> Result<CommitId> {
        let (author, message) = self.author_and_message(original, call)?;
        self.clone().with_author(author).commit_tree(tree, &[parent], &message, call)
    }

    /// A commit that no branch will have, so it needs neither a signature nor the user's name.
    pub fn bookkeeping_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
        call: &Call,
    ) -> Result<CommitId> {
        let mut commit = self.without_hooks(&["commit-tree", "--no-gpg-sign"], call)?.arg(tree);
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            commit = commit.with(|command| command.env(name, "gitkeel"));
        }
        finish_commit(commit, parents, format!("{message}\n").as_bytes())
    }

    /// A commit of `tree` that only gives a merge the parents that it needs.
    pub fn reparented(&self, tree: &TreeId, parents: &[&CommitId], call: &Call) -> Result<CommitId> {
        let date = format!("@{} +0000", jiff::Timestamp::now().as_second());
        let ident = Ident(["gitkeel", "gitkeel", &date].map(Text::from));
        self.store_commit(tree, parents, [&ident, &ident], b"gitkeel\n", call)
    }
}

/// A message that is UTF-8 is declared so, whatever encoding the user has configured.
fn finish_commit(commit: TimedCommand<'_>, parents: &[&CommitId], message: &[u8]) -> Result<CommitId> {
    let commit = if message.is_utf8() { commit.config("i18n.commitEncoding", "UTF-8") } else { commit };
    let commit = parents.iter().fold(commit, |commit, parent| commit.arg("-p").arg(*parent));
    CommitId::from_git(commit.input(message).bytes()?)
}

//! The commits of a range. `git rev-list` lists them, since no setting of `git log` applies to it. Blocks.

use bstr::ByteSlice;
use serde::Serialize;

use super::pathspec::Selection;
use super::quote::quote;
use super::revision::Peel;
use super::{CommitId, GitCommand, Repo};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::text::{self, Text};

/// Git ends a message at a NUL, so no field can hold one.
const FORMAT: &str = "--format=%H%x00%P%x00%at%x00%an%x00%ae%x00%s%x00%b%x00";
const FIELDS: usize = 7;

pub struct LogQuery {
    pub from: Option<Text>,
    pub to: Text,
    pub selection: Selection,
    pub search: Option<Text>,
    pub limit: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    id: CommitId,
    parents: Vec<CommitId>,
    subject: Text,
    body: Text,
    author: Author,
    authored_at: String,
}

#[derive(Serialize)]
struct Author {
    name: Text,
    email: Text,
}

impl Repo {
    pub fn log(&self, query: &LogQuery, call: &Call) -> Result<Vec<LogEntry>> {
        let LogQuery { from, to, selection, search, limit } = query;
        // Git searches line by line, so a longer text is looked for again in what it finds.
        let long_search = search.as_ref().filter(|search| search.contains(&b'\n'));
        let count = if selection.is_nothing() { 0 } else { long_search.map_or(*limit, |_| usize::MAX) };
        let mut list = self.read(&["rev-list", "--no-commit-header", "--encoding=UTF-8", FORMAT]);
        // Git would otherwise write to the pipe once for each commit.
        list = list.env("GIT_FLUSH", "0");
        list = list.args(
            i32::try_from(count).ok().map(|count| format!("--max-count={count}")).as_deref().as_slice(),
        );
        if let Some(line) = search.as_ref().and_then(|search| search.lines().max_by_key(|line| line.len())) {
            list = list.arg("--fixed-strings").arg([b"--grep=", line].concat());
        }
        let run = |names: Vec<Text>| {
            let excluded = names.get(1).map(|name| Text::from([b"^", &**name].concat()));
            let list = excluded.into_iter().fold(list.arg(names[0].clone()), GitCommand::arg);
            parse(&limited_to(list, selection).run(call)?.stdout)
        };
        let revisions: Vec<_> = [to].into_iter().chain(from).collect();
        let mut commits = self.with_revisions(&revisions, Peel::Commit, call, run)?;
        if let Some(search) = long_search {
            commits.retain(|commit| {
                [&*commit.subject, b"\n\n", &commit.body, b"\n"].concat().contains_str(search)
            });
            commits.truncate(*limit);
        }
        Ok(commits)
    }
}

fn limited_to(list: GitCommand, selection: &Selection) -> GitCommand {
    if selection.is_everything() || selection.is_nothing() {
        return list.arg("--");
    }
    if let Some(paths) = selection.as_arguments() {
        return list.paths(&paths);
    }
    // Git takes no quoting on its input, so the rare name that needs any stays an argument.
    let (odd, usual): (Vec<_>, Vec<_>) =
        selection.paths().partition(|path| quote(path, false).contains(&b'\\'));
    let lines = usual.into_iter().flat_map(|path| [b":(literal)", path.as_bytes(), b"\n"].concat());
    list.arg("--stdin").paths(odd).input(b"--\n".iter().copied().chain(lines).collect())
}

fn parse(output: &[u8]) -> Result<Vec<LogEntry>> {
    let records = text::formatted_records(output)
        .ok_or_else(|| Error::new(Code::GitFailed, "The output of git rev-list is malformed."))?;
    let commit = |&[id, parents, seconds, name, email, subject, body]: &[&[u8]; FIELDS]| {
        // Git shows a date that it cannot read as the start of 1970.
        let time = seconds
            .to_str_lossy()
            .parse()
            .ok()
            .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        LogEntry {
            id: CommitId::new(id.to_str_lossy()),
            parents: parents.fields().map(|id| CommitId::new(id.to_str_lossy())).collect(),
            subject: subject.into(),
            body: body.trim_ascii_end().into(),
            author: Author { name: name.into(), email: email.into() },
            authored_at: format!("{:.3}", time.unwrap_or_default()),
        }
    };
    Ok(records.iter().map(commit).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_record_gives_its_parents_and_its_date() {
        for (parents, seconds, count, date) in
            [("", "86400", 0, "1970-01-02T00:00:00.000Z"), ("a b", "", 2, "1970-01-01T00:00:00.000Z")]
        {
            let record =
                ["c", parents, seconds, "Name", "n@example.invalid", "Subject", "Body\n\n", "\n"].join("\0");
            let commits = parse(record.repeat(2).as_bytes()).unwrap();
            let last = &commits[1];
            assert_eq!((last.parents.len(), &*last.authored_at), (count, date));
            assert_eq!((&last.id, &last.body), (&CommitId::new("c"), &"Body".into()));
        }
        assert!(parse(b"c\0\0").is_err());
    }
}

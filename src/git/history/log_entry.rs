//! A commit as `log` gives it, from the commit's own bytes or from what git prints. Pure.

use std::borrow::Cow;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::Serialize;

use super::local::{Commit, Ident, is_space};
use crate::error::{Code, Error, Result};
use crate::git::CommitId;
use crate::git::refs::IfCertain;
use crate::text::{self, Text};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LogEntry {
    id: CommitId,
    parents: Vec<CommitId>,
    subject: Text,
    body: Text,
    pub(super) author: Author,
    authored_at: String,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Author {
    pub name: Text,
    pub email: Text,
}

impl Commit {
    /// The header and the message, in UTF-8. Git converts the rarer encodings.
    pub fn header_and_message(&self) -> IfCertain<[Cow<'_, [u8]>; 2]> {
        let (header, message) =
            self.bytes.split_once_str("\n\n").filter(|_| self.bytes.find_byte(0).is_none())?;
        let encoding = header.split_str("\n").find_map(|line| line.strip_prefix(b"encoding "));
        match encoding.map(<[u8]>::to_ascii_lowercase).as_deref() {
            None | Some(b"utf-8" | b"utf8") => Some([header, message].map(Cow::from)),
            Some(b"iso-8859-1") => Some([header, message].map(|latin1| {
                latin1.iter().copied().map(char::from).collect::<String>().into_bytes().into()
            })),
            Some(_) => None,
        }
    }
}

impl LogEntry {
    /// The subject is the message's first paragraph on one line, and the body starts at the next that is not blank.
    pub(super) fn of_commit(
        id: ObjectId,
        parents: &[ObjectId],
        header: &[u8],
        message: &[u8],
    ) -> IfCertain<Self> {
        let mut authors = header.split_str("\n").filter_map(|line| line.strip_prefix(b"author "));
        let author = Ident::parse(authors.next().filter(|_| authors.next().is_none())?)?;
        let is_blank = |line: &&[u8]| line.trim_end_with(is_space).is_empty();
        let mut lines = message.lines_with_terminator().skip_while(is_blank);
        let subject =
            lines.by_ref().take_while(|line| !is_blank(line)).map(|line| line.trim_end_with(is_space));
        Some(Self {
            id: id.into(),
            parents: parents.iter().copied().map(CommitId::from).collect(),
            subject: bstr::join(" ", subject).into(),
            body: bstr::concat(lines.skip_while(is_blank)).trim_ascii_end().into(),
            author: Author { name: author.name.into(), email: author.email.into() },
            authored_at: as_date(author.time.try_into().ok()),
        })
    }

    /// The `--format` that `parse_all` reads. Git ends a message at a NUL, so no field can hold one.
    pub(super) fn format(uses_mailmap: bool) -> String {
        let author = if uses_mailmap { "%aN%x00%aE" } else { "%an%x00%ae" };
        format!("--format=%H%x00%P%x00%at%x00{author}%x00%s%x00%b%x00")
    }

    pub(super) fn parse_all(output: &[u8]) -> Result<Vec<Self>> {
        let records = text::formatted_records(output)
            .ok_or_else(|| Error::new(Code::GitFailed, "The output of git rev-list is malformed."))?;
        let entry = |[id, parents, seconds, name, email, subject, body]: [&[u8]; 7]| {
            Ok(Self {
                id: CommitId::from_git(id)?,
                parents: parents.fields().map(CommitId::from_git).collect::<Result<_>>()?,
                subject: subject.into(),
                body: body.trim_ascii_end().into(),
                author: Author { name: name.into(), email: email.into() },
                authored_at: as_date(seconds.to_str_lossy().parse().ok()),
            })
        };
        records.into_iter().map(entry).collect()
    }

    /// Whether the subject and the body, as a message has them, hold a text of several lines.
    pub(super) fn holds(&self, lines: &[u8]) -> bool {
        [&*self.subject, b"\n\n", &self.body, b"\n"].concat().contains_str(lines)
    }
}

/// Git shows a date that it cannot read as the start of 1970.
pub(in crate::git) fn as_date(seconds: Option<i64>) -> String {
    format!(
        "{:.3}",
        seconds.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok()).unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::commit;

    #[test]
    fn each_record_gives_its_parents_and_its_date() {
        for (parents, seconds, count, date) in [
            ("", "86400", 0, "1970-01-02T00:00:00.000Z"),
            (&*format!("{} {}", commit('a'), commit('b')), "", 2, "1970-01-01T00:00:00.000Z"),
        ] {
            let record = [
                &commit('c').to_string(),
                parents,
                seconds,
                "Name",
                "n@example.invalid",
                "Subject",
                "Body\n\n",
                "\n",
            ]
            .join("\0");
            let commits = LogEntry::parse_all(record.repeat(2).as_bytes()).unwrap();
            let last = &commits[1];
            assert_eq!((last.parents.len(), &*last.authored_at), (count, date));
            assert_eq!((&last.id, &last.body), (&commit('c'), &"Body".into()));
        }
        assert!(LogEntry::parse_all(b"c\0\0").is_err());
    }
}

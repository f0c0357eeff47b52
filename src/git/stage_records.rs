//! Lists the index through `git ls-files --stage`, which also spells out a sparse index. Everything here blocks.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::{Blob, Mode, Repo};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::repo_path::RepoPath;
use crate::text;

/// One index entry in the output of `git ls-files -z` with `--stage` or `--unmerged`.
#[derive(Clone, Copy)]
pub struct StageRecord<'a> {
    pub path: &'a RepoPath,
    pub mode: Mode,
    /// 0, or in a conflict 1 for the base, 2 for ours and 3 for theirs.
    pub stage: u8,
    /// Decoded on demand, since most callers need the ids of few entries.
    hex_id: &'a [u8],
    /// The letter that `-t` and `-v` put first.
    tag: Option<u8>,
}

impl<'a> StageRecord<'a> {
    /// Reads every record of a command's output.
    pub fn parse_all(output: &'a [u8]) -> impl Iterator<Item = Result<Self>> {
        text::records(output).map(|record| Self::parse(record).ok_or_else(malformed))
    }

    fn parse(record: &'a [u8]) -> Option<Self> {
        let (fields, path) = record.split_once_str("\t")?;
        let (tag, fields) = match fields {
            [tag, b' ', rest @ ..] => (Some(*tag), rest),
            _ => (None, fields),
        };
        let (mode, rest) = fields.split_once_str(" ")?;
        let [hex_id @ .., b' ', stage @ b'0'..=b'3'] = rest else { return None };
        Some(Self { path: RepoPath::new(path), mode: Mode::parse(mode)?, stage: stage - b'0', hex_id, tag })
    }

    pub fn blob(self) -> Result<Blob> {
        Ok(Blob { mode: self.mode, id: ObjectId::from_hex(self.hex_id).map_err(|_| malformed())? })
    }

    pub fn is_submodule(self) -> bool {
        self.mode == Mode::GITLINK
    }

    /// Always false unless git was given `-t` or `-v`.
    pub fn skips_worktree(self) -> bool {
        matches!(self.tag, Some(b'S' | b's'))
    }

    /// Always false unless git was given `-v`.
    pub fn is_assumed_unchanged(self) -> bool {
        self.tag.is_some_and(|tag| tag.is_ascii_lowercase())
    }
}

pub(super) fn malformed() -> Error {
    Error::new(Code::GitFailed, "Git's list of files is malformed.")
}

impl Repo {
    /// Calls `visit` with each entry of the index, in order. The records say which entries skip the work tree.
    pub fn for_each_index_entry(
        &self,
        call: &Call,
        mut visit: impl FnMut(StageRecord<'_>) -> Result<()>,
    ) -> Result<()> {
        let output = self.read(&["ls-files", "-z", "-t", "--stage"]).run(call)?.stdout;
        StageRecord::parse_all(&output).try_for_each(|record| visit(record?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0123456789abcdef0123456789abcdef01234567";

    #[test]
    fn a_record_is_read_with_or_without_a_tag() {
        for (fields, mode, stage, flags) in [
            ("100644 ID 0", Mode::FILE, 0, [false, false]),
            ("160000 ID 2", Mode::GITLINK, 2, [false, false]),
            ("M 120000 ID 3", Mode::SYMLINK, 3, [false, false]),
            ("S 100755 ID 0", Mode::EXECUTABLE, 0, [true, false]),
            ("h 100644 ID 0", Mode::FILE, 0, [false, true]),
            ("s 100644 ID 0", Mode::FILE, 0, [true, true]),
        ] {
            let output = [fields.replace("ID", ID).as_bytes(), b"\ta b\t\n\xff\0"].concat();
            let record = StageRecord::parse_all(&output).next().unwrap().unwrap();
            assert_eq!(record.path.as_bytes(), b"a b\t\n\xff", "{fields}");
            assert_eq!((record.mode, record.stage), (mode, stage), "{fields}");
            assert_eq!([record.skips_worktree(), record.is_assumed_unchanged()], flags, "{fields}");
            assert_eq!(record.blob().unwrap().id.to_string(), ID, "{fields}");
        }
    }

    #[test]
    fn a_malformed_record_is_refused() {
        for record in
            ["a", "100644 ID 0", "100644 ID\ta", "100648 ID 0\ta", "100644 ID 4\ta", "100644 12 0\ta"]
        {
            let output = record.replace("ID", ID);
            let parsed = StageRecord::parse_all(output.as_bytes()).next().unwrap();
            assert!(parsed.and_then(StageRecord::blob).is_err(), "{record}");
        }
    }
}

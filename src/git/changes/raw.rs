//! Reads the changes that git's own comparisons print. Pure.

use bstr::ByteSlice;

use crate::error::{Code, Error, Result};
use crate::git::Blob;
use crate::repo_path::RepoPathBuf;
use crate::text;

pub(in crate::git) const RAW: &[&str] =
    &["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];

/// One record of git's `--raw` format.
#[derive(Debug, PartialEq, Eq)]
pub struct RawChange {
    pub letter: u8,
    pub path: RepoPathBuf,
    pub before: Blob,
    pub after: Blob,
    /// The source and the score of a rename or a copy.
    pub origin: Option<(RepoPathBuf, u8)>,
}

pub(in crate::git) fn raw_changes(output: &[u8]) -> Result<Vec<RawChange>> {
    parse_raw(output).ok_or_else(|| Error::new(Code::GitFailed, "Git's list of changes is malformed."))
}

fn parse_raw(output: &[u8]) -> Option<Vec<RawChange>> {
    let mut records = text::records(output);
    let mut changes = Vec::new();
    while let Some(record) = records.next() {
        let fields: Vec<_> = record.strip_prefix(b":")?.split_str(" ").collect();
        let [old_mode, new_mode, old_id, new_id, [letter, score @ ..]] = fields[..] else { return None };

        let origin = match letter {
            b'R' | b'C' => Some((records.next()?.into(), score.to_str().ok()?.parse().ok()?)),
            _ => None,
        };
        changes.push(RawChange {
            letter: *letter,
            path: records.next()?.into(),
            before: Blob::parse(old_mode, old_id)?,
            after: Blob::parse(new_mode, new_id)?,
            origin,
        });
    }
    Some(changes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Mode;

    #[test]
    fn a_rename_has_its_source_first_and_a_cut_record_is_refused() {
        let id = "1".repeat(40);
        let output = format!(":100644 100755 {id} {id} R087\0old\0new\0:100644 000000 {id} {id} D\0gone\0");
        let changes = parse_raw(output.as_bytes()).unwrap();
        assert_eq!((&changes[0].path, &changes[0].origin), (&"new".into(), &Some(("old".into(), 87))));
        assert_eq!((changes[0].after.mode, changes[1].letter), (Mode::EXECUTABLE, b'D'));
        assert_eq!(parse_raw(output.trim_end_matches("gone\0").as_bytes()), None);
    }
}

//! Git's own comparisons, for what the engine does not work out itself.

use std::path::Path;

use bstr::ByteSlice;

use imara_diff::Hunk;

use super::isolated::without_config;
use super::{Blob, Repo};
use crate::call::Call;
use crate::error::{Code, Error, IoContext, Result};
use crate::repo_path::RepoPathBuf;
use crate::text;

pub(super) const RAW: &[&str] = &["--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none"];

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

impl Repo {
    /// The lines that differ between two texts. Git runs in no repository, so nothing converts them. Blocks.
    pub fn changed_lines(&self, before: &[u8], after: &[u8], call: &Call) -> Result<Vec<Hunk>> {
        let dir = self.scratch.directory()?;
        for (name, text) in [("before", before), ("after", after)] {
            std::fs::write(dir.path().join(name), text).during("write to", dir.path())?;
        }
        // With no context at all, git would pair the lines by slightly other rules.
        let diff = without_config(&self.git, &self.env, dir.path(), Path::new("/dev/null"))
            .args(&["diff", "--no-index", "--no-ext-diff", "--text", "--unified=1", "--", "before", "after"])
            .config("core.attributesFile", "/dev/null")
            .env("GIT_ATTR_NOSYSTEM", "1")
            .env("GIT_DIFF_OPTS", "")
            .unlimited();
        let output = diff.clone().output(call)?;
        // Git exits with 1 when the texts differ, and also when it cannot read them.
        match parse_changed_lines(&output.streams.stdout) {
            Some(changes) if output.exit.code == Some(i32::from(!changes.is_empty())) => Ok(changes),
            _ => Err(diff.failure(output)),
        }
    }
}

fn parse_changed_lines(patch: &[u8]) -> Option<Vec<Hunk>> {
    let mut changes = Vec::new();
    let mut next = [0, 0];
    for line in patch.lines().skip_while(|line| !line.starts_with(b"@@")) {
        let earlier = next;
        match line.first()? {
            b'@' => next = parse_hunk_header(line).map(|hunk| [hunk.before.start, hunk.after.start])?,
            b' ' => next = next.map(|position| position + 1),
            sign @ (b'-' | b'+') => {
                next[usize::from(*sign == b'+')] += 1;
                record_changed_line(&mut changes, earlier, next);
            }
            _ => {}
        }
    }
    Some(changes)
}

/// Adds a removed or an added line, by which the positions in the two texts went from `earlier` to `now`.
pub fn record_changed_line(changes: &mut Vec<Hunk>, earlier: [u32; 2], now: [u32; 2]) {
    let last = changes.pop_if(|last| [last.before.end, last.after.end] == earlier);
    let start = last.map_or(earlier, |last| [last.before.start, last.after.start]);
    changes.push(Hunk { before: start[0]..now[0], after: start[1]..now[1] });
}

/// Reads `@@ -start,count +start,count @@` as positions from 0. An empty range names the line before it.
pub fn parse_hunk_header(line: &[u8]) -> Option<Hunk> {
    let mut fields = line.strip_prefix(b"@@ ")?.fields();
    let mut range = |sign: &[u8]| {
        let field = fields.next()?.strip_prefix(sign)?.to_str().ok()?;
        let (start, count) = field.split_once(',').unwrap_or((field, "1"));
        let count: u32 = count.parse().ok()?;
        let start = start.parse::<u32>().ok()?.saturating_sub(u32::from(count > 0));
        Some(start..start.checked_add(count)?)
    };
    Some(Hunk { before: range(b"-")?, after: range(b"+")? })
}

pub(super) fn raw_changes(output: &[u8]) -> Result<Vec<RawChange>> {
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
    fn a_hunk_header_gives_positions_from_zero() {
        for (line, expected) in [
            ("@@ -3,2 +5,4 @@ fn main", Some((2..4, 4..8))),
            ("@@ -3 +5 @@", Some((2..3, 4..5))),
            ("@@ -3,0 +0,0 @@", Some((3..3, 0..0))),
            ("@@ -4294967295,2 +1 @@", None),
            ("@@ +1 -1 @@", None),
        ] {
            assert_eq!(
                parse_hunk_header(line.as_bytes()).map(|hunk| (hunk.before, hunk.after)),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn adjacent_changed_lines_form_one_change() {
        for (patch, expected) in [
            ("", vec![]),
            ("--- a\n+++ b\n@@ -1,3 +1,3 @@\n a\n-b\n+B\n c\n", vec![(1..2, 1..2)]),
            ("@@ -1,2 +1,2 @@\n-a\n b\n+c\n\\ No newline at end of file\n", vec![(0..1, 0..0), (2..2, 1..2)]),
        ] {
            let changes = parse_changed_lines(patch.as_bytes()).unwrap().into_iter();
            assert_eq!(
                changes.map(|hunk| (hunk.before, hunk.after)).collect::<Vec<_>>(),
                expected,
                "{patch:?}"
            );
        }
    }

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

//! Git's own comparisons, for what the engine does not work out itself.

use std::path::Path;

use bstr::ByteSlice;
use gix_hash::ObjectId;
use imara_diff::Hunk;

use super::isolated::without_config;
use super::{Mode, Worktree};
use crate::call::Call;
use crate::error::{Code, Error, IoContext, Result};
use crate::text::{self, Text};

/// A file's mode and object on one side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blob {
    pub mode: Mode,
    pub id: ObjectId,
}

/// One record of git's `--raw` format.
#[derive(Debug, PartialEq, Eq)]
pub struct RawChange {
    pub letter: u8,
    pub path: Text,
    pub before: Blob,
    pub after: Blob,
    /// The source and the score of a rename or a copy.
    pub origin: Option<(Text, u8)>,
}

impl Worktree {
    /// The index against `tree`, as a status compares them. `flags` say how to look for renames.
    pub async fn diff_index(
        &self,
        tree: Text,
        flags: &[&str],
        paths: &[Text],
        call: &Call,
    ) -> Result<Vec<RawChange>> {
        // Without `-r`, a collapsed directory of a sparse index is listed in place of its files.
        let diff = self.read(&["diff-index", "--cached", "-r", "--raw", "-z", "--ita-invisible-in-index"]);
        let diff = diff.arg("--ignore-submodules=dirty").args(flags).arg(tree).paths(paths);
        let output = self.guard_filters(diff, call).await?.run(call).await?.stdout;
        raw_changes(&output)
    }

    /// The lines that differ between two texts. Git runs in no repository, so no filter applies. Blocks.
    pub fn changed_lines(&self, before: &[u8], after: &[u8], call: &Call) -> Result<Vec<Hunk>> {
        let dir = self.scratch.directory()?;
        for (name, text) in [("before", before), ("after", after)] {
            std::fs::write(dir.path().join(name), text).during("write to", dir.path())?;
        }
        let diff = without_config(&self.git, &self.env, dir.path(), Path::new("/dev/null"))
            .args(&["diff", "--no-index", "--no-ext-diff", "--text", "--unified=0", "--", "before", "after"])
            .env("GIT_DIFF_OPTS", "")
            .unlimited();
        let output = call.block_on(diff.clone().output(call))?;
        let headers = output.streams.stdout.lines().filter(|line| line.starts_with(b"@@"));
        // Git exits with 1 when the texts differ, and also when it cannot read them.
        match headers.map(parse_hunk_header).collect::<Option<Vec<_>>>() {
            Some(hunks) if output.exit.code == Some(i32::from(!hunks.is_empty())) => Ok(hunks),
            _ => Err(diff.failure(output)),
        }
    }

    /// The text with the changes of both `ours` and `theirs` to `base`. `None` if they conflict. Blocks.
    pub fn merge_texts(
        &self,
        ours: &[u8],
        base: &[u8],
        theirs: &[u8],
        call: &Call,
    ) -> Result<Option<Vec<u8>>> {
        let dir = self.scratch.directory()?;
        for (name, text) in [("ours", ours), ("base", base), ("theirs", theirs)] {
            std::fs::write(dir.path().join(name), text).during("write to", dir.path())?;
        }
        let merge = without_config(&self.git, &self.env, dir.path(), Path::new("/dev/null")).args(&[
            "merge-file",
            "--stdout",
            "ours",
            "base",
            "theirs",
        ]);
        let output = call.block_on(merge.clone().output(call))?;
        // The exit code is the number of conflicts, up to 127.
        match output.exit.code {
            Some(0) => Ok(Some(output.streams.stdout)),
            Some(1..=127) => Ok(None),
            _ => Err(merge.failure(output)),
        }
    }
}

/// Reads `@@ -start,count +start,count @@`. An empty range names the line before it.
fn parse_hunk_header(line: &[u8]) -> Option<Hunk> {
    let mut ranges = line.fields().skip(1).map(|field| {
        let field = field[1..].to_str().ok()?;
        let (start, count) = field.split_once(',').unwrap_or((field, "1"));
        let count: u32 = count.parse().ok()?;
        let start = start.parse::<u32>().ok()?.checked_sub(u32::from(count > 0))?;
        Some(start..start + count)
    });
    Some(Hunk { before: ranges.next()??, after: ranges.next()?? })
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
        let blob = |mode, id| Some(Blob { mode: Mode::parse(mode)?, id: ObjectId::from_hex(id).ok()? });
        let origin = match letter {
            b'R' | b'C' => Some((records.next()?.into(), score.to_str().ok()?.parse().ok()?)),
            _ => None,
        };
        changes.push(RawChange {
            letter: *letter,
            path: records.next()?.into(),
            before: blob(old_mode, old_id)?,
            after: blob(new_mode, new_id)?,
            origin,
        });
    }
    Some(changes)
}

#[cfg(test)]
mod tests {
    use super::*;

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

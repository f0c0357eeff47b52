//! What has changed between the versions of one index file, so that a rewritten index costs only that.

use super::entry::{IndexEntry, modified_second};
use super::table::{Index, IndexHistory};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Past this many changed entries, looking at every file is as quick.
const MAX_CHANGED_PATHS: usize = 2000;
const COMPARED_BYTES: usize = 4096;

/// Names one version of an index without keeping it in memory.
#[derive(Clone, Copy)]
pub struct IndexVersion {
    lineage: u64,
    serial: u64,
}

impl Index {
    pub fn version(&self) -> IndexVersion {
        IndexVersion { lineage: self.history.lineage, serial: self.serial }
    }

    /// The paths whose status the index may have changed since `earlier`. A directory stands for everything under it.
    pub fn paths_changed_since(&self, earlier: IndexVersion) -> Vec<RepoPathBuf> {
        let IndexHistory { lineage, known_from, steps } = &self.history;
        if earlier.lineage != *lineage || !(*known_from..=self.serial).contains(&earlier.serial) {
            return vec![RepoPathBuf::default()];
        }
        let later = steps.iter().filter(|(serial, _)| *serial > earlier.serial);
        later.flat_map(|(_, paths)| paths.iter().cloned()).collect()
    }

    /// This index as the version that follows `old`.
    pub(super) fn following(self, old: &Self) -> Self {
        let Some(changed) = self.paths_differing_from(old) else { return self };
        let mut history = old.history.clone();
        history.steps.extend((!changed.is_empty()).then(|| (self.serial, changed.into())));
        let mut total: usize = history.steps.iter().map(|(_, paths)| paths.len()).sum();
        while total > MAX_CHANGED_PATHS {
            let (serial, paths) = history.steps.remove(0);
            history.known_from = serial;
            total -= paths.len();
        }
        Self { history, ..self }
    }

    /// `None` if there are too many.
    fn paths_differing_from(&self, old: &Self) -> Option<Vec<RepoPathBuf>> {
        // Writing the index can change the verdict on a racy entry without changing the entry.
        let earlier_write = self.written().0.min(old.written().0);
        let is_recent = |position: &usize| {
            modified_second(&self.bytes[self.offsets[*position].fields as usize..]) >= earlier_write
        };
        let recent = self.all().filter(is_recent).map(|position| self.entry(position));
        let racy = recent.filter(|entry| old.raciness(*entry) != self.raciness(*entry));
        let mut paths: Vec<_> = racy.take(MAX_CHANGED_PATHS + 1).map(|entry| entry.path.into()).collect();

        let (mut before, mut after) = (0, 0);
        while paths.len() <= MAX_CHANGED_PATHS {
            let left = old.all().contains(&before).then(|| old.entry(before));
            let right = self.all().contains(&after).then(|| self.entry(after));
            let order = match (left, right) {
                (Some(left), Some(right)) => left.path.cmp(right.path).then(left.stage().cmp(&right.stage())),
                (None, None) => return Some(paths),
                _ => left.is_none().cmp(&right.is_none()),
            };
            let (left, right) = (left.filter(|_| order.is_le()), right.filter(|_| order.is_ge()));
            if left.zip(right).is_some_and(|(left, right)| left.has_fields_of(right)) {
                let run = self.equal_run(after, old, before);
                (before, after) = (before + run, after + run);
            } else {
                paths.push(self.reach_of_change(old, left, right).into());
                (before, after) =
                    (before + usize::from(left.is_some()), after + usize::from(right.is_some()));
            }
        }
        None
    }

    /// How many entries from `position` on equal those of `old` from `old_position` on, given that the first does.
    /// Comparing their bytes is several times quicker than comparing them one by one.
    fn equal_run(&self, position: usize, old: &Self, old_position: usize) -> usize {
        let is_in_one_file = self.format.link.is_empty() && old.format.link.is_empty();
        if !is_in_one_file || self.format.has_compressed_paths != old.format.has_compressed_paths {
            return 1;
        }
        let start = self.offsets[position].fields as usize;
        let length =
            common_length(&self.bytes[start..], &old.bytes[old.offsets[old_position].fields as usize..]);
        let begun = self.offsets[position..].partition_point(|entry| entry.fields as usize <= start + length);
        (begun - 1).clamp(1, old.offsets.len() - old_position)
    }

    /// The file or directory whose status can be affected when one entry is added, removed or changed.
    fn reach_of_change<'a>(
        &self,
        old: &Self,
        before: Option<IndexEntry<'a>>,
        after: Option<IndexEntry<'a>>,
    ) -> &'a RepoPath {
        let path = before.or(after).map_or(RepoPath::ROOT, |entry| entry.path);
        // Git looks into a nested repository only while it holds tracked files.
        let came_or_went = |directory: &&RepoPath| {
            before.zip(after).is_none()
                && old.has_directory(directory, false) != self.has_directory(directory, false)
        };
        if let Some(directory) = path.ancestors().skip(1).find(came_or_went) {
            return directory;
        }
        // Git falls back on the staged version of these files when the work tree lacks them.
        let content = |entry: Option<IndexEntry<'a>>| entry.map(|entry| (entry.id(), entry.skips_worktree()));
        let is_left_out = before.iter().chain(&after).any(|entry| entry.skips_worktree());
        match path.parent_and_name() {
            _ if content(before) == content(after) => path.without_slash(),
            (directory, b".gitattributes" | b".gitmodules") => directory,
            (directory, b".gitignore") if is_left_out => directory,
            _ => path.without_slash(),
        }
    }
}

/// How many bytes the two have in common at their start.
fn common_length(left: &[u8], right: &[u8]) -> usize {
    let blocks = left.chunks_exact(COMPARED_BYTES).zip(right.chunks_exact(COMPARED_BYTES));
    let whole = blocks.take_while(|(left, right)| left == right).count() * COMPARED_BYTES;
    whole + left[whole..].iter().zip(&right[whole..]).take_while(|(left, right)| left == right).count()
}

//! Runs a diff: pairs renames, compares the files in parallel, and keeps the patches within their limit. Blocks.

use std::sync::Mutex;

use super::budget::Budget;
use super::comparison::FileComparison;
use super::file_pair::{Contents, FilePair, Side, with_contents};
use super::options::DiffOptions;
use super::renames::RenameSearch;
use super::result::{FileDiff, Patches};
use crate::call::{Call, lock};
use crate::error::Result;
use crate::git::Repo;
use crate::patch::check_memory;
use crate::status::LineCounts;
use crate::wire::Amount;

/// Git gives up at 1,000. Scoring only the spans that two files share keeps this many about as quick.
const RENAME_LIMIT: u32 = 5000;
const DEFAULT_MAX_PATCH_BYTES: usize = 64 << 20;

pub struct Differ<'a> {
    pub options: &'a DiffOptions,

    pub repo: &'a Repo,
    pub call: &'a Call,
}

impl Differ<'_> {
    /// `changes` are sorted by path, and so is the result.
    pub fn run(&self, mut changes: Vec<FilePair>, contents: &impl Contents) -> Result<Vec<FileDiff>> {
        let Self { options, call, .. } = *self;
        if options.renames.unwrap_or(true) {
            // A rename's patch would show what is withheld, or hide the other end's change.
            let withheld: Vec<_> = changes.extract_if(.., |change| change.is_withheld).collect();
            self.pair_renames(&mut changes, contents)?;
            changes.extend(withheld);
            changes.sort_by(|left, right| left.path.cmp(&right.path));
        }
        let limit = options.max_patch_bytes.map_or(DEFAULT_MAX_PATCH_BYTES, Amount::count);
        let budget = Mutex::new(Budget::new(limit));
        let numbered: Vec<_> = changes.iter().enumerate().collect();
        let compared = with_contents(&numbered, contents, call, |&(position, change), read| {
            let [before, after] = [read(change, Side::Before)?, read(change, Side::After)?];
            let comparison = FileComparison::new(options, self.repo, call, change, &before, &after);
            let comparison =
                comparison.map_err(|error| if error.is_stop() { error } else { error.at(&*change.path) })?;
            if change.is_withheld {
                let lines = comparison.map_or(LineCounts::NONE, |comparison| comparison.summary().lines);
                return Ok(Some((position, FileDiff::withheld(change, lines))));
            }
            let Some(comparison) = comparison else { return Ok(None) };
            if let Some(patches) = comparison.patches(limit)? {
                lock(&budget).offer(position, patches.len(), patches);
            }
            Ok(Some((position, comparison.summary())))
        })?;

        let mut kept = lock(&budget).take();
        let finish = |(position, diff): (usize, FileDiff)| match kept.remove(&position) {
            Some(patches) => FileDiff { patches, ..diff },
            None if !options.wants_patches() || diff.patches.withheld => diff,
            None => FileDiff { patches: Patches::too_large(), ..diff },
        };
        let diffs: Vec<_> = compared.into_iter().flatten().map(finish).collect();
        // The reply grows by doubling.
        check_memory(2 * diffs.iter().map(|diff| diff.patches.bytes_in_reply()).sum::<usize>())?;
        Ok(diffs)
    }

    fn pair_renames(&self, changes: &mut Vec<FilePair>, contents: &impl Contents) -> Result<()> {
        let Self { repo, call, .. } = *self;
        let counts_last_line = repo.git_version() >= (2, 44);
        let search = RenameSearch {
            changes,
            contents,
            kind: repo.hash_kind()?,
            limit: RENAME_LIMIT,
            counts_last_line,
            call,
        };
        for rename in search.run()? {
            let [source, target] =
                changes.get_disjoint_mut([rename.source, rename.target]).expect("they are two files");
            target.before = source.before.take();
            target.origin = Some((source.path.clone(), rename.percent()));
            target.is_unconverted |= source.is_unconverted;
        }
        changes.retain(|change| change.before.is_some() || change.after.is_some());
        Ok(())
    }
}

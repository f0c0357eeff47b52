//! Runs a diff: pairs renames, compares the files in parallel, and keeps the patches within their limit. Blocks.

use std::sync::Mutex;

use super::budget::Budget;
use super::comparison::FileComparison;
use super::file_pair::{Contents, FilePair, Side, batch_size};
use super::options::{Defaults, DiffOptions};
use super::renames;
use super::result::{FileDiff, Patches};
use crate::call::{Call, lock};
use crate::disk;
use crate::error::Result;
use crate::git::Repo;
use crate::wire::Amount;

pub struct Differ<'a> {
    pub options: &'a DiffOptions,
    pub defaults: Defaults,
    pub repo: &'a Repo,
    pub call: &'a Call,
}

impl Differ<'_> {
    /// `changes` are sorted by path, and so is the result.
    pub fn run(&self, mut changes: Vec<FilePair>, contents: &impl Contents) -> Result<Vec<FileDiff>> {
        let Self { options, defaults, call, .. } = *self;
        if options.renames.unwrap_or(defaults.renames) {
            changes = renames::pair(changes, contents, self.repo.hash_kind()?, call)?;
        }
        let limit = options.max_patch_bytes.map_or(defaults.max_patch_bytes, Amount::count);
        let omits_no_patch = defaults.omits_no_patch && options.max_patch_bytes.is_none();
        let budget = Mutex::new(Budget::new(limit));
        let numbered: Vec<_> = changes.iter().enumerate().collect();
        let compared = disk::in_parallel(&numbered, batch_size(changes.len()), |batch| {
            let mut reader = contents.reader()?;
            let compare = |&(position, change): &(usize, &FilePair)| {
                call.check()?;
                let before = change.read(Side::Before, &mut reader)?;
                let after = change.read(Side::After, &mut reader)?;
                let Some(comparison) =
                    FileComparison::new(options, self.repo, call, change, &before, &after)?
                else {
                    return Ok(None);
                };
                if let Some(patches) = comparison.patches(limit)? {
                    lock(&budget).offer(position, patches.len(), patches);
                }
                let stand_in = omits_no_patch.then(|| comparison.patch_without_content()).flatten();
                Ok(Some((position, comparison.summary(), stand_in)))
            };
            batch.iter().map(compare).filter_map(Result::transpose).collect()
        })?;

        let mut kept = lock(&budget).take();
        let finish = |(position, diff, stand_in): (usize, FileDiff, _)| match kept.remove(&position) {
            Some(patches) => Ok(FileDiff { patches, ..diff }),
            None if !options.wants_patches() => Ok(diff),
            None if omits_no_patch && options.patch == Some(true) => diff.with_stand_in(stand_in, limit),
            None => Ok(FileDiff { patches: Patches::too_large(None), ..diff }),
        };
        compared.into_iter().map(finish).collect()
    }
}

//! What git's status leaves unsaid: the directories, empty ones too, and the ignore rules in force.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::call::Call;
use crate::checkpoint::picture::selection_of;
use crate::error::Result;
use crate::git::Worktree;
use crate::ignore::{GitRules, SavedRules};
use crate::snapshot::Skipped;
use crate::status::Selection;
use crate::text::Text;
use crate::{disk, path};

pub struct Layout {
    /// Those that are neither ignored nor skipped.
    pub directories: BTreeSet<Text>,
    pub rules: Arc<SavedRules>,
    skipped: Vec<Text>,
}

impl Layout {
    pub fn read(
        worktree: &Arc<Worktree>,
        selection: &Selection,
        skipped: &[Skipped],
        call: &Call,
    ) -> Result<Self> {
        let config = call.block_on(worktree.config(call))?;
        let shared = call.block_on(worktree.shared_ignore_files(&config, call))?;
        let mut rules = GitRules::new(worktree, &config, &shared)?;
        let left_out = selection_of(skipped);

        let (mut directories, mut level) = (BTreeSet::new(), vec![Text::default()]);
        while !level.is_empty() {
            let listed = disk::in_parallel(&level, 64, |batch| {
                call.check()?;
                let entries = batch.iter().flat_map(|directory| disk::list(&worktree.root, directory));
                Ok(entries.filter(|(path, is_directory)| *is_directory || is_rules_file(path)).collect())
            })?;
            for (file, _) in listed.iter().filter(|(path, _)| is_rules_file(path)) {
                rules.load_directory(path::split(file).0)?;
            }
            level =
                listed.into_iter().filter_map(|(path, is_directory)| is_directory.then_some(path)).collect();
            level.retain(|directory| {
                selection.touches(directory)
                    && !left_out.contains(directory)
                    && !rules.excludes(directory, true)
                    && path::is_safe(directory)
            });
            directories.extend(level.iter().cloned());
        }
        Ok(Self { directories, rules: Arc::new(rules.save()), skipped: skipped_directories(skipped) })
    }

    /// Whether it is still right, if nothing but the `dirty` paths has changed.
    pub fn holds(&self, worktree: &Worktree, dirty: &[Text], skipped: &[Skipped]) -> bool {
        let is_directory = |path: &Text| {
            self.directories.contains(path)
                || path::on_disk(&worktree.root, path).symlink_metadata().is_ok_and(|found| found.is_dir())
        };
        self.skipped == skipped_directories(skipped) && !dirty.iter().any(is_directory)
    }
}

/// Where the file system ignores case, git finds it under any spelling.
fn is_rules_file(path: &[u8]) -> bool {
    path::split(path).1.eq_ignore_ascii_case(b".gitignore")
}

fn skipped_directories(skipped: &[Skipped]) -> Vec<Text> {
    skipped.iter().map(|skipped| skipped.path.clone()).filter(|path| path.ends_with(b"/")).collect()
}

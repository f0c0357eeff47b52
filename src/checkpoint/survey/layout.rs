//! One walk for the directories, empty ones too, the ignore rules in force, and the untracked files.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::listings::Listings;
use crate::call::Call;
use crate::error::Result;
use crate::git::{ContentId, Index, Worktree};
use crate::ignore::{GitRules, SavedRules};
use crate::status::Selection;
use crate::text::Text;
use crate::{disk, path};

/// Under these, git matches names or finds rules in ways that the walk does not.
const LEFT_TO_GIT: [&str; 3] = ["core.ignorecase", "core.precomposeunicode", "core.sparsecheckout"];

pub struct Layout {
    /// Those that are not ignored, and not other repositories.
    pub directories: BTreeSet<Text>,
    /// Bare ones too, in which git sees ordinary files.
    pub repositories: Vec<Text>,
    pub rules: Arc<SavedRules>,
    /// As git would list them, in any order. `None` if git must be asked.
    pub untracked: Option<Vec<Text>>,
}

impl Layout {
    pub fn read(
        worktree: &Arc<Worktree>,
        index: &Index,
        selection: &Selection,
        listings: &mut Listings,
        call: &Call,
    ) -> Result<Self> {
        let config = call.block_on(worktree.config(call))?;
        let shared = call.block_on(worktree.shared_ignore_files(&config, call))?;
        let mut rules = GitRules::new(worktree, &config, &shared)?;
        let mut is_sure = !LEFT_TO_GIT.iter().any(|key| config.is_true(key));
        let (mut directories, mut untracked, mut level) =
            (BTreeSet::new(), Vec::new(), vec![Text::default()]);
        let mut repositories = Vec::new();
        let earlier = listings.renew(&worktree.root, index);
        while !level.is_empty() {
            let listed = disk::in_parallel(&level, 64, |batch| {
                call.check()?;
                batch.iter().map(|directory| earlier.of(&worktree.root, index, directory)).collect()
            })?;
            for (directory, listing) in std::mem::take(&mut level).into_iter().zip(listed) {
                is_sure &= !listing.is_unreadable;
                if !(listing.has_rules && rules.load_directory(&directory)?)
                    && let Some(content) = staged_rules(worktree, index, &directory, call)?
                {
                    rules.set_directory(&directory, &content);
                }
                if listing.is_repository {
                    untracked.push(path::join(&directory, b""));
                    repositories.push(directory.clone());
                } else if !directory.is_empty() {
                    directories.insert(directory.clone());
                }
                let files = listing
                    .files
                    .iter()
                    .filter(|file| selection.contains(file) && !rules.excludes(file, false));
                untracked.extend(files.cloned());
                let inner = listing
                    .directories
                    .iter()
                    .filter(|inner| selection.touches(inner) && !rules.excludes(inner, true));
                level.extend(inner.cloned());
                listings.keep(directory, listing);
            }
        }
        Ok(Self {
            directories,
            repositories,
            rules: Arc::new(rules.save()),
            untracked: is_sure.then_some(untracked),
        })
    }

    /// Whether the directories and the rules are still right, if nothing but the `dirty` paths has changed.
    pub fn holds(&self, worktree: &Worktree, dirty: &[Text]) -> bool {
        !dirty.iter().any(|path| {
            self.directories.contains(path)
                || self.repositories.contains(path)
                || path::on_disk(&worktree.root, path).symlink_metadata().is_ok_and(|found| found.is_dir())
        })
    }
}

/// Git obeys a `.gitignore` that is marked skip-worktree even when it is not on disk.
fn staged_rules(
    worktree: &Worktree,
    index: &Index,
    directory: &[u8],
    call: &Call,
) -> Result<Option<Vec<u8>>> {
    let file = path::join(directory, b".gitignore");
    let entry = index.entries()[index.at(&file)].first().filter(|_| index.is_left_out(&file));
    let ids: Vec<_> = entry.map(|entry| ContentId(entry.id).text()).into_iter().collect();
    Ok(call.block_on(worktree.blobs(&ids, call))?.pop().flatten())
}

//! Gathers what the filter needs: one status, and the sizes that it asks for.

use std::cell::LazyCell;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::filter::{self, DEFAULT_IGNORED_NAMES, Facts, Filtered, Limits, Reason, Untracked, UntrackedKind};
use crate::call::Call;
use crate::error::{Error, Result};
use crate::git::{Head, Index, Worktree};
use crate::status::{Kind, Selection, Status, StatusOptions};
use crate::text::Text;
use crate::wire::{Amount, Reply};
use crate::{disk, files, path};

/// Checkpoints store these, so a change here is a change to their format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotOptions {
    pub paths: Option<Vec<Text>>,
    ignored_names: Option<Vec<Text>>,
    large_directory_files: Option<Amount>,
    large_file_bytes: Option<Amount>,
    max_files: Option<Amount>,
    max_bytes: Option<Amount>,
    pub force_include: Option<Vec<Text>>,
}

impl SnapshotOptions {
    /// Without rename detection, the two ends of a rename are entries of their own.
    pub fn status_options(&self) -> StatusOptions {
        StatusOptions::without_renames(self.paths.clone())
    }

    pub fn of_nothing() -> Self {
        Self { paths: Some(Vec::new()), ..Self::default() }
    }

    /// With every path relative to `root`. Blocks.
    pub fn within(mut self, root: &Path) -> Result<Self> {
        for path in self.paths.iter_mut().chain(&mut self.force_include).flatten() {
            *path = path::within(root, path)?;
        }
        Ok(self)
    }

    pub fn large_file_bytes(&self) -> u64 {
        self.large_file_bytes.map_or(10 << 20, Amount::count) as u64
    }

    fn limits(&self) -> Result<Limits> {
        let names = self
            .ignored_names
            .clone()
            .unwrap_or_else(|| DEFAULT_IGNORED_NAMES.iter().copied().map(Text::from).collect());
        if let Some(name) = names.iter().find(|name| name.is_empty() || name.contains(&b'/')) {
            return Err(Error::invalid(format!("Invalid `ignoredNames`: {name} is not a single name.")));
        }
        Ok(Limits {
            ignored_names: names.into_iter().collect(),
            large_directory_files: self.large_directory_files.map_or(200, Amount::count),
            large_file_bytes: self.large_file_bytes(),
            max_files: self.max_files.map_or(10_000, Amount::count),
            max_bytes: self.max_bytes.map_or(256 << 20, Amount::count) as u64,
        })
    }
}

#[derive(Serialize)]
pub struct Snapshot {
    pub head: Head,
    #[serde(skip)]
    pub tracked_paths: Vec<Text>,
    #[serde(skip)]
    pub untracked: Filtered,
    pub warnings: Vec<Text>,
}

impl Snapshot {
    pub fn reply(&self) -> Reply {
        let Filtered { kept, skipped } = &self.untracked;
        let reply = Reply::new(self)
            .extend(&["trackedPaths"], &self.tracked_paths)
            .extend(&["untrackedFiles"], kept)
            .extend(&["skipped"], skipped);
        let large =
            skipped.iter().enumerate().filter(|(_, skipped)| skipped.reason == Reason::LargeDirectory);
        large.fold(reply, |reply, (at, skipped)| reply.extend(&("skipped", at, "files"), &skipped.files))
    }
}

/// `status` is to be made with the options' `status_options`.
pub async fn capture(
    worktree: &Arc<Worktree>,
    options: &SnapshotOptions,
    status: impl Future<Output = Result<Status>>,
    call: &Call,
) -> Result<Snapshot> {
    let limits = options.limits()?;
    let mut untracked = forced(worktree, options, call).await?;
    let (Status { head, entries, warnings, .. }, worktree) = (status.await?, worktree.clone());
    call.blocking(move || {
        let mut tracked_paths = Vec::new();
        for entry in entries {
            match entry.kind {
                Kind::Untracked => untracked.push(classify(entry.path, UntrackedKind::File)),
                _ => tracked_paths.push(entry.path),
            }
        }
        tracked_paths.sort();
        untracked.extend(warnings.iter().filter_map(unreadable_directory));
        let facts = OnDisk { worktree: &worktree, index: LazyCell::new(|| worktree.index()) };
        Snapshot { head, tracked_paths, untracked: filter::filter(untracked, &limits, &facts), warnings }
    })
    .await
}

/// The untracked files that `forceInclude` names, ignored ones too.
async fn forced(worktree: &Arc<Worktree>, options: &SnapshotOptions, call: &Call) -> Result<Vec<Untracked>> {
    let Some(paths) = options.force_include.clone() else { return Ok(Vec::new()) };
    let asked_for = Selection::of(worktree, options.paths.clone(), call).await?;
    let (forced, worktree) = (Selection::of(worktree, Some(paths), call).await?, worktree.clone());
    let found = call.reading(move |call| files::from_git(&worktree, &["--others"], &forced, call)).await?;
    Ok(found
        .into_iter()
        .filter(|path| asked_for.contains(path))
        .map(|path| classify(path, UntrackedKind::ForcedFile))
        .collect())
}

/// When git lists every file, the only directories that it lists are repositories.
fn classify(path: Text, as_file: UntrackedKind) -> Untracked {
    Untracked { kind: if path.ends_with(b"/") { UntrackedKind::NestedRepository } else { as_file }, path }
}

fn unreadable_directory(warning: &Text) -> Option<Untracked> {
    let (directory, _) =
        warning.strip_prefix(b"warning: could not open directory '")?.rsplit_once_str("/': ")?;
    Some(Untracked { path: path::join(directory, b""), kind: UntrackedKind::UnreadableDirectory })
}

struct OnDisk<'a, F> {
    worktree: &'a Worktree,
    index: LazyCell<Option<Arc<Index>>, F>,
}

impl<F: FnOnce() -> Option<Arc<Index>>> Facts for OnDisk<'_, F> {
    fn size(&self, path: &[u8]) -> Option<u64> {
        disk::readable_size(&path::on_disk(&self.worktree.root, path))
    }

    fn holds_tracked_files(&self, directory: &[u8]) -> bool {
        self.index.as_ref().is_some_and(|index| !index.under(directory).is_empty())
    }
}

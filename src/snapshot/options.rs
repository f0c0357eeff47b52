//! The filter's options, and the limits that they come to.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::types::{DEFAULT_IGNORED_NAMES, Limits, NameRule};
use crate::error::{Error, Result};
use crate::repo_path;
use crate::status::{Selection, StatusOptions};
use crate::text::Text;
use crate::wire::Amount;

/// Checkpoints store these, so a change here is a change to their format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SnapshotOptions {
    pub(super) paths: Option<Vec<Text>>,
    ignored_names: Option<Vec<Text>>,
    large_directory_files: Option<Amount>,
    large_file_bytes: Option<Amount>,
    max_files: Option<Amount>,
    max_bytes: Option<Amount>,
    pub(super) force_include: Option<Vec<Text>>,
}

#[derive(Clone, Copy)]
pub struct FilterDefaults {
    pub ignored_names: &'static [&'static str],
    pub names_skip: NameRule,
    pub large_directory_files: usize,
    pub large_file_bytes: u64,
    pub max_files: usize,
    pub max_bytes: u64,
}

impl FilterDefaults {
    /// The defaults of `captureSnapshot`.
    pub const SNAPSHOT: Self = Self {
        ignored_names: DEFAULT_IGNORED_NAMES,
        names_skip: NameRule::UntrackedFolders,
        large_directory_files: 200,
        large_file_bytes: 10 << 20,
        max_files: 10_000,
        max_bytes: 256 << 20,
    };

    /// Only what the caller passes is a limit.
    pub const NONE: Self = Self {
        ignored_names: &[],
        names_skip: NameRule::Anything,
        large_directory_files: usize::MAX,
        large_file_bytes: u64::MAX,
        max_files: usize::MAX,
        max_bytes: u64::MAX,
    };
}

/// The selection of paths that `within` has made relative.
fn resolved(paths: &[Text]) -> Selection {
    Selection::exactly(paths.iter().map(|path| path[..].into()))
}

impl SnapshotOptions {
    /// Rename detection is off, so that both ends of a rename are entries of their own.
    pub fn status_options(&self) -> StatusOptions {
        StatusOptions::without_renames(self.paths.clone())
    }

    pub fn of_nothing() -> Self {
        Self { paths: Some(Vec::new()), ..Self::default() }
    }

    /// Makes every path relative to `root`. Blocks.
    pub fn within(mut self, root: &Path) -> Result<Self> {
        for path in self.paths.iter_mut().chain(&mut self.force_include).flatten() {
            *path = repo_path::within(root, path)?.into();
        }
        Ok(self)
    }

    /// The paths to capture. Call `within` first.
    pub fn selection(&self) -> Selection {
        self.paths.as_deref().map_or_else(Selection::everything, resolved)
    }

    /// The paths of `forceInclude`. Call `within` first.
    pub fn forced(&self) -> Selection {
        resolved(self.force_include.as_deref().unwrap_or_default())
    }

    /// Whether the caller has passed this name to be skipped.
    pub fn skips_name(&self, name: &[u8]) -> bool {
        self.ignored_names.iter().flatten().any(|given| **given == *name)
    }

    pub fn large_file_bytes(&self) -> Option<u64> {
        self.large_file_bytes.map(|bytes| bytes.count() as u64)
    }
    /// The limits that the caller has passed, with `defaults` for the others.
    pub fn limits(&self, defaults: FilterDefaults) -> Result<Limits> {
        let names = self
            .ignored_names
            .clone()
            .unwrap_or_else(|| defaults.ignored_names.iter().copied().map(Text::from).collect());
        if let Some(name) = names.iter().find(|name| name.is_empty() || name.contains(&b'/')) {
            return Err(Error::invalid(format!("Invalid `ignoredNames`: {name} is not a single name.")));
        }
        Ok(Limits {
            ignored_names: names.into_iter().collect(),
            large_directory_files: self
                .large_directory_files
                .map_or(defaults.large_directory_files, Amount::count),
            large_file_bytes: self.large_file_bytes().unwrap_or(defaults.large_file_bytes),
            max_files: self.max_files.map_or(defaults.max_files, Amount::count),
            max_bytes: self.max_bytes.map_or(defaults.max_bytes, |bytes| bytes.count() as u64),
            names_skip: if self.ignored_names.is_none() { defaults.names_skip } else { NameRule::Anything },
        })
    }
}

//! What a checkout was before anyone worked in it. A change here is a change to its format: see `docs/formats.md`.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::disk::record::{self, Durability, LoadedRecord};
use crate::disk::{self, Stat};
use crate::engine::Engine;
use crate::error::{IoContext, Result};
use crate::git::{Index, IndexEntry, Repo, Selection, StatData};
use crate::repo_path::RepoPathBuf;
use crate::{text, write};

const VERSION: u64 = 1;
pub const INDEX: &str = "checkout-index";
const RECORD: &str = "checkout.json";
/// The sections of the config that change in daily work, and have no say in what a checkout writes.
const UNRELATED_SECTIONS: [&str; 5] = ["branch.", "remote.", "submodule.", "lfs.", "user."];

#[derive(Serialize, Deserialize)]
struct BaselineRecord {
    /// Every file had been written by then, and none was touched before.
    finished: SystemTime,
    /// A digest of all that decides a file's bytes besides its blob and the tracked attributes.
    settings: String,
    /// What a filter gives can depend on anything, so these files are never kept.
    filtered: Vec<RepoPathBuf>,
}

pub struct Baseline {
    pub index: Index,
    finished: SystemTime,
    settings: String,
    filtered: Selection,
}

pub fn folder_in(git_dir: &Path) -> PathBuf {
    git_dir.join(write::HOME)
}

/// The two folders may be on different file systems.
pub fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    [INDEX, RECORD].iter().try_for_each(|name| {
        disk::rename(from.join(name), to.join(name))
            .or_else(|_| fs::copy(from.join(name), to.join(name)).map(drop))
    })
}

/// `None` for settings under which only git can say what a checkout holds, or can fetch it in one go.
fn settings_of(engine: &Engine, call: &Call) -> Result<Option<String>> {
    let inputs = engine.inputs(call)?;
    let config = &inputs.config;
    let is_for_git =
        ["core.sparsecheckout", "core.splitindex", "core.ignorestat"].iter().any(|key| config.is_true(key))
            || config.is_partial_clone()
            || engine.repo.has_replace_refs(call)?
            || engine.repo.takes_attributes_from_tree(config)
            || inputs.fallback_reason.is_some();
    let related =
        config.digest(|key| !UNRELATED_SECTIONS.iter().any(|section| key.starts_with(section.as_bytes())));
    Ok((!is_for_git)
        .then(|| format!("{:032x}", text::digest(&(related, inputs.digest, engine.repo.git_version())))))
}

impl Baseline {
    /// Returns once any write to a file of the checkout must give it a later time.
    pub fn record(engine: &Engine, call: &Call) -> Result<()> {
        let (repo, finished) = (&*engine.repo, SystemTime::now());
        let Some(settings) = settings_of(engine, call)? else { return Ok(()) };
        let inputs = engine.inputs(call)?;
        let mut filtered = Vec::new();
        if inputs.config.smudge_filters().next().is_some() {
            let paths: Vec<_> =
                inputs.index.entries(inputs.index.all()).map(|entry| entry.path.into()).collect();
            let attributes = engine.attributes_of(paths.iter(), call)?;
            filtered.extend(
                paths.into_iter().zip(attributes).filter_map(|(path, it)| it.may_be_filtered.then_some(path)),
            );
        }
        let folder = folder_in(&repo.git_dir);
        fs::create_dir_all(&folder)
            .and_then(|()| fs::copy(&repo.index_file, folder.join(INDEX)))
            .during("write to", &folder)?;
        disk::wait_for_file_clock(finished);
        record::save(
            &folder.join(RECORD),
            VERSION,
            &BaselineRecord { finished, settings, filtered },
            Durability::Cached,
        )
    }

    /// `None` if there is none, or it cannot be read.
    pub fn load(folder: &Path, repo: &Repo) -> Option<Self> {
        let LoadedRecord::Whole(BaselineRecord { finished, settings, filtered }) =
            record::load(&folder.join(RECORD), VERSION).ok()?
        else {
            return None;
        };
        let index = Index::read(&folder.join(INDEX), folder, repo.hash_kind().ok()?)?;
        Some(Self { index, finished, settings, filtered: Selection::exactly(filtered) })
    }

    pub fn has_settings_of(&self, engine: &Engine, call: &Call) -> Result<bool> {
        Ok(settings_of(engine, call)?.as_ref() == Some(&self.settings))
    }

    /// A change of content, owner, permissions, attributes or links gives a file a later change time, which no program
    /// can set back. Whole seconds are too coarse to show that.
    pub fn is_untouched(&self, entry: IndexEntry<'_>, stat: &Stat) -> bool {
        entry.mode().is_blob()
            && entry.stat() == StatData::of(stat)
            && stat.ctime < self.finished.into()
            && stat.ctime.nanoseconds != 0
            && !self.filtered.names(entry.path)
    }
}

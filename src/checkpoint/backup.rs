//! Saves some paths and no others, before they are overwritten. Blocks.
//!
//! A backup has no base commit, so that it depends on none of git's objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::base::UsualModes;
use super::context::Context;
use super::lfs::LfsFiles;
use super::manifest::Manifest;
use super::save::{SaveRequest, save};
use super::scan::Scan;
use super::scope::CaptureScope;
use super::staging::Staging;
use crate::error::Result;
use crate::git::OpenOperation;
use crate::ignore::SavedRules;
use crate::probe::PathState;
use crate::repo_path::RepoPathBuf;
use crate::snapshot::SnapshotOptions;
use crate::write::HeadMove;

pub struct BackupRequest {
    pub paths: Vec<RepoPathBuf>,
    /// The paths that count as missing, although a file of another spelling answers to them.
    pub absent: Vec<RepoPathBuf>,
    pub staging: Option<Staging>,
    pub head_move: HeadMove,
    pub operation: Option<OpenOperation>,
    pub label: String,
}

pub struct Backup {
    pub id: String,
    /// Each path as it was saved.
    pub files: BTreeMap<RepoPathBuf, PathState>,
}

pub fn save_backup(context: &mut Context<'_>, request: BackupRequest, lfs: &LfsFiles<'_>) -> Result<Backup> {
    let BackupRequest { paths, absent, staging, head_move, operation, label } = request;
    let found = context.scanner.read_anew(context.engine, &paths, context.call)?;
    let mut overlay: BTreeMap<_, _> = absent.into_iter().map(|path| (path, PathState::Absent)).collect();
    let mut sizes = HashMap::default();
    for (path, found) in paths.into_iter().zip(found) {
        overlay.insert(path, lfs.refer_to(found.state));
        sizes.extend(found.state.content().map(|id| (id, found.size)));
    }
    let options = SnapshotOptions::of_nothing();
    let scope = CaptureScope::new(&options, &[], SavedRules::default(), Arc::default());
    let manifest = Manifest { base: Arc::default(), usual: UsualModes::default(), overlay, scope };
    let mut scan =
        Scan { staging, head: head_move.from.clone(), operation, ..Scan::of_files(manifest, sizes) };
    let head_move = (!head_move.is_nothing()).then_some(head_move);
    let label = Some(label.into_bytes().into());
    let request =
        SaveRequest { label, options, is_backup: true, if_changed: false, is_pinned: false, head_move };
    Ok(Backup { id: save(context, &mut scan, &request)?.id, files: scan.manifest.overlay })
}

//! The files that differ between a checkpoint and another, or the work tree. Blocks.

use serde::Deserialize;

use super::contents::Contents;
use super::job::Job;
use super::lfs::LfsFiles;
use super::present::Present;
use crate::call::Call;
use crate::diff::{self, Content, Defaults, DiffOptions, Differ, FileDiff, FileSpec, Side};
use crate::engine::Conversion;
use crate::error::Result;
use crate::git::{ContentId, Mode, Worktree};
use crate::patch::MAX_FILE_BYTES;
use crate::probe::{PathState, Probe};
use crate::status::Selection;
use crate::text::Text;

const DEFAULTS: Defaults = Defaults { renames: false, max_patch_bytes: 256 << 20, omits_no_patch: true };

#[derive(Deserialize)]
pub struct DiffRange {
    from: String,
    to: Option<String>,
}

type Change = (Text, PathState, PathState);

struct Sources<'a> {
    range: &'a DiffRange,
    stored: Contents<'a>,
    worktree: &'a Worktree,
    call: &'a Call,
}

impl diff::Contents for Sources<'_> {
    fn reader(&self) -> Result<impl FnMut(&Text, Side, FileSpec) -> Result<Content>> {
        let mut work_tree =
            self.range.to.is_none().then(|| Probe::new(self.worktree, None, self.call)).transpose()?;
        Ok(move |path: &Text, side: Side, version: FileSpec| {
            let checkpoint =
                self.range.to.as_ref().filter(|_| side == Side::After).unwrap_or(&self.range.from);
            let bytes = match (version.id.map(ContentId), &mut work_tree) {
                (Some(id), _) if self.stored.size(id)? <= Some(MAX_FILE_BYTES) => {
                    Some(self.stored.read(id, checkpoint, path)?)
                }
                (None, Some(work_tree)) => work_tree.read(path, MAX_FILE_BYTES)?,
                _ => None,
            };
            Ok(bytes.map_or(Content::TooLarge, Content::Bytes))
        })
    }
}

fn is_file(state: PathState) -> bool {
    version_of(state).is_some()
}

fn version_of(state: PathState) -> Option<FileSpec> {
    let mode = match state {
        PathState::Symlink { .. } => Mode::SYMLINK,
        PathState::File { mode, .. } | PathState::Lfs { mode, .. } => Mode::of_file(mode),
        PathState::Unknown => Mode::FILE,
        PathState::Absent | PathState::Directory { .. } => return None,
    };
    Some(FileSpec { mode, id: state.content().map(|id| id.0) })
}

impl Job<'_> {
    pub fn diff(&mut self, range: &DiffRange, options: &DiffOptions) -> Result<Vec<FileDiff>> {
        let worktree = self.worktree();
        let call = self.call;
        let selection = Selection::within(&worktree.root, options.paths.as_deref())?;
        let mut lfs = LfsFiles::new(worktree, call);
        let states = match &range.to {
            Some(to) => self.changes_between(&range.from, to, &selection, &mut lfs)?,
            None => self.changes_since(&range.from, &selection, &mut lfs)?,
        };
        let is_listed = |(path, before, after): &Change| {
            selection.contains(path) && before.is_known() && (is_file(*before) || is_file(*after))
        };
        let describe = |(path, before, after): Change| {
            let has_same_content = before.content() == after.content();
            let is_stored = range.to.is_some() || has_same_content;
            let new = version_of(after).map(|new| FileSpec { id: new.id.filter(|_| is_stored), ..new });
            let mut change = diff::FilePair::new(path, version_of(before), new);
            change.has_new_permissions = has_same_content;
            change
        };
        let mut changes: Vec<_> = states.into_iter().filter(is_listed).map(describe).collect();
        if options.wants_patches() && worktree.has_repository {
            let attributes =
                self.repository.engine.attributes_of(changes.iter().map(|change| &change.path), call)?;
            for (change, attributes) in changes.iter_mut().zip(attributes) {
                change.is_unconverted = attributes.conversion != Conversion::None;
            }
        }
        let versions = changes.iter().flat_map(|change| [change.before, change.after]).flatten();
        let ids = versions.filter_map(|version| version.id).map(ContentId);
        let stored = Contents::gather(self.session.store, worktree, ids, lfs.files(), call)?;
        Differ { options, defaults: DEFAULTS, worktree, call }
            .run(changes, &Sources { range, stored, worktree, call })
    }

    fn changes_between(
        &mut self,
        from: &str,
        to: &str,
        selection: &Selection,
        lfs: &mut LfsFiles<'_>,
    ) -> Result<Vec<Change>> {
        let mut from = self.load(from)?;
        let mut to = self.load(to)?;
        lfs.resolve_differing(&mut [&mut from.picture, &mut to.picture], selection)?;
        Ok(from.picture.changes_to(&to.picture).filter(|(_, _, after)| after.is_known()).collect())
    }

    /// A captured file that is now too large to read is `Unknown`, and has changed.
    fn changes_since(
        &mut self,
        id: &str,
        selection: &Selection,
        lfs: &mut LfsFiles<'_>,
    ) -> Result<Vec<Change>> {
        let mut from = self.load_own(id)?;
        let mut survey = self.survey_like(&from.record, true)?;
        lfs.resolve_differing(&mut [&mut from.picture, &mut survey.picture], selection)?;
        self.widen(&mut survey, &[&from], selection, true)?;
        let mut present =
            Present::new(&survey.picture, self.surveyor.probe(&self.repository.worktree, self.call)?);
        let mut changes = Vec::new();
        for path in from.picture.may_differ_from(&survey.picture) {
            let now = present.at(&path)?;
            let before = from.picture.at(&path, now.state);
            let is_left_out = now.state == PathState::Absent && present.is_left_out_as(&path, before);
            if before != now.state && (now.is_captured || is_file(before)) && !is_left_out {
                changes.push((path, before, now.state));
            }
        }
        Ok(changes)
    }
}

//! The files that differ between a checkpoint and another, or the work tree. Blocks.

use serde::{Deserialize, Serialize};

use super::contents::Contents;
use super::job::Job;
use super::lfs::LfsFiles;
use super::patch::{Comparison, MAX_COMPARED_BYTES, Side};
use super::present::Present;
use super::state::State;
use crate::error::{Code, Error, Result};
use crate::status::{LineCounts, Selection};
use crate::text::Text;
use crate::watch::{FileChange, FileEvent};

const MAX_PATCH_BYTES: usize = 256 << 20;

#[derive(Deserialize)]
pub struct DiffOptions {
    from: String,
    to: Option<String>,
    patch: Option<bool>,
}

#[derive(Serialize)]
pub struct FileDiff {
    #[serde(flatten)]
    change: FileEvent,
    lines: LineCounts,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Text>,
}

type Change = (Text, State, State);

fn is_file(state: State) -> bool {
    !matches!(state, State::Absent | State::Directory { .. })
}

impl Job<'_> {
    pub fn diff(&mut self, options: &DiffOptions) -> Result<Vec<FileDiff>> {
        let (worktree, call) = (self.worktree(), self.call);
        let mut lfs = LfsFiles::new(worktree, call);
        let mut changes = match &options.to {
            Some(to) => {
                let mut from = self.load(&options.from)?;
                let mut to = self.load(to)?;
                lfs.resolve_differing(&mut [&mut from.picture, &mut to.picture], &Selection::everything())?;
                from.picture
                    .changes_to(&to.picture)
                    .filter(|(_, _, after)| *after != State::Unknown)
                    .collect()
            }
            None => self.changes_since(&options.from, &mut lfs)?,
        };
        changes
            .retain(|(_, before, after)| *before != State::Unknown && (is_file(*before) || is_file(*after)));

        let stored =
            changes.iter().flat_map(|(_, before, after)| [Some(before), options.to.as_ref().map(|_| after)]);
        let contents = Contents::gather(
            self.session.store,
            worktree,
            stored.flatten().filter_map(|state| state.content()),
            lfs.files(),
            call,
        )?;
        let read_stored = |state: State, checkpoint: &str, path: &Text| match state.content() {
            Some(id) if contents.size(id)? > Some(MAX_COMPARED_BYTES) => Ok(None),
            Some(id) => contents.read(id, checkpoint, path).map(Some),
            None => Ok(Some(Vec::new())),
        };
        let (mut probe, mut diffs, mut patch_bytes) = (self.surveyor.probe(worktree, call)?, Vec::new(), 0);
        for (path, before, after) in changes {
            call.check()?;
            let old = read_stored(before, &options.from, &path)?;
            let new = match (&options.to, after) {
                (None, State::Unknown) => None,
                (None, _) if is_file(after) => probe.read(&path, MAX_COMPARED_BYTES)?,
                (to, _) => read_stored(after, to.as_deref().unwrap_or_default(), &path)?,
            };
            let (old, new) =
                (Side { state: before, bytes: old.as_deref() }, Side { state: after, bytes: new.as_deref() });
            let comparison = Comparison::of(old, new, |old, new| worktree.changed_lines(old, new, call))?;
            let patch = (options.patch == Some(true)).then(|| Text::from(comparison.patch(&path)));
            patch_bytes += patch.as_ref().map_or(0, |patch| patch.len());
            if patch_bytes > MAX_PATCH_BYTES {
                return Err(Error::new(
                    Code::OutputLimit,
                    "The patches come to over 256 MiB. Leave out `patch`.",
                ));
            }
            let event = FileChange::between(is_file(before), is_file(after));
            diffs.push(FileDiff { change: FileEvent { path, event }, lines: comparison.counts(), patch });
        }
        Ok(diffs)
    }

    /// A captured file that is now too large to read is `Unknown`, and has changed.
    fn changes_since(&mut self, id: &str, lfs: &mut LfsFiles<'_>) -> Result<Vec<Change>> {
        let mut from = self.load_own(id)?;
        let mut survey = self.survey_like(&from.record, true)?;
        lfs.resolve_differing(&mut [&mut from.picture, &mut survey.picture], &Selection::everything())?;
        self.widen(&mut survey, &[&from], &Selection::everything(), true)?;
        let mut present =
            Present::new(&survey.picture, self.surveyor.probe(&self.repository.worktree, self.call)?);
        let mut changes = Vec::new();
        for path in from.picture.may_differ_from(&survey.picture) {
            let now = present.at(&path)?;
            let before = from.picture.at(&path, now.state);
            let is_left_out = now.state == State::Absent && present.is_left_out_as(&path, before);
            if before != now.state && (now.is_captured || is_file(before)) && !is_left_out {
                changes.push((path, before, now.state));
            }
        }
        Ok(changes)
    }
}

//! Adds to a survey what it passed over and a checkpoint knows about, so that a diff or a restore covers it. Blocks.
//!
//! A restore must back up all of it. What would not fit in the store stays uncaptured.

use std::collections::BTreeSet;

use super::bounds::is_off_limits;
use super::job::{Job, Loaded};
use super::picture::Picture;
use super::survey::Survey;
use crate::disk::{self, FileKind};
use crate::error::{IoContext, Result};
use crate::path;
use crate::probe::{PathState, Probed};
use crate::snapshot::{Reason, SECRETS_FILE};
use crate::status::Selection;
use crate::text::Text;

/// What a backup needs to list a path, besides the path itself.
const BYTES_PER_ENTRY: u64 = 128;
const BYTES_PER_RECORD: u64 = 2048;

/// Paths that are added together or not at all.
#[derive(Default)]
struct Unit {
    /// The uncaptured path that they lie under.
    top: Option<Text>,
    found: Vec<(Text, Probed)>,
    /// What stays uncaptured under `top` even so.
    rest: Vec<Text>,
}

impl Unit {
    fn cost(&self) -> u64 {
        self.found.iter().map(|(path, found)| cost(path, found.size)).sum()
    }
}

fn cost(path: &[u8], size: u64) -> u64 {
    size + path.len() as u64 + BYTES_PER_ENTRY
}

impl Job<'_> {
    /// `checkpoints` are those that the store must keep, the one to widen for last. With `takes_new_paths`, what it
    /// knew to be absent is added too. Gives the paths that stay uncaptured, a directory's with a last "/".
    pub fn widen(
        &mut self,
        survey: &mut Survey,
        checkpoints: &[&Loaded],
        selection: &Selection,
        takes_new_paths: bool,
    ) -> Result<BTreeSet<Text>> {
        let then = checkpoints[checkpoints.len() - 1];
        let skipped = survey.skipped.iter().map(|skipped| &skipped.path);
        let mut uncaptured: BTreeSet<_> = skipped.chain(&survey.picture.coverage.unlisted).cloned().collect();
        let differing = then.picture.may_differ_from(&survey.picture);
        let is_asked = |path: &Text| selection.contains(path) && then.picture.concerns(path);
        let differing: Vec<_> = differing.into_iter().filter(is_asked).collect();

        let held = self.held_units(&differing, then, &survey.picture)?;
        // The rules of version 1 left out more than its records say.
        let takes_new_paths = takes_new_paths && then.record.version > 1;
        let tops = if takes_new_paths { self.new_tops(survey, then, selection) } else { Vec::new() };
        if held.is_empty() && tops.is_empty() {
            return Ok(uncaptured);
        }
        let mut room = self.room_for_backup(checkpoints, &differing, &survey.picture)?;
        self.admit(held, &mut room, &mut survey.picture, &mut uncaptured)?;
        let new = tops.into_iter().map(|top| self.unit_under(top, then, &survey.picture, selection));
        let new = new.collect::<Result<_>>()?;
        self.admit(new, &mut room, &mut survey.picture, &mut uncaptured)?;
        Ok(uncaptured)
    }

    /// One for each path that the checkpoint records, and that is now ignored or skipped.
    fn held_units(&mut self, differing: &[Text], then: &Loaded, now: &Picture) -> Result<Vec<Unit>> {
        let is_held = |path: &&Text| match then.picture.captured(path) {
            Some(PathState::Absent) => then.record.is_backup || !then.picture.coverage.ignores(path, false),
            state => state.is_some(),
        };
        let paths: Vec<_> =
            differing.iter().filter(|path| now.captured(path).is_none()).filter(is_held).cloned().collect();
        let mut found = self.measure(paths)?;
        found.retain(|(path, found)| !self.exclusions.contains(path, found.state.is_directory()));
        Ok(found.into_iter().map(|found| Unit { found: vec![found], ..Unit::default() }).collect())
    }

    /// The uncaptured paths at which the checkpoint has looked.
    fn new_tops(&self, survey: &Survey, then: &Loaded, selection: &Selection) -> Vec<Text> {
        let coverage = &survey.picture.coverage;
        let skipped = survey.skipped.iter().filter(|skipped| skipped.reason != Reason::Unreadable);
        // Most ignored paths were there before, and a search is quicker than their rules.
        let was_unlisted = |path: &Text| then.picture.coverage.unlisted.binary_search(path).is_ok();
        // A single file that someone has told git to ignore may be a secret of theirs, and no work of the turn.
        let is_ignored_file = |path: &Text| !path.ends_with(b"/") && coverage.ignores(path, false);
        let unlisted = coverage.unlisted.iter().filter(|path| !was_unlisted(path) && !is_ignored_file(path));
        let is_new = |top: &&Text| {
            let path = path::without_slash(top);
            selection.touches(path) && self.may_take(path, top.ends_with(b"/"), then)
        };
        skipped.map(|skipped| &skipped.path).chain(unlisted).filter(is_new).cloned().collect()
    }

    fn may_take(&self, path: &[u8], is_directory: bool, then: &Loaded) -> bool {
        let name = path::split(path).1;
        let kind = if is_directory { PathState::Directory { mode: 0 } } else { PathState::Absent };
        path::is_safe(path)
            && !then.record.options.skips_name(name)
            && (is_directory || name != SECRETS_FILE)
            && !self.exclusions.contains(path, is_directory)
            && then.picture.at(path, kind).is_known()
    }

    fn unit_under(&mut self, top: Text, then: &Loaded, now: &Picture, selection: &Selection) -> Result<Unit> {
        let worktree = self.worktree();
        let mut paths = Vec::new();
        let mut rest = Vec::new();
        let kind = if top.ends_with(b"/") { FileKind::Directory } else { FileKind::File };
        let mut pending = vec![(Text::from(path::without_slash(&top)), kind)];
        while let Some((path, kind)) = pending.pop() {
            self.call.check()?;
            let is_directory = kind.is_directory();
            let is_captured = now.captured(&path).is_some();
            if !selection.touches(&path) || (is_captured && !is_directory) {
                continue;
            }
            let is_taken = (is_directory || kind.has_content()) && self.may_take(&path, is_directory, then);
            if is_taken && !is_directory {
                paths.push(path);
                continue;
            }
            let list = || disk::if_reachable(disk::entries(&worktree.root, &path));
            let is_open = is_taken && !is_off_limits(worktree, &path)?;
            match is_open
                .then(list)
                .transpose()
                .during("list", &path::on_disk(&worktree.root, &path))?
                .flatten()
            {
                Some(entries) => {
                    pending.extend(entries);
                    paths.extend((!is_captured).then_some(path));
                }
                None => rest.push(path::with_slash_if(is_directory, &path)),
            }
        }
        paths.sort();
        Ok(Unit { top: Some(top), found: self.measure(paths)?, rest })
    }

    /// Reads no file. What is absent is left out.
    fn measure(&mut self, paths: Vec<Text>) -> Result<Vec<(Text, Probed)>> {
        let found = self.surveyor.look_at(self.repository, &paths, 0, self.call)?;
        Ok(paths.into_iter().zip(found).filter(|(_, found)| found.state != PathState::Absent).collect())
    }

    /// What is left of the store after the checkpoints, and after a backup of the captured files that differ.
    fn room_for_backup(&self, checkpoints: &[&Loaded], differing: &[Text], now: &Picture) -> Result<u64> {
        let then = checkpoints[checkpoints.len() - 1];
        // A redo is refused whole, as any restore is whose own files do not fit.
        if then.record.is_backup {
            return Ok(u64::MAX);
        }
        let mut used = BYTES_PER_RECORD;
        for loaded in checkpoints {
            used += self.session.store.bytes_held_by(&loaded.record)?;
        }
        for path in differing.iter().filter(|path| now.recorded(path) != then.picture.recorded(path)) {
            let has_content = now.recorded(path).and_then(PathState::content).is_some();
            let size = has_content.then(|| disk::readable_size(&path::on_disk(&self.worktree().root, path)));
            used += cost(path, size.flatten().unwrap_or_default());
        }
        Ok(self.session.store.max_bytes.saturating_sub(used))
    }

    /// Reads the units that fit into the picture, the smallest first.
    fn admit(
        &mut self,
        mut units: Vec<Unit>,
        room: &mut u64,
        picture: &mut Picture,
        uncaptured: &mut BTreeSet<Text>,
    ) -> Result<()> {
        units.sort_by_cached_key(Unit::cost);
        let mut paths = Vec::new();
        for unit in units {
            let Some(left) = room.checked_sub(unit.cost()) else { break };
            *room = left;
            if let Some(top) = unit.top {
                uncaptured.remove(&top);
            }
            uncaptured.extend(unit.rest);
            paths.extend(unit.found.into_iter().map(|(path, _)| path));
        }
        paths.sort();
        let found = self.surveyor.look_at(self.repository, &paths, u64::MAX, self.call)?;
        for (path, Probed { state, .. }) in paths.into_iter().zip(found) {
            if state.is_known() {
                uncaptured.remove(&path);
                picture.overlay.insert(path, state);
            } else {
                uncaptured.insert(path);
            }
        }
        Ok(())
    }
}

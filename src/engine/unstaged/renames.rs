//! Tells whether git would show a file that is marked for adding, or in conflict, as a rename or a copy. Blocks.

use super::changes::UnstagedChange;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::counts::versions::{Version, Versions};
use crate::engine::reader::Reader;
use crate::engine::refs::RefState;
use crate::engine::settings;
use crate::git::Mode;
use crate::status::{Renames, StatusCode};

impl Reader<'_> {
    /// False only if git would pair none of these changes.
    pub(in crate::engine) fn may_pair_on_disk<'a>(
        &self,
        changes: impl Iterator<Item = &'a UnstagedChange> + Clone,
        renames: Option<Renames>,
        refs: &RefState,
    ) -> bool {
        let is_target = |change: &&UnstagedChange| {
            change.mode != Mode::NONE && matches!(change.code, StatusCode::Added | StatusCode::Unmerged)
        };
        let targets: Vec<_> = changes.clone().filter(is_target).collect();
        if targets.is_empty() || renames == Some(Renames::Copies) {
            return !targets.is_empty();
        }
        let index = &self.inputs.index;
        let mut cursor = AttributesCursor::new(self);
        let mut versions = Versions::new();
        for UnstagedChange { path, .. } in changes.filter(|change| change.mode == Mode::NONE) {
            // Of a conflict, git compares only our side with the work tree.
            if let Some(entry) = index.entries(index.at(path)).find(|entry| matches!(entry.stage(), 0 | 2)) {
                let stored = Version::stored(
                    entry.mode(),
                    entry.id().to_owned(),
                    self.content_rules(path, &mut cursor),
                );
                versions.insert(path.clone(), [Some(stored), None]);
            }
        }
        if versions.is_empty() {
            return false;
        }
        for UnstagedChange { path, mode, .. } in targets {
            let stat = self.root.directory.stat(path).ok();
            let Some(stat) = stat.filter(|stat| stat.kind.has_content()) else { return true };
            let ours = index.entries(index.at(path)).find(|entry| matches!(entry.stage(), 0 | 2));
            let (in_index, rules) =
                (ours.map(|entry| entry.id().to_owned()), self.content_rules(path, &mut cursor));
            versions.insert(
                path.clone(),
                [None, Some(Version { mode: *mode, id: None, on_disk: Some(stat), in_index, rules })],
            );
        }
        // Past its limit git warns, so that many files are left to it.
        let limit =
            settings::rename_limit(&self.inputs.config).filter(|limit| versions.len() <= *limit as usize);
        let limit = limit.filter(|_| self.has_default_binary_rules() && !refs.replaces_objects);
        limit.and_then(|limit| self.renames(&versions, limit)).is_none_or(|renames| !renames.is_empty())
    }
}

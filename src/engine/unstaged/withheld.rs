//! The files whose filter a read may not run. They count as changed wherever only that filter could tell. Blocks.

use std::collections::BTreeSet;

use crate::call::Call;
use crate::disk::FileKind;
use crate::engine::attributes::cursor::AttributesCursor;
use crate::engine::attributes::parse::{AttributeValue, Attributes};
use crate::engine::handle::{Engine, Lease};
use crate::engine::reader::Reader;
use crate::error::Result;
use crate::git::{StatData, withheld_warning};
use crate::status::{Entry, Status, StatusCode};
use crate::text::Text;

impl Engine {
    /// The engine for a write, if that may run a filter which this one's reads may not.
    pub fn for_writing(&self, call: &Call) -> Result<Option<Lease>> {
        let withholds = self.repo.filter_rules(&*self.repo.config(call)?).are_restricted;
        Ok(self.repo.for_writing().filter(|_| withholds).map(Lease::of))
    }
}

impl Reader<'_> {
    pub(in crate::engine) fn withheld_filter(&self, attributes: &Attributes<'_>) -> Option<&Text> {
        let AttributeValue::Is(driver) = attributes.get("filter") else { return None };
        self.inputs.withheld_filters.get(&**driver)
    }

    /// Names each filter without which an entry, or its line counts, may be wrong.
    pub(in crate::engine) fn warn_of_withheld_filters(&self, status: &mut Status, counts_lines: bool) {
        if self.inputs.withheld_filters.is_empty() {
            return;
        }
        let mut cursor = AttributesCursor::new(self);
        let in_doubt = status.entries.iter().filter(|entry| counts_lines || self.may_be_clean(entry));
        let drivers: BTreeSet<_> =
            in_doubt.filter_map(|entry| self.withheld_filter(&cursor.of(&entry.path)?)).collect();
        for warning in drivers.into_iter().map(|driver| withheld_warning(driver).into_bytes().into()) {
            if !status.warnings.contains(&warning) {
                status.warnings.push(warning);
            }
        }
    }

    /// Whether the entry is a modified file whose size does not prove that.
    fn may_be_clean(&self, entry: &Entry) -> bool {
        let is_modified =
            entry.tracked.as_ref().is_some_and(|tracked| tracked.worktree == StatusCode::Modified);
        let sizes = || {
            let stat =
                self.root.directory.stat(&entry.path).ok().filter(|stat| stat.kind == FileKind::File)?;
            Some((self.inputs.index.get(&entry.path)?.stat().size, StatData::of(&stat).size))
        };
        is_modified && sizes().is_some_and(|(recorded, now)| recorded == now || recorded == 0)
    }
}

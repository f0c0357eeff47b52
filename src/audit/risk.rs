//! Which changes could make a later git command run a program. Pure.

use bstr::ByteSlice;

use super::change::{AuditChange, ChangeKind};
use crate::text::Text;

pub fn could_run_code(change: &AuditChange) -> bool {
    // A file at such a path can lead git to other config, switch a filter on, list commands to run, or hide a
    // repository.
    let is_risky = |path: &Text| {
        [".git", "/commondir", "/info", "/info/attributes", "/modules", "/"]
            .iter()
            .any(|end| path.ends_with_str(end))
            || ["/rebase-", "/sequencer", "/modules/"].iter().any(|part| path.contains_str(part))
    };
    match change.kind {
        ChangeKind::Config => change.tracking != Some(true),
        ChangeKind::Hook | ChangeKind::Unknown => true,
        ChangeKind::Other => change.path.as_ref().is_none_or(is_risky),
        _ => false,
    }
}

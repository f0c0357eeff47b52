//! The changes to refs and to HEAD. Blocks.

use super::differences::differences;
use super::history::{History, MoveSummary, object_ids};
use crate::audit::change::{AuditChange, ChangeKind, RefMove};
use crate::audit::state::RepositoryState;
use crate::error::Result;
use crate::git::RefName;
use crate::text::Text;

pub fn compare(
    before: &RepositoryState,
    after: &RepositoryState,
    history: &History<'_>,
) -> Result<Vec<AuditChange>> {
    let [old, new] =
        [before, after].map(|repository| repository.refs.iter().map(|(name, value)| (name, value)));
    let changed = differences(old, new);
    let moved = changed.iter().filter_map(|(_, from, to)| object_ids(*from, *to));
    let summaries = history.summaries(&moved.collect())?;
    let change = |(name, from, to): (&RefName, Option<&Text>, Option<&Text>)| {
        let summary = object_ids(from, to).and_then(|ends| summaries.get(&ends)).cloned();
        let movement = match (from, to) {
            (_, None) => RefMove::Deleted,
            (_, Some(to)) if to.starts_with(b"unreadable") => RefMove::Unknown,
            (None, _) => RefMove::Created,
            _ => RefMove::Rewritten,
        };
        let MoveSummary { movement, commits, paths } =
            summary.unwrap_or(MoveSummary { movement, commits: None, paths: None });
        AuditChange {
            name: Some(name.into()),
            movement: Some(movement),
            from: from.cloned(),
            to: to.cloned(),
            commits,
            paths,
            ..AuditChange::of(ChangeKind::Ref)
        }
    };
    Ok(changed.into_iter().map(change).collect())
}

pub fn compare_head(before: &RepositoryState, after: &RepositoryState) -> Option<AuditChange> {
    let [from, to] = [before, after].map(|repository| {
        let head = repository.head.as_deref().unwrap_or_default();
        Some(Text::from(head.strip_prefix(b"ref: ").unwrap_or(head)))
    });
    (from != to).then(|| AuditChange { from, to, ..AuditChange::of(ChangeKind::Head) })
}

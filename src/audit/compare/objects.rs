//! Counts the objects that are new, and those that a ref needs and that have gone. Blocks.

use std::collections::BTreeSet;

use gix_hash::ObjectId;

use super::history::History;
use crate::audit::change::{AuditChange, ChangeKind};
use crate::audit::objects::{Prefix, prefix};
use crate::audit::state::RepositoryState;
use crate::error::Result;
use crate::git::ObjectType;

/// The objects that refs need and that cannot be found.
#[derive(Default)]
struct Absent {
    ids: BTreeSet<ObjectId>,
    /// Whether git's walk stopped at a missing object without naming it. That counts as one more.
    has_unnamed: bool,
}

/// The objects that refs and HEAD point at directly. While an older git adds a worktree, its HEAD holds the null id.
pub fn tips(repository: &RepositoryState) -> BTreeSet<ObjectId> {
    let values = repository.refs.iter().map(|(_, value)| value).chain(&repository.head);
    values.filter_map(|value| ObjectId::from_hex(value).ok()).filter(|id| !id.is_null()).collect()
}

fn has(listed: &[Prefix], id: &ObjectId) -> bool {
    listed.binary_search(&prefix(id.as_bytes())).is_ok()
}

pub fn compare(
    before: &RepositoryState,
    after: &RepositoryState,
    history: &History<'_>,
) -> Result<Option<AuditChange>> {
    let old = before.objects.listed()?;
    let new = after.objects.listed()?;
    let (added, has_lost_any) = if let Some((old, new)) = old.as_ref().zip(new.as_ref()) {
        let kept = new.iter().filter(|id| old.binary_search(id).is_ok()).count();
        ((new.len() - kept) as u64, kept < old.len())
    } else {
        let before = &before.objects;
        let after = &after.objects;
        (
            after.count.saturating_sub(before.count),
            after.count < before.count || !before.packs.is_subset(&after.packs),
        )
    };

    let old_tips = tips(before);
    let all_tips = tips(after);
    let new_tips: BTreeSet<_> = all_tips.difference(&old_tips).copied().collect();
    // A partial clone lacks objects by design.
    let is_partial = after.objects.is_partial && (before.objects.is_partial || before.objects.count == 0);
    let mut missing =
        if is_partial { Absent::default() } else { needed_and_absent(&new_tips, &old_tips, history)? };
    // All of history is walked only if something has gone, which is rare: it takes a prune or a deletion by hand.
    if has_lost_any {
        let absent = needed_and_absent(&all_tips, &BTreeSet::new(), history)?;
        let was_there = |id: &ObjectId| old.as_ref().map_or(!is_partial, |old| has(old, id));
        missing.ids.extend(absent.ids.into_iter().filter(was_there));
        missing.has_unnamed |= absent.has_unnamed;
    }
    // An object that the later state lists was lost only after that capture, and so does not count.
    let named = missing.ids.iter().filter(|id| !new.as_ref().is_some_and(|new| has(new, id))).count();
    let missing = named as u64 + u64::from(missing.has_unnamed);
    Ok((added > 0 || missing > 0).then(|| AuditChange {
        added: Some(added),
        missing: Some(missing),
        ..AuditChange::of(ChangeKind::Objects)
    }))
}

/// Looks at the objects that `tips` lead to and `known` do not.
fn needed_and_absent(
    tips: &BTreeSet<ObjectId>,
    known: &BTreeSet<ObjectId>,
    history: &History<'_>,
) -> Result<Absent> {
    if tips.is_empty() {
        return Ok(Absent::default());
    }
    let types = history.types(tips.union(known).copied())?;
    let is_present = |id: &ObjectId| types.get(id).is_some_and(|found| *found != ObjectType::Missing);
    let (present, absent): (Vec<_>, Vec<_>) = tips.iter().copied().partition(is_present);
    let mut absent = Absent { ids: absent.into_iter().collect(), has_unnamed: false };
    if !present.is_empty() {
        let known: Vec<_> = known.iter().copied().filter(is_present).collect();
        match history.ask(|git, call| git.missing_objects(&present, &known, call))? {
            Some(ids) => absent.ids.extend(ids),
            None => absent.has_unnamed = true,
        }
    }
    Ok(absent)
}

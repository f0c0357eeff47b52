//! Counts the objects that are new, and those that a ref needs and that have gone. Blocks.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::history::{History, lines};
use crate::audit::change::{Change, Kind};
use crate::audit::objects::{Prefix, prefix};
use crate::audit::state::Repository;
use crate::error::Result;
use crate::git::is_object_id;
use crate::text::Text;

fn tips(repository: &Repository) -> BTreeSet<&Text> {
    repository
        .refs
        .iter()
        .map(|(_, value)| value)
        .chain(&repository.head)
        .filter(|value| is_object_id(value))
        .collect()
}

fn has(listed: &[Prefix], id: &[u8]) -> bool {
    ObjectId::from_hex(id).is_ok_and(|id| listed.binary_search(&prefix(id.as_bytes())).is_ok())
}

pub fn compare(before: &Repository, after: &Repository, history: &History<'_>) -> Result<Option<Change>> {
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
        if is_partial { BTreeSet::new() } else { needed_and_absent(&new_tips, &old_tips, history)? };
    // All of history is walked only if something has gone, which takes a prune or foul play.
    if has_lost_any {
        let absent = needed_and_absent(&all_tips, &BTreeSet::new(), history)?;
        let was_there = |id: &Text| old.as_ref().map_or(!is_partial, |old| has(old, id));
        missing.extend(absent.into_iter().filter(|id| !is_object_id(id) || was_there(id)));
    }
    // The repository may have moved on since it was captured.
    let missing = missing.iter().filter(|id| !new.as_ref().is_some_and(|new| has(new, id))).count() as u64;
    Ok((added > 0 || missing > 0).then(|| Change {
        added: Some(added),
        missing: Some(missing),
        ..Change::of(Kind::Objects)
    }))
}

/// A hole that stops git's walk counts as one object, whose id is not known.
fn needed_and_absent(
    tips: &BTreeSet<&Text>,
    known: &BTreeSet<&Text>,
    history: &History<'_>,
) -> Result<BTreeSet<Text>> {
    if tips.is_empty() {
        return Ok(BTreeSet::new());
    }
    let types = history.types(tips.union(known).copied())?;
    let is_present = |id: &&Text| types.get(id).is_some_and(|name| &**name != b"missing");
    let (present, absent): (Vec<_>, Vec<_>) = tips.iter().copied().partition(is_present);
    let mut absent: BTreeSet<_> = absent.into_iter().cloned().collect();
    if !present.is_empty() {
        let limits: Vec<Text> =
            known.iter().copied().filter(is_present).map(|id| [b"^", &**id].concat().into()).collect();
        let walk = ["rev-list", "--objects", "--quiet", "--missing=print", "--stdin"];
        match history.ask(&walk, lines(present.into_iter().chain(&limits)))? {
            Some(listing) => {
                absent.extend(listing.lines().filter_map(|line| line.strip_prefix(b"?")).map(Text::from));
            }
            None => drop(absent.insert("a hole".into())),
        }
    }
    Ok(absent)
}

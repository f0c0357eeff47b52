//! Finds the changes that two agents have made to the same ref or index entry. Pure.

use foldhash::HashMap;
use serde::Deserialize;

use super::change::{AuditChange, ChangeKind};
use crate::repo_path::RepoPathBuf;

#[derive(Deserialize)]
pub struct ConflictRequest {
    ours: Vec<AuditChange>,
    theirs: Vec<AuditChange>,
}

/// The positions in `ours` of the changes that set something which `theirs` set otherwise.
pub fn find_conflicts(ConflictRequest { ours, theirs }: &ConflictRequest) -> Vec<usize> {
    let [our_heads, their_heads] = [ours, theirs].map(|changes| {
        let switches = changes.iter().filter(|change| change.kind == ChangeKind::Head);
        switches.map(|change| (&change.repository, &change.to)).collect::<HashMap<_, _>>()
    });
    // Changes to two indexes conflict only if both sides have the same branch checked out.
    let is_comparable = |change: &&AuditChange| {
        change.kind != ChangeKind::Index
            || our_heads.get(&change.repository) == their_heads.get(&change.repository)
    };
    let set_by_them: HashMap<_, _> = theirs.iter().filter(is_comparable).flat_map(assignments).collect();
    let collides = |change| {
        assignments(change).any(|(target, value)| {
            set_by_them.get(&target).is_some_and(|other| value.is_none() || value != *other)
        })
    };
    ours.iter().enumerate().filter(|(_, change)| collides(change)).map(|(at, _)| at).collect()
}

/// A ref or an index entry: its repository, which of the two it is, and its name.
type RefOrEntry<'a> = (&'a RepoPathBuf, ChangeKind, &'a [u8]);

/// The refs and index entries that a change sets, each with its new value if the change gives that.
fn assignments(change: &AuditChange) -> impl Iterator<Item = (RefOrEntry<'_>, Option<&[u8]>)> {
    let name = change.name.iter().filter(|_| change.kind == ChangeKind::Ref);
    let refs = name.map(|name| (&name[..], Some(change.to.as_deref().unwrap_or_default())));
    let paths = change.paths.iter().flatten().filter(|_| change.kind == ChangeKind::Index).enumerate();
    let entries = paths.map(|(at, path)| {
        (path.as_bytes(), change.values.as_ref().and_then(|values| values.get(at)).map(String::as_bytes))
    });
    refs.chain(entries).map(|(name, value)| ((&change.repository, change.kind, name), value))
}

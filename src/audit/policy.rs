//! Gives each change a verdict. Pure.

use bstr::ByteSlice;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::change::{Change, Edit, Kind, Move};
use super::message;
use crate::text::Text;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    Balanced,
    Careful,
}

#[derive(Deserialize)]
pub struct Case {
    changes: Vec<Change>,
    policy: Option<Policy>,
    /// The verdict on each change, if the caller's policy is a function.
    verdicts: Option<Vec<Verdict>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    verdict: Verdict,
    findings: Vec<Finding>,
    safe_to_run_git: bool,
}

#[derive(Serialize)]
struct Finding {
    verdict: Verdict,
    message: String,
}

pub fn judge(case: &Case) -> Judgement {
    let least = if matches!(case.policy, Some(Policy::Careful)) { Verdict::Ask } else { Verdict::Allow };
    let finding = |(at, change)| {
        let given = case.verdicts.as_ref().and_then(|verdicts| verdicts.get(at));
        Finding {
            verdict: given.copied().unwrap_or_else(|| balanced(change).max(least)),
            message: message::describe(change),
        }
    };
    let findings: Vec<_> = case.changes.iter().enumerate().map(finding).collect();
    Judgement {
        verdict: findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow),
        findings,
        safe_to_run_git: !case.changes.iter().any(could_run_code),
    }
}

fn balanced(change: &Change) -> Verdict {
    let is_branch = |name: &Text| name.starts_with(b"refs/heads/") || name.starts_with(b"refs/remotes/");
    match change.kind {
        Kind::Ref
            if matches!(change.movement, Some(Move::Created | Move::FastForward))
                && change.name.as_ref().is_some_and(is_branch) =>
        {
            Verdict::Allow
        }
        Kind::Index => Verdict::Allow,
        Kind::Config if change.tracking == Some(true) && change.edit == Some(Edit::Added) => Verdict::Allow,
        Kind::Objects if change.missing == Some(0) => Verdict::Allow,
        Kind::Hook if change.edit != Some(Edit::Removed) => Verdict::Deny,
        _ => Verdict::Ask,
    }
}

pub fn could_run_code(change: &Change) -> bool {
    // A file at such a path can lead git to other config, switch a filter on, list commands to run, or hide a
    // repository.
    let is_risky = |path: &Text| {
        [".git", "/commondir", "/info", "/info/attributes", "/modules", "/"]
            .iter()
            .any(|end| path.ends_with_str(end))
            || ["/rebase-", "/sequencer", "/modules/"].iter().any(|part| path.contains_str(part))
    };
    match change.kind {
        Kind::Config => change.tracking != Some(true),
        Kind::Hook | Kind::Unknown => true,
        Kind::Other => change.path.as_ref().is_none_or(is_risky),
        _ => false,
    }
}

#[derive(Deserialize)]
pub struct Rivals {
    ours: Vec<Change>,
    theirs: Vec<Change>,
}

/// The positions in `ours` of the changes that set something which `theirs` set otherwise.
pub fn find_conflicts(Rivals { ours, theirs }: &Rivals) -> Vec<usize> {
    let [our_heads, their_heads] = [ours, theirs].map(|changes| {
        let switches = changes.iter().filter(|change| change.kind == Kind::Head);
        switches.map(|change| (&change.repository, &change.to)).collect::<HashMap<_, _>>()
    });
    // Changes to two indexes conflict only if both sides have the same branch checked out.
    let is_rival = |change: &&Change| {
        change.kind != Kind::Index || our_heads.get(&change.repository) == their_heads.get(&change.repository)
    };
    let set_by_them: HashMap<_, _> = theirs.iter().filter(is_rival).flat_map(assignments).collect();
    let collides = |change| {
        assignments(change).any(|(target, value)| {
            set_by_them.get(&target).is_some_and(|other| value.is_none() || value != *other)
        })
    };
    ours.iter().enumerate().filter(|(_, change)| collides(change)).map(|(at, _)| at).collect()
}

/// The refs and index entries that a change sets, each with its new value if the change gives that.
fn assignments(change: &Change) -> impl Iterator<Item = ((&Text, Kind, &Text), Option<&[u8]>)> {
    let name = change.name.iter().filter(|_| change.kind == Kind::Ref);
    let refs = name.map(|name| (name, Some(change.to.as_deref().unwrap_or_default())));
    let paths = change.paths.iter().flatten().filter(|_| change.kind == Kind::Index).enumerate();
    let entries = paths.map(|(at, path)| {
        (path, change.values.as_ref().and_then(|values| values.get(at)).map(String::as_bytes))
    });
    refs.chain(entries).map(|(name, value)| ((&change.repository, change.kind, name), value))
}

//! Gives each change a verdict. Pure.

use serde::{Deserialize, Serialize};

use super::change::{AuditChange, ChangeKind, Edit, RefMove};
use super::message;
use super::risk::could_run_code;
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
pub struct JudgeRequest {
    changes: Vec<AuditChange>,
    policy: Option<Policy>,
    /// The verdict on each change, if the caller's policy is a function.
    verdicts: Option<Vec<Verdict>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Judgement {
    verdict: Verdict,
    findings: Vec<JudgedChange>,
    safe_to_run_git: bool,
}

#[derive(Serialize)]
struct JudgedChange {
    verdict: Verdict,
    message: String,
}

pub fn judge(request: &JudgeRequest) -> Judgement {
    let least = if matches!(request.policy, Some(Policy::Careful)) { Verdict::Ask } else { Verdict::Allow };
    let finding = |(at, change)| {
        let given = request.verdicts.as_ref().and_then(|verdicts| verdicts.get(at));
        JudgedChange {
            verdict: given.copied().unwrap_or_else(|| balanced(change).max(least)),
            message: message::describe(change),
        }
    };
    let findings: Vec<_> = request.changes.iter().enumerate().map(finding).collect();
    Judgement {
        verdict: findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Allow),
        findings,
        safe_to_run_git: !request.changes.iter().any(could_run_code),
    }
}

fn balanced(change: &AuditChange) -> Verdict {
    let is_branch = |name: &Text| name.starts_with(b"refs/heads/") || name.starts_with(b"refs/remotes/");
    match change.kind {
        ChangeKind::Ref
            if matches!(change.movement, Some(RefMove::Created | RefMove::FastForward))
                && change.name.as_ref().is_some_and(is_branch) =>
        {
            Verdict::Allow
        }
        ChangeKind::Index => Verdict::Allow,
        ChangeKind::Config if change.tracking == Some(true) && change.edit == Some(Edit::Added) => {
            Verdict::Allow
        }
        ChangeKind::Objects if change.missing == Some(0) => Verdict::Allow,
        ChangeKind::Hook if change.edit != Some(Edit::Removed) => Verdict::Deny,
        _ => Verdict::Ask,
    }
}

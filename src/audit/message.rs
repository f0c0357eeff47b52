//! One line about a change, for the person who must decide on it. Names are quoted and escaped.

use bstr::ByteSlice;

use super::change::{AuditChange, ChangeKind, Edit, RefMove};
use super::risk::could_run_code;
use super::state::UNREADABLE;
use crate::git::is_object_id;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

const PATHS_NAMED: usize = 3;
const REF_KINDS: [(&str, &str); 5] = [
    ("refs/heads/", "Branch"),
    ("refs/remotes/", "Remote branch"),
    ("refs/tags/", "Tag"),
    ("refs/notes/", "Notes ref"),
    ("refs/replace/", "Replacement for object"),
];

/// Why a config key matters, by its section and its last part. An empty last part matches the whole section. A key that
/// is not listed is still reported, with a general reason.
const REASONS: &[(&str, &[(&str, &str)])] = &[
    ("it decides which hooks run", &[("core", "hookspath")]),
    ("it brings in other config", &[("include", ""), ("includeif", ""), ("extensions", "worktreeconfig")]),
    ("it can run a program or hand over credentials", &[("credential", ""), ("core", "askpass")]),
    (
        "it can make git run a program",
        &[
            ("alias", ""),
            ("filter", ""),
            ("pager", ""),
            ("gpg", ""),
            ("difftool", ""),
            ("mergetool", ""),
            ("core", "fsmonitor"),
            ("core", "editor"),
            ("core", "pager"),
            ("core", "sshcommand"),
            ("core", "gitproxy"),
            ("sequence", "editor"),
            ("diff", "external"),
            ("diff", "command"),
            ("diff", "textconv"),
            ("merge", "driver"),
            ("remote", "uploadpack"),
            ("remote", "receivepack"),
            ("submodule", "update"),
        ],
    ),
    (
        "it decides where code is fetched from or pushed to",
        &[
            ("remote", ""),
            ("url", ""),
            ("http", ""),
            ("branch", ""),
            ("push", ""),
            ("protocol", ""),
            ("submodule", ""),
        ],
    ),
    ("it decides whom commits are from", &[("user", ""), ("author", ""), ("committer", "")]),
    (
        "it points git at other files",
        &[("core", "worktree"), ("core", "excludesfile"), ("core", "attributesfile")],
    ),
];

pub fn describe(change: &AuditChange) -> String {
    let text = |field: &Option<Text>| field.clone().unwrap_or_default();
    let path = text(&change.path);
    let name = text(&change.name);
    let edit = match change.edit {
        Some(Edit::Added) => "added",
        Some(Edit::Removed) => "removed",
        _ => "changed",
    };
    let sentence = match change.kind {
        ChangeKind::Ref => describe_ref(&name, change),
        ChangeKind::Head => {
            format!("HEAD switched from {} to {}", short(change.from.as_ref()), short(change.to.as_ref()))
        }
        ChangeKind::Index => {
            format!("The index changed at {}", some_of(change.paths.as_deref().unwrap_or_default()))
        }
        ChangeKind::StagedMismatch => {
            format!("What is staged for {path} is not what the file holds: `git diff` shows how they differ")
        }
        ChangeKind::StagedLost => format!(
            "What was staged for {} is now in no file, index or commit: `git fsck --lost-found` may still find it",
            some_of(change.paths.as_deref().unwrap_or_default())
        ),
        ChangeKind::HiddenEntry => {
            format!("Git was told to overlook edits to {path}, with assume-unchanged or skip-worktree")
        }
        ChangeKind::Objects => {
            match (count(change.added.unwrap_or(0), "new object"), change.missing.unwrap_or(0)) {
                (added, 0) => added,
                (added, missing) => format!(
                    "Refs need {} that cannot be found: run `git fsck`. {added}",
                    count(missing, "object")
                ),
            }
        }
        ChangeKind::Config if change.key.as_deref() == Some(UNREADABLE.as_bytes()) => {
            format!(
                "Config in {} that cannot be read was {edit}: it is malformed, too large or no regular file",
                text(&change.file)
            )
        }
        ChangeKind::Config => format!(
            "Config {} was {edit} in {}: {}",
            text(&change.key),
            text(&change.file),
            reason(&text(&change.key))
        ),
        ChangeKind::Hook if change.edit == Some(Edit::Removed) => {
            format!("Hook {name} was removed: its checks no longer run")
        }
        ChangeKind::Hook => format!("Hook {name} was {edit}: git will run it"),
        ChangeKind::Other if could_run_code(change) => {
            format!("{path} was {edit}: it can lead git to run a program")
        }
        ChangeKind::Other => format!("{path} was {edit}, which is not known to be harmless"),
        ChangeKind::Unknown => "A change of a kind that this gitkeel does not know".into(),
    };
    if change.repository.is_empty() {
        format!("{sentence}.")
    } else {
        format!("In {}: {sentence}.", change.repository)
    }
}

fn describe_ref(name: &Text, change: &AuditChange) -> String {
    let known = REF_KINDS
        .iter()
        .find_map(|(prefix, kind)| Some((*kind, name.strip_prefix(prefix.as_bytes())?.into())));
    let (kind, name) = known.unwrap_or(("Ref", name.clone()));
    let from = short(change.from.as_ref());
    let to = short(change.to.as_ref());
    let commits = change
        .commits
        .map(|commits| format!(", with {}", count(commits as u64, "new commit")))
        .unwrap_or_default();
    match change.movement {
        Some(RefMove::Created) => format!("{kind} {name} was created at {to}"),
        Some(RefMove::Deleted) => format!("{kind} {name} was deleted; it was at {from}"),
        Some(RefMove::FastForward) => {
            format!("{kind} {name} was fast-forwarded from {from} to {to}{commits}")
        }
        Some(RefMove::Rewritten) => format!("{kind} {name} was rewritten from {from} to {to}{commits}"),
        _ => format!(
            "{kind} {name} moved from {from} to {to} in an unknown way: its history is too long or cannot be read"
        ),
    }
}

fn short(value: Option<&Text>) -> String {
    match value.filter(|value| !value.is_empty()) {
        Some(id) if is_object_id(id) => id[..7].to_str_lossy().into(),
        Some(name) => Text::from(name.strip_prefix(b"refs/heads/").unwrap_or(name)).to_string(),
        None => "nothing".into(),
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn some_of(paths: &[RepoPathBuf]) -> String {
    let named = paths.iter().take(PATHS_NAMED).map(RepoPathBuf::to_string).collect::<Vec<_>>().join(", ");
    if paths.len() > PATHS_NAMED { format!("{named} and {} more", paths.len() - PATHS_NAMED) } else { named }
}

fn reason(key: &[u8]) -> &'static str {
    let key = key.to_ascii_lowercase();
    let section = key.split_str(".").next();
    let variable = key.rsplit_str(".").next();
    let matches = |(known, last): &(&str, &str)| {
        section == Some(known.as_bytes()) && (last.is_empty() || variable == Some(last.as_bytes()))
    };
    let known = REASONS.iter().find(|(_, keys)| keys.iter().any(matches));
    known.map_or("it changes how git behaves, and may run a program", |(reason, _)| reason)
}

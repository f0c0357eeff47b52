//! Prints a status as `git status --porcelain=v1` does, or as `git status --short`.

use bstr::ByteSlice;
use serde::Deserialize;

use super::types::{Kind, StatusCode, SubmoduleState};
use crate::error::{Error, Result};
use crate::git::{Upstream, quote};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

/// Only whether there is a commit is printed, so the caller's need not be an id.
#[derive(Deserialize)]
struct PrintedHead {
    branch: Option<Text>,
    commit: Option<Text>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormatRequest {
    status: PrintableStatus,
    z: Option<bool>,
    branch: Option<bool>,
    quote_path: Option<bool>,
    /// For the short format: the directory that paths are shown from, empty for the root. Only the CLI sets it.
    #[serde(rename = "gitkeel:shortFrom")]
    short_from: Option<RepoPathBuf>,
}

/// The fields of a caller's status that porcelain v1 prints.
#[derive(Deserialize)]
struct PrintableStatus {
    head: PrintedHead,
    upstream: Option<Upstream>,
    entries: Vec<PrintableEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PrintableEntry {
    kind: Kind,
    path: RepoPathBuf,
    index: Option<StatusCode>,
    worktree: Option<StatusCode>,
    original_path: Option<RepoPathBuf>,
    submodule: Option<SubmoduleState>,
}

pub fn format_v1(request: FormatRequest) -> Result<Vec<u8>> {
    let PrintableStatus { head, upstream, mut entries } = request.status;
    let z = request.z.unwrap_or(false);
    let end = if z { b'\0' } else { b'\n' };
    let from = request.short_from.as_deref().unwrap_or(RepoPath::ROOT);
    let quoted = |path| quote(&relative(path, from), request.quote_path.unwrap_or(true));

    let mut out = Vec::new();
    if request.branch.unwrap_or(false) {
        out.extend(branch_line(&head, upstream.as_ref()));
        out.push(end);
    }
    // Porcelain v2 lists conflicts after the other changes, but v1 sorts them in by path.
    let tracked =
        entries.iter().take_while(|line| !matches!(line.kind, Kind::Untracked | Kind::Ignored)).count();
    entries[..tracked].sort_by(|left, right| left.path.cmp(&right.path));
    for line in &entries {
        let [index, worktree] = columns(line)?;
        out.extend([
            index,
            request.short_from.as_ref().and_then(|_| submodule_letter(line)).unwrap_or(worktree),
        ]);
        out.push(b' ');
        match (&line.original_path, z) {
            (Some(original), true) => out.extend([line.path.as_bytes(), original].join(&0)),
            (Some(original), false) => out.extend([quoted(original), quoted(&line.path)].join(&b" -> "[..])),
            (None, true) => out.extend(line.path.as_bytes()),
            (None, false) => out.extend(quoted(&line.path)),
        }
        out.push(end);
    }
    Ok(out)
}

fn columns(line: &PrintableEntry) -> Result<[u8; 2]> {
    match (line.kind, line.index.zip(line.worktree)) {
        (Kind::Untracked, _) => Ok(*b"??"),
        (Kind::Ignored, _) => Ok(*b"!!"),
        (_, Some((index, worktree))) => {
            Ok([index, worktree].map(|code| if code == StatusCode::Unchanged { b' ' } else { code as u8 }))
        }
        (_, None) => {
            Err(Error::invalid(format!("Invalid `status`: {} lacks `index` or `worktree`.", line.path)))
        }
    }
}

/// The short format prints "m" for a submodule with changed files and "?" for one with untracked files.
fn submodule_letter(line: &PrintableEntry) -> Option<u8> {
    let flags = line.submodule.filter(|flags| line.kind != Kind::Unmerged && !flags.commit_changed)?;
    (flags.modified.then_some(b'm')).or(flags.untracked.then_some(b'?'))
}

/// `path` as seen from the directory `from`.
fn relative(path: &RepoPath, from: &RepoPath) -> Vec<u8> {
    let from = from.as_prefix();
    let slashes = from.find_iter("/").map(|slash| slash + 1);
    let shared = slashes.take_while(|end| path.starts_with(&from[..*end])).last().unwrap_or(0);
    let relative = [&b"../".repeat(from[shared..].find_iter("/").count()), &path[shared..]].concat();
    if relative.is_empty() { b"./".to_vec() } else { relative }
}

fn branch_line(head: &PrintedHead, upstream: Option<&Upstream>) -> Vec<u8> {
    let Some(branch) = &head.branch else { return b"## HEAD (no branch)".to_vec() };
    let unborn: &[u8] = if head.commit.is_none() { b"No commits yet on " } else { b"" };
    let mut line = [b"## ", unborn, branch].concat();
    if let Some(upstream) = upstream {
        let distance = match upstream.ahead.zip(upstream.behind) {
            None => " [gone]".into(),
            Some((0, 0)) => String::new(),
            Some((ahead, 0)) => format!(" [ahead {ahead}]"),
            Some((0, behind)) => format!(" [behind {behind}]"),
            Some((ahead, behind)) => format!(" [ahead {ahead}, behind {behind}]"),
        };
        line.extend([b"...", &*upstream.name, distance.as_bytes()].concat());
    }
    line
}

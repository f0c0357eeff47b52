//! Parses `git status --porcelain=v2 -z`. Only the fields that the result keeps are copied.

use std::str::FromStr;

use bstr::ByteSlice;
use serde::Deserialize;

use super::types::{Details, Entry, Kind, RenameSource, Status, StatusCode, SubmoduleState, TrackedState};
use crate::error::{Code, Error, Result};
use crate::git::{ContentId, Mode, Upstream};
use crate::text::Text;

#[derive(Clone, Copy, Default, Deserialize)]
pub struct ParseOptions {
    pub details: Option<bool>,
}

pub fn parse(output: &[u8], options: ParseOptions) -> Result<Status> {
    let mut status = Status::default();
    let mut rest = output;
    while !rest.is_empty() {
        let start = rest;
        if record(&mut rest, &mut status, options.details.unwrap_or(false)).is_none() {
            return Err(malformed(start, output.len() - start.len()));
        }
    }
    Ok(status)
}

fn malformed(rest: &[u8], offset: usize) -> Error {
    let start = Text::from(&rest[..rest.find_byte(0).unwrap_or(rest.len()).min(160)]);
    let message = format!(
        "The status record at byte {offset} is cut short or malformed: {start}. \
         Pass the whole output of `git status --porcelain=v2 -z`."
    );
    Error::new(Code::MalformedStatus, message)
}

/// Takes the bytes before the next `end`, and steps past it.
fn take_until<'a>(rest: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    let (taken, after) = rest.split_at(rest.find_byte(end)?);
    *rest = &after[1..];
    Some(taken)
}

fn record(rest: &mut &[u8], status: &mut Status, details: bool) -> Option<()> {
    let [letter, b' ', ref fields @ ..] = *take_until(rest, 0)? else { return None };
    let entry = match letter {
        b'#' => return header(fields, status),
        b'?' => Entry::new(Kind::Untracked, nonempty(fields)?, None),
        b'!' => Entry::new(Kind::Ignored, nonempty(fields)?, None),
        b'1' | b'2' | b'u' => tracked(letter, fields, rest, details)?,
        _ => return None,
    };
    status.entries.push(entry);
    Some(())
}

fn header(mut fields: &[u8], status: &mut Status) -> Option<()> {
    let name = take_until(&mut fields, b' ').unwrap_or_else(|| std::mem::take(&mut fields));
    match (name, fields) {
        (b"branch.oid", b"(initial)") | (b"branch.head", b"(detached)") => {}
        (b"branch.oid", id) => status.head.commit = Some(ContentId::parse(id)?.0),
        (b"branch.head", name) => status.head.branch = Some(nonempty(name)?),
        (b"branch.upstream", name) => {
            status.upstream = Some(Upstream { name: nonempty(name)?, ahead: None, behind: None });
        }
        (b"branch.ab", counts) => {
            let upstream = status.upstream.as_mut()?;
            // With --no-ahead-behind git says only that the two differ.
            if counts != b"+? -?" {
                let (ahead, behind) = counts.strip_prefix(b"+")?.split_once_str(" -")?;
                (upstream.ahead, upstream.behind) = (Some(number(ahead)?), Some(number(behind)?));
            }
        }
        _ => {}
    }
    Some(())
}

fn tracked(letter: u8, mut fields: &[u8], rest: &mut &[u8], details: bool) -> Option<Entry> {
    let [index, worktree] = *take_until(&mut fields, b' ')? else { return None };
    let submodule = submodule(take_until(&mut fields, b' ')?)?;
    let (mode_count, object_count) = if letter == b'u' { (4, 3) } else { (3, 2) };
    let modes = checked_fields(&mut fields, mode_count, parse_mode, details)?;
    let objects = checked_fields(&mut fields, object_count, ContentId::parse, details)?;

    let (kind, origin) = match letter {
        b'1' => (Kind::Changed, None),
        b'u' => (Kind::Unmerged, None),
        _ => {
            let (kind, score) = match take_until(&mut fields, b' ')? {
                [b'R', score @ ..] => (Kind::Renamed, score),
                [b'C', score @ ..] => (Kind::Copied, score),
                _ => return None,
            };
            let score = number(score).filter(|score| *score <= 100)?;
            (kind, Some(RenameSource { original_path: nonempty(take_until(rest, 0)?)?, score }))
        }
    };
    let tracked = TrackedState {
        index: StatusCode::from_letter(index)?,
        worktree: StatusCode::from_letter(worktree)?,
        submodule: submodule.1.then_some(submodule.0),
        origin,
        details: details.then_some(Details { modes, objects }),
    };
    Some(Entry::new(kind, nonempty(fields)?, Some(Box::new(tracked))))
}

/// The flags, and whether the entry is a submodule at all.
fn submodule(field: &[u8]) -> Option<(SubmoduleState, bool)> {
    match *field {
        [b'N', b'.', b'.', b'.'] => Some((SubmoduleState::default(), false)),
        [b'S', commit @ (b'C' | b'.'), modified @ (b'M' | b'.'), untracked @ (b'U' | b'.')] => {
            let [commit_changed, modified, untracked] =
                [commit, modified, untracked].map(|flag| flag != b'.');
            Some((SubmoduleState { commit_changed, modified, untracked }, true))
        }
        _ => None,
    }
}

/// Checks and consumes `count` fields. Without `keep` it returns none of them, and so allocates nothing.
fn checked_fields<T>(
    fields: &mut &[u8],
    count: usize,
    parse: fn(&[u8]) -> Option<T>,
    keep: bool,
) -> Option<Vec<T>> {
    let mut kept = Vec::new();
    for _ in 0..count {
        let field = parse(take_until(fields, b' ')?)?;
        if keep {
            kept.push(field);
        }
    }
    Some(kept)
}

fn parse_mode(field: &[u8]) -> Option<Mode> {
    Mode::parse(field).filter(|_| field.len() == 6 && field[0] != b'+')
}

fn nonempty<'a, T: From<&'a [u8]>>(field: &'a [u8]) -> Option<T> {
    (!field.is_empty()).then(|| field.into())
}

fn number<T: FromStr>(digits: &[u8]) -> Option<T> {
    digits.first().filter(|first| first.is_ascii_digit())?;
    digits.to_str().ok()?.parse().ok()
}

#[cfg(test)]
#[path = "parse_tests.rs"]
mod tests;

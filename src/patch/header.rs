//! Reads the lines that name a file and its modes, before the file's hunks. Pure.

use bstr::ByteSlice;

use super::file_patch::HeaderSide;
use crate::git::Mode;
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

const NO_FILE: &[u8] = b"/dev/null";
const MALFORMED_NAME: &str = "the file's name is malformed";

/// Why a line is refused.
pub type Problem = &'static str;

#[derive(Default)]
pub struct HeaderParser {
    /// In this array and the next two, the old side comes first.
    sides: [HeaderSide; 2],
    is_absent: [bool; 2],
    /// The names on the `---` and `+++` lines, with their prefixes such as `a/`.
    marked_names: [Option<Text>; 2],
    /// Whether that line is dated at the epoch, which is how `diff -N` marks a missing file.
    is_at_epoch: [bool; 2],
    is_git: bool,
    is_move: bool,
    pub is_copy: bool,
}

pub struct NamedSides {
    pub sides: [Option<HeaderSide>; 2],
    /// The folders, such as `a` and `b`, that the names began with.
    pub prefixes: Vec<Text>,
    pub may_have_prefix: bool,
}

impl HeaderParser {
    /// `names` is the rest of the `diff --git` line. If the two differ, later header lines give them again.
    pub fn of_git(names: &[u8]) -> Self {
        let mut header = Self { is_git: true, ..Self::default() };
        if let Some(path) = common_name(names) {
            header.sides.iter_mut().for_each(|side| side.path = path.clone());
        }
        header
    }

    /// Reads one line, and returns whether it belongs to the header.
    pub fn read(&mut self, line: &[u8]) -> Result<bool, Problem> {
        let after = |start: &str| line.strip_prefix(start.as_bytes());
        for (side, [marker, mode, absence, rename, copy]) in [
            ["--- ", "old mode ", "new file mode ", "rename from ", "copy from "],
            ["+++ ", "new mode ", "deleted file mode ", "rename to ", "copy to "],
        ]
        .into_iter()
        .enumerate()
        {
            if let Some(name) = after(marker).filter(|_| self.marked_names[side].is_none()) {
                let (name, date) = split_off_date(name);
                self.is_at_epoch[side] = !self.is_git && is_epoch(date);
                let name = unquote(name).ok_or(MALFORMED_NAME)?;
                self.is_absent[side] |= *name == *NO_FILE;
                self.marked_names[side] = Some(name);
            } else if let Some(mode) = after(mode) {
                self.sides[side].mode = Some(parse_mode(mode)?);
            } else if let Some(mode) = after(absence) {
                self.is_absent[side] = true;
                self.sides[1 - side].mode = Some(parse_mode(mode)?);
            } else if let Some(name) = after(rename).or(after(copy)) {
                self.sides[side].path = unquote(name).ok_or(MALFORMED_NAME)?[..].into();
                self.is_move = true;
                self.is_copy = after(copy).is_some();
            } else {
                continue;
            }
            return Ok(true);
        }
        match after("index ") {
            Some(rest) => self.read_ids(rest).map(|()| true),
            None => Ok(after("similarity index ").or(after("dissimilarity index ")).is_some()),
        }
    }

    fn read_ids(&mut self, rest: &[u8]) -> Result<(), Problem> {
        let mut fields = rest.fields();
        let ids = fields.next().and_then(|ids| ids.split_once_str("..")).ok_or("the ids are malformed")?;
        let mode = fields.next().map(parse_mode).transpose()?;
        for (side, id) in self.sides.iter_mut().zip(<[_; 2]>::from(ids)) {
            // A short, non-hex or all-zero id is ignored, not refused, since hand-written patches have made-up ids.
            let is_id = id.len() >= 7 && id.iter().all(u8::is_ascii_hexdigit);
            side.id = (is_id && id.iter().any(|digit| *digit != b'0')).then(|| id.into());
            side.mode = side.mode.or(mode);
        }
        Ok(())
    }

    /// Whether the header alone changes anything.
    pub fn has_effect(&self) -> bool {
        self.is_move || self.is_absent.contains(&true) || self.sides[0].mode != self.sides[1].mode
    }

    /// `is_empty` says on which sides the hunks have no line.
    pub fn into_sides(mut self, is_empty: [bool; 2]) -> Result<NamedSides, Problem> {
        for (side, is_empty) in is_empty.into_iter().enumerate() {
            self.is_absent[side] |= self.is_at_epoch[side] && is_empty;
        }
        let mut prefixes = Vec::new();
        if !self.is_move {
            let path = self.path_of_both()?;
            let marked = self.marked_names.iter().flatten();
            prefixes.extend(
                marked.filter_map(|name| name.strip_suffix(&path[..])?.strip_suffix(b"/")).map(Text::from),
            );
            let path = RepoPathBuf::from(path.strip_prefix(b"./").unwrap_or(&path).replace("//", "/"));
            self.sides.iter_mut().for_each(|side| side.path = path.clone());
        }
        let [before, after] = &self.sides;
        if self.is_absent == [true, true] || before.path.is_empty() || after.path.is_empty() {
            return Err("the header names no file");
        }
        if self.is_move && self.is_absent.contains(&true) {
            return Err("a file that is renamed or copied cannot also be new or deleted");
        }
        if before.mode.zip(after.mode).is_some_and(|(before, after)| !before.has_type_of(after)) {
            return Err("a file changes its type by a deletion and an addition, not by its mode");
        }
        if !self.sides.iter().all(is_allowed) {
            return Err("the path leads out of the work tree or into .git, or git would not track it");
        }
        let mut is_absent = self.is_absent.into_iter();
        let is_whole = |name: &Text| name[..] == self.sides[0].path[..];
        let may_have_prefix = !self.is_git && self.marked_names.iter().flatten().any(is_whole);
        let sides = self.sides.map(|side| (is_absent.next() == Some(false)).then_some(side));
        Ok(NamedSides { sides, prefixes, may_have_prefix })
    }

    fn path_of_both(&self) -> Result<RepoPathBuf, Problem> {
        let path = &self.sides[0].path;
        let mut marked = self.marked_names.iter().flatten().filter(|name| ***name != *NO_FILE);
        if self.is_git && !path.is_empty() {
            let agrees = marked.all(|name| name[..] == path[..] || without_prefix(name) == Some(path));
            return if agrees { Ok(path.clone()) } else { Err("the header names two different files") };
        }
        let first = marked.next().ok_or("the header names no file")?;
        let last = marked.next().unwrap_or(first);
        // As in git, the shorter name counts if the other only adds to it, as in `f` and `f.new`.
        let adds_to = |longer: &[u8], shorter: &[u8]| {
            !self.is_git && longer.len() > shorter.len() && longer.starts_with(shorter)
        };
        match (without_prefix(first), without_prefix(last)) {
            _ if adds_to(last, first) => return Ok(first[..].into()),
            (Some(shorter), Some(longer)) if adds_to(longer, shorter) && first.starts_with(b"a/") => {
                return Ok(shorter.into());
            }
            _ => {}
        }
        let has_prefix = match first.split_once_str("/") {
            _ if first != last => without_prefix(first) == without_prefix(last),
            prefix => matches!(prefix, Some((b"a" | b"b", _))) && self.is_absent.contains(&true),
        };
        match without_prefix(last).filter(|_| has_prefix || last.starts_with(b"b/") && first != last) {
            Some(_) if self.is_git && !has_prefix => Err("the header names two different files"),
            stripped => Ok(stripped.unwrap_or(last).into()),
        }
    }
}

/// A date follows a tab. As in git, one that follows spaces is no part of the name, and says nothing.
fn split_off_date(line: &[u8]) -> (&[u8], &[u8]) {
    const SHAPE: &[u8] = b" 0000-00-00 00:00:00";
    let is_alike = |(byte, shape): (&u8, &u8)| byte == shape || (*shape == b'0' && byte.is_ascii_digit());
    let is_date = |at: &usize| {
        line[*at..].iter().zip(SHAPE).all(is_alike)
            && line[at + SHAPE.len()..].iter().all(|byte| b"0123456789.+-: ".contains(byte))
    };
    let spaced = || (0..=line.len().checked_sub(SHAPE.len())?).rev().take(64).find(is_date);
    line.split_once_str("\t")
        .or_else(|| spaced().map(|at| (line[..at].trim_ascii_end(), &b""[..])))
        .unwrap_or((line, b""))
}

fn is_epoch(date: &[u8]) -> bool {
    let parse =
        |format| jiff::fmt::strtime::parse(format, date.trim_ascii()).and_then(|parts| parts.to_timestamp());
    ["%F %T%.f %z", "%F %T%.f %:z"]
        .into_iter()
        .any(|format| parse(format).is_ok_and(|time| time == jiff::Timestamp::UNIX_EPOCH))
}

fn without_prefix(name: &[u8]) -> Option<&[u8]> {
    name.split_once_str("/").filter(|(prefix, _)| !prefix.is_empty()).map(|(_, path)| path)
}

/// The one path in `a/PATH b/PATH`, where the path may hold spaces.
fn common_name(names: &[u8]) -> Option<RepoPathBuf> {
    let split_at = |space: usize| {
        let first = unquote(&names[..space])?;
        let second = unquote(names[space..].strip_prefix(b" ")?)?;
        if first == second {
            return Some(first[..].into());
        }
        without_prefix(&first).filter(|path| without_prefix(&second) == Some(path)).map(RepoPathBuf::from)
    };
    // The prefixes are nearly always equally long, so the space between the names is at the middle or near it.
    let middle = names.len() / 2;
    (middle.saturating_sub(64)..names.len().min(middle + 64))
        .filter(|at| names[*at] == b' ')
        .find_map(split_at)
}

fn unquote(name: &[u8]) -> Option<Text> {
    let (unquoted, length) = gix_quote::ansi_c::undo(name.into()).ok()?;
    (length == name.len() && !unquoted.contains(&0)).then(|| unquoted.as_bytes().into())
}

fn parse_mode(octal: &[u8]) -> Result<Mode, Problem> {
    match Mode::parse(octal.trim()) {
        Some(mode) if mode.has_type_of(Mode::FILE) => Ok(Mode::of_file(mode.0)),
        Some(mode @ (Mode::SYMLINK | Mode::GITLINK)) => Ok(mode),
        _ => Err("the mode is not that of a file, a symlink or a submodule"),
    }
}

/// Git refuses Windows's spellings of `.git` on every system, and a `.gitmodules` that is a symlink.
fn is_allowed(side: &HeaderSide) -> bool {
    use gix_validate::path::component::{Mode as Kind, Options};
    let options = Options { protect_windows: false, protect_hfs: false, protect_ntfs: true };
    let kind = (side.mode == Some(Mode::SYMLINK)).then_some(Kind::Symlink);
    let names = side.path.split(|byte| matches!(byte, b'/' | b'\\'));
    let mut names = names.filter(|name| !matches!(*name, b"" | b"." | b".."));
    side.path.is_safe()
        && names.all(|name| gix_validate::path::component(name.as_bstr(), kind, options).is_ok())
}

//! Parses attributes files, and finds what they say of a path. Pure.
//!
//! If a file has a line that git would warn about, the paths that the file applies to are left to git.

use std::borrow::Cow;
use std::sync::Arc;

use bstr::{BStr, ByteSlice};
use smallvec::SmallVec;

use crate::ignore::{Dialect, Glob, RulesFile};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

const MAX_LINE_BYTES: usize = 2048;
const BLANKS: &[u8] = b" \t\r";
const BUILT_IN: &[u8] = b"[attr]binary -diff -merge -text";
pub const CONVERTING: [&str; 6] = ["text", "crlf", "eol", "ident", "filter", "working-tree-encoding"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttributeValue {
    Set,
    Unset,
    Unspecified,
    Is(Text),
}

type Assignment = (Text, AttributeValue);

struct AttributeLine {
    glob: Glob,
    /// Whether the pattern has a "/", and so is matched against the whole path instead of the last name.
    anchored: bool,
    assignments: Vec<Assignment>,
}

#[derive(Default)]
pub struct AttributesFile {
    lines: Vec<AttributeLine>,
    macros: Vec<(Text, Vec<Assignment>)>,
    is_left_to_git: bool,
}

impl AttributesFile {
    pub fn left_to_git() -> Self {
        Self { is_left_to_git: true, ..Self::default() }
    }

    pub fn parse(content: &[u8], dialect: Dialect) -> Self {
        let mut file = Self::default();
        let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
        content.lines().try_for_each(|line| file.add(line, dialect)).map_or_else(Self::left_to_git, |()| file)
    }

    fn add(&mut self, line: &[u8], dialect: Dialect) -> Option<()> {
        (!line.contains(&0)).then_some(())?;
        let Some(start) = line.find_not_byteset(BLANKS).filter(|start| line[*start] != b'#') else {
            return Some(());
        };
        let (pattern, rest) = split_pattern(&line[start..])?;
        (line.len() < MAX_LINE_BYTES && *pattern.first()? != b'!' && !pattern.contains(&0)).then_some(())?;
        let words = rest.split(|byte| BLANKS.contains(byte)).filter(|word| !word.is_empty());
        let assignments = words.map(assignment).collect::<Option<_>>()?;
        if let Some(name) = pattern.strip_prefix(b"[attr]") {
            self.macros.push((valid_name(name)?, assignments));
        } else if !pattern.ends_with(b"/")
            && let Some(glob) = Glob::new(pattern.strip_prefix(b"/").unwrap_or(&pattern), dialect)
        {
            self.lines.push(AttributeLine { glob, anchored: pattern.contains(&b'/'), assignments });
        }
        Some(())
    }

    fn only_names_diff_drivers(&self) -> bool {
        let is_harmless = |(name, value): &Assignment| match value {
            AttributeValue::Is(_) => !CONVERTING.iter().any(|converting| converting.as_bytes() == &**name),
            _ => false,
        };
        self.macros.is_empty() && self.lines.iter().flat_map(|line| &line.assignments).all(is_harmless)
    }
}

/// A line's pattern, unquoted, and what follows it.
fn split_pattern(line: &[u8]) -> Option<(Cow<'_, BStr>, &[u8])> {
    let end = line.find_byteset(BLANKS).filter(|_| !line.starts_with(b"\"")).unwrap_or(line.len());
    let (pattern, length) = gix_quote::ansi_c::undo(line[..end].into()).ok()?;
    Some((pattern, &line[length..]))
}

fn valid_name(name: &[u8]) -> Option<Text> {
    let is_valid = name.first().is_some_and(|first| *first != b'-')
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte))
        && !name.starts_with(b"builtin_");
    is_valid.then(|| name.into())
}

fn assignment(word: &[u8]) -> Option<Assignment> {
    let (name, value) = match (word, word.split_once_str("=")) {
        ([b'-', name @ ..], _) => (name, AttributeValue::Unset),
        ([b'!', name @ ..], _) => (name, AttributeValue::Unspecified),
        (_, Some((name, value))) => (name, AttributeValue::Is(value.into())),
        (name, None) => (name, AttributeValue::Set),
    };
    Some((valid_name(name)?, value))
}

/// The files that apply to the whole work tree.
pub struct SharedAttributes {
    /// `info/attributes`, which outranks every other.
    strongest: AttributesFile,
    /// The user's, the system's and git's own, the stronger first.
    weakest: Vec<AttributesFile>,
}

impl SharedAttributes {
    /// `own` holds `info/attributes` and the user's file. `system` holds the places where the system's file may be.
    /// Which of those git reads is not known, so each must be harmless or everything is left to git.
    pub fn parse(
        own: Vec<RulesFile<Vec<u8>>>,
        system: Vec<RulesFile<Vec<u8>>>,
        from_tree: bool,
        dialect: Dialect,
    ) -> Self {
        let parse = |file| match file {
            RulesFile::Absent => AttributesFile::default(),
            RulesFile::Unusable => AttributesFile::left_to_git(),
            RulesFile::Read(content) => AttributesFile::parse(Vec::as_slice(&content), dialect),
        };
        let mut own = own.into_iter().map(parse);
        let strongest = own.next().filter(|_| !from_tree).unwrap_or_else(AttributesFile::left_to_git);
        let harmless = |file: AttributesFile| {
            if file.only_names_diff_drivers() { file } else { AttributesFile::left_to_git() }
        };
        let system = system.into_iter().map(parse).map(harmless);
        Self {
            strongest,
            weakest: own.chain(system).chain([AttributesFile::parse(BUILT_IN, dialect)]).collect(),
        }
    }

    /// `in_tree` has the file, if any, of each directory that holds `path`, from the root down.
    ///
    /// `None` if only git can tell.
    pub fn of<'a>(
        &'a self,
        path: &RepoPath,
        in_tree: &'a [(RepoPathBuf, Option<Arc<AttributesFile>>)],
    ) -> Option<Attributes<'a>> {
        let in_tree = in_tree.iter().rev().filter_map(|(directory, file)| {
            Some((if directory.is_empty() { 0 } else { directory.len() + 1 }, file.as_deref()?))
        });
        let files = [(0, &self.strongest)]
            .into_iter()
            .chain(in_tree)
            .chain(self.weakest.iter().map(|file| (0, file)));
        // Only the top level may define macros.
        if files.clone().any(|(base, file)| file.is_left_to_git || (base > 0 && !file.macros.is_empty())) {
            return None;
        }
        let expansion = |name: &Text| {
            let mut macros = files.clone().flat_map(|(_, file)| file.macros.iter().rev());
            macros.find(|(known, _)| known == name).map(|(_, assignments)| assignments)
        };
        let name = path.name();
        let mut found = Attributes(SmallVec::new());
        // Assignments are popped strongest first, so the first value found for a name is final.
        let mut pending = SmallVec::<[&Assignment; 8]>::new();
        for (base, file) in files.clone() {
            let matches =
                |line: &&AttributeLine| line.glob.matches(if line.anchored { &path[base..] } else { name });
            for line in file.lines.iter().rev().filter(matches) {
                pending.extend(&line.assignments);
                while let Some(assignment @ (name, value)) = pending.pop() {
                    if found.0.iter().all(|(known, _)| known != name) {
                        found.0.push(assignment);
                        pending.extend(
                            (*value == AttributeValue::Set)
                                .then(|| expansion(name))
                                .flatten()
                                .into_iter()
                                .flatten(),
                        );
                    }
                }
            }
        }
        Some(found)
    }
}

#[derive(Hash)]
pub struct Attributes<'a>(SmallVec<[&'a Assignment; 8]>);

impl Attributes<'_> {
    pub fn get(&self, name: &str) -> &AttributeValue {
        self.0
            .iter()
            .find(|(known, _)| **known == *name.as_bytes())
            .map_or(&AttributeValue::Unspecified, |(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `text` for `d/a.c`, under the repository's file, the top one and that of `d`.
    fn text_under([info, top, inner]: [&str; 3]) -> Option<AttributeValue> {
        let dialect = Dialect::default();
        let shared = SharedAttributes::parse(vec![RulesFile::Read(info.into())], Vec::new(), false, dialect);
        let file = |content: &str| Some(Arc::new(AttributesFile::parse(content.as_bytes(), dialect)));
        let in_tree = [("".into(), file(top)), ("d".into(), file(inner))];
        shared.of(RepoPath::new(b"d/a.c"), &in_tree).map(|attributes| attributes.get("text").clone())
    }

    #[test]
    fn the_strongest_assignment_decides() {
        for (files, expected) in [
            (["", "", ""], AttributeValue::Unspecified),
            (["", "\u{feff}* text=auto\r\n# \"a comment", ""], AttributeValue::Is("auto".into())),
            (["", "* text\n*.c -text", ""], AttributeValue::Unset),
            (["", "* text", "/a.c !text"], AttributeValue::Unspecified),
            (["", "/a.c text\nd/ text", ""], AttributeValue::Unspecified),
            (["", "", " \"\\141.c\" text\n\"a.c -text\""], AttributeValue::Set),
            (["* -text", "", "* text"], AttributeValue::Unset),
            (["", "* text", "*.c binary"], AttributeValue::Unset),
            (["", "", "*.c binary text"], AttributeValue::Set),
            (["", "* binary", "*.c -binary"], AttributeValue::Unspecified),
            (["", "[attr]source text source", "*.c source"], AttributeValue::Set),
        ] {
            assert_eq!(text_under(files), Some(expected), "{files:?}");
        }
    }

    #[test]
    fn a_line_that_is_not_understood_leaves_the_path_to_git() {
        for line in ["\"a.c text", "\"\" text", "!a.c text", "* te/xt", "[attr]inner text", "*\0 text"] {
            assert_eq!(text_under(["", "", line]), None, "{line}");
        }
    }
}

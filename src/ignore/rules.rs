//! The rules of one ignore file.

use bstr::ByteSlice;

use super::glob::{Dialect, Glob};
use crate::path;
use crate::text::Text;

pub struct Rule {
    /// As written, less trailing spaces.
    pub pattern: Text,
    pub line: usize,
    pub negated: bool,
    directories_only: bool,
    /// With a "/" it is matched against the whole path, and without one against the last name.
    anchored: bool,
    glob: Glob,
}

#[derive(Default)]
pub struct RuleList {
    pub source: Text,
    rules: Vec<Rule>,
}

/// A rule that matched, with its list.
#[derive(Clone, Copy)]
pub struct Hit<'a> {
    pub list: &'a RuleList,
    pub rule: &'a Rule,
}

impl Hit<'_> {
    pub fn ignores(&self) -> bool {
        !self.rule.negated
    }
}

impl RuleList {
    pub fn parse(source: Text, content: &[u8], dialect: Dialect) -> Self {
        let lines = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).split_str("\n");
        Self {
            source,
            rules: lines.zip(1..).filter_map(|(text, line)| Rule::parse(text, line, dialect)).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The last rule that matches `path` itself, which is relative to the list's directory.
    pub fn last_match(&self, path: &[u8], is_directory: &impl Fn() -> bool) -> Option<Hit<'_>> {
        let name = path::split(path).1;
        let matches = |rule: &&Rule| {
            rule.glob.matches(if rule.anchored { path } else { name })
                && (!rule.directories_only || is_directory())
        };
        self.rules.iter().rfind(matches).map(|rule| Hit { list: self, rule })
    }
}

impl Rule {
    fn parse(text: &[u8], line: usize, dialect: Dialect) -> Option<Self> {
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        // To git a line is a C string, which is all that it makes of a file saved as UTF-16.
        let pattern = trim_unescaped_spaces(&text[..text.find_byte(0).unwrap_or(text.len())]);
        let (negated, rest) = match pattern {
            [] | [b'#', ..] => return None,
            [b'!', rest @ ..] => (true, rest),
            _ => (false, pattern),
        };
        let glob = rest.strip_suffix(b"/").unwrap_or(rest);
        Some(Self {
            pattern: pattern.into(),
            line,
            negated,
            directories_only: glob.len() < rest.len(),
            anchored: glob.contains(&b'/'),
            glob: Glob::new(glob.strip_prefix(b"/").unwrap_or(glob), dialect)?,
        })
    }
}

fn trim_unescaped_spaces(text: &[u8]) -> &[u8] {
    let end = text.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1);
    let backslashes = text[..end].iter().rev().take_while(|byte| **byte == b'\\').count();
    &text[..text.len().min(end + backslashes % 2)]
}

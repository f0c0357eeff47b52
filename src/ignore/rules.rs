//! The rules of one ignore file.

use bstr::ByteSlice;

use super::glob::{BUCKETS, Dialect, Glob, bucket};
use crate::repo_path::RepoPath;
use crate::text::Text;

pub struct Rule {
    /// The line as written, without trailing spaces.
    pub pattern: Text,
    pub line: usize,
    pub negated: bool,
    directories_only: bool,
    /// Whether the pattern has a "/", and so is matched against the whole path instead of the last name.
    anchored: bool,
    glob: Glob,
}

#[derive(Default)]
pub struct RuleList {
    pub source: Text,
    rules: Vec<Rule>,
    prefilters: Vec<Prefilter>,
}

/// Bit masks over 64 rules that say which can match a text, given its first and last byte. Most globs then never run.
#[derive(Default)]
struct Prefilter {
    by_first: [u64; BUCKETS],
    by_last: [u64; BUCKETS],
    anchored: u64,
}

impl Prefilter {
    fn new(rules: &[Rule]) -> Self {
        let mut prefilter = Self::default();
        for (bit, rule) in rules.iter().enumerate() {
            prefilter.anchored |= u64::from(rule.anchored) << bit;
            for (table, buckets) in
                [&mut prefilter.by_first, &mut prefilter.by_last].into_iter().zip(rule.glob.end_buckets())
            {
                for (bucket, rules) in table.iter_mut().enumerate() {
                    *rules |= u64::from(buckets >> bucket & 1) << bit;
                }
            }
        }
        prefilter
    }
}

/// A rule that matched, with its list.
#[derive(Clone, Copy)]
pub struct RuleMatch<'a> {
    pub list: &'a RuleList,
    pub rule: &'a Rule,
}

impl RuleMatch<'_> {
    pub fn ignores(&self) -> bool {
        !self.rule.negated
    }
}

impl RuleList {
    pub fn parse(source: Text, content: &[u8], dialect: Dialect) -> Self {
        let lines = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content).split_str("\n");
        let rules: Vec<_> =
            lines.zip(1..).filter_map(|(text, line)| Rule::parse(text, line, dialect)).collect();
        Self { source, prefilters: rules.chunks(64).map(Prefilter::new).collect(), rules }
    }

    pub fn patterns(&self) -> Vec<Text> {
        self.rules.iter().map(|rule| rule.pattern.clone()).collect()
    }

    /// The inverse of `patterns`. The added blank line and CRs keep the parser from stripping a pattern's own BOM or
    /// CR.
    pub fn of_patterns(patterns: &[Text], dialect: Dialect) -> Self {
        let content = [b"\n", &*patterns.join(&b"\r\n"[..]), b"\r\n"].concat();
        Self::parse(Text::default(), &content, dialect)
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// The last rule that matches the path itself. Its first `base` bytes name this list's directory, and are skipped.
    pub fn last_match(&self, subject: &PathToMatch<'_>, base: usize) -> Option<RuleMatch<'_>> {
        let path = &subject.path[base..];
        let name = subject.name;
        for (chunk, prefilter) in self.prefilters.iter().enumerate().rev() {
            let starts = (prefilter.by_first[bucket(*path.first()?)] & prefilter.anchored)
                | (prefilter.by_first[bucket(*name.first()?)] & !prefilter.anchored);
            let mut candidates = starts & prefilter.by_last[bucket(*name.last()?)];
            while let Some(bit) = candidates.checked_ilog2() {
                let rule = &self.rules[chunk * 64 + bit as usize];
                if rule.glob.matches(if rule.anchored { path } else { name })
                    && (!rule.directories_only || (subject.is_directory)())
                {
                    return Some(RuleMatch { list: self, rule });
                }
                candidates ^= 1 << bit;
            }
        }
        None
    }
}

/// A path that rules are matched against.
pub struct PathToMatch<'a> {
    pub path: &'a RepoPath,
    pub name: &'a [u8],
    /// Asked only when a rule for directories would match, since it may have to look at the disk.
    pub is_directory: &'a dyn Fn() -> bool,
}

impl<'a> PathToMatch<'a> {
    pub fn new(path: &'a RepoPath, is_directory: &'a dyn Fn() -> bool) -> Self {
        Self { path, name: path.name(), is_directory }
    }
}

impl Rule {
    fn parse(text: &[u8], line: usize, dialect: Dialect) -> Option<Self> {
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        // Git ends a line at its first NUL, which matters for a file that was saved as UTF-16.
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

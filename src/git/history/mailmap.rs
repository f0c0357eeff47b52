//! Gives authors the names and addresses that the mailmap has for them. Blocks.

use std::path::Path;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::local::{History, is_space, split_at_byte};
use super::log_entry::{Author, LogEntry};
use crate::disk;
use crate::git::Config;
use crate::git::refs::IfCertain;
use crate::repo_path;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// Git reads a longer line of a file in pieces.
const MAX_LINE_BYTES: usize = 1022;

impl History<'_> {
    /// The text of `.mailmap`, `mailmap.blob` and `mailmap.file`, of which each outranks those before it.
    pub fn mailmap(&self, config: &Config) -> IfCertain<Vec<u8>> {
        let in_work_tree = self.repo.root.join(".mailmap");
        // Git does not follow a symlink here, since a commit could point it anywhere.
        let mut sources = vec![if in_work_tree.is_symlink() { Vec::new() } else { read(&in_work_tree)? }];
        if config.has("mailmap.blob") {
            let (revision, path) = split_at_byte(config.get("mailmap.blob")?, b':')?;
            repo_path::is_normal(path).then_some(())?;
            if let Some(entry) = self.objects.local.entry_at(self.tree_named(revision)?, path)? {
                sources.push(self.objects.local.blob(&entry.id)?);
            }
        }
        if config.has("mailmap.file") {
            sources.push(read(&self.repo.expand(config.get("mailmap.file")?, &self.repo.root)?)?);
        }
        let text = sources.join(&b'\n');
        (text.find_byte(0).is_none() && text.lines().all(|line| line.len() < MAX_LINE_BYTES)).then_some(text)
    }
}

fn read(file: &Path) -> IfCertain<Vec<u8>> {
    let text = disk::if_present(disk::read_start(file, MAX_FILE_BYTES)).ok()?.unwrap_or_default();
    ((text.len() as u64) < MAX_FILE_BYTES).then_some(text)
}

pub fn apply(mailmap: &[u8], entries: &mut [LogEntry]) {
    let rules: Vec<_> = mailmap.lines().filter_map(Rule::parse).collect();
    if rules.is_empty() {
        return;
    }
    let mut known = HashMap::default();
    for LogEntry { author, .. } in entries {
        *author = known.entry(author.clone()).or_insert_with(|| proper(author, &rules)).clone();
    }
}

/// One line. A part that it does not give is empty.
struct Rule<'a> {
    new_name: &'a [u8],
    new_email: &'a [u8],
    old_name: &'a [u8],
    old_email: &'a [u8],
}

impl<'a> Rule<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let person = |text: &'a [u8]| {
            let (name, rest) = split_at_byte(text, b'<')?;
            let (email, rest) = split_at_byte(rest, b'>')?;
            Some((name.trim_with(is_space), email, rest))
        };
        let (new_name, email, rest) =
            person(line).filter(|(_, email, _)| !email.is_empty() && line[0] != b'#')?;
        Some(match person(rest) {
            Some((old_name, old_email, _)) => Self { new_name, new_email: email, old_name, old_email },
            None => Self { new_name, new_email: b"", old_name: b"", old_email: email },
        })
    }
}

/// The last rule for both the name and the address stands alone. Without one, the rules for the address add up.
fn proper(author: &Author, rules: &[Rule<'_>]) -> Author {
    let for_email = || rules.iter().filter(|rule| rule.old_email.eq_ignore_ascii_case(&author.email));
    let for_name = for_email()
        .rfind(|rule| !rule.old_name.is_empty() && rule.old_name.eq_ignore_ascii_case(&author.name));
    let general = for_email().filter(|rule| for_name.is_none() && rule.old_name.is_empty());
    let mut proper = author.clone();
    for rule in general.chain(for_name) {
        for (field, new) in [(&mut proper.name, rule.new_name), (&mut proper.email, rule.new_email)] {
            if !new.is_empty() {
                *field = new.into();
            }
        }
    }
    proper
}

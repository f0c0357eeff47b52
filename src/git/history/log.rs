//! The commits of a range. Where git must list them it is `git rev-list`, which no setting of `git log` affects. Blocks.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bstr::{ByteSlice, Finder};
use foldhash::HashSet;
use gix_hash::ObjectId;
use smallvec::SmallVec;

use super::log_entry::LogEntry;
use super::mailmap;
use super::revision::Peel;
use crate::call::Call;
use crate::error::Result;
use crate::git::refs::IfCertain;
use crate::git::{Config, GitCommand, Repo, Selection, quote};
use crate::process::Capture;
use crate::text::Text;

pub struct LogQuery {
    pub from: Option<Text>,
    pub to: Text,
    pub selection: Selection,
    pub search: Option<Text>,
    pub limit: usize,
}

impl LogQuery {
    /// Git searches line by line, so it is given the longest line of the text.
    fn searched_line(&self) -> Option<&[u8]> {
        self.search.as_ref()?.lines().max_by_key(|line| line.len())
    }

    /// A text of several lines, which is looked for again in the commits that have `searched_line`.
    fn long_search(&self) -> Option<&Text> {
        self.search.as_ref().filter(|search| search.contains(&b'\n'))
    }
}

fn uses_mailmap(config: &Config) -> bool {
    config.boolean("log.mailmap", true) != Some(false)
}

impl Repo {
    pub fn log(&self, query: &LogQuery, call: &Call) -> Result<Vec<LogEntry>> {
        let config = self.config(call)?;
        self.log_in_process(query, &config, call).map_or_else(|| self.log_from_git(query, &config, call), Ok)
    }

    /// Lists in git's order: the newest commit whose child has been listed, and of equally new ones the first seen.
    fn log_in_process(&self, query: &LogQuery, config: &Config, call: &Call) -> IfCertain<Vec<LogEntry>> {
        // What git makes of a text that is not UTF-8 depends on the locale.
        if !query.selection.is_everything() || query.search.as_ref().is_some_and(|search| !search.is_utf8()) {
            return None;
        }
        let history = self.history(call)?;
        let mailmap = if uses_mailmap(config) { history.mailmap(config)? } else { Vec::new() };
        let tip = history.commit_named(&query.to)?;
        let range = match &query.from {
            Some(from) => Some(history.range(history.commit_named(from)?, tip)?),
            None => None,
        };
        let searched_line = query.searched_line().map(Finder::new);
        let mut bytes_left = Capture::default().max_output_bytes;
        let (mut entries, mut seen, mut queue) = (Vec::new(), HashSet::default(), BTreeMap::new());
        let mut reached: SmallVec<[ObjectId; 2]> = SmallVec::from_elem(tip, 1);
        while entries.len() < query.limit {
            for id in reached {
                if range.as_ref().is_none_or(|range| range.contains(&id)) && seen.insert(id) {
                    let commit = history.commit(&id)?;
                    queue.insert((Reverse(commit.time), seen.len()), (id, commit));
                }
            }
            let Some((_, (id, commit))) = queue.pop_first() else { break };
            let [header, message] = commit.header_and_message()?;
            if searched_line.as_ref().is_none_or(|line| line.find(&message).is_some()) {
                let entry = LogEntry::of_commit(id, &commit.parents, &header, &message)?;
                if query.long_search().is_none_or(|search| entry.holds(search)) {
                    bytes_left = bytes_left.checked_sub(message.len() + size_of::<LogEntry>())?;
                    entries.push(entry);
                }
            }
            reached = commit.parents;
        }
        mailmap::apply(&mailmap, &mut entries);
        Some(entries)
    }

    fn log_from_git(&self, query: &LogQuery, config: &Config, call: &Call) -> Result<Vec<LogEntry>> {
        let LogQuery { from, to, selection, limit, .. } = query;
        let count =
            if selection.is_nothing() { 0 } else { query.long_search().map_or(*limit, |_| usize::MAX) };
        let format = LogEntry::format(uses_mailmap(config));
        let mut list = self.read(&["rev-list", "--no-commit-header", "--encoding=UTF-8", &format]);
        // Git would otherwise write to the pipe once for each commit.
        list = list.env("GIT_FLUSH", "0");
        list = list.args(
            i32::try_from(count).ok().map(|count| format!("--max-count={count}")).as_deref().as_slice(),
        );
        if let Some(line) = query.searched_line() {
            list = list.arg("--fixed-strings").arg([b"--grep=", line].concat());
        }
        let run = |names: Vec<Text>| {
            let excluded = names.get(1).map(|name| Text::from([b"^", &**name].concat()));
            let list = excluded.into_iter().fold(list.arg(names[0].clone()), GitCommand::arg);
            LogEntry::parse_all(&limited_to(list, selection).run(call)?.stdout)
        };
        let revisions: Vec<_> = [to].into_iter().chain(from).collect();
        let mut commits = self.with_revisions(&revisions, Peel::Commit, call, run)?;
        if let Some(search) = query.long_search() {
            commits.retain(|commit| commit.holds(search));
            commits.truncate(*limit);
        }
        Ok(commits)
    }
}

fn limited_to(list: GitCommand, selection: &Selection) -> GitCommand {
    if selection.is_everything() || selection.is_nothing() {
        return list.arg("--");
    }
    if let Some(paths) = selection.as_arguments() {
        return list.paths(&paths);
    }
    // Git takes no quoting on its input, so the rare name that needs any stays an argument.
    let (odd, usual): (Vec<_>, Vec<_>) =
        selection.paths().partition(|path| quote(path, false).contains(&b'\\'));
    let lines = usual.into_iter().flat_map(|path| [b":(literal)", path.as_bytes(), b"\n"].concat());
    list.arg("--stdin").paths(odd).input(b"--\n".iter().copied().chain(lines).collect())
}

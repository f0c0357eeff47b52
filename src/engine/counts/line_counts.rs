//! Lines added and removed, as `git diff --numstat HEAD` counts them. Everything here blocks.

use std::collections::BTreeSet;

use super::versions::{Version, VersionContents, Versions, file_pair, is_one_sided};
use crate::call::Call;
use crate::diff::{Content, ReadSide, Side, count_lines, is_binary, with_contents};
use crate::disk;
use crate::engine::handle::Engine;
use crate::engine::reader::Reader;
use crate::engine::request::StatusRequest;
use crate::engine::settings;
use crate::error::Result;
use crate::git::{Config, CountsByPath};
use crate::repo_path::RepoPathBuf;
use crate::status::{Entry, Kind, LineCounts, Renames, Status, StatusCode};
use crate::text;
use crate::trace::Reason;

const COUNTS_SKIPPED: &str = "Tracked files have no line counts: this partial clone would have had to fetch.";

/// A path with its versions.
type File<'a> = (&'a RepoPathBuf, &'a [Option<Version>; 2]);

impl Engine {
    /// Fills in `lines` for the entries within the limit, and their total. Git counts what `reader` cannot.
    pub(in crate::engine) fn count_lines(
        &self,
        status: &mut Status,
        request: &StatusRequest,
        reader: Option<&Reader<'_>>,
        call: &Call,
    ) -> Result<()> {
        let commit = status.head.commit;
        // Entries past the limit still take part in git's pairing of renames.
        let tracked = status.entries.iter().take_while(|entry| entry.tracked.is_some()).count();
        let counted = tracked.max(request.limit.min(status.entries.len()));
        let (tracked, others) = status.entries[..counted].split_at_mut(tracked);
        let is_new_file = |entry: &&Entry| entry.kind == Kind::Untracked && !entry.path.ends_with(b"/");
        let mut new: Vec<_> = others.iter().filter(is_new_file).map(|entry| entry.path.clone()).collect();

        let (mut of_changed, mut of_new) = (CountsByPath::new(), CountsByPath::new());
        if let Some(reader) =
            reader.filter(|it| it.has_default_binary_rules() && counts_by_default_rules(&it.inputs.config))
        {
            if let Some(versions) = reader.tracked_versions(tracked, commit, request)? {
                of_changed = reader.count_tracked(&versions, request)?;
            }
            let versions = reader.untracked_versions(&new)?;
            of_new = reader.count(&versions.iter().map(|file| [file; 2]).collect::<Vec<_>>(), &versions)?;
        }

        // Git fails on the first file that it cannot read.
        let is_unreadable = |path: &&RepoPathBuf| {
            let file = path.on_disk(&self.repo.root);
            disk::readable_size(&file).is_none()
                && !file.is_dir()
                && disk::open_regular(&file).is_err_and(|it| disk::is_forbidden(&it))
        };
        let is_read = |entry: &&Entry| {
            entry.kind == Kind::Unmerged
                || entry.tracked.as_ref().is_some_and(|it| it.worktree != StatusCode::Unchanged)
        };
        let is_uncounted = |path: &&RepoPathBuf| !of_changed.contains_key(*path);
        let read = tracked.iter().filter(is_read).map(|entry| &entry.path);
        let unreadable: BTreeSet<_> = read.filter(is_uncounted).filter(is_unreadable).cloned().collect();
        let ends = tracked.iter().flat_map(|entry| [Some(&entry.path), entry.original_path()]).flatten();
        let changed: Vec<_> =
            ends.filter(is_uncounted).filter(|path| !unreadable.contains(*path)).cloned().collect();
        new.retain(|path| {
            !of_new.contains_key(path) && disk::readable_size(&path.on_disk(&self.repo.root)).is_some()
        });

        let mut is_whole = true;
        if !changed.is_empty() || !new.is_empty() {
            call.trace(|trace| trace.reasons.extend([Reason::LineCounts]));
            let (by_git, new_by_git) = disk::both(
                || {
                    self.repo.numstat_of_tracked(
                        commit,
                        &changed,
                        unreadable.is_empty(),
                        &request.query,
                        call,
                    )
                },
                || self.repo.numstat_of_untracked(&new, call),
            );
            let by_git = self.repo.unless_unfetched(by_git, call)?;
            is_whole = by_git.is_some();
            of_changed.extend(by_git.into_iter().flatten());
            of_new.extend(new_by_git?);
        }
        for entry in tracked.iter_mut().filter(|entry| is_whole && !unreadable.contains(&entry.path)) {
            entry.lines = Some(take(&mut of_changed, entry));
        }
        for entry in others {
            entry.lines = of_new.get(&entry.path).copied();
        }
        let counts = status.entries.iter().take(request.limit).filter_map(|entry| entry.lines);
        let of_text = counts.filter(|lines| *lines != LineCounts::Binary);
        status.lines = is_whole.then(|| of_text.fold(LineCounts::NONE, LineCounts::plus));
        status.warnings.extend((!is_whole).then(|| COUNTS_SKIPPED.into()));
        Ok(())
    }
}

/// Removes and sums the entry's counts. Each is used once, so the totals are git's even if it paired renames
/// differently.
fn take(counts: &mut CountsByPath, entry: &Entry) -> LineCounts {
    let source = entry.original_path().filter(|_| entry.kind == Kind::Renamed);
    let found = [Some(&entry.path), source].into_iter().flatten().filter_map(|path| counts.remove(path));
    found.reduce(LineCounts::plus).unwrap_or(LineCounts::NONE)
}

fn counts_by_default_rules(config: &Config) -> bool {
    let is_plain = |key: &str, plain: fn(&[u8]) -> bool| config.get(key).is_none_or(|value| plain(value));
    is_plain("diff.algorithm", |name| matches!(name, b"myers" | b"default"))
        && is_plain("diff.context", |lines| lines != b"0")
}

impl Reader<'_> {
    /// A rename counts for its new path. A path that is left to git has no counts.
    fn count_tracked(&self, versions: &Versions, request: &StatusRequest) -> Result<CountsByPath> {
        let (ends, both_sided): (Vec<_>, Vec<_>) =
            versions.iter().partition(|(_, versions)| is_one_sided(versions));
        let has_end_without = |side: usize| ends.iter().any(|(_, versions)| versions[side].is_none());
        let mode = request.query.renames;
        if mode == Some(Renames::Copies) && has_end_without(0) {
            return Ok(CountsByPath::new());
        }
        let mut pairs: Vec<_> = ends.iter().map(|file| [*file; 2]).collect();
        let may_pair = mode != Some(Renames::Off) && has_end_without(0) && has_end_without(1);
        if may_pair {
            let limit = settings::diff_rename_limit(&self.inputs.config);
            match limit.and_then(|limit| self.renames(versions, limit)) {
                Some(renames) => renames.iter().for_each(|rename| {
                    pairs[rename.target][0] = ends[rename.source];
                    pairs[rename.source] = [(ends[rename.source].0, &[None, None]); 2];
                }),
                None => pairs.clear(),
            }
        }
        pairs.extend(both_sided.into_iter().map(|file| [file; 2]));
        let mut counts = self.count(&pairs, versions)?;
        // Git pairs the files alike only if it is asked about them all.
        if may_pair && !ends.iter().all(|(path, _)| counts.contains_key(*path)) {
            counts.retain(|path, _| !is_one_sided(&versions[path]));
        }
        Ok(counts)
    }

    /// Counts from the old version of each pair's first file to the new version of its second.
    fn count(&self, pairs: &[[File<'_>; 2]], versions: &Versions) -> Result<CountsByPath> {
        let mut counts = CountsByPath::with_capacity(pairs.len());
        let mut unknown = Vec::new();
        for pair @ [_, (path, _)] in pairs {
            let key = text::digest(pair);
            match self.caches.line_counts.get(&key) {
                Some(lines) => counts.extend([((*path).clone(), lines)]),
                None => unknown.push((pair, key)),
            }
        }
        let contents = VersionContents { reader: self, versions };
        let counted =
            with_contents(&unknown, &contents, self.call, |(pair, _), read| Ok(self.count_pair(pair, read)))?;
        self.call.check()?;
        for (([(_, old), (path, new)], key), lines) in unknown.into_iter().zip(counted) {
            let Some(lines) = lines else { continue };
            if self.can_remember(&[old[0], new[1]]) {
                self.caches.line_counts.insert(key, lines);
            }
            counts.insert((*path).clone(), lines);
        }
        Ok(counts)
    }

    /// `None` if that is left to git.
    fn count_pair(
        &self,
        [(source, old), (path, new)]: &[File<'_>; 2],
        read: &mut ReadSide<'_>,
    ) -> Option<LineCounts> {
        let mut content = |path, versions, side| match read(&file_pair(path, versions), side).ok()? {
            Content::Bytes(bytes) => Some(bytes),
            Content::Gone => Some(Vec::new()),
            Content::TooLarge => None,
        };
        let texts = [content(source, old, Side::Before)?, content(path, new, Side::After)?];
        let sides = [old[0], new[1]];
        if sides
            .iter()
            .zip(&texts)
            .any(|(side, text)| side.and_then(|it| it.is_binary()).unwrap_or_else(|| is_binary(text)))
        {
            return Some(LineCounts::Binary);
        }
        // Git compares no lines where the ids are equal, even if an edit hides behind an unchanged stat.
        let [old_id, new_id] = sides.map(|side| side?.id);
        if old_id.is_some() && old_id == new_id {
            return Some(LineCounts::NONE);
        }
        count_lines([&texts[0], &texts[1]], self.call).ok()
    }
}

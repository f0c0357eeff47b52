//! Lines added and removed, as `git diff --numstat HEAD` counts them. Everything here blocks.

use gix_hash::ObjectId;

use super::attributes::{AttributeValue, Attributes};
use super::attributes_cursor::AttributesCursor;
use super::conversion::Conversion;
use super::handle::Engine;
use super::reader::Reader;
use super::request::StatusRequest;
use crate::call::Call;
use crate::diff::{count_lines, is_binary};
use crate::disk::{self, FileKind, Stat};
use crate::error::Result;
use crate::git::{Config, CountsByPath, LocalObjects, Mode};
use crate::repo_path::RepoPath;
use crate::status::{Entry, Kind, LineCounts, Renames, Status, StatusCode};
use crate::text;
use crate::trace::Reason;

const COUNTS_SKIPPED: &str = "Tracked files have no line counts: this partial clone would have had to fetch.";
const ENTRIES_PER_BATCH: usize = 32;
const MAX_BYTES: u64 = 8 << 20;

/// Where the content of one side of a count comes from.
#[derive(Clone, Copy, Hash)]
enum ContentSource {
    Absent,
    Blob(ObjectId),
    OnDisk(Stat),
}

/// HEAD's version and the work tree's.
#[derive(Hash)]
struct CountedPair {
    before: ContentSource,
    after: ContentSource,
    /// The staged blob. With `text=auto`, line endings are converted only if it has no CRLF.
    in_index: Option<ObjectId>,
    is_symlink: bool,
}

impl Engine {
    /// Fills in `lines` for the entries within the limit, and their total. Git counts what `reader` cannot.
    pub(super) fn count_lines(
        &self,
        status: &mut Status,
        request: &StatusRequest,
        reader: Option<&Reader<'_>>,
        call: &Call,
    ) -> Result<()> {
        let is_new_file = |entry: &Entry| entry.kind == Kind::Untracked && !entry.path.ends_with(b"/");
        // Entries past the limit still take part in git's pairing of renames.
        let tracked = status.entries.iter().take_while(|entry| entry.tracked.is_some()).count();
        let counted = tracked.max(request.limit.min(status.entries.len()));
        let entries = &mut status.entries[..counted];
        if let Some(reader) = reader.filter(|reader| counts_by_default_rules(&reader.inputs.config)) {
            let counts = reader.count_lines(entries, request)?;
            entries.iter_mut().zip(counts).for_each(|(entry, lines)| entry.lines = lines);
        }

        let uncounted = || entries.iter().filter(|entry| entry.lines.is_none());
        let ends = |entry: &Entry| [Some(entry.path.clone()), entry.original_path().cloned()];
        let changed: Vec<_> =
            uncounted().filter(|entry| entry.tracked.is_some()).flat_map(ends).flatten().collect();
        let new: Vec<_> =
            uncounted().filter(|entry| is_new_file(entry)).map(|entry| entry.path.clone()).collect();
        let mut is_whole = true;
        if !changed.is_empty() || !new.is_empty() {
            call.trace(|trace| trace.reasons.extend([Reason::LineCounts]));
            let (of_changed, of_new) = disk::both(
                || self.repo.numstat_of_tracked(status.head.commit_id(), &changed, &request.query, call),
                || self.repo.numstat_of_untracked(new, call),
            );
            let mut of_changed = self.repo.unless_unfetched(of_changed, call)?;
            is_whole = of_changed.is_some();
            let of_new = of_new?;
            for entry in entries.iter_mut() {
                entry.lines = match (&entry.tracked, &mut of_changed) {
                    (Some(_), None) => None,
                    (Some(_), Some(counts)) => entry.lines.or_else(|| Some(take(counts, entry))),
                    (None, _) => entry.lines.or(of_new.get(&entry.path).copied()),
                };
            }
        }
        let of_text = entries
            .iter()
            .take(request.limit)
            .filter_map(|entry| entry.lines)
            .filter(|lines| *lines != LineCounts::Binary);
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
    found.fold(LineCounts::NONE, LineCounts::plus)
}

fn counts_by_default_rules(config: &Config) -> bool {
    let is_plain = |key: &str, plain: fn(&[u8]) -> bool| config.get(key).is_none_or(|value| plain(value));
    is_plain("diff.algorithm", |name| matches!(name, b"myers" | b"default"))
        && is_plain("diff.context", |lines| lines != b"0")
        && !config.has("core.bigfilethreshold")
        && !config.has("diff.default.binary")
}

impl Reader<'_> {
    /// `None` for each entry that is left to git, or has no lines.
    fn count_lines(&self, entries: &[Entry], request: &StatusRequest) -> Result<Vec<Option<LineCounts>>> {
        let letters = |entry: &Entry| entry.tracked.as_ref().map(|tracked| [tracked.index, tracked.worktree]);
        let has = |entry: &Entry, code| {
            entry.kind == Kind::Unmerged || letters(entry).is_some_and(|letters| letters.contains(&code))
        };
        let may_be_target = |entry: &Entry| has(entry, StatusCode::Added) || entry.original_path().is_some();
        let may_be_source =
            |entry: &Entry| has(entry, StatusCode::Deleted) || entry.original_path().is_some();
        let has_target = entries.iter().any(may_be_target);
        let may_pair = has_target && entries.iter().any(may_be_source);
        let is_for_pairing = |entry: &Entry| match request.query.renames {
            Some(Renames::Off) => false,
            Some(Renames::Copies) => has_target && entry.tracked.is_some(),
            _ => may_pair && (may_be_target(entry) || may_be_source(entry)),
        };
        disk::in_parallel(entries, ENTRIES_PER_BATCH, |batch| {
            let objects = self.repo.local_objects();
            let mut cursor = AttributesCursor::new(self);
            let mut count = |entry: &Entry| {
                let attributes = cursor.of(&entry.path).filter(|_| !is_for_pairing(entry))?;
                let pair = self.pair_of(entry, &attributes)?;
                self.count_pair(&entry.path, &pair, &attributes, &objects)
            };
            batch.iter().map(|entry| self.call.check().map(|()| count(entry))).collect()
        })
    }

    fn pair_of(&self, entry: &Entry, attributes: &Attributes<'_>) -> Option<CountedPair> {
        let on_disk = || self.root.directory.stat(&entry.path).ok().filter(|stat| stat.kind.has_content());
        if entry.kind == Kind::Untracked {
            let stat = on_disk()?;
            let is_symlink = stat.kind == FileKind::Symlink;
            return Some(CountedPair {
                before: ContentSource::Absent,
                after: ContentSource::OnDisk(stat),
                in_index: None,
                is_symlink,
            });
        }
        let tracked = entry
            .tracked
            .as_ref()
            .filter(|tracked| entry.kind == Kind::Changed && tracked.submodule.is_none())?;
        let details = tracked.details.as_ref()?;
        let modes: Vec<_> = details
            .modes
            .iter()
            .filter_map(|mode| Mode::parse(mode))
            .filter(|mode| *mode != Mode::NONE)
            .collect();
        let blob =
            |side: usize| ObjectId::from_hex(details.objects.get(side)?).ok().filter(|id| !id.is_null());
        let after = match (tracked.index, tracked.worktree) {
            _ if modes.iter().any(|mode| !mode.has_type_of(modes[0])) => return None,
            // Git's diff omits a file that was added and then deleted, or the reverse.
            (StatusCode::Added, StatusCode::Deleted) | (StatusCode::Deleted, StatusCode::Added) => {
                return None;
            }
            // Git reads a clean file in place of its blob. That matters if an edit has left the file's stat unchanged.
            (_, StatusCode::Unchanged)
                if blob(0) != blob(1)
                    && self.inputs.index.get(&entry.path).is_some_and(|entry| !entry.is_hidden())
                    && let Some(stat) = on_disk().filter(|stat| stat.kind == FileKind::File)
                    && self.conversion(&stat, attributes) == Conversion::None =>
            {
                ContentSource::OnDisk(stat)
            }
            (_, StatusCode::Unchanged) => blob(1).map_or(ContentSource::Absent, ContentSource::Blob),
            (_, StatusCode::Deleted) if self.inputs.index.get(&entry.path)?.is_intent_to_add() => {
                return None;
            }
            (_, StatusCode::Deleted) => ContentSource::Absent,
            _ => ContentSource::OnDisk(on_disk()?),
        };
        let before = blob(0).map_or(ContentSource::Absent, ContentSource::Blob);
        Some(CountedPair { before, after, in_index: blob(1), is_symlink: modes.contains(&Mode::SYMLINK) })
    }

    fn count_pair(
        &self,
        path: &RepoPath,
        pair: &CountedPair,
        attributes: &Attributes<'_>,
        objects: &LocalObjects<'_>,
    ) -> Option<LineCounts> {
        let key = text::digest(&(path, pair, attributes, self.inputs.digest));
        if let Some(known) = self.caches.line_counts.get(&key) {
            return Some(known);
        }
        let is_configured = |driver: &[u8]| {
            ["binary", "algorithm"]
                .iter()
                .any(|key| self.inputs.config.has([b"diff.", driver, b".", key.as_bytes()].concat()))
        };
        let is_declared_binary = match attributes.get("diff") {
            AttributeValue::Is(driver) if is_configured(driver) => return None,
            AttributeValue::Set | AttributeValue::Unset if pair.is_symlink => return None,
            AttributeValue::Set => Some(false),
            AttributeValue::Unset => Some(true),
            _ => None,
        };
        let content = |side| self.content(path, side, pair.in_index, attributes, objects);
        let before = content(pair.before)?;
        let after = content(pair.after)?;
        let lines = if is_declared_binary.unwrap_or_else(|| is_binary(&before) || is_binary(&after)) {
            // Whether git lists a binary file with unchanged content depends on its stat, so that case is left to git.
            (before != after).then_some(LineCounts::Binary)?
        } else {
            count_lines(&before, &after)?
        };
        if !matches!(pair.after, ContentSource::OnDisk(stat) if !self.root.can_remember(&stat)) {
            self.caches.line_counts.insert(key, lines);
        }
        Some(lines)
    }

    /// The content of one side as git would store it. `None` if that is left to git.
    fn content(
        &self,
        path: &RepoPath,
        side: ContentSource,
        in_index: Option<ObjectId>,
        attributes: &Attributes<'_>,
        objects: &LocalObjects<'_>,
    ) -> Option<Vec<u8>> {
        let stat = match side {
            ContentSource::Absent => return Some(Vec::new()),
            ContentSource::Blob(id) => {
                return objects.blob(&id).filter(|blob| blob.len() as u64 <= MAX_BYTES);
            }
            ContentSource::OnDisk(stat) => stat,
        };
        let conversion = self.conversion(&stat, attributes);
        (conversion != Conversion::Other && stat.size <= MAX_BYTES).then_some(())?;
        let bytes = self.root.read(path, &stat)?;
        self.call.trace(|trace| trace.files_read += 1);
        let staged_blob = || in_index.map(|id| objects.blob(&id).ok_or(())).transpose();
        Some(conversion.to_blob(&bytes, staged_blob).ok()?.unwrap_or(bytes))
    }
}

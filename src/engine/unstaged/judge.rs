//! Git's rules for telling from a stat alone whether a tracked file has changed. Pure.

use crate::disk::{FileKind, Stat};
use crate::engine::settings::Settings;
use crate::engine::sweep::plan::OnDisk;
use crate::git::{IndexEntry, Mode, StatData};
use crate::status::StatusCode;
use crate::trace::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatVerdict {
    Clean,
    /// The file has changed, and has this mode in the work tree.
    Changed(StatusCode, Mode),
    /// The file is clean if its content equals the blob.
    CompareContent,
    /// As `CompareContent`, but git must be asked if the content differs: only a git that compares seconds would
    /// look.
    CompareContentOrAsk,
    /// The file is clean unless git compares nanoseconds, and then if its content equals the blob.
    DiffersBelowSecond,
    /// A directory stands at the path, and the verdict depends on whether it holds a `.git`.
    LookForRepository,
    Ask(Reason),
}

/// Whether git would look at the file at all.
pub fn is_looked_at(entry: IndexEntry<'_>, settings: Settings) -> bool {
    // In a sparse checkout git clears the skip-worktree flag of a file that is present on disk.
    entry.stage() != 0
        || entry.mode() == Mode::GITLINK
        || !entry.is_hidden()
        || (entry.skips_worktree() && settings.sparse_checkout)
}

/// `stages` are the index entries at one path, and `written` is the index file's mtime.
pub fn judge<'a>(
    mut stages: impl Iterator<Item = IndexEntry<'a>>,
    on_disk: &OnDisk,
    written: (u32, u32),
    settings: Settings,
) -> StatVerdict {
    let entry = stages.next().expect("a tracked path has an entry");
    let stat = match on_disk {
        OnDisk::Unreadable => return StatVerdict::Ask(Reason::Unreadable),
        OnDisk::Present(stat) => Some(stat),
        OnDisk::Absent | OnDisk::BehindNonDirectory => None,
    };
    if entry.stage() != 0 {
        return judge_conflict(&[entry].into_iter().chain(stages).collect::<Vec<_>>(), stat, settings);
    }
    match (entry.mode(), stat.map(|stat| stat.kind)) {
        _ if entry.skips_worktree() && *on_disk == OnDisk::Absent => StatVerdict::Clean,
        (Mode::GITLINK, Some(FileKind::Directory)) if !entry.is_intent_to_add() => {
            StatVerdict::LookForRepository
        }
        (Mode::GITLINK, _) => StatVerdict::Ask(Reason::Submodule),
        _ if entry.skips_worktree() => StatVerdict::Ask(Reason::SparseCheckout),
        (mode, kind) if !mode.is_blob() || kind == Some(FileKind::Special) => {
            StatVerdict::Ask(Reason::SpecialFile)
        }
        (_, Some(FileKind::Directory)) => StatVerdict::LookForRepository,
        _ => stat.map_or(StatVerdict::Changed(StatusCode::Deleted, Mode::NONE), |stat| {
            judge_file(entry, stat, written, settings)
        }),
    }
}

fn judge_conflict(stages: &[IndexEntry<'_>], stat: Option<&Stat>, settings: Settings) -> StatVerdict {
    let mode =
        |entry: &IndexEntry<'_>| stat.map_or(Mode::NONE, |stat| settings.mode_on_disk(entry.mode(), stat));
    let is_plain = |entry: &IndexEntry<'_>| {
        entry.mode().is_blob() && !entry.is_hidden() && mode(entry) == mode(&stages[0])
    };
    if stat.is_none_or(|stat| stat.kind.has_content()) && stages.iter().all(is_plain) {
        StatVerdict::Changed(StatusCode::Unmerged, mode(&stages[0]))
    } else {
        StatVerdict::Ask(Reason::Conflict)
    }
}

fn judge_file(entry: IndexEntry<'_>, stat: &Stat, written: (u32, u32), settings: Settings) -> StatVerdict {
    let mode = settings.mode_on_disk(entry.mode(), stat);
    if entry.is_intent_to_add() {
        return StatVerdict::Changed(StatusCode::Added, mode);
    }
    if !mode.has_type_of(entry.mode()) {
        return StatVerdict::Changed(StatusCode::TypeChanged, mode);
    }
    let recorded = entry.stat();
    let now = StatData::of(stat);
    // Git versions record different sizes for a multiple of 4 GiB, and Windows gives no size for a symlink.
    let has_odd_size = (now.size == 0 && stat.size > 0) || (cfg!(windows) && stat.kind == FileKind::Symlink);
    if has_odd_size && mode == entry.mode() {
        return StatVerdict::Ask(Reason::SpecialFile);
    }
    // Git records a size of 0 for "unknown". It trusts any other, even where a conversion would hide the difference.
    if mode != entry.mode() || (recorded.size != now.size && recorded.size != 0) {
        return StatVerdict::Changed(StatusCode::Modified, mode);
    }
    if recorded.size == 0 && entry.id() != entry.id().kind().empty_blob() {
        return StatVerdict::CompareContent;
    }
    judge_times(recorded, now, written, settings)
}

/// Git is built to compare either whole seconds or nanoseconds. A verdict must hold for both.
fn judge_times(recorded: StatData, now: StatData, written: (u32, u32), settings: Settings) -> StatVerdict {
    let checks_ctime = settings.check_all_stat && settings.trust_ctime;
    let identity = |stat: StatData| (stat.inode, stat.uid, stat.gid);
    let differs = recorded.size != now.size
        || recorded.mtime.0 != now.mtime.0
        || (checks_ctime && recorded.ctime.0 != now.ctime.0)
        || (settings.check_all_stat && identity(recorded) != identity(now));
    let nanoseconds_differ = (settings.check_all_stat && recorded.mtime.1 != now.mtime.1)
        || (checks_ctime && recorded.ctime.1 != now.ctime.1);
    // Racy git: a file that is as new as the index may have been written again after git looked.
    let is_suspect_in_seconds = differs || (written.0 != 0 && recorded.mtime.0 >= written.0);
    let is_suspect_in_nanoseconds =
        differs || nanoseconds_differ || (written.0 != 0 && recorded.mtime >= written);
    match (is_suspect_in_seconds, is_suspect_in_nanoseconds) {
        (false, false) => StatVerdict::Clean,
        (true, true) => StatVerdict::CompareContent,
        (true, false) => StatVerdict::CompareContentOrAsk,
        (false, true) => StatVerdict::DiffersBelowSecond,
    }
}

#[cfg(test)]
mod tests {
    use super::StatVerdict::{Clean, CompareContent, CompareContentOrAsk, DiffersBelowSecond};
    use super::*;

    const RECORDED: StatData =
        StatData { ctime: (100, 5), mtime: (100, 5), inode: 7, uid: 1, gid: 1, size: 9 };
    const LATER: (u32, u32) = (101, 0);

    #[test]
    fn content_is_compared_unless_every_git_would_trust_the_stat() {
        let usual = Settings::default();
        let no_ctime = Settings { trust_ctime: false, ..usual };
        let minimal = Settings { check_all_stat: false, ..usual };
        for (case, now, written, settings, expected) in [
            ("the same", RECORDED, LATER, usual, Clean),
            ("touched", StatData { mtime: (200, 5), ..RECORDED }, LATER, minimal, CompareContent),
            ("time put back", StatData { ctime: (200, 0), ..RECORDED }, LATER, usual, CompareContent),
            ("ctime not trusted", StatData { ctime: (200, 0), ..RECORDED }, LATER, no_ctime, Clean),
            ("replaced", StatData { inode: 8, ..RECORDED }, LATER, usual, CompareContent),
            ("inode not checked", StatData { inode: 8, ..RECORDED }, LATER, minimal, Clean),
            ("racy", RECORDED, (100, 5), usual, CompareContent),
            ("dated after the index", RECORDED, (99, 0), usual, CompareContent),
            ("racy by seconds alone", RECORDED, (100, 6), usual, CompareContentOrAsk),
            ("edited while racy", StatData { mtime: (100, 8), ..RECORDED }, (100, 6), usual, CompareContent),
            ("edited unseen", StatData { mtime: (100, 8), ..RECORDED }, LATER, usual, DiffersBelowSecond),
        ] {
            assert_eq!(judge_times(RECORDED, now, written, settings), expected, "{case}");
        }
    }
}

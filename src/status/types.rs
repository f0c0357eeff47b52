//! A status, in the shape that JavaScript gets.

use serde::{Deserialize, Serialize, Serializer};

use crate::git::{Blob, BranchName, ContentId, Head, LineCounts, Mode, Operation, Upstream};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;
use crate::wire::Reply;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Status {
    pub head: Head,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<Upstream>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rebasing: Option<BranchName>,
    #[serde(skip)]
    pub entries: Vec<Entry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<LineCounts>,
    pub truncated: bool,
    pub warnings: Vec<Text>,
}

impl Status {
    pub fn is_large(&self) -> bool {
        self.entries.len() > 1000
    }

    pub fn reply(&self) -> Reply {
        const KEYS: [&str; 1] = ["entries"];
        let runs = self.entries.chunk_by(|left, right| left.bare_kind() == right.bare_kind());
        runs.fold(Reply::new(self).extend::<Entry>(&KEYS, &[]), |reply, run| match run[0].bare_kind() {
            Some(kind) => reply.extend_with_paths(
                &KEYS,
                &kind,
                &run.iter().map(|entry| &entry.path).collect::<Vec<_>>(),
            ),
            None => reply.extend(&KEYS, run),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Changed,
    Renamed,
    Copied,
    Unmerged,
    Untracked,
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub kind: Kind,
    pub path: RepoPathBuf,
    /// Boxed, because the largest statuses are nearly all untracked files.
    #[serde(flatten)]
    pub tracked: Option<Box<TrackedState>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<LineCounts>,
}

impl Entry {
    pub fn new(kind: Kind, path: RepoPathBuf, tracked: Option<Box<TrackedState>>) -> Self {
        Self { kind, path, tracked, lines: None }
    }

    /// The sort key for git's order: changes, conflicts, untracked files, ignored files, each by path.
    pub fn order(&self) -> (u8, &RepoPath) {
        let section = match self.kind {
            Kind::Changed | Kind::Renamed | Kind::Copied => 0,
            Kind::Unmerged => 1,
            Kind::Untracked => 2,
            Kind::Ignored => 3,
        };
        (section, &self.path)
    }

    /// The kind, if the entry has only a path besides. A run of such entries is sent in a shorter form.
    fn bare_kind(&self) -> Option<Kind> {
        (self.tracked.is_none() && self.lines.is_none()).then_some(self.kind)
    }

    pub fn original_path(&self) -> Option<&RepoPathBuf> {
        Some(&self.tracked.as_ref()?.origin.as_ref()?.original_path)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TrackedState {
    pub index: StatusCode,
    pub worktree: StatusCode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submodule: Option<SubmoduleState>,
    #[serde(flatten)]
    pub origin: Option<RenameSource>,
    #[serde(flatten)]
    pub details: Option<Details>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RenameSource {
    pub original_path: RepoPathBuf,
    pub score: u8,
}

/// The sides of an entry in git's order: HEAD and the index, or the stages of a conflict, and last the work tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Details {
    #[serde(serialize_with = "in_octal")]
    pub modes: Vec<Mode>,
    /// The work tree has none.
    pub objects: Vec<ContentId>,
}

impl Details {
    pub fn blob(&self, side: usize) -> Option<Blob> {
        Blob { mode: *self.modes.get(side)?, id: self.objects.get(side)?.0 }.if_present()
    }

    pub fn mode_on_disk(&self) -> Mode {
        self.modes.last().copied().unwrap_or(Mode::NONE)
    }
}

fn in_octal<S: Serializer>(modes: &[Mode], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(modes.iter().map(Mode::to_string))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SubmoduleState {
    pub commit_changed: bool,
    pub modified: bool,
    pub untracked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[repr(u8)]
pub enum StatusCode {
    #[serde(rename = ".")]
    Unchanged = b'.',
    #[serde(rename = "M")]
    Modified = b'M',
    #[serde(rename = "T")]
    TypeChanged = b'T',
    #[serde(rename = "A")]
    Added = b'A',
    #[serde(rename = "D")]
    Deleted = b'D',
    #[serde(rename = "R")]
    Renamed = b'R',
    #[serde(rename = "C")]
    Copied = b'C',
    #[serde(rename = "U")]
    Unmerged = b'U',
}

impl StatusCode {
    pub fn from_letter(letter: u8) -> Option<Self> {
        use StatusCode::{Added, Copied, Deleted, Modified, Renamed, TypeChanged, Unchanged, Unmerged};
        [Unchanged, Modified, TypeChanged, Added, Deleted, Renamed, Copied, Unmerged]
            .into_iter()
            .find(|code| *code as u8 == letter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileChange {
    Add,
    Change,
    Unlink,
}

impl FileChange {
    pub fn between(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Add,
            (true, true) => Self::Change,
            (true, false) => Self::Unlink,
        }
    }
}

#[derive(Serialize)]
pub struct FileEvent {
    pub path: RepoPathBuf,
    pub event: FileChange,
}

impl Entry {
    /// Whether git has none of the file's content: it is untracked, or was only named by `git add -N`.
    pub fn is_new(&self) -> bool {
        self.kind == Kind::Untracked
            || self
                .tracked
                .as_ref()
                .is_some_and(|it| it.worktree == StatusCode::Added && self.kind != Kind::Unmerged)
    }
}

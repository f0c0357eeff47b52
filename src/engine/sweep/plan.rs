//! What a caller asks of a sweep, and what it gets.

use std::ops::Range;
use std::sync::Arc;

use crate::disk::Stat;
use crate::engine::incremental::path_tree::PathTree;
use crate::ignore::RuleList;
use crate::repo_path::RepoPathBuf;
use crate::trace::Reason;

/// What is at a tracked path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnDisk {
    Present(Stat),
    Absent,
    /// A file or a symlink stands where one of its directories should.
    BehindNonDirectory,
    Unreadable,
}

/// What a sweep does with each tracked path.
pub trait Visitor: Sync {
    type Item: Send;

    /// Whether to look at the path whose first entry is at `position` in the index.
    fn wants(&self, position: usize) -> bool;

    fn visit(&self, stages: Range<usize>, on_disk: OnDisk) -> Option<Self::Item>;

    /// Whether the sweep can stop once it has this item.
    fn is_enough(&self, _item: &Self::Item) -> bool {
        false
    }
}

/// The visitor of a sweep that wants untracked files only.
impl Visitor for () {
    type Item = ();

    fn wants(&self, _: usize) -> bool {
        false
    }

    fn visit(&self, _: Range<usize>, _: OnDisk) -> Option<()> {
        None
    }
}

/// Which untracked files a sweep finds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UntrackedFiles {
    None,
    /// The first, after which the sweep ends.
    First,
    /// At least one in each untracked directory that has any.
    OnePerDirectory,
    All,
    /// As `All`, and it also fills `SweepOutput::unlisted`.
    AllAndUnlisted,
    /// As `All`, and it also fills `SweepOutput::ignored`.
    AllAndIgnored(IgnoredFiles),
    /// All, whatever the ignore rules say.
    IgnoredToo,
}

/// What a sweep finds in an ignored directory that has no tracked file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IgnoredFiles {
    /// Nothing: the directory itself is listed.
    Outermost,
    OnePerDirectory,
    All,
}

/// Which directories a sweep enters.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Descent {
    /// It stops at a directory for which only git can tell what a status lists.
    WhereCertain,
    /// It reports such a directory, and enters it too.
    IntoDoubtful,
    /// It also enters nested repositories.
    IntoRepositories,
}

pub struct SweepPlan<'a> {
    pub scope: &'a PathTree,
    pub untracked: UntrackedFiles,
    pub descent: Descent,
}

/// A directory that git would list: it is not ignored, and not another repository.
pub struct ListedDirectory {
    pub path: RepoPathBuf,
    pub rules: Option<Arc<RuleList>>,
    /// Whether it is untracked and holds a `HEAD`, as a bare repository would.
    pub may_be_git_dir: bool,
    /// Whether it is untracked, and has the name or a mark of a dependency folder. Only for `AllAndUnlisted`.
    pub may_be_installed: bool,
}

/// Each list is in no particular order.
pub struct SweepOutput<T> {
    pub items: Vec<T>,
    /// A nested repository is one path that ends in "/".
    pub untracked: Vec<RepoPathBuf>,
    /// A directory's path ends in "/".
    pub ignored: Vec<RepoPathBuf>,
    /// The outermost paths that are ignored, are a `.git` or a special file, or are another spelling of a tracked path.
    /// A directory's ends in "/".
    pub unlisted: Vec<RepoPathBuf>,
    /// Every nested repository that was met, whether or not git would list it.
    pub repositories: Vec<RepoPathBuf>,
    pub directories: Vec<ListedDirectory>,
    /// Directories for which only git can tell what a status lists.
    pub doubtful: Vec<(RepoPathBuf, Reason)>,
    pub is_cut_short: bool,
}

impl<T> Default for SweepOutput<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            untracked: Vec::new(),
            ignored: Vec::new(),
            unlisted: Vec::new(),
            repositories: Vec::new(),
            directories: Vec::new(),
            doubtful: Vec::new(),
            is_cut_short: false,
        }
    }
}

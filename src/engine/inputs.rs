//! All that decides a file's status besides the work tree itself: the config, the index and the shared rules.
//!
//! Everything here blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::attributes::SharedAttributes;
use super::settings::{self, Settings};
use crate::call::Call;
use crate::disk::{self, Stamps};
use crate::error::Result;
use crate::git::{Config, Index, IndexEntry, IndexStamp, Repo};
use crate::ignore::{Dialect, GitRules, RuleList, RulesFile};
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text;
use crate::trace::Reason;

/// Past this many changed entries, looking at every file is as quick.
const MAX_CHANGED_ENTRIES: usize = 2000;

pub struct Inputs {
    pub config: Arc<Config>,
    pub settings: Settings,
    /// The index. It is empty if only git can read the file.
    pub index: Arc<Index>,
    unread_index: Option<UnreadIndex>,
    /// The ignore rules from `info/exclude` and the user's global file, without any `.gitignore`.
    pub rules: GitRules,
    pub attributes: SharedAttributes,
    /// Set if these inputs leave every status to git, with the reason.
    pub fallback_reason: Option<Reason>,
    /// Changes with the config and with the content of the shared files.
    pub digest: u128,
    shared_files: Stamps,
}

/// The stamp of an index file that only git can read.
#[derive(Clone)]
struct UnreadIndex(Option<IndexStamp>);

impl Inputs {
    /// Returns `known` if it is still current, and otherwise reads the inputs again.
    pub fn load(repo: &Repo, known: Option<Arc<Self>>, call: &Call) -> Result<Arc<Self>> {
        let is_first = known.is_none();
        if let Some(known) = known.filter(|known| known.is_current(repo) && known.config.can_be_followed()) {
            return Ok(known);
        }
        let read_index = || (repo.index_stamp(), repo.index());
        let ((index_stamp, index), config) = if is_first {
            disk::both(read_index, || repo.config(call))
        } else {
            (read_index(), repo.config(call))
        };
        Self::read(repo, config?, index.ok_or(UnreadIndex(index_stamp)), call).map(Arc::new)
    }

    fn read(
        repo: &Repo,
        config: Arc<Config>,
        index: std::result::Result<Arc<Index>, UnreadIndex>,
        call: &Call,
    ) -> Result<Self> {
        let ignore_files = repo.shared_ignore_files(&config, call)?;
        let attributes_files = repo.shared_attributes_files(&config, call)?;
        let system_files = repo.system_attributes_files(&config);
        let shared_files = Stamps::take([&ignore_files[..], &attributes_files, &system_files].concat());
        let read_all =
            |files: &[PathBuf]| files.iter().map(|file| RulesFile::shared(file)).collect::<Result<Vec<_>>>();
        let ignores = read_all(&ignore_files)?;
        let attributes = read_all(&attributes_files)?;
        let system_attributes = read_all(&system_files)?;

        let settings = Settings::of(&config);
        let fallbacks = [
            (Reason::Index, index.as_ref().map_or(true, |index| index.has_unknown_extension())),
            (Reason::Config, settings.is_none() || !has_known_format(repo, &config)),
            (Reason::Unreadable, ignores.iter().any(RulesFile::is_unusable)),
        ];
        let settings = settings.unwrap_or_default();
        let dialect =
            Dialect { ignore_case: settings.ignore_case, loose_double_star: repo.git_version() < (2, 52) };
        let digest = text::digest(&(
            config.digest(settings::can_affect_files),
            &ignores,
            &attributes,
            &system_attributes,
        ));
        let list = |(file, content): (&PathBuf, RulesFile<Vec<u8>>)| {
            let source: &Path = file.strip_prefix(&repo.root).unwrap_or(file);
            Some(Arc::new(RuleList::parse(
                crate::path::with_slashes(source),
                &content.into_option()?,
                dialect,
            )))
        };
        let from_tree = repo.takes_attributes_from_tree(&config);
        Ok(Self {
            rules: GitRules::new(dialect, ignore_files.iter().zip(ignores).filter_map(list).collect()),
            attributes: SharedAttributes::parse(attributes, system_attributes, from_tree, dialect),
            fallback_reason: fallbacks.into_iter().find_map(|(reason, applies)| applies.then_some(reason)),
            unread_index: index.as_ref().err().cloned(),
            index: index
                .unwrap_or_else(|_| Arc::new(Index::empty(repo.hash_kind().unwrap_or(gix_hash::Kind::Sha1)))),
            config,
            settings,
            digest,
            shared_files,
        })
    }

    pub fn has_index(&self) -> bool {
        self.unread_index.is_none()
    }

    /// Whether the files that these inputs came from are unchanged. A config whose files are not all known counts as
    /// unchanged.
    pub fn is_current(&self, repo: &Repo) -> bool {
        let index_is_current = match &self.unread_index {
            Some(UnreadIndex(stamp)) => repo.index_stamp() == *stamp,
            None => self.index.is_current(repo),
        };
        index_is_current
            && (!self.config.can_be_followed() || self.config.is_current())
            && self.shared_files.are_current()
    }

    /// The paths whose status may differ between `old` and these inputs. A directory stands for everything under it.
    pub fn paths_changed_since(&self, old: &Self) -> Vec<RepoPathBuf> {
        let everything = || vec![RepoPathBuf::default()];
        if self.digest != old.digest || self.fallback_reason != old.fallback_reason {
            return everything();
        }
        if self.index.serial() == old.index.serial() {
            return Vec::new();
        }
        let mut paths = Vec::new();
        let mut before = old.index.entries(old.index.all()).peekable();
        let mut after = self.index.entries(self.index.all()).peekable();
        while paths.len() <= MAX_CHANGED_ENTRIES {
            let order = match (before.peek(), after.peek()) {
                (Some(left), Some(right)) => left.path.cmp(right.path).then(left.stage().cmp(&right.stage())),
                (left, right) if left.is_none() && right.is_none() => return paths,
                (left, right) => left.is_none().cmp(&right.is_none()),
            };
            match (before.next_if(|_| order.is_le()), after.next_if(|_| order.is_ge())) {
                // Writing the index can change the verdict on a racy entry without changing the entry.
                (Some(left), Some(right)) if left.has_fields_of(right) => {
                    let differs = old.index.raciness(left) != self.index.raciness(right);
                    paths.extend(differs.then(|| right.path.into()));
                }
                (left, right) => paths.push(self.reach_of_change(old, left, right).into()),
            }
        }
        everything()
    }

    /// The file or directory whose status can be affected when one index entry is added, removed or changed.
    fn reach_of_change<'a>(
        &self,
        old: &Self,
        before: Option<IndexEntry<'a>>,
        after: Option<IndexEntry<'a>>,
    ) -> &'a RepoPath {
        let path = before.or(after).map_or(RepoPath::ROOT, |entry| entry.path);
        // Git looks into a nested repository only while it holds tracked files.
        let came_or_went = |directory: &&RepoPath| {
            before.zip(after).is_none()
                && old.index.has_directory(directory, false) != self.index.has_directory(directory, false)
        };
        if let Some(directory) = path.ancestors().skip(1).find(came_or_went) {
            return directory;
        }
        // Git falls back on the staged version of these files when the work tree lacks them.
        let content = |entry: Option<IndexEntry<'a>>| entry.map(|entry| (entry.id(), entry.skips_worktree()));
        let is_left_out = before.iter().chain(&after).any(|entry| entry.skips_worktree());
        match path.parent_and_name() {
            _ if content(before) == content(after) => path.without_slash(),
            (directory, b".gitattributes" | b".gitmodules") => directory,
            (directory, b".gitignore") if is_left_out => directory,
            _ => path.without_slash(),
        }
    }
}

/// Git leaves a repository's own config out of the list when it cannot use the repository.
fn has_known_format(repo: &Repo, config: &Config) -> bool {
    let object_format = config.get("extensions.objectformat").map_or(&b"sha1"[..], |format| format);
    matches!(config.get("core.repositoryformatversion").map(|version| &**version), Some(b"0" | b"1"))
        && repo.hash_kind().is_ok_and(|kind| object_format == kind.to_string().as_bytes())
}

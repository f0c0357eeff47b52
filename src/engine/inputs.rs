//! All that decides a file's status besides the work tree itself: the config, the index and the shared rules.
//!
//! Everything here blocks.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::attributes::parse::SharedAttributes;
use super::settings::{self, Settings};
use crate::call::Call;
use crate::disk::Stamps;
use crate::error::Result;
use crate::git::{Config, Index, IndexStamp, IndexVersion, Repo};
use crate::ignore::{Dialect, GitRules, RuleList, RulesFile};
use crate::repo_path::RepoPathBuf;
use crate::text::{self, Text};
use crate::trace::Reason;

#[derive(Clone)]
pub struct Inputs {
    pub config: Arc<Config>,
    pub settings: Settings,
    /// The index. It is empty if only git can read the file.
    pub index: Arc<Index>,
    unread_index: Option<UnreadIndex>,
    /// The ignore rules from `info/exclude` and the user's global file, without any `.gitignore`.
    pub rules: GitRules,
    pub attributes: Arc<SharedAttributes>,
    /// The filter drivers that a read may not run.
    pub withheld_filters: BTreeSet<Text>,
    /// Set if these inputs leave every status to git, with the reason.
    pub fallback_reason: Option<Reason>,
    /// Changes with the config and with the content of the shared files.
    pub digest: u128,
    shared_files: Arc<Stamps>,
}

/// Names one version of the inputs without keeping its index in memory.
#[derive(Clone, Copy)]
pub struct InputsVersion {
    digest: u128,
    fallback_reason: Option<Reason>,
    index: IndexVersion,
}

/// The stamp of an index file that only git can read.
#[derive(Clone)]
struct UnreadIndex(Option<IndexStamp>);

impl Inputs {
    /// Returns `known` if it is still current, and otherwise reads the inputs again.
    pub(super) fn load(repo: &Repo, known: Option<Arc<Self>>, call: &Call) -> Result<Arc<Self>> {
        let known = known.filter(|known| known.config.can_be_followed() && known.has_current_rules());
        if let Some(known) = known.as_ref().filter(|known| known.has_current_index(repo)) {
            return Ok(known.clone());
        }
        let index_stamp = repo.index_stamp();
        match (repo.index(), known) {
            (Some(index), Some(known))
                if known.fallback_reason.is_none() && !index.has_unknown_extension() =>
            {
                Ok(Arc::new(Self { index, ..Self::clone(&known) }))
            }
            (index, _) => Self::read(repo, repo.config(call)?, index.ok_or(UnreadIndex(index_stamp)), call)
                .map(Arc::new),
        }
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
            dialect.loose_double_star,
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
            attributes: SharedAttributes::parse(attributes, system_attributes, from_tree, dialect).into(),
            fallback_reason: fallbacks.into_iter().find_map(|(reason, applies)| applies.then_some(reason)),
            unread_index: index.as_ref().err().cloned(),
            index: index
                .unwrap_or_else(|_| Arc::new(Index::empty(repo.hash_kind().unwrap_or(gix_hash::Kind::Sha1)))),
            withheld_filters: repo.filter_rules(&config).withheld,
            config,
            settings,
            digest,
            shared_files: shared_files.into(),
        })
    }

    pub fn has_index(&self) -> bool {
        self.unread_index.is_none()
    }

    /// Whether the files that these inputs came from are unchanged. A config whose files are not all known counts as
    /// unchanged.
    pub fn is_current(&self, repo: &Repo) -> bool {
        self.has_current_index(repo) && self.has_current_rules()
    }

    fn has_current_index(&self, repo: &Repo) -> bool {
        match &self.unread_index {
            Some(UnreadIndex(stamp)) => repo.index_stamp() == *stamp,
            None => self.index.is_current(repo),
        }
    }

    fn has_current_rules(&self) -> bool {
        (!self.config.can_be_followed() || self.config.is_current()) && self.shared_files.are_current()
    }

    /// Every file that these inputs came from, present or not.
    pub fn files<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = &'a PathBuf> {
        self.config.files().chain(self.shared_files.paths()).chain([&repo.index_file])
    }

    pub fn version(&self) -> InputsVersion {
        InputsVersion {
            digest: self.digest,
            fallback_reason: self.fallback_reason,
            index: self.index.version(),
        }
    }

    /// The paths whose status may differ between `old` and these inputs. A directory stands for everything under it.
    pub fn paths_changed_since(&self, old: InputsVersion) -> Vec<RepoPathBuf> {
        if self.digest != old.digest || self.fallback_reason != old.fallback_reason {
            return vec![RepoPathBuf::default()];
        }
        self.index.paths_changed_since(old.index)
    }
}

/// Git leaves a repository's own config out of the list when it cannot use the repository.
fn has_known_format(repo: &Repo, config: &Config) -> bool {
    let object_format = config.get("extensions.objectformat").map_or(&b"sha1"[..], |format| format);
    matches!(config.get("core.repositoryformatversion").map(|version| &**version), Some(b"0" | b"1"))
        && repo.hash_kind().is_ok_and(|kind| object_format == kind.to_string().as_bytes())
}

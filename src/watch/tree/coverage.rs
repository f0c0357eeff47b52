//! Which paths matter to git: those that are tracked, or not ignored. Each submodule is a zone with its own say.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::call::Call;
use crate::disk::Stamps;
use crate::error::Result;
use crate::git::{Config, Index, IndexStamp, Worktree, repository_at};
use crate::ignore::GitRules;
use crate::path;
use crate::text::Text;

static LOADS: AtomicU64 = AtomicU64::new(0);

pub struct Coverage {
    /// The top first, and each submodule after the zone that holds it.
    zones: Vec<Zone>,
    serial: u64,
}

struct Zone {
    /// Its directory with a last "/", or empty at the top.
    prefix: Text,
    repository: Repository,
    rules: GitRules,
    /// `None` if only git can read it.
    index: Option<Arc<Index>>,
    index_stamp: Option<IndexStamp>,
    ignore_files: Stamps,
    /// Each submodule's directory, with its git directory if it is checked out.
    submodules: Vec<(Text, Option<PathBuf>)>,
    /// Whether each of those that are checked out is a zone.
    whole: bool,
}

#[derive(Clone)]
pub struct Repository {
    pub worktree: Arc<Worktree>,
    config: Arc<Config>,
}

impl Coverage {
    /// `known` spares opening the submodules again.
    pub async fn load(top: &Arc<Worktree>, known: Vec<Repository>, call: &Call) -> Result<Self> {
        let mut zones = vec![Zone::load(Text::default(), top.clone(), call).await?];
        let mut next = 0;
        while let Some(zone) = zones.get(next) {
            let checked_out =
                zone.submodules.iter().filter_map(|(directory, git_dir)| Some((directory, git_dir.clone()?)));
            let inner: Vec<_> = checked_out
                .map(|(directory, git_dir)| ([&zone.prefix, directory, &b"/"[..]].concat(), git_dir))
                .collect();
            for (prefix, git_dir) in inner {
                match Zone::load_submodule(top, prefix.into(), git_dir, known.clone(), call).await {
                    Ok(Some(zone)) => zones.push(zone),
                    Err(error) if error.is_stop() => return Err(error),
                    Ok(None) | Err(_) => zones[next].whole = false,
                }
            }
            next += 1;
        }
        Ok(Self { zones, serial: LOADS.fetch_add(1, Ordering::Relaxed) })
    }

    /// Whether all that it was loaded from is unchanged. The `.gitignore` files are followed apart. Blocks.
    pub fn is_current(&self) -> bool {
        self.zones.iter().all(|zone| {
            let Repository { worktree, config } = &zone.repository;
            let is_unchanged = |(directory, git_dir): &(Text, _)| {
                repository_at(&path::on_disk(&worktree.root, directory)) == *git_dir
            };
            worktree.index_stamp() == zone.index_stamp
                // Loading it again would not help, and the watcher would never come to rest.
                && (config.is_current() || !config.can_be_followed())
                && zone.ignore_files.hold()
                && zone.submodules.iter().all(is_unchanged)
        })
    }

    /// No other coverage has had this one.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Takes over the `.gitignore` files that `old` has read. False if they must be read again.
    pub fn inherit(&mut self, old: Self) -> bool {
        self.zones.len() == old.zones.len()
            && self
                .zones
                .iter_mut()
                .zip(old.zones)
                .all(|(zone, old)| zone.prefix == old.prefix && zone.rules.inherit(old.rules))
    }

    pub fn repositories(&self) -> Vec<Repository> {
        self.zones.iter().map(|zone| zone.repository.clone()).collect()
    }

    pub fn top_index(&self) -> Option<Arc<Index>> {
        self.zones[0].index.clone()
    }

    /// Whether `standing` is sure to agree with git. Where case is ignored, a name can be tracked under another.
    pub fn is_exact(&self) -> bool {
        self.zones.iter().all(|zone| {
            zone.whole
                && zone.index.is_some()
                && zone.repository.config.can_be_followed()
                && !zone.rules.ignores_case()
        })
    }

    /// Whether a path is ignored, and whether it matters, given whether its directory is ignored.
    pub fn standing(&self, path: &[u8], is_directory: bool, in_ignored: bool) -> Standing {
        let (zone, inner) = self.zone_of(path);
        let zone = &self.zones[zone];
        // A submodule starts afresh, even inside an ignored directory.
        let is_at_top = !zone.prefix.is_empty() && !inner.contains(&b'/');
        let ignored = (in_ignored && !is_at_top) || zone.rules.excludes(inner, is_directory);
        Standing {
            ignored,
            matters: !ignored || zone.index.as_ref().is_some_and(|index| index.tracks(inner)),
        }
    }

    /// Whether git takes rules or entries for this directory from parts of a sparse index that are not on disk.
    pub fn is_hidden_by_sparseness(&self, directory: &[u8], has_rules_file: bool) -> bool {
        let rules_file = path::join(directory, b".gitignore");
        let (zone, inner) = self.zone_of(&rules_file);
        self.zones[zone].index.as_ref().is_some_and(|index| {
            index.is_collapsed(path::split(inner).0) || (!has_rules_file && index.is_left_out(inner))
        })
    }

    /// Reads the directory's `.gitignore`, or forgets it, and says whether it has one. Blocks.
    pub fn set_rules(&mut self, directory: &[u8], present: bool) -> Result<bool> {
        let rules_file = path::join(directory, b".gitignore");
        let (zone, inner) = self.zone_of(&rules_file);
        let (rules, directory) = (&mut self.zones[zone].rules, path::split(inner).0);
        rules.forget_directory(directory);
        Ok(present && rules.load_directory(directory)?)
    }

    fn zone_of<'a>(&self, path: &'a [u8]) -> (usize, &'a [u8]) {
        let zone = self.zones.iter().rposition(|zone| path.starts_with(&zone.prefix)).unwrap_or(0);
        (zone, &path[self.zones[zone].prefix.len()..])
    }
}

#[derive(Clone, Copy)]
pub struct Standing {
    pub ignored: bool,
    pub matters: bool,
}

impl Zone {
    async fn load(prefix: Text, worktree: Arc<Worktree>, call: &Call) -> Result<Self> {
        let config = worktree.config(call).await?;
        let files = worktree.shared_ignore_files(&config, call).await?;
        call.blocking(move || {
            let (ignore_files, index_stamp) = (Stamps::take(files.clone()), worktree.index_stamp());
            let rules = GitRules::new(&worktree, &config, &files)?;
            let index = worktree.index_or_empty();
            let gitlinks = index.iter().flat_map(|index| index.submodules());
            let submodules = gitlinks
                .map(|directory| (directory.into(), repository_at(&path::on_disk(&worktree.root, directory))))
                .collect();
            Ok(Self {
                prefix,
                repository: Repository { worktree, config },
                rules,
                index,
                index_stamp,
                ignore_files,
                submodules,
                whole: true,
            })
        })
        .await?
    }

    /// `None` if the submodule's config puts its work tree elsewhere.
    async fn load_submodule(
        top: &Arc<Worktree>,
        prefix: Text,
        git_dir: PathBuf,
        known: Vec<Repository>,
        call: &Call,
    ) -> Result<Option<Self>> {
        let root = path::on_disk(&top.root, &prefix);
        let is_it = {
            let root = root.clone();
            move |known: &Repository| {
                known.worktree.root == root
                    && git_dir.canonicalize().is_ok_and(|real| real == known.worktree.git_dir)
                    && known.config.is_current()
            }
        };
        let worktree = match call.blocking(move || known.into_iter().find(is_it)).await? {
            Some(known) => known.worktree,
            None => Arc::new(top.open_alike(&root, call).await?),
        };
        if worktree.root == root { Self::load(prefix, worktree, call).await.map(Some) } else { Ok(None) }
    }
}

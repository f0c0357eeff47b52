//! Decides which paths matter to git, and so are watched: those that are tracked or not ignored. A submodule's paths
//! are decided by its own index and rules.
//!
//! Everything here blocks.

use std::path::PathBuf;
use std::sync::Arc;

use crate::call::Call;
use crate::disk::{Directory, Stamps};
use crate::engine::Inputs;
use crate::error::Result;
use crate::git::{Worktree, repository_at};
use crate::ignore::{GitRules, RulesFile};
use crate::path;
use crate::text::Text;

pub struct Coverage {
    /// The top repository first, and each submodule after the repository that holds it.
    zones: Vec<Zone>,
    /// The submodules that are checked out but could not be opened.
    unopened: Vec<Text>,
}

struct Zone {
    /// The repository's directory with a trailing "/", or empty for the top repository.
    prefix: Text,
    repository: Arc<Repository>,
    rules: GitRules,
}

/// The files of one repository that the filter depends on, kept to tell when they change.
pub struct Repository {
    worktree: Arc<Worktree>,
    inputs: Arc<Inputs>,
    /// The stamps of a submodule's refs, since its HEAD shows in the status above. `None` if a ref moved while being
    /// stamped.
    refs: Option<Stamps>,
    /// Each submodule's directory, with its git directory if it is checked out.
    submodules: Vec<(Text, Option<PathBuf>)>,
}

#[derive(Clone, Copy)]
pub struct Standing {
    pub ignored: bool,
    pub matters: bool,
}

impl Coverage {
    /// Reuses each of `known` that is still current. An outdated one still saves opening its submodule again.
    pub fn load(top: &Arc<Worktree>, known: &[Arc<Repository>], call: &Call) -> Result<Self> {
        let mut coverage = Self {
            zones: vec![Zone::load(Text::default(), top, known.first(), call)?],
            unopened: Vec::new(),
        };
        let mut next = 0;
        while let Some(zone) = coverage.zones.get(next) {
            let outer = zone.prefix.clone();
            let repository = zone.repository.clone();
            for (directory, git_dir) in &repository.submodules {
                let Some(git_dir) = git_dir else { continue };
                let prefix = Text::from([&outer, directory, &b"/"[..]].concat());
                match Zone::load_submodule(top, prefix.clone(), git_dir, known, call) {
                    Ok(Some(zone)) => coverage.zones.push(zone),
                    Err(error) if error.is_stop() => return Err(error),
                    Ok(None) | Err(_) => coverage.unopened.push(path::without_slash(&prefix).into()),
                }
            }
            next += 1;
        }
        Ok(coverage)
    }

    /// Whether every index, config and shared rules file is unchanged. Changes to a `.gitignore` arrive as file events
    /// instead.
    pub fn is_current(&self) -> bool {
        self.zones.iter().all(|zone| zone.repository.is_current())
    }

    /// The paths whose status may differ between `old` and this filter. A directory stands for everything under it.
    pub fn paths_changed_since(&self, old: &Self) -> Vec<Text> {
        let mut paths = self.inputs().paths_changed_since(old.inputs());
        for (one, other) in [(self, old), (old, self)] {
            let is_kept =
                |zone: &&Zone| other.zones.iter().any(|kept| Arc::ptr_eq(&kept.repository, &zone.repository));
            paths.extend(one.zones[1..].iter().filter(|zone| !is_kept(zone)).map(Zone::directory));
            paths.extend(one.unopened.iter().cloned());
        }
        paths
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

    pub fn repositories(&self) -> Vec<Arc<Repository>> {
        self.zones.iter().map(|zone| zone.repository.clone()).collect()
    }

    /// The inputs of the top repository.
    pub fn inputs(&self) -> &Arc<Inputs> {
        &self.zones[0].repository.inputs
    }

    /// The submodules in which a change could go unnoticed.
    pub fn unfollowed_submodules(&self) -> impl Iterator<Item = Text> {
        let is_unfollowed = |Repository { inputs, .. }: &Repository| {
            inputs.doubt.is_some() || !inputs.config.can_be_followed()
        };
        let zones = self.zones[1..].iter().filter(move |zone| is_unfollowed(&zone.repository));
        zones.map(Zone::directory).chain(self.unopened.iter().cloned())
    }

    /// Whether a path is ignored, and whether it matters, given whether its directory is ignored.
    pub fn standing(&self, path: &[u8], is_directory: bool, in_ignored: bool) -> Standing {
        let (zone, inner) = self.zone_of(path);
        let zone = &self.zones[zone];
        // A submodule's files are not ignored just because the submodule lies in an ignored directory.
        let is_at_top = !zone.prefix.is_empty() && !inner.contains(&b'/');
        let ignored = (in_ignored && !is_at_top) || zone.rules.excludes(inner, is_directory);
        let Inputs { index, settings, .. } = &*zone.repository.inputs;
        Standing { ignored, matters: !ignored || index.tracks(inner, settings.ignore_case) }
    }

    /// Whether git takes rules or entries for this directory from parts of a sparse index that are not on disk.
    pub fn is_hidden_by_sparseness(&self, directory: &[u8], has_rules_file: bool) -> bool {
        let rules_file = path::join(directory, b".gitignore");
        let (zone, inner) = self.zone_of(&rules_file);
        let index = &self.zones[zone].repository.inputs.index;
        index.is_collapsed(path::split(inner).0) || (!has_rules_file && index.is_left_out(inner))
    }

    /// Reads the directory's `.gitignore`, or forgets it, and says whether it has one.
    pub fn set_rules(&mut self, directory: &[u8], present: bool) -> Result<bool> {
        let rules_file = path::join(directory, b".gitignore");
        let (zone, inner) = self.zone_of(&rules_file);
        let Zone { rules, repository, .. } = &mut self.zones[zone];
        let directory = path::split(inner).0;
        rules.set_directory(directory, None);
        let root = present.then(|| Directory::open(&repository.worktree.root).ok()).flatten();
        let content = root
            .map(|root| RulesFile::in_tree(&root, &repository.worktree.root, inner))
            .transpose()?
            .and_then(RulesFile::into_option);
        rules.set_directory(directory, content.as_ref().map(|content| rules.parse(directory, content)));
        Ok(content.is_some())
    }

    fn zone_of<'a>(&self, path: &'a [u8]) -> (usize, &'a [u8]) {
        let zone = self.zones.iter().rposition(|zone| path.starts_with(&zone.prefix)).unwrap_or(0);
        (zone, &path[self.zones[zone].prefix.len()..])
    }
}

impl Repository {
    fn is_current(&self) -> bool {
        let is_unchanged = |(directory, git_dir): &(Text, _)| {
            repository_at(&path::on_disk(&self.worktree.root, directory)).is_ok_and(|found| found == *git_dir)
        };
        self.inputs.is_current(&self.worktree)
            && self.refs.as_ref().is_some_and(Stamps::are_current)
            && self.submodules.iter().all(is_unchanged)
    }
}

impl Zone {
    fn directory(&self) -> Text {
        path::without_slash(&self.prefix).into()
    }

    fn load(
        prefix: Text,
        worktree: &Arc<Worktree>,
        known: Option<&Arc<Repository>>,
        call: &Call,
    ) -> Result<Self> {
        let repository = if let Some(known) = known.filter(|known| known.is_current()) {
            known.clone()
        } else {
            let refs = if prefix.is_empty() { Some(Stamps::default()) } else { worktree.stamp_refs(&[]) };
            let inputs = Inputs::load(worktree, known.map(|known| known.inputs.clone()), call)?;
            let locate = |directory: &[u8]| {
                Ok((directory.into(), repository_at(&path::on_disk(&worktree.root, directory))?))
            };
            let mut submodules = inputs.index.submodules().map(locate).collect::<Result<Vec<_>>>()?;
            // A conflict has several entries for one.
            submodules.dedup();
            Arc::new(Repository { worktree: worktree.clone(), inputs, refs, submodules })
        };
        Ok(Self { prefix, rules: repository.inputs.rules.clone(), repository })
    }

    /// `None` if the submodule's config puts its work tree elsewhere.
    fn load_submodule(
        top: &Arc<Worktree>,
        prefix: Text,
        git_dir: &std::path::Path,
        known: &[Arc<Repository>],
        call: &Call,
    ) -> Result<Option<Self>> {
        let root = path::on_disk(&top.root, &prefix);
        let known = known.iter().find(|known| {
            known.worktree.root == root
                && path::real(git_dir).is_ok_and(|real| real == known.worktree.git_dir)
                && known.inputs.config.is_current()
        });
        let worktree = match known {
            Some(known) => known.worktree.clone(),
            None => Arc::new(top.open_alike(&root, call)?),
        };
        if worktree.root == root { Self::load(prefix, &worktree, known, call).map(Some) } else { Ok(None) }
    }
}

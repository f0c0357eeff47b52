//! The one reader of refs in this process. It remembers nothing and keeps no file open. Everything here blocks.

use std::collections::BTreeMap;
use std::path::Path;

use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};

use super::location::RefLocation;
use super::record::{IfCertain, RefValue, Search};
use super::{loose, packed, reftable};
use crate::git::{RefName, Repo};
use crate::repo_path::RepoPath;

const MAX_SYMBOLIC_DEPTH: usize = 5;
/// The refs that each worktree has for itself, besides those at the top such as HEAD.
const PER_WORKTREE: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];
/// What git puts before and after a short name, in the order in which it tries them.
const LOOKUP_RULES: [(&str, &str); 6] = [
    ("", ""),
    ("refs/", ""),
    ("refs/tags/", ""),
    ("refs/heads/", ""),
    ("refs/remotes/", ""),
    ("refs/remotes/", "/HEAD"),
];

pub struct Refs {
    location: RefLocation,
    hash: Kind,
}

pub struct ListedRef {
    pub name: RefName,
    pub id: ObjectId,
    pub is_symbolic: bool,
}

impl Repo {
    pub(in crate::git) fn refs(&self) -> IfCertain<Refs> {
        self.refs_at(&self.git_dir, &self.common_dir)
    }

    /// The refs of another repository, such as a submodule.
    pub(in crate::git) fn refs_at(&self, git_dir: &Path, common_dir: &Path) -> IfCertain<Refs> {
        Some(Refs { location: self.ref_location_of(git_dir, common_dir)?, hash: self.object_hash? })
    }
}

impl Refs {
    /// The refs as another worktree sees them. `git_dir` is relative to the common one, and empty for the main worktree.
    pub fn of_worktree(&self, git_dir: &RepoPath) -> Self {
        let own = git_dir.on_disk(&self.location.shared);
        Self { location: RefLocation { own, ..self.location.clone() }, hash: self.hash }
    }

    /// The last name in the chain of symbolic refs that starts at `name`, with its object if it exists.
    pub fn follow(&self, name: &[u8]) -> IfCertain<(RefName, Option<ObjectId>)> {
        let mut name = RefName::new(name);
        for _ in 0..MAX_SYMBOLIC_DEPTH {
            match self.value(&name)? {
                RefValue::Missing => return Some((name, None)),
                RefValue::Id(id) => return Some((name, Some(id))),
                RefValue::Symbolic(target) => name = target,
            }
        }
        None
    }

    /// The refs under `prefix`, sorted. It names a folder below `refs/`. A symbolic ref that dangles is left out.
    pub fn list(&self, prefix: &[u8]) -> IfCertain<Vec<ListedRef>> {
        is_valid(prefix.strip_prefix(b"refs/")?.strip_suffix(b"/")?).then_some(())?;
        let mut listed = Vec::new();
        for (name, value) in self.search(prefix)? {
            let (id, is_symbolic) = match value {
                _ if !is_valid(&name) => return None,
                RefValue::Missing => continue,
                RefValue::Id(id) => (Some(id), false),
                RefValue::Symbolic(_) => (self.follow(&name)?.1, true),
            };
            listed.extend(id.map(|id| ListedRef { name, id, is_symbolic }));
        }
        Some(listed)
    }

    /// The refs that a short name can mean, each as `follow` gives it. Git takes the first.
    pub fn expand(&self, short: &[u8]) -> impl Iterator<Item = IfCertain<(RefName, ObjectId)>> {
        LOOKUP_RULES.into_iter().filter_map(move |rule| match self.follow(&spelled_out(short, rule)) {
            Some((name, id)) => id.map(|id| Some((name, id))),
            None => Some(None),
        })
    }

    /// The shortest name that git would take for this ref. If `is_strict`, it must not fit any other ref either.
    pub fn shorten<'a>(&self, name: &'a [u8], is_strict: bool) -> IfCertain<&'a [u8]> {
        // Versions of git differ on whether a remote's HEAD loses its last part.
        if name.ends_with(b"/HEAD") {
            return None;
        }
        'rules: for (rank, (prefix, _)) in LOOKUP_RULES[..5].iter().enumerate().skip(1).rev() {
            let Some(short) = name.strip_prefix(prefix.as_bytes()) else { continue };
            for (other_rank, rule) in LOOKUP_RULES.into_iter().enumerate() {
                let competes = other_rank < rank || (is_strict && other_rank > rank);
                if competes && self.follow(&spelled_out(short, rule))?.1.is_some() {
                    continue 'rules;
                }
            }
            return Some(short);
        }
        Some(name)
    }

    fn value(&self, name: &[u8]) -> IfCertain<RefValue> {
        let is_of_other_worktree = name.starts_with(b"worktrees/") || name.starts_with(b"main-worktree/");
        // These two are files in the git directory, wherever the refs are.
        let is_pseudo_ref = matches!(name, b"FETCH_HEAD" | b"MERGE_HEAD");
        if !is_valid(name) || is_of_other_worktree || is_pseudo_ref {
            return None;
        }
        match self.search(name)?.pop_first() {
            None => (name != b"HEAD").then_some(RefValue::Missing),
            Some((_, value)) => (name.starts_with(b"refs/") || is_root_ref(name)).then_some(value),
        }
    }

    fn search(&self, wanted: &[u8]) -> IfCertain<BTreeMap<RefName, RefValue>> {
        let RefLocation { own, shared, is_reftable } = &self.location;
        let is_own = is_root_ref(wanted) || PER_WORKTREE.iter().any(|prefix| wanted.starts_with_str(prefix));
        let dir = if is_own { own } else { shared };
        let mut search = Search { wanted, hash: self.hash, found: BTreeMap::new() };
        if *is_reftable {
            reftable::search(dir, &mut search)?;
        } else {
            // Git packs a ref before it deletes the loose file, so this order misses neither.
            loose::search(dir, &mut search)?;
            if !search.is_complete() && wanted.starts_with(b"refs/") {
                packed::search(shared, &mut search)?;
            }
        }
        Some(search.found)
    }
}

fn spelled_out(short: &[u8], (prefix, suffix): (&str, &str)) -> Vec<u8> {
    [prefix.as_bytes(), short, suffix.as_bytes()].concat()
}

fn is_valid(name: &[u8]) -> bool {
    name != b"@" && gix_validate::reference::name_partial(name.as_bstr()).is_ok()
}

fn is_root_ref(name: &[u8]) -> bool {
    name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'_' | b'-'))
}

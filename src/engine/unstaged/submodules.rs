//! A submodule's state in a status, read by the submodule's own engine. Everything here blocks.

use std::sync::Arc;

use super::changes::UnstagedChange;
use super::gitmodules;
use crate::call::{Call, lock};
use crate::disk::{self, FileKind};
use crate::engine::fallback::{Fallback, OrFallback};
use crate::engine::handle::{Engine, Lease};
use crate::engine::reader::Reader;
use crate::engine::request::StatusRequest;
use crate::error::Result;
use crate::git::{IgnoreSubmodules, Ignored, Mode, Renames, StatusQuery, Untracked, repository_at};
use crate::path;
use crate::repo_path::RepoPath;
use crate::status::{Entry, Kind, Selection, StatusCode, SubmoduleState};
use crate::trace::Reason;

const LEFT_TO_GIT: Fallback = Fallback(Reason::Submodule);

impl Engine {
    /// The engine of the submodule at `path`. `None` if no repository has its work tree there.
    pub fn submodule(&self, path: &RepoPath, call: &Call) -> Result<Option<Arc<Self>>> {
        let root = path.on_disk(&self.repo.root);
        let real = |git_dir: std::path::PathBuf| path::real(&git_dir).ok();
        let Some(git_dir) = repository_at(&root)?.and_then(real).filter(|_| path::resolve(&root) == root)
        else {
            lock(&self.submodules).remove(path);
            return Ok(None);
        };
        let known = lock(&self.submodules).get(path).map(|lease| Arc::clone(lease));
        let engine = if let Some(known) = known.filter(|known| known.repo.git_dir == git_dir) {
            known
        } else {
            let lease = Lease::of(self.repo.submodule_at(&root, &git_dir, call)?);
            let engine = Arc::clone(&lease);
            lock(&self.submodules).insert(path.into(), lease);
            engine
        };
        let config = engine.repo.config(call)?;
        let is_here = |named: &_| path::resolve(&path::join(&git_dir, named)) == root;
        let has_tree_here =
            !config.is_true("core.bare") && config.get("core.worktree").is_none_or(|it| is_here(it));
        Ok(has_tree_here.then_some(engine))
    }

    /// How the submodule at `path` differs from its entry in the index, as `git status` finds that.
    pub(in crate::engine) fn submodule_change(
        &self,
        reader: &Reader<'_>,
        path: &RepoPath,
        request: &StatusRequest,
        query: &StatusQuery,
    ) -> OrFallback<Option<UnstagedChange>> {
        let Reader { inputs, call, .. } = reader;
        let entry =
            inputs.index.get(path).filter(|entry| entry.stage() == 0 && entry.mode() == Mode::GITLINK);
        let entry =
            entry.filter(|entry| !entry.is_hidden() && !entry.is_intent_to_add()).ok_or(LEFT_TO_GIT)?;
        let is_directory = reader.root.directory.stat(path).is_ok_and(|stat| stat.kind.is_directory());
        if !is_directory || inputs.config.has("diff.ignoresubmodules") {
            return Err(LEFT_TO_GIT);
        }
        let configured =
            gitmodules::ignore_level(&reader.gitmodules()?, &inputs.config, path).ok_or(LEFT_TO_GIT)?;
        let level = query.ignore_submodules.or(configured).unwrap_or(match query.untracked {
            Some(Untracked::No) => IgnoreSubmodules::Untracked,
            _ => IgnoreSubmodules::None,
        });
        if level == IgnoreSubmodules::All {
            return Ok(None);
        }
        let shared = self.submodule(path, call)?.ok_or(LEFT_TO_GIT)?;
        let apart = self.is_for_proof.then(|| shared.for_proof((*shared.repo).clone()));
        let inner = apart.as_ref().unwrap_or(&shared);
        let (commit, mut state) = if level == IgnoreSubmodules::Dirty {
            (inner.repo.current_head(call)?.commit, SubmoduleState::default())
        } else {
            let lists_untracked = level == IgnoreSubmodules::None;
            let status = inner.answer(&inner_request(request, lists_untracked), call)?;
            // Git passes a submodule's warnings on, in words of its own.
            if !status.warnings.is_empty() {
                return Err(LEFT_TO_GIT);
            }
            (status.head.commit, state_of(&status.entries, lists_untracked))
        };
        state.commit_changed = commit.is_some_and(|commit| commit != entry.id());
        Ok((state != SubmoduleState::default()).then(|| UnstagedChange {
            path: path.into(),
            code: StatusCode::Modified,
            mode: Mode::GITLINK,
            submodule: Some(state),
        }))
    }
}

impl Reader<'_> {
    /// The content of `.gitmodules`. Where git would read it from the index or from HEAD, git is asked.
    fn gitmodules(&self) -> OrFallback<Vec<u8>> {
        let path = RepoPath::new(b".gitmodules");
        let staged = self.inputs.index.get(path);
        match disk::if_present(self.root.directory.stat(path)) {
            Ok(Some(stat))
                if stat.kind == FileKind::File && staged.is_none_or(|entry| entry.stage() == 0) =>
            {
                self.root.read(path, &stat).ok_or(LEFT_TO_GIT)
            }
            Ok(None)
                if staged.is_none() && self.staged(&self.refs()?)?.iter().all(|it| *it.path != *path) =>
            {
                Ok(Vec::new())
            }
            _ => Err(LEFT_TO_GIT),
        }
    }
}

/// The status that git runs in a submodule. It has no options but `-uno`.
fn inner_request(outer: &StatusRequest, lists_untracked: bool) -> StatusRequest {
    let by_config = outer.query.overrides_untracked_config.then_some(Untracked::Normal);
    let query = StatusQuery {
        paths: None,
        untracked: if lists_untracked { by_config } else { Some(Untracked::No) },
        ignored: Ignored::No,
        renames: Some(Renames::Off),
        ignore_submodules: None,
        branch: false,
        ..outer.query
    };
    StatusRequest {
        query,
        selection: Selection::everything(),
        details: false,
        line_counts: false,
        limit: usize::MAX,
        stops_at_first: false,
        ..*outer
    }
}

fn state_of(entries: &[Entry], lists_untracked: bool) -> SubmoduleState {
    let only_untracked = SubmoduleState { untracked: true, ..SubmoduleState::default() };
    let mut state = SubmoduleState::default();
    for entry in entries {
        let inner = entry.tracked.as_ref().and_then(|tracked| tracked.submodule);
        state.untracked |= entry.kind == Kind::Untracked || inner.is_some_and(|inner| inner.untracked);
        // A nested submodule that only has untracked files does not make this one modified.
        state.modified |= match entry.kind {
            Kind::Untracked => false,
            Kind::Changed => inner != Some(only_untracked),
            _ => true,
        };
        // Git reads no further than this.
        if state.modified && (state.untracked || !lists_untracked) {
            break;
        }
    }
    state
}

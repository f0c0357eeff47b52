//! HEAD, its upstream and the operation under way, read again only when one of their files changes. Everything here blocks.

use std::sync::{Arc, OnceLock};

use super::fallback::{Fallback, OrFallback};
use crate::call::Call;
use crate::disk::Stamps;
use crate::error::Result;
use crate::git::{BranchName, Config, Head, Operation, RefName, Repo, Upstream};
use crate::trace::Reason;

pub struct RefState {
    pub head: Head,
    pub operation: Option<Operation>,
    pub replaces_objects: bool,
    config: Arc<Config>,
    /// The upstream whose ref file was stamped. Where only git can name it, this is what git named last.
    stamped_upstream: Option<RefName>,
    /// The upstream and its full ref name. Counting commits can take long, so it waits until a caller needs
    /// them.
    upstream: OnceLock<Option<(RefName, Upstream)>>,
    stamps: Option<Stamps>,
}

impl RefState {
    /// Returns `known` if it is still current, and otherwise reads the refs again.
    pub fn load(
        repo: &Arc<Repo>,
        config: &Arc<Config>,
        known: Option<Arc<Self>>,
        call: &Call,
    ) -> Result<Arc<Self>> {
        let known = known.filter(|known| Arc::ptr_eq(&known.config, config));
        if let Some(known) = known.as_ref().filter(|known| known.is_current()) {
            return Ok(known.clone());
        }
        let on_file = repo.head_from_files().and_then(|head| head.branch);
        let branch = on_file.or_else(|| known.as_ref()?.head.branch.clone());
        let named = known
            .filter(|known| known.head.branch == branch)
            .and_then(|known| known.named_upstream().cloned());
        let stamped_upstream =
            branch.as_ref().and_then(|branch| repo.upstream_of(branch, config)).unwrap_or(named);
        let mut stamped = stamped_upstream.as_ref().map(with_namesakes).unwrap_or_default();
        // A local upstream can be named by a symbolic ref, which may come to point elsewhere.
        let is_local =
            |branch: &BranchName| config.get(branch.config_key("remote")).is_some_and(|it| **it == *b".");
        stamped.extend(
            branch.filter(is_local).and_then(|it| config.get(it.config_key("merge"))).map(RefName::new),
        );
        let stamps = repo.stamp_refs(&stamped);
        let head = repo.current_head(call)?;
        Ok(Arc::new(Self {
            head,
            operation: repo.operation(call)?,
            replaces_objects: repo.has_replace_refs(call)?,
            config: config.clone(),
            stamped_upstream,
            upstream: OnceLock::new(),
            stamps,
        }))
    }

    /// The files that this state came from. `None` if they are not all known.
    pub fn files(&self) -> Option<Vec<std::path::PathBuf>> {
        Some(self.whole_stamps()?.paths().cloned().collect())
    }

    /// `None` if git has since named an upstream whose file was not stamped.
    fn whole_stamps(&self) -> Option<&Stamps> {
        let is_stamped =
            self.named_upstream().is_none_or(|named| Some(named) == self.stamped_upstream.as_ref());
        self.stamps.as_ref().filter(|_| is_stamped)
    }

    fn named_upstream(&self) -> Option<&RefName> {
        self.upstream.get()?.as_ref().map(|(name, _)| name)
    }

    fn is_current(&self) -> bool {
        self.whole_stamps().is_some_and(Stamps::are_current)
    }

    pub fn upstream(&self, repo: &Repo, call: &Call) -> OrFallback<Option<Upstream>> {
        let branch = self.head.branch.as_ref().filter(|branch| self.config.has(branch.config_key("merge")));
        let Some(branch) = branch else { return Ok(None) };
        // If `branch.<name>.merge` is a short name, git tries every kind of ref, so no stamp would show a move.
        if self.config.get(branch.config_key("merge")).is_none_or(|merge| !merge.starts_with(b"refs/")) {
            return Err(Fallback(Reason::Refs));
        }
        if self.upstream.get().is_none() {
            let tracking = repo.tracking(branch, &self.config, call)?;
            let tracking = tracking.filter(|tracking| Some(&tracking.commit) == self.head.commit.as_ref());
            let _ = self.upstream.set(tracking.ok_or(Fallback(Reason::Refs))?.upstream);
        }
        Ok(self.upstream.get().cloned().flatten().map(|(_, upstream)| upstream))
    }
}

/// The upstream and every ref that would share its short name. Git prints a longer name once one of those exists.
fn with_namesakes(upstream: &RefName) -> Vec<RefName> {
    let short = upstream.splitn(3, |byte| *byte == b'/').nth(2);
    let namesakes = short.into_iter().flat_map(|short| {
        ["refs", "refs/tags", "refs/heads", "refs/remotes"]
            .map(|kind| RefName::new([kind.as_bytes(), b"/", short].concat()))
    });
    namesakes.chain([upstream.clone()]).collect()
}

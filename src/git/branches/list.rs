//! The branches of a repository, and which of them is the default. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use serde::Serialize;

use crate::git::history::as_date;
use crate::git::refs::ListedRef;

use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::names::{BRANCHES, REMOTE_BRANCHES};
use crate::git::{BranchName, CommitId, RefName, Repo};
use crate::text::Text;

const BRANCHES_PER_THREAD: usize = 500;
pub const CUSTOMARY_DEFAULT_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Branch {
    name: BranchName,
    commit: CommitId,
    committed_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    upstream: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worktree: Option<Text>,
}

#[derive(Serialize)]
pub struct DefaultBranch {
    name: BranchName,
    /// The shortest name that no other ref has.
    revision: Text,
}

/// What is known of the default branch, apart from the refs.
#[derive(Default)]
pub struct DefaultBranchHints<'a> {
    pub remote: Option<&'a str>,
    /// Branches that the remote has just listed.
    pub on_remote: Vec<BranchName>,
    /// Comes before the usual names.
    pub likely: Option<BranchName>,
    /// Comes after them.
    pub current: Option<BranchName>,
    /// Those that cannot be the last resort.
    pub unlikely: Vec<BranchName>,
}

impl Repo {
    pub fn branches(&self, remote: bool, call: &Call) -> Result<Vec<Branch>> {
        let prefix = if remote { REMOTE_BRANCHES } else { BRANCHES };
        // Git leaves a corrupt branch out of its list, and fails only for the current one.
        self.current_head(call)?;
        let mut listed = self.list_refs(prefix, call)?;

        // `origin/HEAD` only says which of the others is the default.
        listed.retain(|listed| !(remote && listed.is_symbolic));
        let local: Vec<_> = listed.iter().filter_map(|listed| listed.name.to_branch()).collect();
        let (mut upstreams, mut checked_out) = Default::default();
        if !local.is_empty() {
            upstreams = self.upstreams(&local, call)?;
            let worktrees = self.worktrees(call)?.into_iter();
            checked_out =
                worktrees.filter_map(|it| Some((it.head.branch?, it.dir))).collect::<BTreeMap<_, _>>();
        }
        let short = |full: RefName| {
            [REMOTE_BRANCHES, BRANCHES]
                .into_iter()
                .find_map(|prefix| full.strip_prefix(prefix))
                .unwrap_or(&full)
                .into()
        };
        let times = self.commit_times(&listed, prefix, call)?;
        let branches = listed.into_iter().zip(times).map(|(listed, time)| {
            let name = BranchName::new(&listed.name[prefix.len()..]);
            let (upstream, worktree) = (upstreams.remove(&name).map(short), checked_out.remove(&name));
            Branch { name, commit: listed.id.into(), committed_at: as_date(time), upstream, worktree }
        });
        Ok(branches.collect())
    }

    /// In seconds. `None` where git cannot read it.
    fn commit_times(&self, listed: &[ListedRef], prefix: &[u8], call: &Call) -> Result<Vec<Option<i64>>> {
        let read = |batch: &[ListedRef]| {
            let history = self.history(call);
            Ok(batch.iter().map(|it| history.as_ref()?.commit(&it.id)?.time.try_into().ok()).collect())
        };
        let times = disk::in_parallel(listed, BRANCHES_PER_THREAD, read)?;
        if times.iter().all(Option::is_some) {
            return Ok(times);
        }
        let by_id = self.for_each_ref(["objectname", "committerdate:unix"], prefix, call)?;
        let by_id: BTreeMap<_, _> = by_id.into_iter().map(|[id, time]| (id, time)).collect();
        let by_git = |it: &ListedRef| by_id.get(&Text::from(it.id))?.to_str().ok()?.parse().ok();
        Ok(listed.iter().zip(times).map(|(it, time)| time.or_else(|| by_git(it))).collect())
    }

    pub fn default_branch(&self, call: &Call) -> Result<Option<DefaultBranch>> {
        let config = self.config(call)?;
        let current = self.current_head(call)?.branch;
        let remote = config.remote_of(b"").or_else(|| config.remote_of(current.as_ref()?));
        let hints = DefaultBranchHints { remote: remote.as_deref(), current, ..Default::default() };
        let Some(name) = self.likeliest_default_branch(hints, call)? else { return Ok(None) };
        let full_name = match remote.map(|remote| name.to_tracking_ref(remote)) {
            Some(tracking) if self.has_ref(&tracking, call)? => tracking,
            _ => name.to_ref(),
        };
        Ok(Some(DefaultBranch { revision: self.unambiguous_name(&full_name, call)?, name }))
    }

    /// The branch that the remote's HEAD named, else the first that exists of the hints and the usual names, else any.
    pub fn likeliest_default_branch(
        &self,
        hints: DefaultBranchHints<'_>,
        call: &Call,
    ) -> Result<Option<BranchName>> {
        let DefaultBranchHints { remote, on_remote, likely, current, unlikely } = hints;
        let mut existing = BTreeSet::from_iter(on_remote);
        let mut is_renamed = false;
        if let Some(remote) = remote {
            let named = self.tracked_head(remote, call)?;
            if let Some(name) = &named
                && (existing.contains(name) || self.has_ref(&name.to_tracking_ref(remote), call)?)
            {
                return Ok(named);
            }
            existing.extend(self.tracked_branches(remote, call)?);
            is_renamed = named.is_some() && !existing.is_empty();
        }
        // Once the remote has renamed or deleted its default branch, a local one is only what is left of that.
        if !is_renamed {
            existing.extend(self.local_branches(call)?);
        }
        let configured = self.config(call)?.get("init.defaultbranch").map(BranchName::new);
        let usual = configured.into_iter().chain(CUSTOMARY_DEFAULT_BRANCHES.map(BranchName::new));
        let mut preferred = likely.into_iter().chain(usual).chain(current.filter(|_| !is_renamed));
        // A name with a "/" is a task's or a topic's.
        let mut others = existing.iter().filter(|name| !name.contains(&b'/') && !unlikely.contains(name));
        let last_resort = others.next().filter(|_| !is_renamed || others.next().is_none());
        Ok(preferred.find(|name| existing.contains(name)).or(last_resort.cloned()))
    }
}

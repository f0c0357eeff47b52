//! The branches of a repository, and which of them is the default. Everything here blocks.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use serde::Serialize;

use super::names::{BRANCHES, REMOTE_BRANCHES};
use super::{BranchName, CommitId, Config, GitCommand, Repo};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::text::{self, Text};

pub const CUSTOMARY_DEFAULT_BRANCHES: [&str; 3] = ["main", "master", "trunk"];

#[derive(Serialize)]
pub struct Branch {
    name: BranchName,
    commit: CommitId,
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

impl Config {
    /// The names that a default branch is likely to have, the likeliest first.
    pub fn usual_default_branches(&self) -> Vec<String> {
        let configured = self.get("init.defaultbranch").map(|name| name.to_str_lossy().into_owned());
        configured.into_iter().chain(CUSTOMARY_DEFAULT_BRANCHES.map(String::from)).collect()
    }
}

impl Repo {
    pub fn branches(&self, remote: bool, call: &Call) -> Result<Vec<Branch>> {
        let prefix = if remote { REMOTE_BRANCHES } else { BRANCHES };
        let fields = ["refname", "objectname", "symref", "upstream", "worktreepath"];
        let mut branches = Vec::new();
        for [name, commit, target, upstream, dir] in self.for_each_ref(fields, [prefix.into()], call)? {
            // `origin/HEAD` only says which of the others is the default.
            if remote && !target.is_empty() {
                continue;
            }
            let short =
                [REMOTE_BRANCHES, BRANCHES].into_iter().find_map(|prefix| upstream.strip_prefix(prefix));
            branches.push(Branch {
                name: name[prefix.len()..].into(),
                commit: CommitId::new(commit.to_str_lossy()),
                upstream: (!upstream.is_empty()).then(|| short.unwrap_or(&upstream).into()),
                worktree: (!dir.is_empty()).then(|| self.work_tree_listed_as(&dir, call)).transpose()?,
            });
        }
        Ok(branches)
    }

    /// The branch that the remote's HEAD named, else one with a usual name, else the `current` one, else any.
    pub fn default_branch(&self, current: Option<&BranchName>, call: &Call) -> Result<Option<DefaultBranch>> {
        let config = self.config(call)?;
        let remote = config.remote_of(b"").or_else(|| config.remote_of(current?));
        let tracking = remote.map(|remote| [REMOTE_BRANCHES, remote.as_bytes(), b"/"].concat());
        let prefixes: Vec<&[u8]> = tracking.as_deref().into_iter().chain([BRANCHES]).collect();
        let usual = config.usual_default_branches().into_iter().map(|name| Text::from(name.as_str()));
        let preferred: Vec<_> =
            [Text::from("HEAD")].into_iter().chain(usual).chain(current.map(Text::from)).collect();
        let full_names = |name: &[u8]| -> Vec<Text> {
            prefixes.iter().map(|prefix| [prefix, name].concat().into()).collect()
        };

        let list = |patterns: Vec<Text>| -> Result<BTreeMap<Text, DefaultBranch>> {
            let listed =
                self.for_each_ref(["refname", "refname:short", "symref", "symref:short"], patterns, call)?;
            let describe = |[full_name, short, target, short_target]: [Text; 4]| {
                let (branch, revision) =
                    if target.is_empty() { (&full_name, short) } else { (&target, short_target) };
                let name = prefixes.iter().find_map(|prefix| branch.strip_prefix(*prefix))?.into();
                Some((full_name, DefaultBranch { name, revision }))
            };
            Ok(listed.into_iter().filter_map(describe).collect())
        };
        let wanted: Vec<_> = preferred.iter().flat_map(|name| full_names(name)).collect();
        let mut found = list(wanted.clone())?;
        if let Some(branch) = wanted.iter().find_map(|name| found.remove(name)) {
            return Ok(Some(branch));
        }
        // A name with a "/" is a task's or a topic's.
        let mut all = list(full_names(b""))?;
        let any = all.values().map(|branch| branch.name.clone()).filter(|name| !name.contains(&b'/')).min();
        Ok(any.and_then(|name| full_names(&name).iter().find_map(|name| all.remove(name))))
    }

    fn for_each_ref<const N: usize>(
        &self,
        fields: [&str; N],
        patterns: impl IntoIterator<Item = Text>,
        call: &Call,
    ) -> Result<Vec<[Text; N]>> {
        let format = format!("--format=%({})%00", fields.join(")%00%("));
        let list = self.read(&["for-each-ref", &format]).config("core.warnAmbiguousRefs", "true");
        let output = patterns.into_iter().fold(list, GitCommand::arg).run(call)?.stdout;
        let records = text::formatted_records(&output)
            .ok_or_else(|| Error::new(Code::GitFailed, "The output of git for-each-ref is malformed."))?;
        Ok(records.into_iter().map(|record| record.map(Text::from)).collect())
    }
}

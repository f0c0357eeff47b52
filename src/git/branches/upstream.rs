//! The branch that the current one follows, and how far apart the two are.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use foldhash::HashMap;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::error::Result;
use crate::git::names::BRANCHES;
use crate::git::refs::IfCertain;
use crate::git::remotes::refspec;
use crate::git::{BranchName, Config, RefName, Repo};
use crate::path;
use crate::text::{Text, without_newline};

const FORMAT: &str = "--format=%(objectname)%00%(upstream)%00%(upstream:short)%00%(upstream:track,nobracket)";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upstream {
    pub name: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behind: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracking {
    /// The branch's commit, from which the counts were made.
    pub commit: ObjectId,
    /// The upstream, if the branch has one, with its full ref name.
    pub upstream: Option<(RefName, Upstream)>,
}

impl Repo {
    /// `None` if the branch has no commit, or git's answer is not understood.
    pub fn tracking(&self, branch: &BranchName, config: &Config, call: &Call) -> Result<Option<Tracking>> {
        if let Some(tracking) = self.tracking_in_process(branch, config, call) {
            return Ok(Some(tracking));
        }
        // A status shortens the upstream's name as git does when it does not warn of ambiguous names.
        let list = self.read(&["for-each-ref", FORMAT]).config("core.warnAmbiguousRefs", "false");
        Ok(parse(&list.arg(&branch.to_ref()).run(call)?.stdout))
    }

    fn tracking_in_process(&self, branch: &BranchName, config: &Config, call: &Call) -> IfCertain<Tracking> {
        let refs = self.refs()?;
        let commit = refs.follow(&branch.to_ref())?.1?;
        let Some(full_name) = self.upstream_of(branch, config)? else {
            return Some(Tracking { commit, upstream: None });
        };
        let [ahead, behind] = match refs.follow(&full_name)?.1 {
            Some(theirs) if theirs == commit => [Some(0); 2],
            Some(theirs) => self.history(call)?.ahead_and_behind([commit, theirs])?.map(Some),
            None => [None; 2],
        };
        let name = refs.shorten(&full_name, false)?.into();
        Some(Tracking { commit, upstream: Some((full_name, Upstream { name, ahead, behind })) })
    }

    /// The full names of the branch's ref and, if it has one, its upstream's.
    pub fn branch_refs(&self, branch: &BranchName, call: &Call) -> Result<Vec<RefName>> {
        let upstream = self.upstreams(std::slice::from_ref(branch), call)?.remove(branch);
        Ok(upstream.into_iter().chain([branch.to_ref()]).collect())
    }

    /// The ref in which a fetch from `remote` stores its ref `name`.
    pub fn tracking_ref(&self, remote: &str, name: &RefName, call: &Call) -> Result<Option<RefName>> {
        let config = self.config(call)?;
        let key = format!("remote.{remote}.fetch");
        Ok(config.values(key.as_bytes()).flatten().find_map(|refspec| destination_of(name, refspec)?))
    }

    /// The upstream of at least those of `branches` that have one.
    pub(in crate::git) fn upstreams(
        &self,
        branches: &[BranchName],
        call: &Call,
    ) -> Result<BTreeMap<BranchName, RefName>> {
        let config = self.config(call)?;
        let settings = SettingsByKey::of(&config);
        let known: IfCertain<Vec<_>> =
            branches.iter().map(|branch| self.upstream_in(branch, &settings)).collect();
        if let Some(known) = known {
            return Ok(branches
                .iter()
                .zip(known)
                .filter_map(|(branch, name)| Some((branch.clone(), name?)))
                .collect());
        }
        let listed = self.for_each_ref(["refname:lstrip=2", "upstream"], BRANCHES, call)?.into_iter();
        let with_upstream = listed.filter(|[_, upstream]| !upstream.is_empty());
        Ok(with_upstream
            .map(|[branch, upstream]| (BranchName::new(branch), RefName::new(upstream)))
            .collect())
    }

    /// The ref that stands here for what the branch merges from, whether or not it exists. Blocks.
    pub fn upstream_of(&self, branch: &BranchName, config: &Config) -> IfCertain<Option<RefName>> {
        self.upstream_in(branch, &SettingsByKey::of(config))
    }

    fn upstream_in(&self, branch: &BranchName, settings: &SettingsByKey<'_>) -> IfCertain<Option<RefName>> {
        let ([merge, ..], [.., remote]) =
            (settings.get(&branch.config_key("merge")), settings.get(&branch.config_key("remote")))
        else {
            return Some(None);
        };
        let (merge, remote) = ((*merge)?, (*remote)?);
        let of_remote = |name: &str| settings.get(&[b"remote.", &**remote, b".", name.as_bytes()].concat());
        let refspecs = of_remote("fetch");
        for refspec in refspecs {
            if let Some(destination) = destination_of(merge, (*refspec)?)? {
                let has_exclusions = refspecs.iter().flatten().any(|refspec| refspec.starts_with(b"^"));
                return (!has_exclusions).then_some(Some(destination));
            }
        }
        if &**remote == b"." {
            let meanings: Vec<_> = self.refs()?.expand(merge).collect::<IfCertain<_>>()?;
            return match &meanings[..] {
                [] => Some(Some(RefName::new(merge))),
                [(name, _)] => Some(Some(name.clone())),
                // `core.warnAmbiguousRefs` decides.
                _ => None,
            };
        }
        let has_file_in = |folder| path::join(&self.common_dir.join(folder), remote).exists();
        let may_be_legacy =
            of_remote("url").is_empty() && ["remotes", "branches"].into_iter().any(has_file_in);
        (!may_be_legacy).then_some(None)
    }
}

/// Searching the whole config for each of many branches would take quadratic time.
struct SettingsByKey<'a>(HashMap<&'a [u8], Vec<Option<&'a Text>>>);

impl<'a> SettingsByKey<'a> {
    fn of(config: &'a Config) -> Self {
        let mut by_key = HashMap::<_, Vec<_>>::default();
        for setting in &config.settings {
            by_key.entry(&*setting.key).or_default().push(setting.value.as_ref());
        }
        Self(by_key)
    }

    fn get(&self, key: &[u8]) -> &[Option<&'a Text>] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }
}

/// Where a fetch with `refspec` stores the remote's ref `name`, if it does.
fn destination_of(name: &[u8], refspec: &[u8]) -> IfCertain<Option<RefName>> {
    let Some((source, destination)) = refspec::sides(refspec) else { return Some(None) };
    let is_plain = source.starts_with(b"refs/")
        && destination.starts_with(b"refs/")
        && source.contains(&b'*') == destination.contains(&b'*');
    is_plain.then(|| refspec::map(name, source, destination).map(RefName::new))
}

fn parse(output: &[u8]) -> Option<Tracking> {
    let fields: Vec<_> = without_newline(output).split_str("\0").collect();
    let [commit, full_name, name, distance] = fields[..] else { return None };
    let mut counts = (Some(0), Some(0));
    for part in distance.to_str().ok()?.split_terminator(", ") {
        match part.split_once(' ') {
            Some(("ahead", count)) => counts.0 = Some(count.parse().ok()?),
            Some(("behind", count)) => counts.1 = Some(count.parse().ok()?),
            None if part == "gone" => counts = (None, None),
            _ => return None,
        }
    }
    let upstream = Upstream { name: name.into(), ahead: counts.0, behind: counts.1 };
    Some(Tracking {
        commit: ObjectId::from_hex(commit).ok()?,
        upstream: (!name.is_empty()).then(|| (full_name.into(), upstream)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_distance_is_read_and_an_unknown_one_is_not_guessed() {
        let counts = |distance: &str| {
            let (_, upstream) =
                parse(format!("{:040}\0refs/heads/u\0u\0{distance}\n", 1).as_bytes())?.upstream?;
            Some((upstream.ahead, upstream.behind))
        };
        assert_eq!(counts(""), Some((Some(0), Some(0))));
        assert_eq!(counts("behind 3"), Some((Some(0), Some(3))));
        assert_eq!(counts("ahead 1, behind 2"), Some((Some(1), Some(2))));
        assert_eq!(counts("gone"), Some((None, None)));
        assert_eq!(counts("devant 1"), None);
    }
}

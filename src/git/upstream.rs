//! The branch that the current one follows, and how far apart the two are.

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::{BranchName, RefName, Repo};
use crate::call::Call;
use crate::error::Result;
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
    pub fn tracking(&self, branch: &BranchName, call: &Call) -> Result<Option<Tracking>> {
        // A status shortens the upstream's name as git does when it does not warn of ambiguous names.
        let list = self.read(&["for-each-ref", FORMAT]).config("core.warnAmbiguousRefs", "false");
        Ok(parse(&list.arg(&branch.to_ref()).run(call)?.stdout))
    }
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

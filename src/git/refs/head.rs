//! The current branch and commit.

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::record::IfCertain;
use super::store::Refs;
use crate::call::Call;
use crate::error::Result;
use crate::git::{BranchName, Repo};
use crate::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// `None` if HEAD is detached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<BranchName>,
    /// `None` on an unborn branch.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "optional_hex")]
    pub commit: Option<ObjectId>,
}

/// Writes and reads an optional object id in hex.
mod optional_hex {
    use gix_hash::ObjectId;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::git::content_id::ContentId;

    #[expect(clippy::ref_option, reason = "serde passes the field by reference")]
    pub fn serialize<S: Serializer>(id: &Option<ObjectId>, serializer: S) -> Result<S::Ok, S::Error> {
        id.map(ContentId).serialize(serializer)
    }

    /// A damaged id counts as none, since a checkpoint only shows it and can be restored without it.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ObjectId>, D::Error> {
        Ok(Option::<crate::text::Text>::deserialize(deserializer)?
            .and_then(|id| ObjectId::from_hex(&id).ok()))
    }
}

impl Repo {
    /// As `current_head`, but it first checks that the repository is still there.
    pub fn head(&self, call: &Call) -> Result<Head> {
        self.check_usable(call)?;
        self.current_head(call)
    }

    pub fn current_head(&self, call: &Call) -> Result<Head> {
        self.head_from_files().map_or_else(|| self.head_from_git(call), Ok)
    }

    /// Reads HEAD without git. `None` if only git can tell. Blocks.
    pub fn head_from_files(&self) -> Option<Head> {
        self.refs()?.head()
    }

    fn head_from_git(&self, call: &Call) -> Result<Head> {
        loop {
            let name = self.symbolic_ref("HEAD", call)?;
            let commit = self.rev_parse(name.as_ref().map_or_else(|| "HEAD".into(), Text::from), call)?;
            // A detached HEAD may have moved to a branch between the two questions.
            if name.is_some() || self.symbolic_ref("HEAD", call)?.is_none() {
                let branch = name.map(|name| name.to_branch().unwrap_or_else(|| BranchName::new(name)));
                return Ok(Head { branch, commit });
            }
        }
    }
}

impl Refs {
    pub fn head(&self) -> IfCertain<Head> {
        let (name, commit) = self.follow(b"HEAD")?;
        let branch = if name.as_bytes() == b"HEAD" { None } else { Some(name.to_branch()?) };
        Some(Head { branch, commit })
    }
}

//! The current branch and commit.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::disk;
use crate::error::Result;
use crate::git::{BranchName, RefName, Repo};
use crate::path;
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
        let (name, commit) = self.follow_in_files(b"HEAD")?;
        let branch = if name.as_bytes() == b"HEAD" { None } else { Some(name.to_branch()?) };
        Some(Head { branch, commit })
    }

    /// Whether git may show some objects in place of others. Blocks.
    pub fn has_replace_refs(&self, call: &Call) -> Result<bool> {
        let has_loose = self.common_dir.join("refs/replace").exists() || !self.keeps_refs_in_files();
        if !has_loose && self.packed_refs().is_some_and(|packed| !packed.contains_str(" refs/replace/")) {
            return Ok(false);
        }
        Ok(!self.refs_under("refs/replace/", call)?.is_empty())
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

    /// If `file` is a symbolic ref, the file of its target. Blocks.
    pub fn symbolic_target(&self, file: &Path) -> Option<PathBuf> {
        let content = disk::read_start(file, 8192).ok()?;
        let link = file.read_link().ok().map(|target| Text::from(target.as_path()));
        let name = link.as_deref().or(content.strip_prefix(b"ref:"))?.trim();
        (name.starts_with(b"refs/") && !name.contains_str("..")).then(|| path::join(&self.common_dir, name))
    }

    /// The full names of the branch's ref and, if it has one, its upstream's.
    pub fn branch_refs(&self, branch: &BranchName, call: &Call) -> Result<Vec<RefName>> {
        let name = branch.to_ref();
        let listing = self.read(&["for-each-ref", "--format=%(upstream)"]).arg(&name).run(call)?.stdout;
        Ok(listing.lines().take(1).filter(|line| !line.is_empty()).map(RefName::new).chain([name]).collect())
    }
}

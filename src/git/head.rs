//! The current branch and commit.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::{BranchName, RefName, Worktree};
use crate::call::Call;
use crate::disk;
use crate::error::{Code, Error, Result};
use crate::path;
use crate::text::{Text, without_newline};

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

/// A larger `packed-refs` is left to git, which can search it without reading it all.
const MAX_PACKED_BYTES: u64 = 4 << 20;

impl Worktree {
    /// As `current_head`, but it first checks that the repository is still there.
    pub fn head(&self, call: &Call) -> Result<Head> {
        self.check_exists()?;
        self.current_head(call)
    }

    pub fn current_head(&self, call: &Call) -> Result<Head> {
        self.head_from_files().map_or_else(|| self.head_from_git(call), Ok)
    }

    /// Reads HEAD without git. `None` for an unborn branch, a chain of symbolic refs or a reftable. Blocks.
    pub fn head_from_files(&self) -> Option<Head> {
        let read_line = |file: PathBuf| {
            file.symlink_metadata().ok().filter(std::fs::Metadata::is_file)?;
            disk::read_start(&file, 8192).ok()?.strip_suffix(b"\n").map(Text::from)
        };
        let head = read_line(self.git_dir.join("HEAD"))?;
        let (branch, commit) = match head.strip_prefix(b"ref: ") {
            Some(name) if name.contains_str("..") => return None,
            Some(name) => {
                let file = path::join(&self.common_dir, name);
                // Git packs a ref before it deletes the loose file, so this order misses neither.
                let is_loose = disk::if_present(file.symlink_metadata()).ok()?.is_some();
                let commit = if is_loose { read_line(file) } else { self.packed_ref(name) };
                (Some(RefName::new(name).to_branch()?), commit?)
            }
            None => (None, head),
        };
        let is_id = commit.len() == self.object_hash?.len_in_hex()
            && commit.iter().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        Some(Head { branch, commit: Some(ObjectId::from_hex(&commit).ok().filter(|_| is_id)?) })
    }

    /// The content of `packed-refs`. `None` if it is too large or cannot be read.
    fn packed_refs(&self) -> Option<Vec<u8>> {
        let file = self.common_dir.join("packed-refs");
        match disk::if_present(file.metadata()).ok()? {
            Some(metadata) if metadata.len() > MAX_PACKED_BYTES => None,
            Some(_) => disk::read_start(&file, u64::MAX).ok(),
            None => Some(Vec::new()),
        }
    }

    fn packed_ref(&self, name: &[u8]) -> Option<Text> {
        let packed = self.packed_refs()?;
        let id_end = packed.find([b" ", name, b"\n"].concat())?;
        packed[..id_end].rsplit_str("\n").next().map(Text::from)
    }

    /// Whether git may show some objects in place of others. Blocks.
    pub fn has_replace_refs(&self, call: &Call) -> Result<bool> {
        let has_loose =
            self.common_dir.join("refs/replace").exists() || self.common_dir.join("reftable").exists();
        if !has_loose && self.packed_refs().is_some_and(|packed| !packed.contains_str(" refs/replace/")) {
            return Ok(false);
        }
        Ok(!self.refs_under("refs/replace/", call)?.is_empty())
    }

    fn head_from_git(&self, call: &Call) -> Result<Head> {
        loop {
            let name = self.head_ref(call)?;
            let commit = self.resolve(name.as_ref().map_or_else(|| "HEAD".into(), Text::from), call)?;
            // A detached HEAD may have moved to a branch between the two questions.
            if name.is_some() || self.head_ref(call)?.is_none() {
                let branch = name.map(|name| name.to_branch().unwrap_or_else(|| BranchName::new(name)));
                return Ok(Head { branch, commit: commit.as_deref().map(parse_id).transpose()? });
            }
        }
    }

    fn head_ref(&self, call: &Call) -> Result<Option<RefName>> {
        let name = self.read(&["symbolic-ref", "--quiet", "HEAD"]).ask(call)?;
        Ok(name.map(|name| without_newline(&name).into()))
    }

    /// The object that a full ref name leads to.
    pub fn resolve(&self, name: Text, call: &Call) -> Result<Option<Text>> {
        let id = self.read(&["rev-parse", "--quiet", "--verify", "--end-of-options"]).arg(name).ask(call)?;
        Ok(id.map(|id| without_newline(&id).into()))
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

fn parse_id(hex: &[u8]) -> Result<ObjectId> {
    ObjectId::from_hex(hex)
        .map_err(|_| Error::new(Code::GitFailed, "The output of git rev-parse is malformed."))
}

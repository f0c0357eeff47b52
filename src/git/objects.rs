//! Reading the object store.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::{Mode, Worktree};
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::text::{self, Text};

pub struct TreeEntry {
    pub path: Text,
    pub mode: Mode,
    pub id: ObjectId,
}

impl Worktree {
    pub fn hash_kind(&self) -> Result<gix_hash::Kind> {
        self.object_hash.ok_or_else(|| {
            Error::new(Code::Unsupported, "The repository's object format is neither SHA-1 nor SHA-256.")
        })
    }

    /// Git knows this tree whether or not it is stored.
    pub fn empty_tree(&self) -> Result<Text> {
        Ok(self.hash_kind()?.empty_tree().to_string().as_str().into())
    }

    /// All that a commit holds, directories too. Blocks.
    pub fn list_tree(&self, commit: &Text, call: &Call) -> Result<Vec<TreeEntry>> {
        let list =
            self.read(&["ls-tree", "-r", "-t", "-z", "--full-tree", "--end-of-options"]).arg(commit.clone());
        let listing = call.block_on(list.as_stored().run(call))?.stdout;
        let parse = |record: &[u8]| {
            let (fields, path) = record.split_once_str("\t")?;
            let mode = Mode::parse(fields.get(..6)?)?;
            let id = ObjectId::from_hex(fields.rsplit_once_str(" ")?.1).ok()?;
            Some(TreeEntry { path: path.into(), mode, id })
        };
        let entries: Option<_> = text::records(&listing).map(parse).collect();
        entries.ok_or_else(|| Error::new(Code::GitFailed, "The output of git ls-tree is malformed."))
    }

    /// The size of each object, or `None` for one that is missing.
    pub async fn sizes(&self, ids: &[Text], call: &Call) -> Result<Vec<Option<u64>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let check = self.read(&["cat-file", "--buffer", "--batch-check=%(objectsize)"]).as_stored();
        let output = check.input(ids.join(&b'\n')).run(call).await?.stdout;
        let mut lines = output.lines();
        Ok(ids.iter().map(|_| lines.next()?.to_str().ok()?.parse().ok()).collect())
    }

    /// One blob's content, through git if this process cannot read it. `None` if it is missing. Blocks.
    pub fn blob(&self, id: &gix_hash::oid, call: &Call) -> Result<Option<Vec<u8>>> {
        match self.objects().blob(id) {
            None => {
                Ok(call.block_on(self.blobs(&[id.to_string().into_bytes().into()], call))?.pop().flatten())
            }
            found => Ok(found),
        }
    }

    /// The content of each blob, or `None` for one that is missing.
    pub async fn blobs(&self, ids: &[Text], call: &Call) -> Result<Vec<Option<Vec<u8>>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let output = self
            .read(&["cat-file", "--batch=%(objectsize)"])
            .as_stored()
            .unlimited()
            .input(ids.join(&b'\n'))
            .run(call)
            .await?
            .stdout;
        let mut rest = output.as_slice();
        let mut next = || {
            let header;
            (header, rest) = rest.split_once_str("\n")?;
            let (content, after) = rest.split_at_checked(header.to_str().ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        Ok(ids.iter().map(|_| next()).collect())
    }
}

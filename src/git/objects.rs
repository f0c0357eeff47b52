//! Reading the object store.

use bstr::ByteSlice;

use super::Worktree;
use crate::call::Call;
use crate::error::{Code, Error, Result};
use crate::text::Text;

impl Worktree {
    pub(super) fn hash_kind(&self) -> Result<gix_hash::Kind> {
        self.object_hash.ok_or_else(|| {
            Error::new(Code::Unsupported, "The repository's object format is neither SHA-1 nor SHA-256.")
        })
    }

    /// Git knows this tree whether or not it is stored.
    pub fn empty_tree(&self) -> Result<Text> {
        Ok(self.hash_kind()?.empty_tree().to_string().as_str().into())
    }

    /// The content of each blob, or `None` for one that is missing.
    pub async fn blobs(&self, ids: &[Text], call: &Call) -> Result<Vec<Option<Vec<u8>>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let output =
            self.read(&["cat-file", "--batch=%(objectsize)"]).input(ids.join(&b'\n')).run(call).await?.stdout;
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

//! Reads loose and packed refs in this process. `None` always means that only git can tell. Everything here blocks.

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::git::{RefName, Repo};
use crate::{disk, path};

/// A larger `packed-refs` is left to git, which can search it without reading it all.
const MAX_PACKED_BYTES: u64 = 4 << 20;
const MAX_SYMBOLIC_DEPTH: usize = 5;
/// The refs that each worktree has for itself, besides HEAD.
const PER_WORKTREE: [&str; 3] = ["refs/bisect/", "refs/rewritten/", "refs/worktree/"];

enum RefValue {
    Missing,
    Id(ObjectId),
    Symbolic(RefName),
}

impl Repo {
    /// The last name in the chain of symbolic refs that starts at `name`, with its object if it exists.
    pub(super) fn follow_in_files(&self, name: &[u8]) -> Option<(RefName, Option<ObjectId>)> {
        let mut name = RefName::new(name);
        self.keeps_refs_in_files().then_some(())?;
        for _ in 0..MAX_SYMBOLIC_DEPTH {
            match self.value_in_files(&name)? {
                RefValue::Missing => return Some((name, None)),
                RefValue::Id(id) => return Some((name, Some(id))),
                RefValue::Symbolic(target) => name = target,
            }
        }
        None
    }

    /// Every other kind of storage leaves a file in the place of `refs/heads`, so that older gits refuse it.
    pub fn keeps_refs_in_files(&self) -> bool {
        self.env.get("GIT_REFERENCE_BACKEND").is_none() && self.common_dir.join("refs/heads").is_dir()
    }

    fn value_in_files(&self, name: &RefName) -> Option<RefValue> {
        let is_shared = name.starts_with(b"refs/")
            && !PER_WORKTREE.iter().any(|prefix| name.starts_with_str(prefix))
            && gix_validate::reference::name(name.as_bstr()).is_ok();
        let file = match name.as_bytes() {
            b"HEAD" => self.git_dir.join("HEAD"),
            name if is_shared => path::join(&self.common_dir, name),
            _ => return None,
        };
        // Git packs a ref before it deletes the loose file, so this order misses neither.
        let Some(found) = disk::if_present(file.symlink_metadata()).ok()? else {
            return self.packed_value(name).filter(|_| is_shared);
        };
        let content = disk::read_start(&file, 8192).ok().filter(|_| found.is_file())?;
        let line = content.strip_suffix(b"\n")?;
        match line.strip_prefix(b"ref: ") {
            Some(target) => Some(RefValue::Symbolic(RefName::new(target))),
            None => self.value_of_hex(line),
        }
    }

    fn packed_value(&self, name: &[u8]) -> Option<RefValue> {
        let packed = self.packed_refs()?;
        let Some(id_end) = packed.find([b" ", name, b"\n"].concat()) else {
            // A file that was cut short may have lost this very ref.
            return packed.last().is_none_or(|last| *last == b'\n').then_some(RefValue::Missing);
        };
        self.value_of_hex(packed[..id_end].rsplit_str("\n").next()?)
    }

    fn value_of_hex(&self, hex: &[u8]) -> Option<RefValue> {
        let id = ObjectId::from_hex(hex).ok()?;
        (Some(id.kind()) == self.object_hash).then_some(RefValue::Id(id))
    }

    /// The content of `packed-refs`.
    pub(super) fn packed_refs(&self) -> Option<Vec<u8>> {
        let file = self.common_dir.join("packed-refs");
        match disk::if_present(file.metadata()).ok()? {
            Some(metadata) if metadata.len() > MAX_PACKED_BYTES => None,
            Some(_) => disk::read_start(&file, u64::MAX).ok(),
            None => Some(Vec::new()),
        }
    }
}

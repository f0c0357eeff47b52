//! Git LFS's pointer files, and its local store of content.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use super::{Config, ContentId};
use crate::text::Text;

/// The specification keeps every pointer below this size.
pub const MAX_POINTER_BYTES: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LfsPointer {
    /// The plain SHA-256 of the content.
    pub oid: ContentId,
    pub size: u64,
}

impl LfsPointer {
    /// `None` too for a pointer with extensions, whose stored content is not the file's bytes.
    pub fn parse(blob: &[u8]) -> Option<Self> {
        let rest = blob.strip_prefix(b"version https://git-lfs.github.com/spec/v1\noid sha256:")?;
        let (oid, size) = rest.strip_suffix(b"\n")?.split_once_str("\nsize ")?;
        let oid = ObjectId::from_hex(oid).ok().filter(|oid| oid.kind() == gix_hash::Kind::Sha256)?;
        Some(Self { oid: ContentId(oid), size: size.to_str().ok()?.parse().ok()? })
    }
}

pub struct LfsStore(PathBuf);

impl LfsStore {
    /// `None` if LFS has stored nothing for the repository. Blocks.
    pub fn find(common_dir: &Path, config: &Config) -> Option<Self> {
        let storage = config.get("lfs.storage").map_or("lfs".into(), Text::to_path_buf);
        let objects = common_dir.join(storage).join("objects");
        objects.exists().then_some(Self(objects))
    }

    pub fn object(&self, oid: ContentId) -> PathBuf {
        let name = oid.to_string();
        self.0.join(&name[..2]).join(&name[2..4]).join(&name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_pointer_is_read() {
        let version = "version https://git-lfs.github.com/spec/v1\n";
        let oid = format!("oid sha256:{}\n", "a".repeat(64));
        let size = |text: String| LfsPointer::parse(text.as_bytes()).map(|pointer| pointer.size);
        assert_eq!(size(format!("{version}{oid}size 12\n")), Some(12));
        assert_eq!(size(format!("{version}ext-0-x sha256:0\n{oid}size 12\n")), None);
        assert_eq!(size(format!("{version}{oid}size 12\nmore\n")), None);
        assert_eq!(size(format!("{version}oid sha256:{}\nsize 12\n", "a".repeat(40))), None);
    }
}

//! Git LFS's pointer files, and its local store of content.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::git::{Config, ContentId};
use crate::text::Text;

/// The specification keeps every pointer below this size.
pub const MAX_POINTER_BYTES: u64 = 1024;
const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LfsPointer {
    /// The plain SHA-256 of the content.
    pub oid: ContentId,
    pub size: u64,
}

impl LfsPointer {
    /// `None` too for a pointer with extensions, whose stored content is not the file's bytes.
    pub fn parse(blob: &[u8]) -> Option<Self> {
        let rest = blob.strip_prefix(POINTER_START.as_bytes())?;
        let (oid, size) = rest.strip_suffix(b"\n")?.split_once_str("\nsize ")?;
        let oid = ObjectId::from_hex(oid).ok().filter(|oid| oid.kind() == gix_hash::Kind::Sha256)?;
        Some(Self { oid: ContentId(oid), size: size.to_str().ok()?.parse().ok()? })
    }

    fn to_blob(self) -> Vec<u8> {
        format!("{POINTER_START}{}\nsize {}\n", self.oid, self.size).into_bytes()
    }
}

/// Whether the config has the filter that `git lfs install` sets up, with no extension to change its output.
pub fn has_standard_lfs_filter(config: &Config) -> bool {
    let command = config.get("filter.lfs.process").or_else(|| config.get("filter.lfs.clean"));
    let standard = ["git-lfs filter-process", "git-lfs filter-process --skip", "git-lfs clean -- %f"];
    // Without `required`, git would store a file as it is where git-lfs is missing.
    command.is_some_and(|command| standard.iter().any(|standard| standard.as_bytes() == &**command))
        && config.boolean("filter.lfs.required", false) == Some(true)
        && !config.keys().any(|key| key.starts_with(b"lfs.extension."))
}

/// The blob that LFS's filter makes of a file of `size` bytes. `None` if only LFS can tell, if the file has changed its
/// size, or if the call was stopped. Blocks.
pub fn lfs_blob(mut file: impl Read, size: u64, call: &Call) -> io::Result<Option<Vec<u8>>> {
    let mut start = Vec::new();
    file.by_ref().take(MAX_POINTER_BYTES).read_to_end(&mut start)?;
    // LFS passes on an empty file and a pointer, of which it reads more forms than `parse` does.
    if start.is_empty() || start.contains_str("oid sha256:") {
        let is_plain =
            start.is_empty() || LfsPointer::parse(&start).is_some_and(|pointer| pointer.to_blob() == start);
        return Ok((is_plain && start.len() as u64 == size).then_some(start));
    }
    let mut content = start.as_slice().chain(file);
    let oid = ContentId::for_lfs(size, &mut content, call)?;
    let has_grown = content.read(&mut [0])? > 0;
    Ok(oid.filter(|_| !has_grown).map(|oid| LfsPointer { oid, size }.to_blob()))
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

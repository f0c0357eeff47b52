//! What the index holds, as far as ignoring goes: git applies no rule to a tracked path.

use bstr::ByteSlice;
use foldhash::HashSet;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::error::Result;
use crate::git::Worktree;
use crate::path;
use crate::text::Text;

#[derive(Default)]
pub struct Tracked {
    /// Files, and every directory that holds one.
    paths: HashSet<Text>,
    submodules: HashSet<Text>,
    /// The `.gitignore` files that a sparse checkout leaves out, which git reads from the index: directory and content.
    pub sparse_rules: Vec<(Text, Vec<u8>)>,
}

impl Tracked {
    /// Git lists them, since it can spell out a sparse index. Blocks.
    pub fn list(worktree: &Worktree, call: &Call) -> Result<Self> {
        let listing = worktree.read(&["ls-files", "-z", "-t", "--stage"]).run(call)?.stdout;
        let (mut tracked, sparse) = Self::parse(&listing);
        let (directories, ids): (Vec<_>, Vec<_>) = sparse.into_iter().unzip();
        let contents = worktree.blobs(&ids, call)?;
        tracked.sparse_rules = directories
            .into_iter()
            .zip(contents)
            .filter_map(|(directory, content)| Some((directory, content?)))
            .collect();
        Ok(tracked)
    }

    fn parse(listing: &[u8]) -> (Self, Vec<(Text, ObjectId)>) {
        let (mut tracked, mut sparse) = (Self::default(), Vec::new());
        for (fields, path) in listing.split_str("\0").filter_map(|record| record.split_once_str("\t")) {
            let mut fields = fields.split_str(" ");
            match (fields.next(), fields.next(), fields.next(), path::split(path)) {
                (_, Some(b"160000"), ..) => drop(tracked.submodules.insert(path.into())),
                (Some(b"S"), _, Some(id), (directory, b".gitignore")) => {
                    sparse.extend(ObjectId::from_hex(id).ok().map(|id| (directory.into(), id)));
                }
                _ => {}
            }
            for path in std::iter::once(path).chain(path::ancestors(path).rev()) {
                if tracked.paths.contains(path) {
                    break;
                }
                tracked.paths.insert(path.into());
            }
        }
        (tracked, sparse)
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        self.paths.contains(path)
    }

    pub fn is_submodule(&self, path: &[u8]) -> bool {
        self.submodules.contains(path)
    }
}

//! The index in memory. It tells gitkeel where to look; what has changed is always git's to say.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use bstr::ByteSlice;
use gix_index::entry::{Flags, Mode, Stat};
use gix_index::{Entry, State};

use super::Worktree;
use crate::call::lock;
use crate::disk::{self, Scratch, ScratchFile, Stamp};
use crate::error::{Error, Result};
use crate::path;
use crate::text::Text;

/// A larger index is left to git alone.
const MAX_BYTES: usize = 1 << 30;

/// Tells one version of an index file from another.
#[derive(Clone, PartialEq, Eq)]
pub struct IndexStamp {
    stamp: Stamp,
    /// Ends with the checksum, which tells apart two versions written within one clock tick.
    tail: Vec<u8>,
}

impl IndexStamp {
    fn of(mut file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let mut tail = Vec::new();
        file.seek(SeekFrom::Start(metadata.len().saturating_sub(32)))?;
        file.take(32).read_to_end(&mut tail)?;
        file.rewind()?;
        Ok(Self { stamp: Stamp::from(&metadata), tail })
    }
}

pub struct Index {
    pub stamp: IndexStamp,
    state: State,
}

/// All of these block.
impl Worktree {
    fn open_index(&self) -> io::Result<(File, IndexStamp)> {
        let file = disk::open_regular(&self.git_dir.join("index"))?;
        IndexStamp::of(&file).map(|stamp| (file, stamp))
    }

    pub fn index_stamp(&self) -> Option<IndexStamp> {
        self.open_index().ok().map(|(_, stamp)| stamp)
    }

    /// The user's index as it is now. `None` if there is none, or only git can read it.
    pub fn index(&self) -> Option<Arc<Index>> {
        let (file, stamp) = self.open_index().ok()?;
        let mut known = lock(&self.index);
        if known.as_ref().is_none_or(|index| index.stamp != stamp) {
            *known = None;
            *known = Some(Arc::new(Index { state: self.decode_index(file)?, stamp }));
        }
        known.clone()
    }

    /// As `index`, but a repository with no index file has an empty one.
    pub fn index_or_empty(&self) -> Option<Arc<Index>> {
        if self.git_dir.join("index").try_exists().ok()? {
            return self.index();
        }
        let stamp = IndexStamp { stamp: Stamp::of(&self.git_dir)?, tail: Vec::new() };
        Some(Arc::new(Index { stamp, state: State::new(self.object_hash?) }))
    }

    pub fn read_index_file(&self, path: &Path) -> Option<Index> {
        let file = disk::open_regular(path).ok()?;
        Some(Index { stamp: IndexStamp::of(&file).ok()?, state: self.decode_index(file)? })
    }

    pub fn forget_index(&self) {
        // A reader stuck on a dead mount must not hold up closing.
        if let Ok(mut known) = self.index.try_lock() {
            *known = None;
        }
    }

    /// Copies the user's index, if it is still the version that `stamp` names.
    pub fn copy_index(&self, stamp: &IndexStamp) -> Option<ScratchFile> {
        let (mut source, _) = self.open_index().ok().filter(|(_, now)| now == stamp)?;
        write_index_file(&self.scratch, stamp.stamp.modified, |target| {
            io::copy(&mut source, target).map(drop)
        })
        .ok()
    }

    /// An index in which each of the sorted `paths` is a file that git must read from the work tree.
    pub fn write_index_of_new_files(&self, paths: &[Text]) -> Result<ScratchFile> {
        let mut state = State::new(self.hash_kind()?);
        for path in paths {
            state.dangerously_push_entry(
                Stat::default(),
                state.object_hash().empty_blob(),
                Flags::empty(),
                Mode::FILE,
                path.as_bstr(),
            );
        }
        let written = write_index_file(&self.scratch, SystemTime::now(), |file| encode(state, file));
        written.map_err(|cause| Error::io("write a temporary index for", &self.root, &cause))
    }

    fn decode_index(&self, file: File) -> Option<State> {
        decode(file, &self.git_dir, self.object_hash?, &self.scratch)
    }
}

/// Reads into memory, since a mapped file that someone truncates would end the host.
fn decode(mut file: File, git_dir: &Path, kind: gix_hash::Kind, scratch: &Scratch) -> Option<State> {
    let metadata = file.metadata().ok().filter(|metadata| metadata.len() <= MAX_BYTES as u64)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    let options = gix_index::decode::Options { alloc_limit_bytes: Some(2 * MAX_BYTES), ..Default::default() };
    let (state, _) = State::from_bytes(&bytes, metadata.modified().ok()?.into(), kind, options).ok()?;
    let Some(link) = state.link() else { return Some(state) };

    // gix joins a split index only from mapped files, so it gets copies that nobody else touches.
    let shared = format!("sharedindex.{}", link.shared_index_checksum);
    let copies = scratch.directory().ok()?;
    std::fs::write(copies.path().join("index"), bytes).ok()?;
    let shared_bytes = disk::read_start(&git_dir.join(&shared), MAX_BYTES as u64).ok()?;
    std::fs::write(copies.path().join(shared), shared_bytes).ok()?;
    gix_index::File::at(copies.path().join("index"), kind, true, options).ok().map(State::from)
}

/// Git distrusts the entries that are as new as the index file, so a copy must keep the original's time.
fn write_index_file(
    scratch: &Scratch,
    modified: SystemTime,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<ScratchFile> {
    let name = scratch.file()?;
    let mut file = File::create_new(name.path())?;
    write(&mut file)?;
    file.set_modified(modified)?;
    Ok(name)
}

fn encode(state: State, file: &mut File) -> io::Result<()> {
    let mut bytes = Vec::new();
    let index = gix_index::File::from_state(state, "");
    index.write_to(&mut bytes, gix_index::write::Options::default()).map_err(io::Error::other)?;
    file.write_all(&bytes)
}

impl Index {
    /// The index in `git_dir`, with no help from git. Blocks.
    pub fn read(git_dir: &Path, kind: gix_hash::Kind, scratch: &Scratch) -> Option<Self> {
        let file = disk::open_regular(&git_dir.join("index")).ok()?;
        Some(Self { stamp: IndexStamp::of(&file).ok()?, state: decode(file, git_dir, kind, scratch)? })
    }

    pub fn entries(&self) -> &[Entry] {
        self.state.entries()
    }

    pub fn path(&self, entry: &Entry) -> &[u8] {
        entry.path(&self.state)
    }

    /// The entries at exactly `path`: one, none, or the stages of a conflict.
    pub fn at(&self, path: &[u8]) -> Range<usize> {
        self.range(path, |other| other == path)
    }

    pub fn under(&self, directory: &[u8]) -> Range<usize> {
        let prefix = path::join(directory, b"");
        self.range(&prefix, |other| other.starts_with(&prefix))
    }

    /// The paths of the entries directly in `directory`. Quicker than `at` for each of many names.
    pub fn files_in(&self, directory: &[u8]) -> foldhash::HashSet<&[u8]> {
        let (mut rest, mut files) = (self.under(directory), foldhash::HashSet::default());
        let name_start = path::join(directory, b"").len();
        while let Some(at) = rest.next() {
            let path = self.path(&self.entries()[at]);
            match path[name_start..].find_byte(b'/') {
                Some(slash) => rest.start = self.under(&path[..name_start + slash]).end.max(rest.start),
                None => drop(files.insert(path)),
            }
        }
        files
    }

    /// Whether `path` is a tracked file, or a directory that holds one.
    pub fn tracks(&self, path: &[u8]) -> bool {
        !self.at(path).is_empty() || !self.under(path).is_empty()
    }

    /// Whether a sparse index has one entry for this whole directory.
    pub fn is_collapsed(&self, directory: &[u8]) -> bool {
        self.state.is_sparse() && !self.at(&path::join(directory, b"")).is_empty()
    }

    pub fn is_left_out(&self, path: &[u8]) -> bool {
        self.entries()[self.at(path)].iter().any(|entry| entry.flags.contains(Flags::SKIP_WORKTREE))
    }

    pub fn is_submodule(&self, path: &[u8]) -> bool {
        self.entries()[self.at(path)].iter().any(|entry| entry.mode == Mode::COMMIT)
    }

    pub fn submodules(&self) -> impl Iterator<Item = &[u8]> {
        self.entries().iter().filter(|entry| entry.mode == Mode::COMMIT).map(|entry| self.path(entry))
    }

    fn range(&self, first: &[u8], belongs: impl Fn(&[u8]) -> bool) -> Range<usize> {
        let start = self.entries().partition_point(|entry| self.path(entry) < first);
        start..start + self.entries()[start..].partition_point(|entry| belongs(self.path(entry)))
    }

    /// The directories that hold tracked files at any depth, with the root.
    pub fn directories(&self) -> Vec<Text> {
        let mut directories = vec![Text::default()];
        let mut previous: &[u8] = b"";
        for entry in self.entries() {
            let current = self.path(entry);
            let is_new = |directory: &&[u8]| !previous.starts_with(&current[..=directory.len()]);
            directories.extend(path::ancestors(current).skip(1).filter(is_new).map(Text::from));
            previous = current;
        }
        directories
    }

    /// A sparse index can hide submodules in its collapsed directories.
    pub fn may_have_submodules(&self) -> bool {
        self.state.is_sparse() || self.submodules().next().is_some()
    }

    /// Whether the index is known to match some tree, as it does from a commit until something is staged.
    pub fn matches_a_tree(&self) -> bool {
        self.state.tree().is_some_and(|tree| tree.num_entries.is_some())
    }

    pub fn untracked_cache(&self) -> Option<&gix_index::extension::UntrackedCache> {
        self.state.untracked()
    }

    /// An index of only what git needs to judge `paths`, which it then reads in no time.
    pub fn write_excerpt(&self, scratch: &Scratch, paths: &[Text]) -> io::Result<ScratchFile> {
        let mut directories: Vec<_> = paths.iter().flat_map(|path| path::ancestors(path)).collect();
        directories.sort_unstable();
        directories.dedup();
        // Git falls back on the staged version of these when the work tree lacks them.
        let rule_files = directories.into_iter().flat_map(|directory| {
            [".gitattributes", ".gitignore", ".gitmodules"]
                .map(|name| self.at(&path::join(directory, name.as_bytes())))
        });
        let asked_for = paths.iter().flat_map(|path| [self.at(path), self.under(path)]);
        let mut positions: Vec<usize> = asked_for.chain(rule_files).flatten().collect();
        positions.sort_unstable();
        positions.dedup();

        let mut excerpt = State::new(self.state.object_hash());
        for entry in positions.into_iter().map(|position| &self.entries()[position]) {
            excerpt.dangerously_push_entry(
                entry.stat,
                entry.id,
                entry.flags,
                entry.mode,
                entry.path(&self.state),
            );
        }
        write_index_file(scratch, self.stamp.stamp.modified, |file| encode(excerpt, file))
    }
}

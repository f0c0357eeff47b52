//! What a transaction writes down before it changes anything. This is a stored format: see `docs/formats.md`.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::head_move::HeadMove;
use crate::disk::record::{self, Durability, LoadedRecord};
use crate::error::Result;
use crate::git::{EntryChange, Head, IndexEdit, RefChange};
use crate::probe::PathState;
use crate::repo_path::{RepoPath, RepoPathBuf};
use crate::text::Text;

const VERSION: u64 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    pub work_tree: Text,
    /// A random name, with which the transaction's slots start.
    pub id: String,
    /// Where HEAD was, if no ref moves.
    pub head: Option<Head>,
    pub files: Vec<FileStep>,
    /// Sorted, so a directory comes before what it holds.
    pub directories: Vec<DirectoryStep>,
    #[serde(rename = "entries", with = "as_pairs")]
    pub index: IndexEdit,
    pub change: Option<RefChange>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub head_move: Option<HeadMove>,
}

/// The change of one file or symlink. A directory in its place counts as `Absent`.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileStep {
    pub number: usize,
    pub path: RepoPathBuf,
    pub old: PathState,
    pub new: PathState,
    /// The folder that holds its slots: 0 for the transaction's own, or the position from 1 among the other areas.
    pub area: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DirectoryStep {
    pub path: RepoPathBuf,
    /// The mode of the directory that was there.
    pub old: Option<u32>,
    pub new: NewDirectory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NewDirectory {
    /// It goes if it is empty by then.
    Absent,
    /// It is made as any program would make it.
    Usual,
    /// It gets this mode, and if it is new its parent's owner.
    Mode(u32),
}

/// JSON has only strings for keys, and a path need not be one.
mod as_pairs {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{EntryChange, IndexEdit, RepoPathBuf};

    pub fn serialize<S: Serializer>(edit: &IndexEdit, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&edit.changes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexEdit, D::Error> {
        Vec::<(RepoPathBuf, EntryChange)>::deserialize(deserializer).map(IndexEdit::of)
    }
}

impl FileStep {
    pub fn had_file(&self) -> bool {
        self.old != PathState::Absent
    }

    pub fn gets_file(&self) -> bool {
        self.new != PathState::Absent
    }
}

impl Journal {
    /// The slot in which a step's new file waits. An exchange puts the old file there in turn.
    pub fn new_slot(&self, number: usize) -> RepoPathBuf {
        format!("{}-{number}.new", self.id).as_str().into()
    }

    /// The slot for a step's old file, where that is not exchanged.
    pub fn old_slot(&self, number: usize) -> RepoPathBuf {
        format!("{}-{number}.old", self.id).as_str().into()
    }

    /// Says whether a path can be made only once something has gone: itself, a parent, or another spelling of either.
    pub fn needs_room(&self) -> impl Fn(&RepoPath) -> bool + use<> {
        let files = self.files.iter().filter(|step| !step.gets_file()).map(|step| &step.path);
        let directories = self.directories.iter().filter(|step| step.new == NewDirectory::Absent);
        let leaving: BTreeSet<_> =
            files.chain(directories.map(|step| &step.path)).map(|path| path.folded()).collect();
        move |path| {
            let path = path.folded();
            path.ancestors().chain([&*path]).any(|needed| leaving.contains(needed))
        }
    }

    /// A single rename or a single move of a ref is whole by itself, and needs no journal.
    pub fn is_needed(&self) -> bool {
        !self.files.is_empty()
            || !self.directories.is_empty()
            || self.head_move.is_some()
            || (self.change.is_some() && !self.index.changes.is_empty())
    }

    pub fn save(&self, file: &Path) -> Result<()> {
        // A flush takes longer than a whole commit or patch. Only a checkout is too large to mend by hand.
        let is_checkout = (self.change.is_some() || self.head_move.is_some()) && !self.files.is_empty();
        record::save(file, VERSION, self, if is_checkout { Durability::Flushed } else { Durability::Cached })
    }

    pub fn load(file: &Path) -> Result<LoadedRecord<Self>> {
        Ok(match record::load::<Self>(file, VERSION)? {
            LoadedRecord::Whole(journal) if !journal.is_safe() => LoadedRecord::Damaged(format!(
                "{} is damaged: it names a path outside the work tree.",
                Text::from(file)
            )),
            loaded => loaded,
        })
    }

    pub fn is_safe(&self) -> bool {
        let mut paths =
            self.files.iter().map(|step| &step.path).chain(self.directories.iter().map(|step| &step.path));
        self.id.bytes().all(|byte| byte.is_ascii_alphanumeric()) && paths.all(|path| path.is_safe())
    }
}

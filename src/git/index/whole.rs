//! The one reader of the index for callers that cannot leave their work to git. Everything here blocks.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gix_hash::ObjectId;

use super::decode::decode;
use super::entry::{Blob, EntryValue, Mode, NewEntry, StatData};
use super::rewrite::{KnownTrees, Splice, rewrite};
use super::table::Index;
use crate::call::Call;
use crate::disk::{ScratchFile, Stat};
use crate::error::{Code, Error, IoContext, Result};
use crate::git::{Repo, Selection};
use crate::repo_path::RepoPathBuf;
use crate::text::Text;

impl Repo {
    /// The index with an entry for every file, also in the directories that a sparse index has collapsed.
    pub fn whole_index(&self, call: &Call) -> Result<Arc<Index>> {
        self.index_covering(&Selection::everything(), call)
    }

    /// As `whole_index`, but a collapsed directory stays so unless it concerns `selection`.
    pub fn index_covering(&self, selection: &Selection, call: &Call) -> Result<Arc<Index>> {
        let Some(index) = self.index() else { return Err(self.why_unreadable(call)) };
        let objects = self.objects(call);
        let mut splices = Vec::new();
        for position in if index.is_sparse() { index.all() } else { 0..0 } {
            let entry = index.entry(position);
            if let Some(directory) = entry.path.strip_slash().filter(|directory| selection.touches(directory))
            {
                let left_out = |(path, blob)| {
                    let value = EntryValue { skips_worktree: true, ..EntryValue::plain(blob) };
                    NewEntry::new(path, value, StatData::default())
                };
                let new = objects.files_of(entry.id(), directory)?.into_iter().map(left_out).collect();
                splices.push(Splice { old: position..position + 1, new });
            }
        }
        if splices.is_empty() {
            return Ok(index);
        }
        let mut bytes = Vec::new();
        rewrite(&index, &splices, &KnownTrees::default(), &mut bytes).during("read", &self.index_file)?;
        let expanded = decode(bytes, index.kind, |_| None).ok_or_else(|| self.why_unreadable(call))?;
        Ok(Arc::new(Index { stamp: index.stamp.clone(), ..expanded }))
    }

    /// Git's own complaint about the index, if it has one.
    fn why_unreadable(&self, call: &Call) -> Error {
        self.read(&["ls-files", "--unmerged"]).run(call).err().unwrap_or_else(|| {
            let file = Text::from(self.index_file.as_path());
            let message =
                format!("The index {file} is over 1 GiB, or has a format that this gitkeel does not know.");
            Error::new(Code::Unsupported, message).at(file)
        })
    }

    /// A temporary index in which each of the sorted `files` must be read from the work tree. Each has its staged
    /// blob, if any, which decides whether its line endings are converted.
    pub fn write_index_of_files(&self, files: &[(&RepoPathBuf, Option<ObjectId>)]) -> Result<ScratchFile> {
        let kind = self.hash_kind()?;
        let mut entries = self.attributes_only_in_index(files.iter().map(|(path, _)| *path));
        entries.extend(files.iter().map(|&(path, id)| (path.clone(), id)));
        let entry = |(path, id): (RepoPathBuf, Option<ObjectId>)| {
            let blob = Blob { mode: Mode::FILE, id: id.unwrap_or(kind.empty_blob()) };
            NewEntry::new(path, EntryValue::plain(blob), StatData::default())
        };
        let all = [Splice { old: 0..0, new: entries.into_iter().map(entry).collect() }];
        let write = || {
            let file = self.scratch.file()?;
            rewrite(&Index::empty(kind), &all, &KnownTrees::default(), std::fs::File::create(file.path())?)
                .map(|()| file)
        };
        write().during("write a temporary index for", &self.root)
    }

    /// The attributes files above `files` that git reads from the index, because the work tree lacks them.
    fn attributes_only_in_index<'a>(
        &self,
        files: impl Iterator<Item = &'a RepoPathBuf>,
    ) -> BTreeMap<RepoPathBuf, Option<ObjectId>> {
        let Some(index) = self.index() else { return BTreeMap::new() };
        let directories: BTreeSet<_> = files.flat_map(|file| file.ancestors()).collect();
        let staged =
            directories.into_iter().filter_map(|directory| index.get(&directory.join(b".gitattributes")));
        staged
            .filter(|entry| entry.mode().is_file() && Stat::of(&entry.path.on_disk(&self.root)).is_err())
            .map(|entry| (entry.path.into(), Some(entry.id().into())))
            .collect()
    }
}

//! Reads the blobs of a repository's diff, and its work tree files as git would store them. Blocks.

use std::io::{self, Read};

use foldhash::HashMap;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::diff::{Content, Contents, FilePair, FileSpec, Side};
use crate::disk::{self, Directory, FileKind};
use crate::engine::{Conversion, FileAttributes};
use crate::error::{IoContext, Result};
use crate::git::{Objects, Repo};
use crate::patch::{self, Body, MAX_FILE_BYTES};
use crate::repo_path::{RepoPath, RepoPathBuf};

pub struct RepositoryContents<'a> {
    repo: &'a Repo,
    root: Directory,
    /// The attributes of the changed files that are read from the work tree.
    attributes: HashMap<RepoPathBuf, FileAttributes>,
    /// The files that only git can convert.
    converted: HashMap<RepoPathBuf, Vec<u8>>,
    /// The blobs, where this process may not read the object store.
    fetched: HashMap<ObjectId, Vec<u8>>,
    call: &'a Call,
}

impl<'a> RepositoryContents<'a> {
    /// `attributes` has one item for each of the sorted `changes`.
    pub fn new(
        repo: &'a Repo,
        changes: &[FilePair],
        attributes: Vec<FileAttributes>,
        call: &'a Call,
    ) -> Result<Self> {
        let is_on_disk =
            |change: &FilePair| change.after.is_some_and(|after| after.id.is_none() && after.mode.is_file());
        let on_disk: Vec<_> =
            changes.iter().zip(attributes).filter(|(change, _)| is_on_disk(change)).collect();
        let for_git = on_disk.iter().filter(|(_, attributes)| attributes.conversion == Conversion::Other);
        let for_git: Vec<_> =
            for_git.map(|(change, attributes)| (&change.path, attributes.staged_id)).collect();
        let is_remote = disk::remote_file_system(&repo.common_dir).is_some();
        Ok(Self {
            repo,
            root: Directory::open(&repo.root).during("open", &repo.root)?,
            converted: if for_git.is_empty() {
                HashMap::default()
            } else {
                converted_by_git(repo, &for_git, call)?
            },
            attributes: on_disk
                .iter()
                .map(|(change, attributes)| (change.path.clone(), *attributes))
                .collect(),
            fetched: if is_remote { blobs_from_git(repo, changes, call)? } else { HashMap::default() },
            call,
        })
    }

    fn blob(&self, id: ObjectId, path: &RepoPath, objects: &Objects<'_>) -> Result<Content> {
        if let Some(bytes) = self.fetched.get(&id) {
            return Ok(Content::Bytes(bytes.clone()));
        }
        Ok(objects.blob_up_to(&id, MAX_FILE_BYTES, path)?.map_or(Content::TooLarge, Content::Bytes))
    }

    fn file(&self, path: &RepoPath, objects: &Objects<'_>) -> Result<Content> {
        let attributes = self.attributes.get(path);
        if attributes.is_some_and(|attributes| attributes.conversion == Conversion::Other) {
            return Ok(self.converted.get(path).cloned().map_or(Content::Gone, Content::Bytes));
        }
        let content = disk::if_present(self.read(path)).during("read", &path.on_disk(&self.repo.root))?;
        let (Some(Content::Bytes(bytes)), Some(attributes)) = (&content, attributes) else {
            return Ok(content.unwrap_or(Content::Gone));
        };
        let staged_blob = || match attributes.staged_id.map(|id| self.blob(id, path, objects)).transpose()? {
            Some(Content::Bytes(blob)) => Ok(Some(blob)),
            _ => Result::Ok(None),
        };
        let normalized = attributes.conversion.to_blob(bytes, staged_blob)?;
        Ok(normalized.map(Content::Bytes).or(content).unwrap_or(Content::Gone))
    }

    fn read(&self, path: &RepoPath) -> io::Result<Content> {
        let stat = self.root.stat(path)?;
        match stat.kind {
            FileKind::Symlink => self.root.read_link(path).map(Content::Bytes),
            FileKind::File if stat.size > MAX_FILE_BYTES => Ok(Content::TooLarge),
            FileKind::File => {
                let mut bytes = Vec::with_capacity(usize::try_from(stat.size).unwrap_or(0) + 1);
                self.root.open_file(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
                Ok(if bytes.len() as u64 > MAX_FILE_BYTES {
                    Content::TooLarge
                } else {
                    Content::Bytes(bytes)
                })
            }
            FileKind::Directory | FileKind::Special => Ok(Content::Gone),
        }
    }
}

impl Contents for RepositoryContents<'_> {
    fn reader(&self) -> Result<impl FnMut(&RepoPathBuf, Side, FileSpec) -> Result<Content>> {
        let objects = self.repo.shown_objects(self.call)?;
        Ok(move |path: &RepoPathBuf, _: Side, version: FileSpec| match version.id {
            Some(id) => self.blob(id, path, &objects),
            None => self.file(path, &objects),
        })
    }
}

fn converted_by_git(
    repo: &Repo,
    files: &[(&RepoPathBuf, Option<ObjectId>)],
    call: &Call,
) -> Result<HashMap<RepoPathBuf, Vec<u8>>> {
    let created = patch::parse(&repo.patch_creating(files, call)?)?;
    let content_of = |file: patch::FilePatch| {
        let Body::Text(mut hunks) = file.body else { return None };
        Some((file.after?.path, hunks.pop().unwrap_or_default().after.text))
    };
    Ok(created.into_iter().filter_map(content_of).collect())
}

fn blobs_from_git(repo: &Repo, changes: &[FilePair], call: &Call) -> Result<HashMap<ObjectId, Vec<u8>>> {
    let versions = changes.iter().flat_map(|change| [change.before, change.after]).flatten();
    let ids: Vec<_> =
        versions.filter(|version| version.mode.is_blob()).filter_map(|version| version.id).collect();

    let sizes = repo.shown_objects(call)?.sizes(&ids)?;
    let readable =
        ids.into_iter().zip(sizes).filter(|(_, size)| size.is_some_and(|size| size <= MAX_FILE_BYTES));
    let ids: Vec<_> = readable.map(|(id, _)| id).collect();
    let blobs = repo.shown_objects(call)?.blobs(&ids)?;
    Ok(ids.into_iter().zip(blobs).filter_map(|(id, blob)| Some((id, blob?))).collect())
}

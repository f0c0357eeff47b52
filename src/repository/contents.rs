//! Reads the blobs of a repository's diff, and its work tree files as git would store them. Blocks.

use std::io::{self, Read};

use foldhash::HashMap;
use gix_hash::ObjectId;

use crate::call::Call;
use crate::diff::{Content, Contents, FilePair, FileSpec, Side};
use crate::disk::{self, Directory, FileKind};
use crate::engine::{Conversion, FileAttributes};
use crate::error::{IoContext, Result};
use crate::git::{self, Objects, Repo};
use crate::patch::{self, Body, MAX_FILE_BYTES, check_memory, has_room_for};
use crate::repo_path::{RepoPath, RepoPathBuf};

const FILES_PER_BATCH: usize = 8;

pub struct RepositoryContents<'a> {
    repo: &'a Repo,
    root: Directory,
    /// The attributes of the changed files that are read from the work tree.
    attributes: HashMap<RepoPathBuf, FileAttributes>,
    /// The blobs of the files that have a filter, `ident` or an encoding.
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
        let root = Directory::open(&repo.root).during("open", &repo.root)?;
        let filtered: Vec<_> = on_disk.iter().filter(|(_, it)| it.conversion == Conversion::Other).collect();
        // Opening each file also finds an unreadable one, on which git would fail without naming it to the caller.
        let lfs_blobs = disk::in_parallel(&filtered, FILES_PER_BATCH, |batch| {
            let lfs_blob = |(change, attributes): &&(&FilePair, FileAttributes)| {
                let blob = root.open_file(&change.path).and_then(|file| {
                    let size = file.metadata()?.len();
                    if attributes.is_lfs { git::lfs_blob(file, size, call) } else { Ok(None) }
                });
                call.check()?;
                Ok(disk::if_present(blob).during("read", &change.path.on_disk(&repo.root))?.flatten())
            };
            batch.iter().map(lfs_blob).collect()
        })?;
        let mut converted = HashMap::default();
        let mut for_git = Vec::new();
        for ((change, attributes), blob) in filtered.into_iter().zip(lfs_blobs) {
            match blob {
                Some(blob) => converted.extend([(change.path.clone(), blob)]),
                None => for_git.push((&change.path, attributes.staged_id)),
            }
        }
        if !for_git.is_empty() {
            converted.extend(converted_by_git(repo, &for_git, call)?);
        }
        let is_remote = disk::remote_file_system(&repo.common_dir).is_some();
        Ok(Self {
            repo,
            root,
            converted,
            attributes: on_disk
                .iter()
                .map(|(change, attributes)| (change.path.clone(), *attributes))
                .collect(),
            fetched: if is_remote { blobs_from_git(repo, changes, call)? } else { HashMap::default() },
            call,
        })
    }

    fn blob(&self, id: ObjectId, path: &RepoPath, limit: u64, objects: &Objects<'_>) -> Result<Content> {
        if let Some(bytes) = self.fetched.get(&id) {
            return copy_within(bytes, limit);
        }
        let sizes = if id.is_empty_blob() {
            None
        } else {
            self.repo.unless_unfetched(objects.sizes(&[id]), self.call)?
        };
        if !has_room_for(sizes.and_then(|sizes| sizes[0]).unwrap_or(0), limit)? {
            return Ok(Content::TooLarge);
        }
        Ok(objects.blob_up_to(&id, limit, path)?.map_or(Content::TooLarge, Content::Bytes))
    }

    fn file(&self, path: &RepoPath, limit: u64, objects: &Objects<'_>) -> Result<Content> {
        let attributes = self.attributes.get(path);
        if attributes.is_some_and(|attributes| attributes.conversion == Conversion::Other) {
            return self.converted.get(path).map_or(Ok(Content::Gone), |bytes| copy_within(bytes, limit));
        }
        let content =
            disk::if_present(self.read(path, limit)).during("read", &path.on_disk(&self.repo.root))?;
        let (Some(Content::Bytes(bytes)), Some(attributes)) =
            (&content, attributes.filter(|it| it.conversion != Conversion::None))
        else {
            return Ok(content.unwrap_or(Content::Gone));
        };
        let staged_blob = || match attributes
            .staged_id
            .map(|id| self.blob(id, path, MAX_FILE_BYTES, objects))
            .transpose()?
        {
            Some(Content::Bytes(blob)) => Ok(Some(blob)),
            _ => Result::Ok(None),
        };
        check_memory(bytes.len())?;
        let normalized = attributes.conversion.to_blob(bytes, staged_blob)?;
        Ok(normalized.map(Content::Bytes).or(content).unwrap_or(Content::Gone))
    }

    fn read(&self, path: &RepoPath, limit: u64) -> io::Result<Content> {
        let stat = self.root.stat(path)?;
        match stat.kind {
            FileKind::Symlink => self.root.read_link(path).map(Content::Bytes),
            FileKind::File if stat.size > limit => Ok(Content::TooLarge),
            FileKind::File => {
                let mut bytes = Vec::new();
                bytes.try_reserve_exact(usize::try_from(stat.size).unwrap_or(0) + 1)?;
                self.root.open_file(path)?.take(limit + 1).read_to_end(&mut bytes)?;
                Ok(if bytes.len() as u64 > limit { Content::TooLarge } else { Content::Bytes(bytes) })
            }
            FileKind::Directory | FileKind::Special => Ok(Content::Gone),
        }
    }
}

impl Contents for RepositoryContents<'_> {
    fn reader(&self) -> Result<impl FnMut(&RepoPathBuf, Side, FileSpec, u64) -> Result<Content>> {
        let objects = self.repo.shown_objects(self.call)?;
        Ok(move |path: &RepoPathBuf, _: Side, version: FileSpec, limit: u64| match version.id {
            Some(id) => self.blob(id, path, limit, &objects),
            None => self.file(path, limit, &objects),
        })
    }
}

fn copy_within(bytes: &[u8], limit: u64) -> Result<Content> {
    Ok(if has_room_for(bytes.len() as u64, limit)? {
        Content::Bytes(bytes.to_vec())
    } else {
        Content::TooLarge
    })
}

fn converted_by_git(
    repo: &Repo,
    files: &[(&RepoPathBuf, Option<ObjectId>)],
    call: &Call,
) -> Result<HashMap<RepoPathBuf, Vec<u8>>> {
    let patch = repo.patch_creating(files, call)?;
    check_memory(3 * patch.len())?;
    let created = patch::parse(&patch)?;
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
    let (ids, sizes): (Vec<_>, Vec<_>) = readable.unzip();
    has_room_for(sizes.into_iter().flatten().sum(), u64::MAX)?;
    let blobs = repo.shown_objects(call)?.blobs(&ids)?;
    Ok(ids.into_iter().zip(blobs).filter_map(|(id, blob)| Some((id, blob?))).collect())
}

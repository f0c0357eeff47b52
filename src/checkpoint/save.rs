//! Writes a survey to the store as a checkpoint. Blocks.

use std::io::Write;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::contents::Contents;
use super::job::{Job, Loaded};
use super::staging::StagedEntry;
use super::store::{self, Checkpoint, Record, timestamp};
use super::survey::Survey;
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::probe::{PathState, Probed};
use crate::snapshot::SnapshotOptions;
use crate::text::Text;
use crate::wire;

pub struct Draft {
    pub label: Option<Text>,
    pub options: SnapshotOptions,
    /// Files are about to be destroyed on the strength of it, so it is checked and flushed.
    pub is_backup: bool,
    pub if_changed: bool,
}

/// The parts of a checkpoint that are not files' content.
struct Metadata {
    /// Only those that the store lacks.
    objects: Vec<(ContentId, Vec<u8>)>,
    record: Record,
}

/// A blob of the index that only git has, which `git gc` would delete once it is unstaged.
struct StagedBlob {
    id: ContentId,
    path: Text,
    size: u64,
}

impl Job<'_> {
    /// A file that has changed since the survey is saved as it is by now, and `survey` is brought up to date.
    pub fn save(&mut self, survey: &mut Survey, draft: &Draft) -> Result<Checkpoint> {
        let saved = self.try_save(survey, draft);
        if saved.as_ref().is_err_and(|error| !error.is_stop()) {
            // The disk may be full, and half a checkpoint is of no use.
            self.session.spared_objects.clear();
            let _ = self.session.remove(&[]);
        }
        self.session.release_pins(self.worktree());
        saved
    }

    fn try_save(&mut self, survey: &mut Survey, draft: &Draft) -> Result<Checkpoint> {
        let missing = self.missing_contents(survey, draft.is_backup)?;
        let staged = self.missing_blobs(survey, draft)?;
        let mut metadata = self.metadata(survey, draft)?;
        if draft.if_changed
            && missing.is_empty()
            && staged.is_empty()
            && let Some(newest) = self.newest_if_same(&metadata.record, survey)?
        {
            self.pin(&newest)?;
            return Ok(newest.checkpoint);
        }
        let id = self.session.new_id()?;
        metadata.record.checkpoint.id.clone_from(&id);
        let content_bytes: u64 = missing.iter().map(|(id, _)| survey.sizes[id]).sum();
        let staged_bytes: u64 = staged.iter().map(|blob| blob.size).sum();
        self.session.reserve(content_bytes + staged_bytes + metadata.bytes())?;
        self.copy_blobs(&staged, &id)?;
        if !self.copy_contents(survey, missing)? {
            metadata = self.metadata(survey, draft)?;
            metadata.record.checkpoint.id.clone_from(&id);
            self.session.reserve(metadata.bytes())?;
        }
        for (id, bytes) in &metadata.objects {
            self.session.put_object(|file| file.write_all(bytes).map(|()| (*id, ())))?;
        }
        self.pin(&metadata.record)?;
        self.call.check()?;
        self.session.put_record(&id, &wire::to_json(&metadata.record))?;
        if draft.is_backup {
            let objects = self.session.spared_objects.iter().copied();
            let stored: Vec<_> = objects.filter(|id| self.session.store.object_size(*id).is_some()).collect();
            self.session.flush(&stored, &id)?;
        }
        Ok(metadata.record.checkpoint)
    }

    fn pin(&mut self, record: &Record) -> Result<()> {
        record.base.map_or(Ok(()), |commit| self.session.pin(&self.repository.worktree, commit))
    }

    /// The newest checkpoint, if it holds the same and none of its lists is lost.
    fn newest_if_same(&mut self, record: &Record, survey: &Survey) -> Result<Option<Record>> {
        let store = self.session.store;
        // The same files make another overlay only if other modes were taken for the usual ones.
        let may_be_same = |newest: &Record| {
            newest.is_like(record)
                && (newest.overlay == record.overlay || newest.usual_modes != record.usual_modes)
        };
        let Some(newest) = store.newest()?.filter(may_be_same) else { return Ok(None) };
        // One that cannot be read is no reason not to make a new one.
        let loaded = store.staging(&newest).and_then(|_| self.load_record(newest)).ok();
        let is_same = |loaded: &Loaded| loaded.picture.changes_to(&survey.picture).next().is_none();
        Ok(loaded.filter(is_same).map(|loaded| loaded.record))
    }

    /// Those of `wanted` whose object the store lacks. The other objects are spared from making room.
    fn lacking<T>(&mut self, wanted: Vec<(ContentId, T)>, rereads: bool) -> Result<Vec<(ContentId, T)>> {
        let ids: Vec<_> = wanted.iter().map(|(id, _)| *id).collect();
        let verdicts = self.session.store.has_objects(&ids, rereads, self.call)?;
        let intact = ids.into_iter().zip(&verdicts).filter(|(_, is_intact)| **is_intact);
        self.session.spared_objects.extend(intact.map(|(id, _)| id));
        Ok(wanted
            .into_iter()
            .zip(verdicts)
            .filter(|(_, is_intact)| !is_intact)
            .map(|(lacking, _)| lacking)
            .collect())
    }

    /// For each content that neither the base nor the store has, the paths that hold it.
    fn missing_contents(&mut self, survey: &Survey, rereads: bool) -> Result<Vec<(ContentId, Vec<Text>)>> {
        let picture = &survey.picture;
        let contents = picture.overlay.iter().filter_map(|(path, state)| Some((state.content()?, path)));
        let wanted = contents.filter(|(id, path)| !picture.base.holds(path, *id)).collect();
        let mut missing = HashMap::<_, Vec<_>>::default();
        for (id, path) in self.lacking(wanted, rereads)? {
            missing.entry(id).or_default().push(path.clone());
        }
        let mut missing: Vec<_> = missing.into_iter().collect();
        missing.sort_by(|(_, left), (_, right)| left.cmp(right));
        Ok(missing)
    }

    /// The staged blobs that are in neither the base, the work tree nor the store. Only a backup takes large ones.
    fn missing_blobs(&mut self, survey: &Survey, draft: &Draft) -> Result<Vec<StagedBlob>> {
        let Some(staging) = survey.staging.as_ref().filter(|staging| !staging.is_empty()) else {
            return Ok(Vec::new());
        };
        let picture = &survey.picture;
        let mut seen: HashSet<_> = picture.overlay.values().filter_map(|state| state.content()).collect();
        let mut wanted = Vec::new();
        for (path, entries) in staging.iter().filter(|(path, _)| !self.exclusions.contains(path, false)) {
            let ids = entries.iter().filter_map(StagedEntry::content);
            wanted.extend(
                ids.filter(|id| seen.insert(*id) && !picture.base.holds(path, *id)).map(|id| (id, path)),
            );
        }
        let lacking = self.lacking(wanted, draft.is_backup)?;
        let ids: Vec<_> = lacking.iter().map(|(id, _)| id.0).collect();
        let sizes = self.worktree().sizes(&ids, self.call)?;
        let is_taken = |size: &u64| draft.is_backup || *size <= draft.options.large_file_bytes();
        let blob = |((id, path), size): ((ContentId, &Text), Option<u64>)| {
            Some(StagedBlob { id, path: path.clone(), size: size.filter(is_taken)? })
        };
        Ok(lacking.into_iter().zip(sizes).filter_map(blob).collect())
    }

    fn copy_blobs(&mut self, blobs: &[StagedBlob], checkpoint: &str) -> Result<()> {
        let ids = blobs.iter().map(|blob| blob.id);
        let contents = Contents::from_git(self.session.store, self.worktree(), ids, self.call)?;
        for StagedBlob { id, path, .. } in blobs {
            let bytes = contents.read(*id, checkpoint, path)?;
            self.session.put_object(|file| file.write_all(&bytes).map(|()| (*id, ())))?;
        }
        Ok(())
    }

    /// Returns whether every file was still as the survey saw it.
    fn copy_contents(&mut self, survey: &mut Survey, missing: Vec<(ContentId, Vec<Text>)>) -> Result<bool> {
        let (worktree, call) = (&self.repository.worktree, self.call);
        let (kind, mut probe) = (worktree.hash_kind()?, self.surveyor.probe(worktree, call)?);
        let mut is_unchanged = true;
        for (id, paths) in missing {
            // If the first has changed, another may still hold the content.
            for path in paths {
                call.check()?;
                let found = match probe.open(&path)? {
                    Some(opened) => {
                        if !is_unchanged || opened.size != survey.sizes[&id] {
                            // What was reserved no longer adds up, so from here each file reserves its own.
                            is_unchanged = false;
                            self.session.reserve(opened.size)?;
                        }
                        let copy = |file: &mut _| {
                            let found = opened.copy(kind, file, call)?;
                            Ok((found.state.content().expect("what was opened has content"), found))
                        };
                        self.session.put_object(copy).map_err(|error| call.check().err().unwrap_or(error))?
                    }
                    None => Probed::from(PathState::Absent),
                };
                let surveyed = survey.picture.overlay.insert(path, found.state);
                is_unchanged &= surveyed == Some(found.state);
                if surveyed.and_then(PathState::content) == found.state.content() {
                    break;
                }
            }
        }
        Ok(is_unchanged)
    }

    /// Its checkpoint has no id as yet.
    fn metadata(&mut self, survey: &Survey, draft: &Draft) -> Result<Metadata> {
        let picture = &survey.picture;
        let coverage = &picture.coverage;
        let kind = self.worktree().hash_kind()?;
        let mut objects = Vec::new();
        let mut name = |bytes: Vec<u8>| -> Result<ContentId> {
            let id = ContentId::of(kind, &bytes).during("write to", &self.session.store.dir)?;
            objects.push((id, bytes));
            Ok(id)
        };
        let rules = (!draft.is_backup).then(|| name(wire::to_json(&coverage.rules))).transpose()?;
        let unlisted =
            (!coverage.unlisted.is_empty()).then(|| name(wire::to_json(&coverage.unlisted))).transpose()?;
        let mut name_all =
            |chunks: Vec<Vec<u8>>| chunks.into_iter().map(&mut name).collect::<Result<Vec<_>>>();
        let overlay = name_all(store::chunks(&picture.overlay))?;
        let index = survey.staging.as_ref().map(|staging| name_all(store::chunks(staging))).transpose()?;
        let record = Record {
            version: store::VERSION,
            checkpoint: Checkpoint {
                id: String::new(),
                label: draft.label.clone(),
                created_at: timestamp(SystemTime::now()),
                head: survey.head.clone(),
                skipped: survey.skipped.clone(),
                warnings: survey.warnings.clone(),
            },
            root: self.worktree().root.as_path().into(),
            moves_with_root: self.moves_with_root(),
            is_backup: draft.is_backup,
            options: draft.options.clone(),
            base: picture.base.commit.map(ContentId),
            usual_modes: picture.usual,
            rules,
            overlay,
            ignore: coverage.exclusions.options.clone(),
            unlisted,
            index,
        };
        let objects = self.lacking(objects, draft.is_backup)?;
        Ok(Metadata { objects, record })
    }
}

impl Metadata {
    fn bytes(&self) -> u64 {
        let objects: usize = self.objects.iter().map(|(_, bytes)| bytes.len()).sum();
        (wire::to_json(&self.record).len() + objects) as u64
    }
}

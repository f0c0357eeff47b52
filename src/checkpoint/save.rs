//! Writes a survey to the store as a checkpoint. Blocks.

use std::io::Write;
use std::time::SystemTime;

use foldhash::HashMap;

use super::job::Job;
use super::state::State;
use super::store::{Checkpoint, Record, timestamp};
use super::survey::{Found, Survey};
use crate::error::{IoContext, Result};
use crate::git::ContentId;
use crate::snapshot::SnapshotOptions;
use crate::text::Text;
use crate::wire;

pub struct Draft {
    pub label: Option<Text>,
    pub options: SnapshotOptions,
    /// Files are about to be destroyed on the strength of it, so it is checked and flushed.
    pub is_backup: bool,
}

/// The parts of a checkpoint that are not files' content.
struct Metadata {
    objects: Vec<(ContentId, Vec<u8>)>,
    record: Vec<u8>,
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
        let checkpoint = Checkpoint {
            id: self.session.new_id()?,
            label: draft.label.clone(),
            created_at: timestamp(SystemTime::now()),
            head: survey.head.clone(),
            skipped: survey.skipped.clone(),
            warnings: survey.warnings.clone(),
        };
        let missing = self.missing_contents(survey, draft.is_backup)?;
        let mut metadata = self.metadata(survey, &checkpoint, draft)?;
        let content_bytes: u64 = missing.iter().map(|paths| survey.sizes[&paths[0]]).sum();
        self.session.reserve(content_bytes + metadata.bytes())?;
        if !self.copy_contents(survey, missing)? {
            metadata = self.metadata(survey, &checkpoint, draft)?;
            self.session.reserve(metadata.bytes())?;
        }
        for (id, bytes) in &metadata.objects {
            self.session.put_object(|file| file.write_all(bytes).map(|()| (*id, ())))?;
        }
        if let Some(commit) = survey.picture.base.commit.as_deref().and_then(ContentId::parse) {
            self.session.pin(&self.repository.worktree, commit)?;
        }
        self.call.check()?;
        self.session.put_record(&checkpoint.id, &metadata.record)?;
        if draft.is_backup {
            let objects: Vec<_> = self.session.spared_objects.iter().copied().collect();
            let stored: Vec<_> =
                objects.into_iter().filter(|id| self.session.store.object_size(*id).is_some()).collect();
            self.session.flush(&stored, &checkpoint.id)?;
        }
        Ok(checkpoint)
    }

    /// For each content that neither the base nor the store has, the paths that hold it.
    fn missing_contents(&mut self, survey: &Survey, rereads: bool) -> Result<Vec<Vec<Text>>> {
        let mut missing = HashMap::<_, Vec<_>>::default();
        for (path, state) in &survey.picture.overlay {
            let Some(id) = state.content().filter(|id| !survey.picture.base.holds(path, *id)) else {
                continue;
            };
            self.call.check()?;
            if self.session.store.has_object(id, survey.sizes[path], rereads, self.call) {
                self.session.spared_objects.insert(id);
            } else {
                missing.entry(id).or_default().push(path.clone());
            }
        }
        let mut missing: Vec<_> = missing.into_values().collect();
        missing.sort();
        Ok(missing)
    }

    /// Returns whether every file was still as the survey saw it.
    fn copy_contents(&mut self, survey: &mut Survey, missing: Vec<Vec<Text>>) -> Result<bool> {
        let (worktree, call) = (&self.repository.worktree, self.call);
        let (kind, mut probe) = (worktree.hash_kind()?, self.surveyor.probe(worktree, call)?);
        let mut is_unchanged = true;
        for paths in missing {
            // If the first has changed, another may still hold the content.
            for path in paths {
                call.check()?;
                let found = match probe.open(&path)? {
                    Some(opened) => {
                        if !is_unchanged || opened.size != survey.sizes[&path] {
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
                    None => Found::from(State::Absent),
                };
                let surveyed = survey.picture.overlay.insert(path, found.state);
                is_unchanged &= surveyed == Some(found.state);
                if surveyed.and_then(State::content) == found.state.content() {
                    break;
                }
            }
        }
        Ok(is_unchanged)
    }

    /// With only the objects that the store lacks.
    fn metadata(&mut self, survey: &Survey, checkpoint: &Checkpoint, draft: &Draft) -> Result<Metadata> {
        let (picture, kind) = (&survey.picture, self.worktree().hash_kind()?);
        let mut objects = Vec::new();
        let mut name = |bytes: Vec<u8>| -> Result<ContentId> {
            let id = ContentId::of(kind, &bytes).during("write to", &self.session.store.dir)?;
            if !self.session.store.has_object(id, bytes.len() as u64, draft.is_backup, self.call) {
                objects.push((id, bytes));
            }
            self.session.spared_objects.insert(id);
            Ok(id)
        };
        let rules = name(wire::to_json(&*picture.coverage.rules))?;
        let overlay = Record::chunks(&picture.overlay).into_iter().map(name).collect::<Result<_>>()?;
        let record = Record {
            checkpoint: checkpoint.clone(),
            root: self.worktree().root.as_path().into(),
            moves_with_root: self.moves_with_root(),
            is_backup: draft.is_backup,
            options: draft.options.clone(),
            base: picture.base.commit.as_deref().and_then(ContentId::parse),
            usual_modes: picture.usual,
            rules,
            overlay,
        };
        Ok(Metadata { objects, record: wire::to_json(&record) })
    }
}

impl Metadata {
    fn bytes(&self) -> u64 {
        (self.record.len() + self.objects.iter().map(|(_, bytes)| bytes.len()).sum::<usize>()) as u64
    }
}

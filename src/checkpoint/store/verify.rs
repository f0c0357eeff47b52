//! Checks the objects that a new checkpoint is about to build on. Everything here blocks.

use std::io;
use std::time::SystemTime;

use super::folder::{OBJECTS, Store};
use crate::call::{Call, lock};
use crate::disk::{self, Directory, FileKind, Stamp};
use crate::error::{IoContext, Result};
use crate::git::ContentId;

const OBJECTS_PER_BATCH: usize = 256;

/// Whether each object is there and intact. Unless `rereads` is set, an object is not read again while
/// its stamp stays the same.
pub fn has_objects(store: &Store, ids: &[ContentId], rereads: bool, call: &Call) -> Result<Vec<bool>> {
    let began = SystemTime::now();
    let folder = store.dir.join(OBJECTS);
    let objects = Directory::open(&folder).during("open", &folder)?;
    let is_intact = |id: &ContentId| {
        let mut name = gix_hash::Kind::hex_buf();
        let name = id.0.hex_to_buf(&mut name).as_bytes();
        let stat = disk::if_reachable(objects.stat(name))?.filter(|stat| stat.kind == FileKind::File);
        let Some(stamp) = stat.as_ref().map(Stamp::from) else { return Ok(false) };
        if !rereads && lock(&store.verified).get(id) == Some(&stamp) {
            return Ok(true);
        }
        let hash = |file| ContentId::of_copy(id.0.kind(), stamp.size(), file, io::sink(), call);
        let is_intact = objects.open_file(name).and_then(hash).is_ok_and(|found| found == Some(*id));
        if is_intact && stamp.settled_by(began) {
            lock(&store.verified).insert(*id, stamp);
        }
        Ok(is_intact)
    };
    disk::in_parallel(ids, OBJECTS_PER_BATCH, |batch| {
        let verdicts = batch.iter().map(is_intact).collect::<io::Result<_>>().during("read", &folder);
        call.check().and(verdicts)
    })
}

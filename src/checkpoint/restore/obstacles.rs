//! Takes out of a plan the steps that something on disk stands in the way of. Blocks.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use cap_std::fs::Dir;
use foldhash::HashMap;

use super::plan::{Kept, Plan, Step};
use crate::call::Call;
use crate::checkpoint::bounds::is_off_limits;
use crate::disk::{self, Cursor, permissions};
use crate::error::{IoContext, Result};
use crate::git::Worktree;
use crate::path;
use crate::probe::PathState;
use crate::text::Text;

/// What a directory will be like when the steps inside it are taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Writable,
    /// Its subdirectories may still be writable.
    ReadOnly,
    /// A git directory, another worktree, or no directory at all.
    OutOfBounds,
}

impl Plan {
    pub fn avoid_obstacles(&mut self, worktree: &Worktree, call: &Call) -> Result<()> {
        let root = &worktree.root;
        let mut cursor = Cursor::new(root).during("open", root)?;
        let mut standing_on_disk = |directory: &[u8]| {
            standing_on_disk(&mut cursor, directory).during("open", &path::on_disk(root, directory))
        };
        let mut standings = HashMap::<Text, Standing>::default();
        standings.insert(Text::default(), standing_on_disk(b".")?);

        for (path, step) in self.steps.clone() {
            call.check()?;
            let unknown: Vec<_> = path::ancestors(&path)
                .rev()
                .take_while(|directory| !standings.contains_key(*directory))
                .collect();
            for directory in unknown.into_iter().rev() {
                let standing = match self.steps.get(directory) {
                    _ if standings[path::split(directory).0] == Standing::OutOfBounds => {
                        Standing::OutOfBounds
                    }
                    // A directory that has a step is made or opened up by it.
                    Some(_) => Standing::Writable,
                    None if is_off_limits(worktree, directory)? => Standing::OutOfBounds,
                    None => standing_on_disk(directory)?,
                };
                standings.insert(directory.into(), standing);
            }
            let standing = standings[path::split(&path).0];
            let only_sets_mode = step.from.is_directory() && step.to.is_directory();
            let has_access =
                standing == Standing::Writable || (only_sets_mode && standing == Standing::ReadOnly);
            if !has_access || (step.from.is_directory() && is_off_limits(worktree, &path)?) {
                self.give_up(&path, Kept::Blocked);
            }
        }
        self.spare_occupied_directories(root, call)
    }

    /// A directory goes only if all that it holds does. Deepest first.
    fn spare_occupied_directories(&mut self, root: &Path, call: &Call) -> Result<()> {
        let is_removed = |step: &Step| step.from.is_directory() && !step.to.is_directory();
        let removed: Vec<_> =
            self.steps.iter().filter(|(_, step)| is_removed(step)).map(|(path, _)| path.clone()).collect();
        for directory in removed.iter().rev() {
            let goes = |path: &Text| self.steps.get(path).is_some_and(|step| step.to == PathState::Absent);
            call.check()?;
            let entries = disk::if_reachable(disk::entries(root, directory));
            let entries = entries.during("list", &path::on_disk(root, directory))?;
            if !entries.iter().flatten().all(|(path, _)| goes(path)) {
                self.give_up(directory, Kept::Blocked);
            }
        }
        Ok(())
    }
}

fn standing_on_disk(cursor: &mut Cursor, directory: &[u8]) -> io::Result<Standing> {
    let look = |(parent, name): (&Dir, Cow<'_, Path>)| {
        Ok(match parent.symlink_metadata(&name)?.is_dir() {
            true if permissions::is_writable(parent, &name) => Standing::Writable,
            true => Standing::ReadOnly,
            false => Standing::OutOfBounds,
        })
    };
    Ok(disk::if_reachable(cursor.locate(directory).and_then(look))?.unwrap_or(Standing::OutOfBounds))
}

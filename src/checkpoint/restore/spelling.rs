//! Where the file system ignores case, deleting `file` also deletes `File`. That is then written anew. Blocks.

use std::path::Path;

use foldhash::{HashMap, HashSet};

use super::plan::{Plan, Step};
use crate::checkpoint::picture::Picture;
use crate::checkpoint::state::State;
use crate::error::Result;
use crate::text::Text;
use crate::{disk, path};

impl Plan {
    /// Adds a step for each path of `target` that a deletion would take with it.
    pub fn respell(&mut self, target: &Picture, root: &Path) -> Result<()> {
        let mut deleted = HashMap::<Text, Vec<Text>>::default();
        for (path, _) in self.steps.iter().filter(|(_, step)| step.to == State::Absent) {
            deleted.entry(path::fold(path)).or_default().push(path.clone());
        }
        if deleted.is_empty() {
            return Ok(());
        }
        let mut listings = Listings { root, by_directory: HashMap::default() };
        for twin in target.base.entries.iter().map(|entry| &entry.path).chain(target.overlay.keys()) {
            let Some(spellings) = deleted.get(&path::fold(twin)) else { continue };
            let Some(wanted) =
                target.recorded(twin).filter(|state| ![State::Absent, State::Unknown].contains(state))
            else {
                continue;
            };
            for spelling in spellings.iter().filter(|spelling| *spelling != twin) {
                if listings.are_one_file(spelling, twin)? {
                    self.steps.insert(twin.clone(), Step { from: State::Absent, to: wanted });
                    self.kept.remove(twin);
                    self.respelled.insert(twin.clone());
                }
            }
        }
        Ok(())
    }
}

struct Listings<'a> {
    root: &'a Path,
    by_directory: HashMap<Text, HashSet<Text>>,
}

impl Listings<'_> {
    /// Both names lead somewhere, yet their directory lists only one. Inode numbers can differ by spelling.
    fn are_one_file(&mut self, left: &[u8], right: &[u8]) -> Result<bool> {
        if [left, right].iter().any(|path| path::on_disk(self.root, path).symlink_metadata().is_err()) {
            return Ok(false);
        }
        let steps = |path| path::ancestors(path).chain([path]);
        for (left, right) in steps(left).zip(steps(right)) {
            let (directory, name) = path::split(left);
            let other_name = path::split(right).1;
            if name != other_name && self.lists(left)? && self.lists(&path::join(directory, other_name))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn lists(&mut self, path: &[u8]) -> Result<bool> {
        let directory = path::split(path).0;
        if !self.by_directory.contains_key(directory) {
            let paths = disk::list(self.root, directory)?.into_iter().map(|(path, _)| path);
            self.by_directory.insert(directory.into(), paths.collect());
        }
        Ok(self.by_directory[directory].contains(path))
    }
}

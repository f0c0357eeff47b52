//! Reads the `.gitattributes` files that apply to a path. Everything here blocks.

use std::sync::Arc;

use super::parse::{Attributes, AttributesFile};
use crate::engine::reader::Reader;
use crate::ignore::RulesFile;
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Looks up the attributes of one path after another. It keeps the `.gitattributes` files above the last path, since
/// the next path usually shares them.
pub struct AttributesCursor<'a> {
    reader: &'a Reader<'a>,
    in_tree: Vec<(RepoPathBuf, Option<Arc<AttributesFile>>)>,
}

impl<'a> AttributesCursor<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, in_tree: Vec::new() }
    }

    /// `None` if only git can tell.
    pub(in crate::engine) fn of(&mut self, path: &RepoPath) -> Option<Attributes<'_>> {
        let known = self.in_tree.iter().zip(path.ancestors());
        let shared = known.take_while(|((known, _), directory)| **known == **directory).count();
        self.in_tree.truncate(shared);
        for directory in path.ancestors().skip(shared) {
            self.in_tree.push((directory.into(), self.file_in(directory)));
        }
        self.reader.inputs.attributes.of(path, &self.in_tree)
    }

    fn file_in(&self, directory: &RepoPath) -> Option<Arc<AttributesFile>> {
        let Reader { repo, caches, root, inputs, .. } = self.reader;
        let file = directory.join(b".gitattributes");
        let dialect = inputs.rules.dialect();
        let parse = |content: Vec<u8>| Arc::new(AttributesFile::parse(&content, dialect));
        let parsed = match caches.attributes_files.read(root, &file, dialect, parse) {
            Ok(RulesFile::Read(parsed)) => Some(parsed),
            Ok(RulesFile::Unusable) | Err(_) => None,
            // Git falls back on the staged file. Its rules for that differ in a conflict or a sparse checkout, so those
            // go to git.
            Ok(RulesFile::Absent) => {
                let entry = inputs.index.get(&file)?;
                let is_plain =
                    entry.stage() == 0 && entry.mode().is_file() && !inputs.settings.sparse_checkout;
                let content = is_plain.then(|| repo.local_objects().blob(entry.id())).flatten();
                content.filter(|content| content.first().is_none_or(u8::is_ascii)).map(parse)
            }
        };
        Some(parsed.unwrap_or_else(|| Arc::new(AttributesFile::left_to_git())))
    }
}

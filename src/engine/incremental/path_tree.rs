//! A set of paths, each with all under it, in a form that a walk can descend.

use std::borrow::Cow;

use bstr::ByteSlice;
use foldhash::HashMap;

use crate::repo_path::RepoPath;
use crate::status::Selection;
use crate::text::Text;

pub struct PathTree {
    /// `None` if this node and everything under it is in the set.
    children: Option<HashMap<Text, Self>>,
    ignore_case: bool,
}

impl PathTree {
    pub const EVERYTHING: Self = Self { children: None, ignore_case: false };

    pub fn nothing(ignore_case: bool) -> Self {
        Self { children: Some(HashMap::default()), ignore_case }
    }

    pub fn of<'a>(paths: impl IntoIterator<Item = &'a RepoPath>, ignore_case: bool) -> Self {
        let mut tree = Self::nothing(ignore_case);
        paths.into_iter().for_each(|path| tree.insert(path));
        tree
    }

    pub fn insert(&mut self, path: &RepoPath) {
        let ignore_case = self.ignore_case;
        let mut node = self;
        for name in names(path) {
            // File systems fold non-ASCII letters in differing ways, so such a name selects its whole directory.
            if ignore_case && !name.is_ascii() {
                break;
            }
            let key = node.key(name).as_ref().into();
            let Some(children) = &mut node.children else { return };
            node = children.entry(key).or_insert_with(|| Self::nothing(ignore_case));
        }
        node.children = None;
    }

    fn key<'a>(&self, name: &'a [u8]) -> Cow<'a, [u8]> {
        if self.ignore_case { name.to_ascii_lowercase().into() } else { name.into() }
    }

    pub fn ignores_case(&self) -> bool {
        self.ignore_case
    }

    pub fn is_everything(&self) -> bool {
        self.children.is_none()
    }

    pub fn is_nothing(&self) -> bool {
        self.children.as_ref().is_some_and(HashMap::is_empty)
    }

    /// The part of the set that lies at or under `name`, if any does.
    pub fn child(&self, name: &[u8]) -> Option<&Self> {
        self.children.as_ref().map_or(Some(self), |children| children.get(&*self.key(name)))
    }

    fn descend(&self, path: &RepoPath) -> Option<&Self> {
        names(path).try_fold(self, Self::child)
    }

    /// A directory's path may end in "/".
    pub fn contains(&self, path: &RepoPath) -> bool {
        self.is_everything() || !self.is_nothing() && self.descend(path).is_some_and(Self::is_everything)
    }

    /// Whether the set holds `path`, or something under it.
    pub fn touches(&self, path: &RepoPath) -> bool {
        self.descend(path).is_some_and(|node| !node.is_nothing())
    }
}

fn names(path: &RepoPath) -> impl Iterator<Item = &[u8]> {
    path.split_str("/").filter(|name| !name.is_empty())
}

impl From<&Selection> for PathTree {
    fn from(selection: &Selection) -> Self {
        Self::of(selection.paths(), false)
    }
}

/// Dropping by recursion would overflow the stack on a path of very many names.
impl Drop for PathTree {
    fn drop(&mut self) {
        let mut pending = Vec::from_iter(self.children.take());
        while let Some(children) = pending.pop() {
            pending.extend(children.into_values().filter_map(|mut child| child.children.take()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn a_path_stands_for_all_under_it() {
        let tree = PathTree::of(["a/b", "a/b/c", "d"].map(testing::path), false);
        for (path, contains, touches) in [
            ("", false, true),
            ("a", false, true),
            ("a/b", true, true),
            ("a/b/x/", true, true),
            ("a/bc", false, false),
            ("D", false, false),
        ] {
            assert_eq!(
                (tree.contains(testing::path(path)), tree.touches(testing::path(path))),
                (contains, touches),
                "{path}"
            );
        }
    }

    #[test]
    fn ignoring_case_folds_ascii_and_widens_any_other_name_to_its_directory() {
        let tree = PathTree::of(["Src/A.ts", "doc/É"].map(testing::path), true);
        assert_eq!(
            ["src/a.TS", "DOC/é", "src/b"].map(|path| tree.contains(testing::path(path))),
            [true, true, false]
        );
    }

    #[test]
    fn a_path_of_very_many_names_is_dropped_without_recursion() {
        assert!(PathTree::of([testing::path(&"a/".repeat(200_000))], false).touches(testing::path("a/a")));
    }
}

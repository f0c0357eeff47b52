use std::collections::BTreeMap;

use proptest::prelude::*;

use super::NameRule;

use super::{Filtered, IndexLookup, Limits, SkipReason, UntrackedKind, UntrackedPath, apply_rules};
use crate::repo_path::{RepoPath, RepoPathBuf};

/// Sizes by path; 1 byte if not listed. Only "src" and "tracked/build" hold tracked files.
#[derive(Default)]
struct Disk(BTreeMap<RepoPathBuf, Option<u64>>);

impl Disk {
    fn size(&self, path: &RepoPath) -> Option<u64> {
        self.0.get(path).copied().unwrap_or(Some(1))
    }
}

impl IndexLookup for Disk {
    fn holds_tracked_files(&self, directory: &RepoPath) -> bool {
        [&b"src"[..], b"tracked/build"].contains(&directory.as_bytes())
    }
}

fn filter(untracked: Vec<UntrackedPath>, limits: &Limits, disk: &Disk) -> Filtered {
    apply_rules(untracked, limits, disk).within_budget(limits, disk, |path| disk.size(path))
}

fn limits(max_files: usize, max_bytes: u64) -> Limits {
    Limits {
        ignored_names: ["dist".into()].into(),
        large_directory_files: 3,
        large_file_bytes: 10,
        max_files,
        max_bytes,
        names_skip: NameRule::Anything,
    }
}

/// `paths` are separated by spaces, and "path=7" has 7 bytes.
fn skipped(paths: &str, limits: &Limits) -> Vec<(String, SkipReason)> {
    let sized = paths.split(' ').map(|item| item.split_once('=').unwrap_or((item, "1")));
    let disk = Disk(sized.map(|(path, size)| (path.into(), size.parse().ok())).collect());
    let files =
        disk.0.keys().map(|path| UntrackedPath { path: path.clone(), kind: UntrackedKind::File }).collect();
    let named = |skipped: super::Skipped| (String::from_utf8(skipped.path.to_vec()).unwrap(), skipped.reason);
    filter(files, limits, &disk).skipped.into_iter().map(named).collect()
}

#[test]
fn each_rule_starts_exactly_at_its_limit() {
    let roomy = limits(100, 1000);
    assert_eq!(skipped("a b c d/1 d/2 d/e/3 ten=10 distant", &roomy), []);
    assert_eq!(skipped("d/1 d/2 d/e/x d/z", &roomy), [("d/".into(), SkipReason::LargeDirectory)]);
    assert_eq!(skipped("big=11", &roomy), [("big".into(), SkipReason::LargeFile)]);
    assert_eq!(
        skipped("a/dist/b/dist/c dist", &roomy),
        [("a/dist/".into(), SkipReason::IgnoredName), ("dist".into(), SkipReason::IgnoredName)]
    );
}

#[test]
fn the_budget_takes_the_largest_untracked_directory_whole() {
    let paths = "src/new src/out/a/1 src/out/b/1 src/out/c/1 src/out/c/big=99 notes/1";
    assert_eq!(skipped(paths, &limits(4, 1000)), [("src/out/".into(), SkipReason::Budget)]);
    assert_eq!(skipped("a/1=9 b/1=2 b/2=2 c=5", &limits(100, 9)), [("a/".into(), SkipReason::Budget)]);
    assert_eq!(skipped("a b big=11", &limits(2, 1000)), [("big".into(), SkipReason::LargeFile)]);
}

fn any_tree() -> impl Strategy<Value = Vec<(UntrackedPath, Option<u64>)>> {
    use UntrackedKind::{File, ForcedFile, NestedRepository, UnreadableDirectory};
    let kind = prop_oneof![12 => Just(File), 2 => Just(ForcedFile), 1 => Just(NestedRepository), 1 => Just(UnreadableDirectory)];
    let item = (kind, prop::option::weighted(0.9, 0..14_u64));
    prop::collection::btree_map("((a|a-b|src|dist)/){0,3}[fg.][0-3]", item, 0..50).prop_map(|items| {
        let untracked = |path: String, kind| {
            let path = if matches!(kind, File | ForcedFile) { path } else { path + "/" };
            UntrackedPath { path: path.as_str().into(), kind }
        };
        items.into_iter().map(|(path, (kind, size))| (untracked(path, kind), size)).collect()
    })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn nothing_disappears_and_the_budget_holds(tree in any_tree().prop_shuffle(), max_files in 0..30_usize, max_bytes in 0..150_u64) {
        let disk = Disk(tree.iter().map(|(item, size)| (item.path.clone(), *size)).collect());
        let mut items: Vec<_> = tree.into_iter().map(|(item, _)| item).collect();
        let limits = limits(max_files, max_bytes);
        let Filtered { kept, skipped } = filter(items.clone(), &limits, &disk);

        let mut files = 0;
        let mut bytes = 0;
        for UntrackedPath { path, kind } in &items {
            let covers = |other: &RepoPathBuf| other == path || (other.ends_with(b"/") && path.starts_with(other));
            let entries: Vec<_> = skipped.iter().filter(|skipped| covers(&skipped.path)).collect();
            if *kind == UntrackedKind::ForcedFile && disk.size(path).is_some() {
                prop_assert!(kept.contains(path));
            } else if kept.contains(path) {
                prop_assert!(*kind == UntrackedKind::File && entries.is_empty());
                (files, bytes) = (files + 1, bytes + disk.size(path).unwrap());
            } else {
                prop_assert_eq!(entries.len(), 1, "{}", path);
                let is_listed = entries[0].files.contains(path) || *kind == UntrackedKind::ForcedFile;
                prop_assert!(is_listed || entries[0].reason != SkipReason::LargeDirectory);
            }
        }
        prop_assert!(files <= max_files && bytes <= max_bytes);

        items.reverse();
        prop_assert_eq!(filter(items, &limits, &disk), Filtered { kept, skipped });
    }
}

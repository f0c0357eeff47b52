//! Tables for the planners. A word stands for a line, and a dot in it for a space.

use std::collections::BTreeMap;

use super::history::AppliedHunks;
use super::hunks::{Base, Placement};
use super::plan::{ContentPatcher, PatchPlan, PatchedContent, plan_patch};
use super::target::{Existing, FileContent, PatchTarget, TargetKind};
use crate::call::{Call, Scope};
use crate::error::Result;
use crate::git::Mode;
use crate::patch::{self, Body, FilePatch, Hunk};
use crate::repo_path::{RepoPath, RepoPathBuf};

const CONFLICT: &str = "conflict";

fn text(words: &str) -> Vec<u8> {
    words.split_whitespace().flat_map(|word| format!("{}\n", word.replace('.', " ")).into_bytes()).collect()
}

fn words(text: Option<Vec<u8>>) -> String {
    let Some(text) = text else { return CONFLICT.into() };
    String::from_utf8(text).unwrap().replace(' ', ".").replace('\n', " ").trim_end().into()
}

/// A patch of `f`. Each hunk is its old line number and its lines, such as `2 .a -b +c`, and a `|` parts two.
fn patch_of(hunks: &str) -> FilePatch {
    let mut growth = 0;
    let hunk = |hunk: &str| {
        let (number, lines) = hunk.trim().split_once(' ').unwrap();
        let number: usize = number.parse().unwrap();
        let [old, new] =
            ['+', '-'].map(|other| lines.split(' ').filter(|line| !line.starts_with(other)).count());
        let start = |count, shift| (number - usize::from(count == 0)).saturating_add_signed(shift);
        let header = format!("@@ -{},{old} +{},{new} @@\n", start(old, 0), start(new, growth));
        growth += new.cast_signed() - old.cast_signed();
        [header.into_bytes(), text(lines)].concat()
    };
    let body: Vec<_> = hunks.split('|').flat_map(hunk).collect();
    patch::parse(&[b"--- a/f\n+++ b/f\n", &body[..]].concat()).unwrap().remove(0)
}

fn hunks_of(patch: &FilePatch) -> &[Hunk] {
    let Body::Text(hunks) = &patch.body else { panic!("the patch is binary") };
    hunks
}

fn call() -> Call {
    Scope::host().unwrap().call()
}

#[test]
fn a_hunk_follows_the_lines_that_it_was_made_from() {
    const TWINS: &str = "a() .x .y .z b() .x .y .z";
    const IN_SECOND: &str = "6 ..x -.y +.Y ..z";
    for (base, hunks, now, with_context, without) in [
        (TWINS, IN_SECOND, "top a() .x .y .z b() .x .y .z", "top a() .x .y .z b() .x .Y .z", None),
        (TWINS, IN_SECOND, "b() .x .y .z", "b() .x .Y .z", None),
        (TWINS, IN_SECOND, "a() .x .y .z", CONFLICT, None),
        (TWINS, IN_SECOND, "a() .x .y .z b() .x .Y .z", CONFLICT, None),
        (TWINS, IN_SECOND, "a() .x .y .z c() .x .y .z", CONFLICT, None),
        (
            TWINS,
            IN_SECOND,
            "a() .x .y .z b() .x .y .mine .z",
            CONFLICT,
            Some("a() .x .y .z b() .x .Y .mine .z"),
        ),
        (
            TWINS,
            IN_SECOND,
            "a() .x .y .z b() .x .y .z c() .x .y .z",
            "a() .x .y .z b() .x .Y .z c() .x .y .z",
            None,
        ),
        (TWINS, IN_SECOND, "b() .x .y .z a() .x .y .z", "b() .x .Y .z a() .x .y .z", None),
        ("try .log catch .x try catch", "2 -.log +.report", "try catch .log .x try catch", CONFLICT, None),
        ("a() .x .y .z", "2 ..x -.y +.Y ..z", "c() .x .y .z", "c() .x .Y .z", None),
        ("a b", "1 .a +new .b", "a mine b", CONFLICT, None),
        ("a b", "1 .a +new .b", "a new b", CONFLICT, None),
        ("a b c d", "1 -a +A | 4 -d +D", "a b mine c d", "A b mine c D", None),
    ] {
        let (patch, file) = (patch_of(hunks), text(now));
        let base = Base::before(hunks_of(&patch), text(base)).unwrap();
        let placement = Placement::new(hunks_of(&patch), &file, false);
        let results = [true, false].map(|needs_context| words(placement.following(&base, needs_context)));
        assert_eq!(results, [with_context, without.unwrap_or(with_context)], "{hunks} in {now}");
    }
}

#[test]
fn a_guessed_base_does_not_outrank_a_nearer_place() {
    let patch = patch_of("2 -.log +.call");
    let base = Base::leading_to(hunks_of(&patch), &text("one() .call two() .call"), false).unwrap();
    for (now, expected) in
        [("zero() .log one() .log", CONFLICT), ("zero() .x one() .log", "zero() .x one() .call")]
    {
        assert_eq!(
            words(Placement::new(hunks_of(&patch), &text(now), false).following(&base, true)),
            expected
        );
    }
}

#[test]
fn without_its_file_a_hunk_needs_the_one_place_that_fits() {
    for (hunks, now, by_context, by_number) in [
        ("2 .a -b +B .c", "x y a b c z", "x y a B c z", None),
        ("2 .a -b +B .c", "x a b c a b c z", CONFLICT, Some("x a B c a b c z")),
        ("9 .a -b +B .c", "x a b c a b c z", CONFLICT, None),
        ("2 .a -b +B .c", "x a B c y y a b c", CONFLICT, None),
        ("2 .a -b +B .c", "x a mine c", CONFLICT, None),
        ("1 +new .a", "mine a", CONFLICT, None),
        ("1 .a +new", "a mine", CONFLICT, None),
        ("1 .a +new", "mine a", "mine a new", None),
        ("2 .a -b .c | 6 .d -e .f", "x d e f a b c z", CONFLICT, None),
    ] {
        let (patch, file) = (patch_of(hunks), text(now));
        let placement = Placement::new(hunks_of(&patch), &file, false);
        let results = [false, true].map(|trusts| words(placement.by_context(trusts, &call()).unwrap()));
        assert_eq!(results, [by_context, by_number.unwrap_or(by_context)], "{hunks} in {now}");
    }
}

#[test]
fn the_hunks_that_are_applied_say_where_each_other_one_starts() {
    let whole = patch_of("1 -x +a +b +c | 3 -x | 5 -x +y");
    let only = |number: usize| FilePatch {
        body: Body::Text(vec![hunks_of(&whole)[number].clone()]),
        ..whole.clone()
    };
    // A capital undoes the hunk of its letter.
    for (order, expected) in
        [("abc", "0 4 5"), ("cba", "4 2 0"), ("bcaB", "2 3 0 4"), ("aa", "0 -"), ("A", "-")]
    {
        let mut applied = AppliedHunks::none_yet(false);
        let start_of = |letter: u8| {
            let patch = only(usize::from(letter.to_ascii_lowercase() - b'a'));
            let patch = if letter.is_ascii_uppercase() { patch.reversed() } else { patch };
            let Some((starts, next)) = applied.with_hunks(&patch, hunks_of(&patch)) else {
                return "-".into();
            };
            applied = next;
            starts[0].to_string()
        };
        assert_eq!(order.bytes().map(start_of).collect::<Vec<_>>().join(" "), expected, "{order}");
    }
}

/// Files of one line each, written as `path=line`. A line of `@` makes a symlink.
struct Files(BTreeMap<RepoPathBuf, FileContent>, Call);

impl PatchTarget for Files {
    fn kind(&self) -> TargetKind {
        TargetKind::Index
    }

    fn get(&self, path: &RepoPath) -> Result<Existing> {
        Ok(self.0.get(path).cloned().map_or(Existing::Nothing, Existing::File))
    }

    fn files_under(&self, path: &RepoPath) -> Result<Vec<RepoPathBuf>> {
        Ok(self.0.keys().filter(|file| file.starts_with(&path.as_prefix())).cloned().collect())
    }
}

impl ContentPatcher for Files {
    fn patch_content(
        &self,
        patch: &FilePatch,
        _: &RepoPath,
        file: Option<&FileContent>,
        _: Mode,
        _: TargetKind,
    ) -> Result<Option<PatchedContent>> {
        let old = file.map_or(&[][..], |file| &file.bytes);
        let new = Placement::new(hunks_of(patch), old, false).by_context(true, &self.1)?;
        Ok(new.map(|bytes| PatchedContent { bytes, is_as_named: false }))
    }

    fn call(&self) -> &Call {
        &self.1
    }
}

/// One file's patch: `+new=line`, `-gone=line`, `path:old:new`, `from>to` or, for a copy, `from&to`.
fn part(step: &str) -> String {
    match step.split(['=', ':', '>', '&']).collect::<Vec<_>>()[..] {
        [path, old, new] => format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"),
        [path, line] if path.starts_with('+') => {
            format!("--- /dev/null\n+++ b/{}\n@@ -0,0 +1 @@\n+{line}\n", &path[1..])
        }
        [path, line] if path.starts_with('-') => {
            format!("--- a/{}\n+++ /dev/null\n@@ -1 +0,0 @@\n-{line}\n", &path[1..])
        }
        [from, to] => {
            let verb = if step.contains('&') { "copy" } else { "rename" };
            format!("diff --git a/{from} b/{to}\n{verb} from {from}\n{verb} to {to}\n")
        }
        _ => panic!("{step} is no step"),
    }
}

#[test]
fn a_plan_follows_each_file_through_the_whole_patch() {
    for (files, steps, expected) in [
        ("a=1", "a:1:2 a:2:3", "a=3"),
        ("a=1", "a:1:2 a:2:1", ""),
        ("a=1 b=2", "a:0:2 b:2:3", "conflict a"),
        ("a=1", "+a=1", "conflict a"),
        ("a=1", "-a=2", "conflict a"),
        ("a=1", "-a=1 +a=2", "a=2"),
        ("a=1 b=2", "a>b", "conflict b"),
        ("a=1 b=2", "a>b b>a", "a=2<b b=1<a"),
        ("a=1", "a>b b>c c:1:2", "a= c=2<a"),
        ("a=1", "a:1:2 a&b", "a=2 b=1"),
        ("a=1", "+a/b=1", "conflict a/b"),
        ("a=1", "+a/b=1 -a=1", "a= a/b=1"),
        ("d/a=1 d/b=2", "-d/a=1 +d=1", "conflict d"),
        ("d/a=1", "+d=1 -d/a=1", "d=1 d/a="),
        ("link=@", "link:@:2", "conflict link"),
        ("link=@", "+link/a=1", "conflict link/a"),
    ] {
        let file = |file: &str| {
            let (path, line) = file.split_once('=').unwrap();
            (
                path.into(),
                FileContent { mode: if line == "@" { Mode::SYMLINK } else { Mode::FILE }, bytes: text(line) },
            )
        };
        let files = Files(files.split(' ').map(file).collect(), call());
        let patches: Vec<_> =
            steps.split(' ').flat_map(|step| patch::parse(part(step).as_bytes()).unwrap()).collect();
        let name = |path: &RepoPathBuf| String::from_utf8_lossy(path).into_owned();
        let described: Vec<_> = match plan_patch(&files, &patches, &files).unwrap() {
            PatchPlan::Conflict(paths) => {
                [CONFLICT.into()].into_iter().chain(paths.iter().map(name)).collect()
            }
            PatchPlan::Updates(updates) => updates
                .into_iter()
                .map(|update| {
                    let line = words(Some(update.after.map(|file| file.bytes).unwrap_or_default()));
                    let origin =
                        update.origin.map(|origin| format!("<{}", name(&origin))).unwrap_or_default();
                    format!("{}={line}{origin}", name(&update.path))
                })
                .collect(),
        };
        assert_eq!(described.join(" "), expected, "{steps}");
    }
}

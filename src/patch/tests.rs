use proptest::prelude::*;

use super::*;
use crate::git::Mode;
use crate::repo_path::{RepoPath, RepoPathBuf};

const HUNK: &str = "@@ -1 +1 @@\n-a\n+b\n";

fn paths(patch: &str) -> [Option<RepoPathBuf>; 2] {
    let file = parse(patch.as_bytes()).unwrap().remove(0);
    [file.before, file.after].map(|side| side.map(|side| side.path))
}

#[test]
fn a_name_is_found_in_each_form_of_header() {
    for (header, path) in [
        ("diff --git a/d/f b/d/f\n--- a/d/f\n+++ b/d/f", "d/f"),
        ("diff --git d/f d/f\n--- d/f\n+++ d/f", "d/f"),
        ("diff --git i/a b/c w/a b/c\n--- i/a b/c\t\n+++ w/a b/c\t", "a b/c"),
        ("diff --git \"a/\\303\\251\\n\" \"b/\\303\\251\\n\"", "é\n"),
        ("\u{feff}diff --git a/f b/f\r\n--- a/f\r\n+++ b/f\r", "f"),
        ("Some words\n--- old/d/f\t2020-01-01\n+++ new/d/f\t2020-01-02", "d/f"),
        ("--- d/f\n+++ d/f", "d/f"),
        ("--- ./d/f\n+++ ./d/f", "d/f"),
        ("--- d/f.orig\n+++ d/f", "d/f"),
        ("--- a/f.orig\n+++ b/f", "f"),
        ("--- d/f\n+++ d/f.new", "d/f"),
        ("--- a/d//f\n+++ b/d//f", "d/f"),
        ("--- a/x y  2020-01-01 10:00:00 +0100\n+++ b/x y 2020-01-02 10:00:00.5", "x y"),
        ("--- a/f\t1970-01-01 00:00:00 +0000\n+++ b/f\t1970-01-01 00:00:00 +0000", "f"),
    ] {
        assert_eq!(paths(&format!("{header}\n{HUNK}")), [Some(path.into()), Some(path.into())], "{header}");
    }
    assert_eq!(paths("--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+a\n"), [None, Some("f".into())]);
    assert_eq!(
        paths("diff --git a/x y b/z\nrename from x y\nrename to z\n"),
        [Some("x y".into()), Some("z".into())]
    );
}

#[test]
fn the_epoch_marks_a_missing_file_in_any_zone() {
    for epoch in
        ["1970-01-01 00:00:00.000000000 +0000", "1969-12-31 16:00:00 -0800", "1970-01-01 05:30:00 +05:30"]
    {
        assert_eq!(
            paths(&format!("--- a/f\n+++ b/f\t{epoch}\n@@ -1 +0,0 @@\n-a\n")),
            [Some("f".into()), None]
        );
        assert_eq!(
            paths(&format!("--- a/f\t{epoch}\n+++ b/f\n@@ -0,0 +1 @@\n+a\n")),
            [None, Some("f".into())]
        );
    }
}

#[test]
fn a_hunk_whose_counts_do_not_hold_is_read_by_its_lines() {
    for (hunk, expected) in [
        ("@@\n a\n-b\n+c\n", ["a\nb\n", "a\nc\n"]),
        ("@@ -x +1 @@\n-a\n+b", ["a\n", "b\n"]),
        ("@@ -4294967295,9 +1 @@\n-a\n+b\n\n\n", ["a\n", "b\n"]),
        ("@@ -1 +1 @@\n-a\n+b\n c\n\n-d\n", ["a\nc\n\nd\n", "b\nc\n\n"]),
        ("@@ -1 +1 @@\n-a\n+b\n c\n", ["a\nc\n", "b\nc\n"]),
        ("@@ -1,2 +1,2 @@\n-a\n+b\n--- a/g\n+++ b/g\n@@\n-c\n", ["a\n", "b\n"]),
        ("@@ -1,5 +1,5 @@\n-a\n+b\n-- \n2.47.3\n", ["a\n", "b\n"]),
        ("@@ class A\n@@ def f\n-a\n+b\n@@\n```\n- Renames a.\n", ["a\n", "b\n"]),
    ] {
        let file = parse(format!("--- a/f\n+++ b/f\n{hunk}").as_bytes()).unwrap().remove(0);
        let Body::Text(hunks) = file.body else { panic!("{hunk}") };
        let found: Vec<_> =
            hunks.iter().map(|it| (it.is_loose, [&*it.before.text, &*it.after.text])).collect();
        assert_eq!(found, [(true, expected.map(str::as_bytes))], "{hunk}");
    }
}

#[test]
fn a_malformed_patch_is_refused_with_its_line() {
    let header = "diff --git a/f b/f\n--- a/f\n+++ b/f\n";
    for (patch, line) in [
        ("words\n".to_owned(), 1),
        (format!("words\n{HUNK}"), 2),
        (header.to_owned(), 4),
        (format!("{header}@@ -1 +1 @@\n a\n"), 4),
        (
            format!(
                "{header}@@ -1,2 +1,2 @@
-a
+b"
            ),
            6,
        ),
        (
            format!(
                "{header}{HUNK}...
+c
"
            ),
            8,
        ),
        (
            format!(
                "{header}{HUNK}}}
- c
"
            ),
            8,
        ),
        (
            format!(
                "{header}{HUNK}
and then
@@
-c
"
            ),
            9,
        ),
        (
            format!(
                "```
{header}{HUNK}```
-c
"
            ),
            9,
        ),
        (
            format!(
                "+a
{header}{HUNK}"
            ),
            1,
        ),
        (
            format!(
                "{header}{HUNK}Binary files a/g and b/g differ
"
            ),
            7,
        ),
        (format!("{header}{HUNK}\n--- a/g\n+++ b/g\n-a\n"), 10),
        (format!("{header}@@ -1,2 +1 @@\n-a\n\\ No newline\n-b\n+c\n"), 7),
        (format!("diff --git a/f b/f\n--- a/g\n+++ b/g\n{HUNK}"), 1),
        ("diff --git a/f b/f\nnew file mode 040000\n".into(), 2),
        ("diff --git a/f b/f\nBinary files a/f and b/f differ\n".into(), 2),
        ("diff --git a/f b/f\nGIT binary patch\nliteral 1\nA0000\n\n".into(), 4),
        ("diff --git a/f b/f\nGIT binary patch\nliteral 999999999999\n".into(), 3),
    ] {
        let message = parse(patch.as_bytes()).unwrap_err().message;
        assert!(message.contains(&format!("at line {line},")), "{patch}\n{message}");
    }
}

#[test]
fn a_path_that_git_would_not_track_is_refused() {
    for path in
        ["../f", "d/../../f", "/f", ".git/config", "d/.GIT/f", "git~1/f", ".git /f", "d\\.git\\f", "d/"]
    {
        let patch = format!("diff --git a/f b/x\nrename from f\nrename to {path}\n");
        assert!(parse(patch.as_bytes()).is_err(), "{path}");
    }
    assert!(parse(b"diff --git a/.gitmodules b/.gitmodules\nnew file mode 120000\n").is_err());
    assert!(parse(b"--- /etc/f\n+++ /etc/f\n@@ -1 +1 @@\n-a\n+b\n").is_err());
}

const PIECES: [&str; 14] = [
    "+new",
    "+new",
    "-old",
    " same",
    "",
    "@@",
    "@@ -1 +1 @@",
    "@@ -1,2 +1,3 @@",
    "```",
    "words",
    "--- a/g\n+++ b/g",
    "---",
    "-- ",
    "\\ No newline",
];

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_added_line_is_in_a_hunk_or_the_patch_is_refused(lines in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..14)) {
        let patch = format!("--- a/f\n+++ b/f\n@@\n{}\n", lines.join("\n"));
        if let Ok(files) = parse(patch.as_bytes()) {
            let hunks = files.iter().flat_map(|file| if let Body::Text(hunks) = &file.body { &hunks[..] } else { &[] });
            let added = hunks.map(|hunk| bstr::ByteSlice::find_iter(&hunk.after.text[..], "new").count());
            prop_assert_eq!(added.sum::<usize>(), patch.matches("+new").count(), "{}", patch);
        }
    }

    #[test]
    fn binary_content_survives_and_no_damage_panics(content: Vec<u8>, at: prop::sample::Index, byte: u8) {
        let version = WrittenSide { path: RepoPath::new(b"f"), mode: Mode::FILE, id: None };
        let header = FileHeader { before: Some(version), after: Some(version), similarity: 0, is_unconverted: true };
        let call = crate::call::Scope::host().unwrap().call();
        let writer = Writer::new(header, WrittenBody::Binary([b"\0 old", &content]), 3).unwrap();
        let mut patch = writer.patch(&mut Output::new(usize::MAX, &call)).unwrap().to_vec();
        let file = parse(&patch).unwrap().remove(0);
        let literal = |content: &[u8]| Some(BinaryHunk::Literal(content.into()));
        prop_assert_eq!(file.body, Body::Binary { before: literal(b"\0 old"), after: literal(&content) });
        prop_assert!(file.notes.is_unconverted);
        *at.get_mut(&mut patch) = byte;
        fuzz(&patch);
        drop(BinaryHunk::Delta(content).content(b""));
    }
}

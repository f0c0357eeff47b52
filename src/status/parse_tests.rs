use proptest::prelude::*;

use super::*;
use crate::git::BranchName;
use crate::repo_path::RepoPathBuf;

const ID: &str = "0123456789abcdef0123456789abcdef01234567";
const DETAILS: ParseOptions = ParseOptions { details: Some(true) };

/// In `text`, "|" stands for NUL, "MM" for a mode and "ID" for an object id.
fn parse_text(text: &str) -> Result<Status> {
    parse(
        text.replace('|', "\0").replace("MM", "100644").replace("ID", ID).as_bytes(),
        ParseOptions::default(),
    )
}

#[test]
fn headers_give_head_and_upstream() {
    let status =
        parse_text("# branch.oid ID|# branch.head a|# branch.upstream o/a|# branch.ab +2 -3|").unwrap();
    assert_eq!(
        (status.head.branch, status.head.commit),
        (Some(BranchName::new("a")), Some(ID.parse().unwrap()))
    );
    assert_eq!(status.upstream, Some(Upstream { name: "o/a".into(), ahead: Some(2), behind: Some(3) }));
}

#[test]
fn placeholders_and_unknown_headers_give_nothing() {
    let status = parse_text("# branch.oid (initial)|# branch.head (detached)|# stash 2|# future|").unwrap();
    assert_eq!(status, Status::default());
}

#[test]
fn the_source_of_a_rename_is_never_read_as_a_record() {
    let entries = parse_text("2 R. N... MM MM MM ID ID R87 new name|? old|").unwrap().entries;
    assert_eq!(entries.len(), 1);
    assert_eq!((&entries[0].path, entries[0].original_path()), (&"new name".into(), Some(&"? old".into())));
}

#[test]
fn malformed_records_are_refused() {
    for text in [
        "|",
        "? |",
        "?a|",
        "? a\n",
        " M a|",
        "3 .M N... MM MM MM ID ID a|",
        "1 .X N... MM MM MM ID ID a|",
        "1 .M N..U MM MM MM ID ID a|",
        "1 .M N... MM MM 100648 ID ID a|",
        "1 .M N... MM MM MM ID abc a|",
        "1 .M N... MM MM MM ID ID |",
        "u UU N... MM MM MM ID ID a|",
        "2 R. N... MM MM MM ID ID R100 a|",
        "2 R. N... MM MM MM ID ID R101 a|b|",
        "2 R. N... MM MM MM ID ID R+1 a|b|",
        "2 R. N... MM MM MM ID ID M100 a|b|",
        "# branch.oid xyz|",
        "# branch.head|",
        "# branch.ab +1 -1|",
        "# branch.upstream o|# branch.ab 1 1|",
    ] {
        assert_eq!(parse_text(text).map_err(|error| error.code), Err(Code::MalformedStatus), "{text:?}");
    }
}

fn any_path() -> impl Strategy<Value = RepoPathBuf> {
    prop::collection::vec(prop_oneof![1..=255u8, prop::sample::select(&b" \n?#12u"[..])], 1..12)
        .prop_map(RepoPathBuf::from)
}

prop_compose! {
    /// An entry, and the record that git prints for it.
    fn any_record()(
        kind in prop::sample::select(
            &[Kind::Changed, Kind::Renamed, Kind::Copied, Kind::Unmerged, Kind::Untracked, Kind::Ignored][..]
        ),
        (path, original_path, score) in (any_path(), any_path(), 0..=100u8),
        (codes, flags) in ("[.MTADRCU]{2}", "N\\.{3}|S[C.][M.][U.]"),
        mut modes in prop::collection::vec("[0-7]{6}", 4),
        mut objects in prop::collection::vec("[0-9a-f]{40}|[0-9a-f]{64}", 3),
    ) -> (Entry, Vec<u8>) {
        if kind != Kind::Unmerged {
            modes.pop();
            objects.pop();
        }
        let fields = format!("{codes} {flags} {} {}", modes.join(" "), objects.join(" "));
        let start = match kind {
            Kind::Changed => format!("1 {fields} "),
            Kind::Renamed => format!("2 {fields} R{score} "),
            Kind::Copied => format!("2 {fields} C{score} "),
            Kind::Unmerged => format!("u {fields} "),
            Kind::Untracked => "? ".into(),
            Kind::Ignored => "! ".into(),
        };
        let origin = start.starts_with('2').then_some(RenameSource { original_path, score });
        let mut record = [start.as_bytes(), &path, b"\0"].concat();
        record.extend(origin.iter().flat_map(|origin| [origin.original_path.as_bytes(), b"\0"].concat()));
        let modes = modes.iter().map(|mode| Mode(u32::from_str_radix(mode, 8).unwrap())).collect();
        let objects = objects.iter().map(|id| ContentId(id.parse().unwrap())).collect();
        let tracked = (start.len() > 2).then(|| Box::new(TrackedState {
            index: StatusCode::from_letter(codes.as_bytes()[0]).unwrap(),
            worktree: StatusCode::from_letter(codes.as_bytes()[1]).unwrap(),
            submodule: flags.starts_with('S').then(|| SubmoduleState {
                commit_changed: flags.contains('C'),
                modified: flags.contains('M'),
                untracked: flags.contains('U'),
            }),
            origin,
            details: Some(Details { modes, objects }),
        }));
        (Entry::new(kind, path, tracked), record)
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_record_is_read_back(records in prop::collection::vec(any_record(), 0..6)) {
        let (entries, bytes): (Vec<_>, Vec<_>) = records.into_iter().unzip();
        prop_assert_eq!(parse(&bytes.concat(), DETAILS).unwrap().entries, entries);
    }

    #[test]
    fn a_record_cut_anywhere_is_refused((_, record) in any_record()) {
        for length in 1..record.len() {
            prop_assert!(parse(&record[..length], DETAILS).is_err(), "cut at {}", length);
        }
    }

    #[test]
    fn damage_gives_the_same_verdict_with_or_without_details(
        (_, mut record) in any_record(), at in any::<prop::sample::Index>(), byte in any::<u8>(),
    ) {
        *at.get_mut(&mut record) = byte;
        prop_assert_eq!(parse(&record, DETAILS).is_ok(), parse(&record, ParseOptions::default()).is_ok());
    }
}

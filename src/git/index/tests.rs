use gix_hash::Kind;
use proptest::prelude::*;

use super::*;
use crate::repo_path::RepoPath;

fn bytes_of(paths: &[&str]) -> Vec<u8> {
    let value = EntryValue::plain(Blob { mode: Mode::FILE, id: Kind::Sha1.empty_blob() });
    let entry = |path: &&str| entry::NewEntry::new((*path).into(), value, StatData::default());
    let entries: Vec<_> = paths.iter().map(entry).collect();
    let mut bytes = Vec::new();
    let format = table::IndexFormat::default();
    encode::encode(entries.iter().map(entry::NewEntry::as_entry), &[], &format, Kind::Sha1, &mut bytes)
        .unwrap();
    bytes
}

fn read(bytes: Vec<u8>) -> Option<Index> {
    decode::decode(bytes, Kind::Sha1, |_| None)
}

fn with_extension(signature: &[u8]) -> Vec<u8> {
    let bytes = bytes_of(&["a"]);
    let (content, checksum) = bytes.split_at(bytes.len() - 20);
    [content, signature, &[0; 4], checksum].concat()
}

#[test]
fn children_come_in_gits_order_with_their_entries() {
    let index = read(bytes_of(&["a.b", "a/x", "a/y/z", "a0"])).unwrap();
    let children: Vec<_> =
        index.children(RepoPath::ROOT, index.all()).map(|child| (child.name, child.entries)).collect();
    assert_eq!(children, [(&b"a.b"[..], 0..1), (b"a", 1..3), (b"a0", 3..4)]);
}

#[test]
fn a_name_is_found_under_every_ascii_case() {
    let index = read(bytes_of(&["AB", "Ab/c", "ab", "abc", "é"])).unwrap();
    let found = |path: &str| {
        index
            .spellings(RepoPath::new(path.as_bytes()), true)
            .iter()
            .map(|entry| entry.path.as_bytes())
            .collect::<Vec<_>>()
    };
    assert_eq!(found("aB"), [b"AB", b"ab"]);
    assert!(found("É").is_empty() && found("a").is_empty());
    assert!(
        index.has_directory(RepoPath::new(b"AB"), true) && !index.has_directory(RepoPath::new(b"AB"), false)
    );
}

#[test]
fn a_path_too_long_for_the_length_field_is_read_whole() {
    let long = "a".repeat(5000);
    assert_eq!(read(bytes_of(&[&long, "b"])).unwrap().at(RepoPath::new(long.as_bytes())), 0..1);
}

#[test]
fn what_is_not_understood_is_not_guessed() {
    assert!(read(bytes_of(&["b", "a"])).is_none(), "entries out of order");
    assert!(read(with_extension(b"news")).is_none(), "a required extension");
    assert!(read(with_extension(b"NEWS")).unwrap().has_unknown_extension());
    assert!(!read(with_extension(b"REUC")).unwrap().has_unknown_extension());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_index_is_read_or_refused_without_a_panic(
        version in 2..5u8,
        signature in prop::sample::select(vec![b"TREE", b"link", b"FSMN"]),
        body in prop::collection::vec(prop::sample::select(b"\0\0\0\x01\x02-01 \n".to_vec()), 0..60),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..3),
    ) {
        let mut bytes = bytes_of(&["a/b", "a/c", "d"]);
        bytes[7] = version;
        let length = u32::try_from(body.len()).unwrap().to_be_bytes();
        bytes.splice(bytes.len() - 20..bytes.len() - 20, [&signature[..], &length, &body].concat());
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        fuzz(&bytes);
        prop_assert!(read(bytes).is_none_or(|index| index.entries(index.all()).is_sorted_by_key(|entry| entry.path)));
    }
}

//! Reads commits and resolves the usual revisions in this process, as git shows them: with replace refs applied,
//! and cut off where a clone is shallow. Everything here blocks.

use std::cell::OnceCell;

use bstr::ByteSlice;
use foldhash::HashSet;
use gix_hash::{ObjectId, oid};
use gix_object::{Kind, TagRefIter};
use smallvec::SmallVec;

use crate::call::Call;
use crate::disk;
use crate::git::refs::{IfCertain, Refs};
use crate::git::{BranchName, CommitId, Objects, Repo};

/// Git's commit-graph holds no later time, so past this git's own order depends on whether there is one.
const MAX_COMMIT_TIME: u64 = (1 << 34) - 1;
/// A replace ref can make a tag point at itself.
const MAX_TAG_DEPTH: usize = 16;
/// Git counts further back quicker, from its commit-graph.
const MAX_GENERATIONS: usize = 1000;

/// Keep it only briefly, as `LocalObjects` explains.
pub struct History<'a> {
    pub repo: &'a Repo,
    pub objects: Objects<'a>,
    pub call: &'a Call,
    refs: Refs,
    shallow: OnceCell<IfCertain<HashSet<ObjectId>>>,
}

pub struct Commit {
    pub parents: SmallVec<[ObjectId; 2]>,
    /// The committer's, in seconds.
    pub time: u64,
    pub bytes: Vec<u8>,
}

impl Repo {
    pub(in crate::git) fn history<'a>(&'a self, call: &'a Call) -> IfCertain<History<'a>> {
        let refs = self.refs()?;
        let objects = self.objects_replaced_by(&refs.list(b"refs/replace/")?, call).ok()?;
        Some(History { repo: self, objects, call, refs, shallow: OnceCell::new() })
    }
}

impl History<'_> {
    /// Also `None` once the call is told to stop, which the way through git then reports.
    pub fn commit(&self, id: &oid) -> IfCertain<Commit> {
        self.call.check().ok()?;
        let bytes = self.objects.local.read(id, Kind::Commit)?;
        let mut lines = bytes.split_str("\n").peekable();
        lines.next()?.strip_prefix(b"tree ")?;
        let mut parents = SmallVec::new();
        while let Some(line) = lines.next_if(|line| line.starts_with(b"parent ")) {
            parents.push(ObjectId::from_hex(&line[7..]).ok().filter(|parent| parent.kind() == id.kind())?);
        }
        lines.next()?.strip_prefix(b"author ")?;
        let time = Ident::parse(lines.next()?.strip_prefix(b"committer ")?)?.time;
        if self.shallow.get_or_init(|| self.read_shallow()).as_ref()?.contains(id) {
            parents.clear();
        }
        (time <= MAX_COMMIT_TIME).then_some(Commit { parents, time, bytes })
    }

    /// The commits whose parents a shallow clone lacks. Grafts, which git has deprecated, are left to it.
    fn read_shallow(&self) -> IfCertain<HashSet<ObjectId>> {
        let read = |name| disk::if_present(disk::read_start(&self.repo.common_dir.join(name), 64 << 20)).ok();
        if read("info/grafts")?.is_some() {
            return None;
        }
        read("shallow")?.unwrap_or_default().lines().map(|line| ObjectId::from_hex(line).ok()).collect()
    }

    pub fn commit_named(&self, revision: &[u8]) -> IfCertain<ObjectId> {
        self.peel(self.object_named(revision)?, Kind::Commit)
    }

    /// True only if the revision begins with a name that no ref has, and that can stand for no object.
    pub fn is_unknown(&self, revision: &[u8]) -> bool {
        let name = &revision[..revision.find_byteset("~^").unwrap_or(revision.len())];
        // What `git describe` prints ends in an id too.
        let id = name.rsplit_once_str("-g").map_or(name, |(_, id)| id);
        !id.iter().all(u8::is_ascii_hexdigit) && name != b"@" && self.refs.expand(name).next().is_none()
    }

    pub fn commits_named(&self, [first, second]: [&[u8]; 2]) -> IfCertain<[ObjectId; 2]> {
        Some([self.commit_named(first)?, self.commit_named(second)?])
    }

    /// The commit that `id` is, or that it leads to as a tag.
    pub fn commit_at(&self, id: &CommitId) -> IfCertain<ObjectId> {
        self.peel(id.0, Kind::Commit)
    }

    pub fn commits_at(&self, [first, second]: [&CommitId; 2]) -> IfCertain<[ObjectId; 2]> {
        Some([self.commit_at(first)?, self.commit_at(second)?])
    }

    pub fn tree_of(&self, commit_or_tree: ObjectId) -> IfCertain<ObjectId> {
        self.peel(commit_or_tree, Kind::Tree)
    }

    pub fn tree_named(&self, revision: &[u8]) -> IfCertain<ObjectId> {
        self.peel(self.object_named(revision)?, Kind::Tree)
    }

    fn object_named(&self, revision: &[u8]) -> IfCertain<ObjectId> {
        let (name, mut steps) = revision.split_at(revision.find_byteset("~^").unwrap_or(revision.len()));
        let mut id = self.look_up(name)?;
        while let [operator, rest @ ..] = steps {
            let operand;
            (operand, steps) = rest.split_at(rest.find_byteset("~^").unwrap_or(rest.len()));
            id = match (operator, operand) {
                (b'^', b"{tree}") => self.peel(id, Kind::Tree)?,
                // Git also takes `^{}` for a tag of something else, which is left to it.
                (b'^', b"{commit}" | b"{}" | b"0") => self.peel(id, Kind::Commit)?,
                _ => {
                    let number: usize =
                        if operand.is_empty() { 1 } else { decimal(operand)?.try_into().ok()? };
                    let (generations, nth_parent) = if *operator == b'~' { (number, 1) } else { (1, number) };
                    let parent =
                        |id: ObjectId, _| self.commit(&id)?.parents.get(nth_parent.checked_sub(1)?).copied();
                    (generations <= MAX_GENERATIONS).then_some(())?;
                    (0..generations).try_fold(self.peel(id, Kind::Commit)?, parent)?
                }
            };
        }
        Some(id)
    }

    /// A full id comes before a ref of that name, and a ref before a short id.
    fn look_up(&self, name: &[u8]) -> IfCertain<ObjectId> {
        if let Some(branch) = name.strip_suffix(b"@{u}").or(name.strip_suffix(b"@{upstream}")) {
            let branch = match branch {
                b"" | b"@" | b"HEAD" => self.refs.follow(b"HEAD")?.0.to_branch()?,
                _ if branch.find_byteset("@:").is_some() => return None,
                _ => BranchName::new(branch),
            };
            let config = self.repo.config(self.call).ok()?;
            return self.refs.follow(&self.repo.upstream_of(&branch, &config)??)?.1;
        }
        if let Some(id) = ObjectId::from_hex(name).ok().filter(|id| Some(id.kind()) == self.repo.object_hash)
        {
            return Some(id);
        }
        match self.refs.expand(if name == b"@" { b"HEAD" } else { name }).next() {
            Some(found) => Some(found?.1),
            None => self.objects.local.complete(name),
        }
    }

    /// Goes from a tag to its object, and from a commit to its tree, until it reaches the `wanted` kind.
    fn peel(&self, mut id: ObjectId, wanted: Kind) -> IfCertain<ObjectId> {
        if Some(id.kind()) != self.repo.object_hash {
            return None;
        }
        for _ in 0..MAX_TAG_DEPTH {
            match self.objects.local.object(&id)? {
                (kind, _) if kind == wanted => return Some(id),
                (Kind::Tag, bytes) => id = TagRefIter::from_bytes(&bytes, id.kind()).target_id().ok()?,
                (Kind::Commit, bytes) => {
                    return gix_object::CommitRefIter::from_bytes(&bytes, id.kind()).tree_id().ok();
                }
                _ => break,
            }
        }
        None
    }
}

/// The line of an author or a committer.
pub struct Ident<'a> {
    pub name: &'a [u8],
    pub email: &'a [u8],
    pub time: u64,
}

impl<'a> Ident<'a> {
    /// Versions of git differ on what they make of a malformed line.
    pub fn parse(line: &'a [u8]) -> IfCertain<Self> {
        let (name, rest) = split_at_byte(line, b'<')?;
        let (email, rest) = split_at_byte(rest, b'>')?;
        let (time, [b'+' | b'-', zone @ ..]) = split_at_byte(rest.strip_prefix(b" ")?, b' ')? else {
            return None;
        };
        decimal(zone)?;
        Some(Self { name: name.trim_end_with(is_space), email, time: decimal(time)? })
    }
}

/// Git does not count a form feed or a vertical tab as white space.
pub fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | '\r')
}

/// As `split_once_str`, without the cost of setting up a search for a string.
pub fn split_at_byte(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.find_byte(separator).map(|at| (&text[..at], &text[at + 1..]))
}

fn decimal(digits: &[u8]) -> Option<u64> {
    digits.iter().all(u8::is_ascii_digit).then(|| digits.to_str().ok()?.parse().ok())?
}

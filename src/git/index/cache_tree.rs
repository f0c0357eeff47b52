//! The index's record of which directories are known to equal a stored tree.

use bstr::ByteSlice;
use gix_hash::{Kind, oid};

/// Parents come before their children.
pub struct CacheTree<'a>(Vec<Node<'a>>);

struct Node<'a> {
    name: &'a [u8],
    /// The number of entries under the directory, and their tree. `None` once one of them has changed.
    tree: Option<(usize, &'a oid)>,
    /// The position of the first node that is not under this one.
    end: usize,
    /// The bytes of this node and of all those under it.
    encoded: &'a [u8],
}

/// One directory of a `CacheTree`.
#[derive(Clone, Copy)]
pub struct CachedTree<'a> {
    nodes: &'a [Node<'a>],
    position: usize,
}

impl<'a> CacheTree<'a> {
    pub(super) fn decode(mut rest: &'a [u8], kind: Kind) -> Option<Self> {
        let mut nodes = Vec::new();
        // For each directory that is still being read, its position and how many children it still lacks.
        let mut open: Vec<(usize, usize)> = Vec::new();
        loop {
            let encoded = rest;
            let (name, after_name) = rest.split_once_str("\0")?;
            let (counts, after_counts) = after_name.split_once_str("\n")?;
            let (entries, children) = counts.to_str().ok()?.split_once(' ')?;
            rest = after_counts;
            let tree = match entries.parse() {
                Ok(entries) => {
                    Some((entries, oid::from_bytes_unchecked(rest.split_off(..kind.len_in_bytes())?)))
                }
                Err(_) => None,
            };
            open.push((nodes.len(), children.parse().ok()?));
            nodes.push(Node { name, tree, end: 0, encoded });
            while let Some((position, _)) = open.pop_if(|(_, lacking)| *lacking == 0) {
                let end = nodes.len();
                let node = &mut nodes[position];
                node.end = end;
                node.encoded = &node.encoded[..node.encoded.len() - rest.len()];
            }
            match open.last_mut() {
                Some((_, lacking)) => *lacking -= 1,
                None => return Some(Self(nodes)),
            }
        }
    }

    pub fn root(&self) -> CachedTree<'_> {
        CachedTree { nodes: &self.0, position: 0 }
    }
}

impl<'a> CachedTree<'a> {
    /// Whether the directory's `entry_count` entries are known to make up the tree `id`.
    pub fn is(self, id: &oid, entry_count: usize) -> bool {
        self.nodes[self.position].tree == Some((entry_count, id))
    }

    pub(super) fn tree(self) -> Option<&'a oid> {
        self.nodes[self.position].tree.map(|(_, id)| id)
    }

    pub(super) fn encoded(self) -> &'a [u8] {
        self.nodes[self.position].encoded
    }

    pub fn children(self) -> impl Iterator<Item = (&'a [u8], Self)> {
        let is_child = move |position: &usize| *position < self.nodes[self.position].end;
        let first = Some(self.position + 1).filter(is_child);
        std::iter::successors(first, move |position| Some(self.nodes[*position].end).filter(is_child))
            .map(move |position| (self.nodes[position].name, Self { position, ..self }))
    }
}

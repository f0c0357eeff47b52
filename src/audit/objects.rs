//! Which objects a repository has, however they are packed. Read from names and pack indexes alone. Blocks.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bstr::ByteSlice;
use gix_hash::{Kind, ObjectId};
use serde::{Deserialize, Serialize};

use super::error::damaged;
use crate::call::Call;
use crate::error::{IoContext, Result};
use crate::git::is_object_id;
use crate::repo_path::RepoPath;
use crate::text::Text;
use crate::{disk, path};

/// With more objects than this, a state keeps their count and not their ids.
const MAX_LISTED: u64 = 1_000_000;
const MAX_ALTERNATES: usize = 100;

/// The first bytes of an object id, which are enough to tell a million objects apart.
pub type Prefix = [u8; 7];

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectInventory {
    pub dir: Text,
    pub is_sha256: bool,
    pub count: u64,
    /// The sorted prefixes of all ids, in base64. `None` if there are too many.
    listed: Option<String>,
    /// The names of the packs. They are kept only when `listed` is `None`, to notice that objects have gone.
    pub packs: BTreeSet<Text>,
    pub is_partial: bool,
    /// The commits at which a shallow clone is cut.
    pub shallow: Vec<Text>,
    /// Files that git might hang on, such as a FIFO. If there are any, git is not run on these objects.
    #[serde(skip)]
    pub odd_files: Vec<PathBuf>,
    pub is_readable: bool,
}

pub fn prefix(id: &[u8]) -> Prefix {
    id.first_chunk().copied().unwrap_or_default()
}

impl ObjectInventory {
    pub fn kind(&self) -> Kind {
        if self.is_sha256 { Kind::Sha256 } else { Kind::Sha1 }
    }

    pub fn read(common_dir: &Path, kind: Kind, call: &Call) -> Result<Self> {
        let dir = common_dir.join("objects");
        let shallow = disk::read_start(&common_dir.join("shallow"), 16 << 20).unwrap_or_default();
        let shallow = shallow.lines().filter(|line| is_object_id(line)).map(Text::from).collect();
        let mut objects =
            Self { dir: dir.as_path().into(), is_sha256: kind == Kind::Sha256, shallow, ..Self::default() };
        let mut stores = vec![path::resolve(&dir)];
        let mut ids = Vec::new();
        let mut next = 0;
        while let Some(store) = stores.get(next).filter(|_| next < MAX_ALTERNATES).cloned() {
            objects.add_store(&store, &mut ids, call)?;
            let alternates = disk::read_start(&store.join("info/alternates"), 1 << 20).unwrap_or_default();
            for line in alternates.lines().filter(|line| !matches!(line, [] | [b'#', ..])) {
                // Git unquotes a line that starts with a quote, and would then open a directory that was not checked
                // here.
                objects.odd_files.extend(line.starts_with(b"\"").then(|| store.join("info/alternates")));
                let other = path::resolve(&path::join(&store, line));
                stores.extend((!stores.contains(&other)).then_some(other));
            }
            next += 1;
        }
        if objects.count <= MAX_LISTED {
            ids.sort_unstable();
            ids.dedup();
            objects.count = ids.len() as u64;
            objects.listed = Some(STANDARD.encode(ids.as_flattened()));
            objects.packs.clear();
        }
        objects.is_readable = objects.odd_files.is_empty();
        Ok(objects)
    }

    fn add_store(&mut self, store: &Path, ids: &mut Vec<Prefix>, call: &Call) -> Result<()> {
        let folders: Vec<_> =
            (0..=u8::MAX).map(|byte| format!("{byte:02x}")).chain(["info".into(), "pack".into()]).collect();
        let list = |folder: &String| {
            disk::if_present(disk::entries(store, RepoPath::new(folder.as_bytes()))).during("list", store)
        };
        let files = disk::in_parallel(&folders, 32, |batch| {
            call.check()?;
            Ok(batch.iter().map(list).collect::<Result<Vec<_>>>()?.into_iter().flatten().flatten().collect())
        })?;
        for (name, kind) in files {
            let file = || name.on_disk(store);
            if !(matches!(kind, disk::FileKind::File | disk::FileKind::Directory) || file().is_file()) {
                self.odd_files.push(file());
            } else if let Ok(id) = ObjectId::from_hex(&name.replace("/", "")) {
                self.count += 1;
                ids.push(prefix(id.as_bytes()));
            } else if name.ends_with(b".idx") && file().with_extension("pack").exists() {
                call.check()?;
                // An error is ignored: git cannot use a pack whose index is cut short either.
                let _ = self.add_pack(&file(), ids);
                self.packs.insert(name.into());
            } else {
                self.is_partial |= name.ends_with(b".promisor");
            }
        }
        Ok(())
    }

    /// Both versions of a pack index give the count in the last of 256 words, and then the ids.
    fn add_pack(&mut self, index: &Path, ids: &mut Vec<Prefix>) -> io::Result<()> {
        let mut file = BufReader::new(disk::open_regular(index)?);
        let mut word = [0; 4];
        file.read_exact(&mut word)?;
        let (header, before_id) = if word == *b"\xfftOc" { (8, 0) } else { (0, 4) };
        file.seek(io::SeekFrom::Start(header + 255 * 4))?;
        file.read_exact(&mut word)?;
        let count = u32::from_be_bytes(word);
        self.count += u64::from(count);
        let mut record = vec![0; before_id + self.kind().len_in_bytes()];
        for _ in (0..count).take_while(|_| self.count <= MAX_LISTED) {
            file.read_exact(&mut record)?;
            ids.push(prefix(&record[before_id..]));
        }
        Ok(())
    }

    /// The sorted prefixes of all ids. `None` if there were too many to list.
    pub fn listed(&self) -> Result<Option<Vec<Prefix>>> {
        if self.count == 0 {
            return Ok(Some(Vec::new()));
        }
        let decode = |listed| STANDARD.decode(listed).map(|bytes| bytes.as_chunks().0.to_vec());
        self.listed.as_ref().map(decode).transpose().map_err(|_| damaged("list of objects"))
    }
}

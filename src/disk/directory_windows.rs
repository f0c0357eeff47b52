//! An open directory on Windows, whose listing carries each file's stat. That spares opening every file.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use windows_sys::Win32::Foundation::{ERROR_FILE_NOT_FOUND, ERROR_NO_MORE_FILES};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_ID_BOTH_DIR_INFO, FILE_LIST_DIRECTORY,
    FILE_READ_ATTRIBUTES, FileIdBothDirectoryInfo, GetFileInformationByHandleEx,
};

use super::names::Gathered;
use super::stat::system::FileInformation;
use super::{FileKind, Names, Stat};
use crate::path;
use crate::text::Text;

/// The size of the listing's buffer, which is the most that a file server sends at once.
const BUFFER_BYTES: u32 = 64 << 10;

pub struct Directory {
    path: PathBuf,
    handle: File,
    /// `None` until it is needed. A handle can be listed only once.
    listing: Mutex<Option<HashMap<Text, Stat>>>,
}

impl Directory {
    pub fn open(path: &Path) -> io::Result<Self> {
        Self::open_with(path.to_owned(), 0)
    }

    /// Opens a directory at any depth below this one. A symlink at `path` is `NotADirectory`.
    pub fn open_below(&self, path: &[u8]) -> io::Result<Self> {
        if path.is_empty() {
            return Self::open(&self.path);
        }
        Self::open_with(path::join(&self.path, path), FILE_FLAG_OPEN_REPARSE_POINT)
    }

    fn open_with(path: PathBuf, flags: u32) -> io::Result<Self> {
        let handle = File::options()
            .access_mode(FILE_LIST_DIRECTORY | FILE_READ_ATTRIBUTES)
            .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | flags)
            .open(&path)?;
        if !handle.metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(Self { path, handle, listing: Mutex::default() })
    }

    pub fn open_file(&self, path: &[u8]) -> io::Result<File> {
        super::open_regular(&path::join(&self.path, path))
    }

    pub fn read_link(&self, path: &[u8]) -> io::Result<Vec<u8>> {
        Ok(path::with_slashes(&path::join(&self.path, path).read_link()?).to_vec())
    }

    /// A symlink at `path` is not followed.
    pub fn stat(&self, path: &[u8]) -> io::Result<Stat> {
        Stat::of(&path::join(&self.path, path))
    }

    /// As `stat`, from the listing, as git's `core.fscache` has it. That lags for a file that is still open for
    /// writing, or was written through another hard link.
    pub fn listed_stat(&self, name: &[u8]) -> io::Result<Stat> {
        // A name that the listing lacks may be there in another spelling.
        self.with_listing(|listing| listing.get(name).copied())?.map_or_else(|| self.stat(name), Ok)
    }

    pub fn own_stat(&self) -> io::Result<Stat> {
        Stat::of_open(&self.handle)
    }

    pub fn list(&self) -> io::Result<Names> {
        self.with_listing(|listing| {
            let mut names = Gathered::default();
            for (name, stat) in listing {
                names.push(name, stat.kind);
            }
            names.sorted()
        })
    }

    fn with_listing<T>(&self, read: impl FnOnce(&HashMap<Text, Stat>) -> T) -> io::Result<T> {
        let mut listing = self.listing.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(read(match &mut *listing {
            Some(listing) => listing,
            none => none.insert(self.read_listing()?),
        }))
    }

    fn read_listing(&self) -> io::Result<HashMap<Text, Stat>> {
        let mut listing = HashMap::default();
        // The records must be aligned to eight bytes, and the last one is read with its padding.
        let mut buffer = vec![0_u64; BUFFER_BYTES as usize / size_of::<u64>() + 1];
        loop {
            // SAFETY: the handle is open, and the buffer has that many bytes.
            let succeeded = unsafe {
                GetFileInformationByHandleEx(
                    self.handle.as_raw_handle(),
                    FileIdBothDirectoryInfo,
                    buffer.as_mut_ptr().cast(),
                    BUFFER_BYTES,
                )
            };
            if succeeded == 0 {
                let error = io::Error::last_os_error();
                // A drive's root has no "." and "..", and so can have no entry at all.
                return match error.raw_os_error().map(i32::cast_unsigned) {
                    Some(ERROR_NO_MORE_FILES | ERROR_FILE_NOT_FOUND) => Ok(listing),
                    _ => Err(error),
                };
            }
            // SAFETY: any memory that has been initialized can be read as bytes.
            let records = unsafe { buffer.align_to::<u8>() }.1;
            add_records(records, &mut listing).ok_or(io::ErrorKind::InvalidData)?;
        }
    }
}

/// `None` if a record reaches past the end.
fn add_records(mut records: &[u8], listing: &mut HashMap<Text, Stat>) -> Option<()> {
    loop {
        let fields = records.get(..size_of::<FILE_ID_BOTH_DIR_INFO>())?;
        // SAFETY: the slice is as long as the record, whose fields are all numbers.
        let record = unsafe { fields.as_ptr().cast::<FILE_ID_BOTH_DIR_INFO>().read_unaligned() };
        let name =
            records[offset_of!(FILE_ID_BOTH_DIR_INFO, FileName)..].get(..record.FileNameLength as usize)?;
        let units = name.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        let name: String =
            char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        let stat = Stat::from(FileInformation {
            attributes: record.FileAttributes,
            // For a reparse point, Windows puts its tag in this field.
            reparse_tag: record.EaSize,
            size: record.EndOfFile.cast_unsigned(),
            created: record.CreationTime,
            written: record.LastWriteTime,
            changed: record.ChangeTime,
            id: record.FileId.cast_unsigned(),
        });
        if stat.kind != FileKind::Directory || !matches!(&*name, "." | "..") {
            listing.insert(name.into_bytes().into(), stat);
        }
        if record.NextEntryOffset == 0 {
            return Some(());
        }
        records = records.get(record.NextEntryOffset as usize..)?;
    }
}

//! A file's stat on Windows. The standard library gives neither the change time nor the file id.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt as _;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use cap_std::fs::{Dir, OpenOptionsExt as _};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_ATTRIBUTE_DIRECTORY, FILE_ATTRIBUTE_READONLY,
    FILE_ATTRIBUTE_REPARSE_POINT, FILE_ATTRIBUTE_TAG_INFO, FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS,
    FILE_FLAG_OPEN_REPARSE_POINT, FILE_INFO_BY_HANDLE_CLASS, FileAttributeTagInfo, FileBasicInfo,
    GetFileInformationByHandle, GetFileInformationByHandleEx,
};

use super::{FileKind, FileTime, Stat};

/// Set in the tag of a symlink or a junction, and not in that of a file kept in the cloud.
const NAMES_ANOTHER_FILE: u32 = 0x2000_0000;
const TICKS_PER_SECOND: i64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;
const WITHOUT_FOLLOWING: u32 = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;

/// What both a listing and an open file tell. Times are in ticks since 1601.
pub struct FileInformation {
    pub attributes: u32,
    pub reparse_tag: u32,
    pub size: u64,
    pub created: i64,
    pub written: i64,
    pub changed: i64,
    pub id: u64,
}

// A file that is opened with no access is never in a sharing violation.
impl Stat {
    /// A symlink at `path` is not followed.
    pub fn of(path: &Path) -> io::Result<Self> {
        Self::of_open(&File::options().access_mode(0).custom_flags(WITHOUT_FOLLOWING).open(path)?)
    }

    /// Of what a symlink at `path` leads to.
    pub fn of_target(path: &Path) -> io::Result<Self> {
        Self::of_open(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?)
    }

    /// As `of`, for one name in `directory`.
    pub fn of_entry(directory: &Dir, name: &Path) -> io::Result<Self> {
        use cap_fs_ext::{FollowSymlinks, OpenOptionsFollowExt};
        let mut options = cap_std::fs::OpenOptions::new();
        options.access_mode(0).custom_flags(WITHOUT_FOLLOWING).follow(FollowSymlinks::No);
        Self::of_open(&directory.open_with(name, &options)?.into_std())
    }

    pub fn of_open(file: &File) -> io::Result<Self> {
        let mut general = BY_HANDLE_FILE_INFORMATION::default();
        // SAFETY: the handle is open, and the pointer leads to the type that the call fills in.
        if unsafe { GetFileInformationByHandle(file.as_raw_handle(), &raw mut general) } == 0 {
            return Err(io::Error::last_os_error());
        }
        let times: FILE_BASIC_INFO = query(file, FileBasicInfo)?;
        let reparse_tag = if general.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT == 0 {
            0
        } else {
            query::<FILE_ATTRIBUTE_TAG_INFO>(file, FileAttributeTagInfo)?.ReparseTag
        };
        let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        Ok(Self::from(FileInformation {
            attributes: general.dwFileAttributes,
            reparse_tag,
            size: join(general.nFileSizeHigh, general.nFileSizeLow),
            created: times.CreationTime,
            written: times.LastWriteTime,
            changed: times.ChangeTime,
            id: join(general.nFileIndexHigh, general.nFileIndexLow),
        }))
    }
}

/// `T` is the struct of numbers that Windows gives for `class`.
fn query<T: Default>(file: &File, class: FILE_INFO_BY_HANDLE_CLASS) -> io::Result<T> {
    let mut answer = T::default();
    let size = u32::try_from(size_of::<T>()).map_err(io::Error::other)?;
    // SAFETY: the handle is open, and the call writes no more than `size` bytes.
    let succeeded =
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), class, (&raw mut answer).cast(), size) };
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(answer) }
}

impl From<FileInformation> for Stat {
    fn from(file: FileInformation) -> Self {
        let has = |attribute| file.attributes & attribute != 0;
        let kind = if has(FILE_ATTRIBUTE_REPARSE_POINT) && file.reparse_tag & NAMES_ANOTHER_FILE != 0 {
            FileKind::Symlink
        } else if has(FILE_ATTRIBUTE_DIRECTORY) {
            FileKind::Directory
        } else {
            FileKind::File
        };
        Self {
            kind,
            permissions: if has(FILE_ATTRIBUTE_READONLY) { 0o444 } else { 0o644 },
            size: file.size,
            mtime: since_1970(file.written),
            // FAT keeps no change time.
            ctime: since_1970(if file.changed == 0 { file.written } else { file.changed }),
            created: since_1970(file.created),
            inode: file.id,
            uid: 0,
            gid: 0,
            has_other_names: false,
        }
    }
}

fn since_1970(ticks: i64) -> FileTime {
    FileTime {
        seconds: ticks.div_euclid(TICKS_PER_SECOND) - SECONDS_FROM_1601_TO_1970,
        nanoseconds: u32::try_from(ticks.rem_euclid(TICKS_PER_SECOND) * 100).unwrap_or_default(),
    }
}

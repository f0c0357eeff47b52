//! What is at one path.

use serde::{Deserialize, Serialize};

use crate::git::ContentId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PathState {
    Absent,
    /// Something may have been there, and it was not captured.
    Unknown,
    Directory {
        mode: u32,
    },
    File {
        mode: u32,
        id: ContentId,
    },
    Symlink {
        id: ContentId,
    },
    /// A file whose bytes are in the repository's LFS store. A checkpoint turns it into a `File` where it needs them.
    Lfs {
        mode: u32,
        oid: ContentId,
    },
}

impl PathState {
    /// The id of a file's bytes, or of a symlink's target.
    pub fn content(self) -> Option<ContentId> {
        match self {
            Self::File { id, .. } | Self::Symlink { id } => Some(id),
            _ => None,
        }
    }

    pub fn is_known(self) -> bool {
        self != Self::Unknown
    }

    pub fn directory_mode(self) -> Option<u32> {
        if let Self::Directory { mode } = self { Some(mode) } else { None }
    }

    pub fn is_directory(self) -> bool {
        self.directory_mode().is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Probed {
    pub state: PathState,
    /// The size of a file or a symlink. A file that is `Unknown` and has a size was too large to read.
    pub size: u64,
}

impl Probed {
    pub fn is_absent(self) -> bool {
        self.state == PathState::Absent
    }

    /// Whether it is a file that was too large to read at the time.
    pub fn is_unread(self) -> bool {
        self.state == PathState::Unknown && self.size > 0
    }

    pub fn is_unreadable(self) -> bool {
        self == PathState::Unknown.into()
    }
}

impl From<PathState> for Probed {
    fn from(state: PathState) -> Self {
        Self { state, size: 0 }
    }
}

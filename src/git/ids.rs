//! The ids of commits and trees. Each is an object id with a type, so that one cannot be passed for the other.

use std::fmt;

use gix_hash::ObjectId;
use serde::{Deserialize, Serialize};

use super::content_id::ContentId;
use crate::error::{Code, Error, Result};
use crate::text::Text;

macro_rules! id_type {
    ($name:ident) => {
        /// It is shown and stored in hexadecimal.
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(from = "ContentId", into = "ContentId")]
        pub struct $name(pub ObjectId);

        impl $name {
            /// Reads an id that git has printed.
            pub fn from_git(hex: impl AsRef<[u8]>) -> Result<Self> {
                let id = ObjectId::from_hex(hex.as_ref().trim_ascii_end());
                id.map(Self)
                    .map_err(|_| Error::new(Code::GitFailed, "Git has printed a malformed object id."))
            }
        }

        impl From<ObjectId> for $name {
            fn from(id: ObjectId) -> Self {
                Self(id)
            }
        }

        impl From<ContentId> for $name {
            fn from(id: ContentId) -> Self {
                Self(id.0)
            }
        }

        impl From<$name> for ContentId {
            fn from(id: $name) -> Self {
                Self(id.0)
            }
        }

        impl From<&$name> for Text {
            fn from(id: &$name) -> Self {
                id.0.into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, formatter)
            }
        }
    };
}

id_type!(CommitId);
id_type!(TreeId);

impl CommitId {
    /// Git's commands take an empty string for no commit.
    pub fn or_empty(commit: Option<&Self>) -> String {
        commit.map(Self::to_string).unwrap_or_default()
    }

    /// The all-zero id of the same length, which stands for "no commit" in a hook's arguments.
    pub fn to_null(&self) -> Self {
        Self(self.0.kind().null())
    }
}

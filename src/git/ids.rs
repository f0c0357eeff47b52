//! The ids of commits and trees, as git prints them.
//!
//! Neither is checked when it is made or read from a record, because git judges it where it is used. Each
//! dereferences to `str`, so it can be passed wherever any revision will do.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

macro_rules! id_type {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(text: impl Into<String>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<[u8]> for $name {
            fn as_ref(&self) -> &[u8] {
                self.as_bytes()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, formatter)
            }
        }

        /// Shows only the quoted string, because messages and stored records contain this form.
        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.0, formatter)
            }
        }
    };
}

id_type! {
    /// A commit's full id in hexadecimal.
    CommitId
}

id_type! {
    /// A tree's full id in hexadecimal.
    TreeId
}

impl From<gix_hash::ObjectId> for CommitId {
    fn from(id: gix_hash::ObjectId) -> Self {
        Self(id.to_string())
    }
}

impl From<gix_hash::ObjectId> for TreeId {
    fn from(id: gix_hash::ObjectId) -> Self {
        Self(id.to_string())
    }
}

impl CommitId {
    /// The all-zero id of the same length, which stands for "no commit" in a hook's arguments.
    pub fn to_null(&self) -> Self {
        Self("0".repeat(self.len()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_is_shown_and_stored_as_its_string() {
        let commit: CommitId = serde_json::from_str(r#""not hex""#).unwrap();
        assert_eq!(serde_json::to_string(&commit).unwrap(), r#""not hex""#);
        assert_eq!(format!("{commit:.3} {:?}", Some(&commit)), r#"not Some("not hex")"#);
    }
}

//! The names of refs and branches. Like a file's name, each is bytes that need not be UTF-8.
//!
//! Neither is checked when it is made or read from a record, because git judges it where it is used.

use std::fmt;
use std::ops::Deref;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::text::Text;

pub(super) const BRANCHES: &[u8] = b"refs/heads/";
pub(super) const REMOTE_BRANCHES: &[u8] = b"refs/remotes/";

macro_rules! name_type {
    ($(#[$attribute:meta])* $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Text);

        impl $name {
            pub fn new(name: impl AsRef<[u8]>) -> Self {
                Self(name.as_ref().into())
            }

            pub fn as_bytes(&self) -> &[u8] {
                &self.0
            }
        }

        impl From<&[u8]> for $name {
            fn from(name: &[u8]) -> Self {
                Self::new(name)
            }
        }

        impl Deref for $name {
            type Target = [u8];

            fn deref(&self) -> &[u8] {
                &self.0
            }
        }

        impl AsRef<[u8]> for $name {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        impl From<&$name> for Text {
            fn from(name: &$name) -> Self {
                name.0.clone()
            }
        }

        /// For messages and for GitHub. Git gets the bytes, since one that is not UTF-8 is lost here.
        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self.as_bstr(), formatter)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_str_lossy(), formatter)
            }
        }
    };
}

name_type! {
    /// A ref's full name, such as `refs/heads/main`.
    RefName
}

name_type! {
    /// A branch's name without `refs/heads/`, such as `main`.
    #[derive(Default)]
    BranchName
}

impl RefName {
    /// `None` unless the ref is a local branch.
    pub fn to_branch(&self) -> Option<BranchName> {
        self.strip_prefix(BRANCHES).map(BranchName::new)
    }
}

impl BranchName {
    pub fn to_ref(&self) -> RefName {
        RefName::new([BRANCHES, self].concat())
    }

    /// The key of this branch's setting `name`, such as `branch.main.remote`.
    pub fn config_key(&self, name: &str) -> Vec<u8> {
        [b"branch.", self.as_bytes(), b".", name.as_bytes()].concat()
    }

    /// The remote-tracking ref for the branch of this name on `remote`.
    pub fn to_tracking_ref(&self, remote: impl AsRef<[u8]>) -> RefName {
        RefName::new([REMOTE_BRANCHES, remote.as_ref(), b"/", self].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ref_under_heads_is_a_branch() {
        let branch = BranchName::new(b"a/\xff");
        assert_eq!(branch.to_ref(), RefName::new(b"refs/heads/a/\xff"));
        assert_eq!(branch.to_tracking_ref("origin").to_branch(), None);
        assert_eq!(branch.to_ref().to_branch(), Some(branch));
    }
}

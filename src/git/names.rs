//! Strings that say what they name: a commit, a tree, a ref or a branch.
//!
//! None of them is checked when it is made or read from a record, because git judges it where it is used. Each
//! dereferences to `str`, so it can be passed wherever any revision will do.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

const BRANCH_PREFIX: &str = "refs/heads/";

macro_rules! string_type {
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

string_type! {
    /// A commit's full id in hexadecimal.
    CommitId
}

string_type! {
    /// A tree's full id in hexadecimal.
    TreeId
}

string_type! {
    /// A ref's full name, such as `refs/heads/main`.
    RefName
}

string_type! {
    /// A branch's name without `refs/heads/`, such as `main`.
    #[derive(Default)]
    BranchName
}

impl From<gix_hash::ObjectId> for CommitId {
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

impl RefName {
    /// `None` unless the ref is a local branch.
    pub fn to_branch(&self) -> Option<BranchName> {
        self.strip_prefix(BRANCH_PREFIX).map(BranchName::new)
    }
}

impl BranchName {
    pub fn to_ref(&self) -> RefName {
        RefName(format!("{BRANCH_PREFIX}{self}"))
    }

    /// The remote-tracking ref for the branch of this name on `remote`.
    pub fn to_tracking_ref(&self, remote: &str) -> RefName {
        RefName(format!("refs/remotes/{remote}/{self}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_ref_under_heads_is_a_branch() {
        let branch = BranchName::new("a/b");
        assert_eq!(branch.to_ref().as_str(), "refs/heads/a/b");
        assert_eq!(branch.to_tracking_ref("origin").to_branch(), None);
        assert_eq!(branch.to_ref().to_branch(), Some(branch));
    }

    #[test]
    fn a_name_is_shown_and_stored_as_its_string() {
        let commit: CommitId = serde_json::from_str(r#""not hex""#).unwrap();
        assert_eq!(serde_json::to_string(&commit).unwrap(), r#""not hex""#);
        assert_eq!(format!("{commit:.3} {:?}", Some(&commit)), r#"not Some("not hex")"#);
    }
}

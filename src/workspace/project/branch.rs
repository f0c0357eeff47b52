//! Chooses a new task's branch. A branch that exists is the user's or another task's, and is never taken over.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::names;
use crate::error::{Error, Result};
use crate::git::BranchName;
use crate::repo_path::RepoPath;
use crate::workspace::landing::push;
use crate::workspace::task::context::TaskContext;

/// The caller holds the repository's lock.
pub fn choose_branch(task: &TaskContext<'_>, wanted: Option<&BranchName>, title: &str) -> Result<BranchName> {
    let mut local = task.git.local_branches(task.call)?;
    local.push(task.record.base.clone());
    local.extend(task.project.recorded_branches()?);
    if let Some(wanted) = wanted {
        return match local.iter().find(|other| clashes(wanted, other)) {
            None => Ok(wanted.clone()),
            Some(other) => Err(Error::invalid(format!(
                "Invalid `branch`: {wanted:?} is taken, since there is a branch {other:?}. Name another."
            ))),
        };
    }
    let remote = push::push_remote(task).map(|remote| task.git.tracked_branches(&remote, task.call));
    let remote = remote.transpose()?.unwrap_or_default();
    Ok(free_name(&names::branch_prefix(&task.record.id), &names::slug(title), &local, &remote))
}

/// Whether git cannot have both branches, at least on a file system that ignores case. A branch is a file under
/// `refs/heads`, so its name follows the rules of a path.
fn clashes(first: &[u8], second: &[u8]) -> bool {
    let [first, second] = [first, second].map(|name| RepoPath::new(name).folded().as_prefix());
    first.starts_with(&second) || second.starts_with(&first)
}

fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.to_owned()).chain((2..u64::MAX).map(move |number| format!("{name}-{number}")))
}

/// `prefix/slug`, with a number after whichever part is taken. A remote branch with the whole name does not count:
/// `propose` refuses to push over commits that are not the task's.
fn free_name(prefix: &str, slug: &str, local: &[BranchName], remote: &[BranchName]) -> BranchName {
    let branches: BTreeSet<_> = local.iter().chain(remote).map(|name| RepoPath::new(name).folded()).collect();
    let folders: BTreeSet<_> = local.iter().filter_map(|name| Some(name.split_once_str("/")?.0)).collect();
    let is_usable = |prefix: &String| {
        !branches.contains(&RepoPath::new(prefix.as_bytes()).folded())
            && folders
                .iter()
                .all(|folder| *folder == prefix.as_bytes() || !clashes(folder, prefix.as_bytes()))
    };
    let is_free = |name: &String| !local.iter().any(|other| clashes(name.as_bytes(), other));
    let found = numbered(prefix)
        .find(is_usable)
        .and_then(|prefix| numbered(&format!("{prefix}/{slug}")).find(is_free));
    BranchName::new(found.expect("there are fewer branches than numbers"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_part_that_is_taken_gets_a_number() {
        for (local, remote, expected) in [
            ("main T-2", "T/fix", "T/fix"),
            ("T/fix T/fix-2/more", "", "T/fix-3"),
            ("T", "", "T-2/fix"),
            ("", "T", "T-2/fix"),
            ("t/other T-2", "", "T-3/fix"),
        ] {
            let names = |list: &str| list.split_whitespace().map(BranchName::new).collect::<Vec<_>>();
            assert_eq!(free_name("T", "fix", &names(local), &names(remote)).to_string(), expected);
        }
    }
}

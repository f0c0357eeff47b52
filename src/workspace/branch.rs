//! Choosing a new task's branch. One that exists is the user's or another task's, and is never taken over. Blocks.

use std::collections::BTreeSet;

use super::job::Job;
use super::names;
use crate::error::{Error, Result};
use crate::path;
use crate::text::Text;

impl Job<'_> {
    /// The caller holds the repository's lock.
    pub fn choose_branch(&self, wanted: Option<&str>, title: &str) -> Result<String> {
        let mut local = self.git.names_under("refs/heads/", self.call)?;
        local.push(self.record.base.clone());
        local.extend(self.project.recorded_branches()?);
        if let Some(wanted) = wanted {
            return match local.iter().find(|other| clashes(wanted, other)) {
                None => Ok(wanted.into()),
                Some(other) => Err(Error::invalid(format!(
                    "Invalid `branch`: {wanted:?} is taken, since there is a branch {other:?}. Name another."
                ))),
            };
        }
        let remote = self
            .push_remote()
            .map(|remote| self.git.names_under(&format!("refs/remotes/{remote}/"), self.call));
        let remote = remote.transpose()?.unwrap_or_default();
        Ok(free_name(&names::branch_prefix(&self.record.id), &names::slug(title), &local, &remote))
    }
}

/// Whether git cannot have both, at least on a file system that ignores case.
fn clashes(first: &str, second: &str) -> bool {
    let [first, second] = [first, second].map(|name| path::join(&path::fold(name.as_bytes()), b""));
    first.starts_with(&second) || second.starts_with(&first)
}

fn numbered(name: &str) -> impl Iterator<Item = String> {
    std::iter::once(name.to_owned()).chain((2..u64::MAX).map(move |number| format!("{name}-{number}")))
}

/// `prefix/slug`, with a number after whichever part is taken. A remote's branch of the whole name is `propose`'s matter.
fn free_name(prefix: &str, slug: &str, local: &[String], remote: &[String]) -> String {
    let branches: BTreeSet<Text> =
        local.iter().chain(remote).map(|name| path::fold(name.as_bytes())).collect();
    let folders: BTreeSet<&str> = local.iter().filter_map(|name| Some(name.split_once('/')?.0)).collect();
    let is_usable = |prefix: &String| {
        !branches.contains(&path::fold(prefix.as_bytes()))
            && folders.iter().all(|folder| folder == prefix || !clashes(folder, prefix))
    };
    let is_free = |name: &String| !local.iter().any(|other| clashes(name, other));
    let found = numbered(prefix)
        .find(is_usable)
        .and_then(|prefix| numbered(&format!("{prefix}/{slug}")).find(is_free));
    found.expect("there are fewer branches than numbers")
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
            let names = |list: &str| list.split_whitespace().map(String::from).collect::<Vec<_>>();
            assert_eq!(free_name("T", "fix", &names(local), &names(remote)), expected);
        }
    }
}

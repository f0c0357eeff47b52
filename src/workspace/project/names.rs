//! Turns task ids and titles into the names of branches and directories.

use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};
use crate::git::BranchName;
use crate::repo_path::RepoPath;

const MAX_ID_BYTES: usize = 1000;
const MAX_PLAIN_ID_BYTES: usize = 100;
const MAX_SLUG_CHARACTERS: usize = 50;

pub fn check_id(id: &str) -> Result<()> {
    if id.trim().is_empty() || id.len() > MAX_ID_BYTES || id.contains('\0') {
        return Err(Error::invalid(format!(
            "Invalid `id`: it must have 1 to {MAX_ID_BYTES} bytes, and no NUL."
        )));
    }
    Ok(())
}

/// Whether the id can be a directory's name and part of a branch's as it stands.
pub fn is_plain(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && !id.starts_with(['.', '-'])
        && !id.contains("..")
        && ![".", ".lock"].iter().any(|end| id.ends_with(end))
        && (1..=MAX_PLAIN_ID_BYTES).contains(&id.len())
        && RepoPath::new(id.as_bytes()).is_safe()
}

/// The name of a task's folder and files. `recorded` has the keys of the tasks that exist, and `claimed` every key ever
/// used.
pub fn key(id: &str, recorded: &[String], claimed: &[String]) -> String {
    let ascii: String = id.chars().filter(char::is_ascii).collect();
    let hashed =
        format!("{}-{:.12}", words(&ascii).to_lowercase(), format!("{:016x}", xxh3_64(id.as_bytes())));
    // A file system that ignores case would give two ids one folder, so only the first of them keeps its spelling.
    let has_it = |keys: &[String]| {
        let is_own = keys.iter().any(|key| key == id);
        (is_own || keys.iter().any(|key| key.eq_ignore_ascii_case(id))).then_some(is_own)
    };
    let keeps_spelling =
        is_plain(id) && !recorded.contains(&hashed) && has_it(recorded).or(has_it(claimed)) != Some(false);
    if keeps_spelling { id.into() } else { hashed }
}

/// The first part of the branch that is made from an id.
pub fn branch_prefix(id: &str) -> String {
    if is_plain(id) { id.into() } else { unreserved(words(id)) }
}

pub fn slug(title: &str) -> String {
    unreserved(words(&title.to_lowercase()))
}

/// Prefixes a name such as "con". A branch is a file, and on Windows no file can have a device's name.
fn unreserved(name: String) -> String {
    if RepoPath::new(name.as_bytes()).is_safe() { name } else { format!("task-{name}") }
}

fn words(text: &str) -> String {
    let words: Vec<_> =
        text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let joined: String = words.join("-").chars().take(MAX_SLUG_CHARACTERS).collect();
    if joined.is_empty() { "task".into() } else { joined.trim_end_matches('-').into() }
}

/// Fails unless git accepts `name` for a branch. The error names `option`.
pub fn check_branch(option: &str, name: &BranchName) -> Result<()> {
    let is_valid = gix_validate::reference::name(name.to_ref().as_bytes().into()).is_ok();
    if is_valid && !name.starts_with(b"-") && !matches!(name.as_bytes(), b"HEAD" | b"@") {
        return Ok(());
    }
    Err(Error::invalid(format!("Invalid `{option}`: {name:?} cannot be the name of a branch.")))
}

/// The host and the path of a URL in either of git's forms, without credentials or port. `None` for a local path.
pub fn host_and_path(url: &str) -> Option<(&str, &str)> {
    let (authority, path) = match url.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => {
            url.split_once(':').filter(|(authority, _)| authority.len() > 1 && !authority.contains('/'))?
        }
    };
    let host = authority.rsplit('@').next()?.split(':').next().filter(|host| !host.is_empty())?;
    let path = path.trim_matches('/');
    Some((host, path.strip_suffix(".git").unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_of_url_gives_the_same_place() {
        for url in [
            "https://u:p@example.invalid/o/r.git",
            "ssh://git@example.invalid:22/o/r/",
            "git@example.invalid:o/r",
        ] {
            assert_eq!(host_and_path(url), Some(("example.invalid", "o/r")), "{url}");
        }
        for path in ["/srv/a:b", "file:///srv/r", "C:/srv/r"] {
            assert_eq!(host_and_path(path), None, "{path}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_title_and_any_id_make_a_branch_and_a_folder(id in "[a-z._-]{0,6}(\\.lock)?|\\PC*", title in any::<String>()) {
            let branch = BranchName::new(format!("{}/{}", branch_prefix(&id), slug(&title)));
            prop_assert!(check_branch("base", &branch).is_ok() && slug(&title).len() <= 240, "{}", branch);
            prop_assert!(is_plain(&key(&id, &[], &[])));
        }
    }
}

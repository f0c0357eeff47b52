//! Ids and titles as names of branches and directories. Pure.

use crate::error::{Error, Result};

const MAX_ID_BYTES: usize = 100;
const MAX_SLUG_CHARACTERS: usize = 50;

/// An id is a directory's name and part of a branch's, as it stands.
pub fn check_id(id: &str) -> Result<()> {
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let suits_git = !id.starts_with(['.', '-'])
        && !id.contains("..")
        && ![".", ".lock"].iter().any(|end| id.ends_with(end));
    if is_plain && suits_git && (1..=MAX_ID_BYTES).contains(&id.len()) && crate::path::is_safe(id.as_bytes())
    {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "Invalid `id`: {id:?}. Use up to {MAX_ID_BYTES} of A-Z, a-z, 0-9, \"_\", \"-\" and \".\", starting with a letter, a digit or \"_\", \
         without \"..\", and not ending in \".\" or \".lock\"."
    )))
}

pub fn slug(title: &str) -> String {
    let title = title.to_lowercase();
    let words: Vec<_> =
        title.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String = words.join("-").chars().take(MAX_SLUG_CHARACTERS).collect();
    if slug.is_empty() { "task".into() } else { slug.trim_end_matches('-').into() }
}

pub fn check_base(base: &str) -> Result<()> {
    let is_valid = gix_validate::reference::name(head(base).as_str().into()).is_ok();
    if is_valid && !base.starts_with('-') && base != "HEAD" {
        return Ok(());
    }
    Err(Error::invalid(format!("Invalid `base`: {base:?} cannot be the name of a branch.")))
}

pub fn head(branch: &str) -> String {
    format!("refs/heads/{branch}")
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
        fn any_title_and_any_accepted_id_make_a_branch(id in "[a-z._-]{0,6}(\\.lock)?", title in any::<String>()) {
            let branch = format!("{}/{}", if check_id(&id).is_ok() { &id } else { "id" }, slug(&title));
            prop_assert!(check_base(&branch).is_ok() && slug(&title).len() <= 240, "{}", branch);
        }
    }
}

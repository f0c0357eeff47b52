//! The remotes of a repository, with URLs that are safe to show. Blocks.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use bstr::ByteSlice;
use serde::Serialize;

use crate::call::Call;
use crate::error::Result;
use crate::git::refs::IfCertain;
use crate::git::{Config, Repo};
use crate::redact::without_secrets;
use crate::text::Text;

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Remote {
    name: Text,
    url: Text,
    push_url: Text,
}

impl Repo {
    /// Each URL is the one that git would use, after any `insteadOf`.
    pub fn remotes(&self, call: &Call) -> Result<Vec<Remote>> {
        match configured_remotes(&*self.config(call)?) {
            Some(remotes) => Ok(remotes),
            None => Ok(parse(&self.read(&["remote", "--verbose"]).run(call)?.stdout)),
        }
    }
}

/// Versions of git differ on an empty URL, and on a remote that has only a push URL.
fn configured_remotes(config: &Config) -> IfCertain<Vec<Remote>> {
    let names = config.keys().filter_map(|key| {
        let rest = key.strip_prefix(b"remote.")?;
        rest.strip_suffix(b".url").or(rest.strip_suffix(b".pushurl"))
    });
    let remote = |name: &[u8]| {
        let urls = |setting: &str| -> IfCertain<Vec<Text>> {
            let key = [b"remote.", name, b".", setting.as_bytes()].concat();
            config.values(&key).map(|url| url.filter(|url| !url.is_empty()).cloned()).collect()
        };
        let (urls, push_urls) = (urls("url")?, urls("pushurl")?);
        let used = |url: &Text| rewritten(url, ".insteadof", config).unwrap_or_else(|| url.to_vec());
        let url = used(urls.first().filter(|_| !name.starts_with(b"/"))?);
        let rewritten_for_push = || urls.iter().find_map(|url| rewritten(url, ".pushinsteadof", config));
        let push_url = push_urls.first().map(used).or_else(rewritten_for_push);
        let push_url = without_secrets(push_url.as_ref().unwrap_or(&url));
        Some(Remote { name: name.into(), url: without_secrets(&url), push_url })
    };
    names.collect::<BTreeSet<_>>().into_iter().map(remote).collect()
}

/// Applies the `url.<base><setting>` with the longest prefix of `url`. In a tie, the base that was named first wins.
fn rewritten(url: &[u8], setting: &str, config: &Config) -> Option<Vec<u8>> {
    let rewrites = config.keys().filter_map(|key| {
        let base = key.strip_prefix(b"url.")?.strip_suffix(setting.as_bytes())?;
        let prefixes = config.values(key).flatten().filter(|prefix| url.starts_with(prefix));
        Some((base, prefixes.map(|prefix| prefix.len()).max()?))
    });
    rewrites.min_by_key(|(_, length)| Reverse(*length)).map(|(base, length)| [base, &url[length..]].concat())
}

/// A remote has a line for its fetch URL, if it has one, and then one for each push URL.
fn parse(listing: &[u8]) -> Vec<Remote> {
    let lines: Vec<_> = listing.lines().filter_map(|line| line.split_once_str("\t")).collect();
    let remote = |lines: &[(&[u8], &[u8])]| {
        let url_for =
            |purpose: &str| lines.iter().find_map(|(_, rest)| Some(rest.rsplit_once_str(purpose)?.0));
        let push_url = url_for(" (push)");
        let url = url_for(" (fetch)").or(push_url)?;
        Some(Remote {
            name: lines[0].0.into(),
            url: without_secrets(url),
            push_url: without_secrets(push_url.unwrap_or(url)),
        })
    };
    lines.chunk_by(|first, second| first.0 == second.0).filter_map(remote).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_push_url_counts_and_a_remote_without_a_url_does_not() {
        let remotes = parse(b"a\t/x y (fetch) [blob:none]\na\t/p (push)\na\t/q (push)\nb\t\n");
        assert_eq!(remotes, [Remote { name: "a".into(), url: "/x y".into(), push_url: "/p".into() }]);
    }
}

//! Which GitHub repository a remote is, through any `insteadOf` or SSH host alias. Everything here blocks.

use bstr::ByteSlice;

use super::job::Job;
use super::names;
use crate::error::Result;

const GITHUB: &str = "github.com";

/// Where a pull request is opened, and whose fork has its branch.
pub struct Destination {
    /// As gh takes it: `HOST/OWNER/NAME`, or whatever `GH_REPO` says.
    pub repository: String,
    /// `None` if the branch is in `repository` itself.
    pub fork_owner: Option<String>,
}

#[derive(Clone)]
struct Address {
    host: String,
    /// `OWNER/NAME`.
    path: String,
}

impl Job<'_> {
    /// `None` if the base's remote has no GitHub address.
    pub fn destination(&self) -> Result<Option<Destination>> {
        let Some(remote) = self.remote() else { return Ok(None) };
        let base_urls = self.git.urls_of(&remote, false, self.call)?;
        let base = self.address_among(&base_urls)?;
        let named = self.git.env.get("GH_REPO").filter(|named| !named.is_empty());
        let named = named.map(|named| named.to_str_lossy().into_owned());
        let Some(repository) = named.or_else(|| base.as_ref().map(|it| format!("{}/{}", it.host, it.path)))
        else {
            return Ok(None);
        };
        let head_urls = self.git.urls_of(&self.push_remote().unwrap_or(remote), true, self.call)?;
        let head = if head_urls == base_urls { base } else { self.address_among(&head_urls)? };
        let is_elsewhere = |head: &Address| {
            !format!("/{repository}").to_lowercase().ends_with(&format!("/{}", head.path.to_lowercase()))
        };
        // With `GH_REPO`, a remote on another host is a mirror of that repository and no fork.
        let fork =
            head.filter(|head| is_elsewhere(head) && (head_urls != base_urls || self.is_github(&head.host)));
        let fork_owner = fork.and_then(|head| Some(head.path.split_once('/')?.0.to_owned()));
        Ok(Some(Destination { repository, fork_owner }))
    }

    fn is_github(&self, host: &str) -> bool {
        host.eq_ignore_ascii_case(GITHUB)
            || self.git.env.get("GH_HOST").is_some_and(|own| own.eq_ignore_ascii_case(host.as_bytes()))
    }

    /// An `insteadOf` can spell out a short name, or lead to a mirror, so the URL that looks most like GitHub's wins.
    fn address_among(&self, urls: &[String]) -> Result<Option<Address>> {
        let mut addresses = Vec::new();
        for url in urls {
            let Some((host, path)) =
                names::host_and_path(url).filter(|(_, path)| path.split('/').count() == 2)
            else {
                continue;
            };
            let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
            let is_rewritten = urls.last() != Some(url);
            let real = if is_ssh && !is_rewritten && !self.is_github(host) {
                self.behind_alias(host)?
            } else {
                None
            };
            addresses.push(Address { host: real.unwrap_or_else(|| host.into()), path: path.into() });
        }
        Ok(addresses.into_iter().min_by_key(|it| (!self.is_github(&it.host), !it.host.contains('.'))))
    }

    /// `None` if SSH only reaches the same server under another name, such as a tunnel's.
    fn behind_alias(&self, alias: &str) -> Result<Option<String>> {
        let real = self.git.ssh_host_name(alias, self.call)?;
        // GitHub also takes SSH on the HTTPS port, under this name.
        let real = real.map(|real| if real == "ssh.github.com" { GITHUB.into() } else { real });
        Ok(real.filter(|real| self.is_github(real) || !alias.contains('.') || alias.starts_with(real)))
    }
}

//! Works out which GitHub repository a remote is, through any `insteadOf` or SSH host alias.

use bstr::ByteSlice;

use crate::error::Result;
use crate::workspace::landing::push;
use crate::workspace::project::names;
use crate::workspace::task::context::TaskContext;

const GITHUB: &str = "github.com";

/// The repository in which a pull request is opened, and the fork that has its branch.
pub struct Destination {
    /// As gh takes it: `HOST/OWNER/NAME`, or whatever `GH_REPO` says.
    pub repository: String,
    /// `None` if the branch is in `repository` itself.
    pub fork_owner: Option<String>,
}

#[derive(Clone)]
struct GitHubAddress {
    host: String,
    /// `OWNER/NAME`.
    path: String,
}

/// `None` if the base's remote has no GitHub address.
pub fn find_destination(task: &TaskContext<'_>) -> Result<Option<Destination>> {
    let Some(remote) = task.remote() else { return Ok(None) };
    let base_urls = task.git.urls_of(&remote, false, task.call)?;
    let base = address_among(task, &base_urls)?;
    let gh_repo = task.git.env.get("GH_REPO").filter(|value| !value.is_empty());
    let gh_repo = gh_repo.map(|value| value.to_str_lossy().into_owned());
    let Some(repository) = gh_repo.or_else(|| base.as_ref().map(|it| format!("{}/{}", it.host, it.path)))
    else {
        return Ok(None);
    };
    let head_urls = task.git.urls_of(&push::push_remote(task).unwrap_or(remote), true, task.call)?;
    let head = if head_urls == base_urls { base } else { address_among(task, &head_urls)? };
    let is_elsewhere = |head: &GitHubAddress| {
        !format!("/{repository}").to_lowercase().ends_with(&format!("/{}", head.path.to_lowercase()))
    };
    // With `GH_REPO`, a remote on another host is a mirror of that repository and no fork.
    let fork =
        head.filter(|head| is_elsewhere(head) && (head_urls != base_urls || is_github(task, &head.host)));
    let fork_owner = fork.and_then(|head| Some(head.path.split_once('/')?.0.to_owned()));
    Ok(Some(Destination { repository, fork_owner }))
}

fn is_github(task: &TaskContext<'_>, host: &str) -> bool {
    host.eq_ignore_ascii_case(GITHUB)
        || task.git.env.get("GH_HOST").is_some_and(|own| own.eq_ignore_ascii_case(host.as_bytes()))
}

/// An `insteadOf` can spell out a short name, or lead to a mirror, so the URL that looks most like GitHub's wins.
fn address_among(task: &TaskContext<'_>, urls: &[String]) -> Result<Option<GitHubAddress>> {
    let mut addresses = Vec::new();
    for url in urls {
        let Some((host, path)) = names::host_and_path(url).filter(|(_, path)| path.split('/').count() == 2)
        else {
            continue;
        };
        let is_ssh = url.split_once("://").is_none_or(|(scheme, _)| scheme.contains("ssh"));
        let is_rewritten = urls.last() != Some(url);
        let real =
            if is_ssh && !is_rewritten && !is_github(task, host) { behind_alias(task, host)? } else { None };
        addresses.push(GitHubAddress { host: real.unwrap_or_else(|| host.into()), path: path.into() });
    }
    Ok(addresses.into_iter().min_by_key(|it| (!is_github(task, &it.host), !it.host.contains('.'))))
}

/// The real host behind an SSH alias. `None` if the alias is the better name, as when SSH goes through a tunnel.
fn behind_alias(task: &TaskContext<'_>, alias: &str) -> Result<Option<String>> {
    let real = task.git.ssh_host_name(alias, task.call)?;
    // GitHub also takes SSH on the HTTPS port, under this name.
    let real = real.map(|real| if real == "ssh.github.com" { GITHUB.into() } else { real });
    Ok(real.filter(|real| is_github(task, real) || !alias.contains('.') || alias.starts_with(real)))
}

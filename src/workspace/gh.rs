//! GitHub's command line, run where it can find no repository to act on or take config from.

use bstr::ByteSlice;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::cause::Cause;
use super::job::Job;
use super::names;
use super::outcome::{Flow, Halt, Unavailability};
use crate::call::NETWORK_TIMEOUT;
use crate::error::{Code, Error, Result};
use crate::process::{self, Capture, Command, Output};
use crate::text::Text;

const FIELDS: &str = "--json=url,state,headRefOid,isCrossRepository,mergeCommit";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub url: String,
    pub state: String,
    pub head_ref_oid: Option<String>,
    #[serde(default)]
    is_cross_repository: bool,
    pub merge_commit: Option<Commit>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub oid: String,
}

impl Job<'_> {
    /// `HOST/OWNER/NAME`. `None` if the remote has no such address.
    pub fn github_repository(&self) -> Result<Option<String>> {
        let Some(remote) = self.remote() else { return Ok(None) };
        if let Some(named) = self.git.env.get("GH_REPO").filter(|named| !named.is_empty()) {
            return Ok(Some(named.to_str_lossy().into()));
        }
        let configured =
            self.git.config.get(format!("remote.{remote}.url")).map(|url| url.to_str_lossy().into_owned());
        let urls = configured.into_iter().chain([self.git(&["remote", "get-url", &remote]).text()?]);
        let address = |url: String| {
            names::host_and_path(&url)
                .filter(|(_, path)| path.split('/').count() == 2)
                .map(|(host, path)| format!("{host}/{path}"))
        };
        Ok(urls.into_iter().find_map(address))
    }

    pub fn gh(&self, args: Vec<Text>, input: Option<Vec<u8>>) -> Flow<Output> {
        let (nowhere, mut env) = (self.project.scratch.directory()?, self.git.env.clone());
        env.set_all(&[
            ("GH_PROMPT_DISABLED", "1"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
            ("NO_COLOR", "1"),
            ("GH_FORCE_TTY", ""),
            ("CLICOLOR_FORCE", "0"),
        ]);
        env.set("GIT_CEILING_DIRECTORIES", self.project.dir.as_path());
        let command = Command {
            program: "gh".into(),
            args,
            cwd: nowhere.path().to_owned(),
            env,
            may_leave_daemons: false,
        };
        let call = self.call.or_timeout(NETWORK_TIMEOUT);
        match call.block_on(process::run(command, Capture { input, ..Capture::default() }, &call)) {
            Err(error) if error.code == Code::SpawnFailed => Err(Halt::unavailable(
                Unavailability::NoGh,
                format!("{} Install GitHub's command line.", error.message),
            )),
            result => self
                .call
                .unless_too_slow(result)?
                .ok_or_else(|| Halt::unavailable(Unavailability::Network, "gh timed out.")),
        }
    }

    fn ask_gh<T: DeserializeOwned>(&self, args: &[&str]) -> Flow<T> {
        let output = self.gh(args.iter().copied().chain([FIELDS]).map(Text::from).collect(), None)?;
        if !output.succeeded() {
            // An unknown failure is not waited out. The likeliest is a token that may not see the repository.
            let reason = Cause::of(&output, false).unavailability().unwrap_or(Unavailability::Auth);
            return Err(Halt::unavailable(reason, output.transcript()));
        }
        serde_json::from_slice(&output.streams.stdout).map_err(|cause| {
            Error::new(Code::Io, format!("The answer of gh cannot be read: {cause}.")).into()
        })
    }

    /// By URL, because a branch's name can also find an old pull request.
    pub fn view_pull_request(&self, url: &str) -> Flow<Found> {
        self.ask_gh(&["pr", "view", url])
    }

    /// The open one for the branch, else one that has already dealt with this very commit.
    pub fn find_pull_request(&self, repository: &str, tip: &str) -> Flow<Option<Found>> {
        let filters = [
            format!("--repo={repository}"),
            format!("--head={}", self.record.branch),
            format!("--base={}", self.record.base),
        ];
        let mut all: Vec<Found> =
            self.ask_gh(&["pr", "list", "--state=all", &filters[0], &filters[1], &filters[2]])?;
        let is_recorded = |found: &Found| {
            self.record.pull_request.as_ref().is_some_and(|known| known.url == found.url && known.tip == tip)
        };
        all.retain(|found| {
            !found.is_cross_repository
                && (found.state == "OPEN" || found.head_ref_oid.as_deref() == Some(tip) || is_recorded(found))
        });
        Ok(all.into_iter().min_by_key(|found| found.state != "OPEN"))
    }
}

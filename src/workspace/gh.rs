//! GitHub's command line, run where it can find no repository to act on or take config from.

use bstr::ByteSlice;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::address::Destination;
use super::cause::Cause;
use super::job::Job;
use super::outcome::{Flow, Halt, Unavailability};
use crate::call::NETWORK_TIMEOUT;
use crate::error::{Code, Error};
use crate::process::{self, Capture, Command, Output};
use crate::text::Text;

const FIELDS: &str = "--json=url,state,headRefOid,headRepositoryOwner,isCrossRepository,mergeCommit";
/// The first gh that has all of those fields.
const OLDEST: [u32; 2] = [2, 18];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Found {
    pub url: String,
    pub state: String,
    pub head_ref_oid: Option<String>,
    #[serde(default)]
    is_cross_repository: bool,
    head_repository_owner: Option<Owner>,
    pub merge_commit: Option<Commit>,
}

#[derive(Deserialize)]
struct Owner {
    #[serde(default)]
    login: String,
}

#[derive(Deserialize)]
pub struct Commit {
    pub oid: String,
}

impl Job<'_> {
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
        match process::run_blocking(command, Capture { input, ..Capture::default() }, &call) {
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
            self.check_gh_version()?;
            // An unknown failure is not waited out. The likeliest is a token that may not see the repository.
            let reason = Cause::of(&output, false).unavailability().unwrap_or(Unavailability::Auth);
            return Err(Halt::unavailable(reason, output.transcript()));
        }
        serde_json::from_slice(&output.streams.stdout).map_err(|cause| {
            Error::new(Code::Io, format!("The answer of gh cannot be read: {cause}.")).into()
        })
    }

    fn check_gh_version(&self) -> Flow<()> {
        let said = self.gh(vec!["--version".into()], None)?.streams.stdout;
        let version = said
            .strip_prefix(b"gh version ")
            .and_then(|rest| rest.fields().next())
            .unwrap_or_default()
            .to_str_lossy();
        let numbers: Option<Vec<u32>> =
            version.split('.').take(2).map(|number| number.parse().ok()).collect();
        if numbers.is_none_or(|numbers| numbers[..] >= OLDEST[..]) {
            return Ok(());
        }
        let [major, minor] = OLDEST;
        Err(Halt::unavailable(
            Unavailability::NoGh,
            format!("gh {version} is too old. Upgrade it to {major}.{minor} or later."),
        ))
    }

    /// By URL, because a branch's name can also find an old pull request.
    pub fn view_pull_request(&self, url: &str) -> Flow<Found> {
        self.ask_gh(&["pr", "view", url])
    }

    /// The open one for the branch, else one that has already dealt with this very commit.
    pub fn find_pull_request(&self, destination: &Destination, tip: &str) -> Flow<Option<Found>> {
        let filters = [
            format!("--repo={}", destination.repository),
            format!("--head={}", self.record.branch),
            format!("--base={}", self.record.base),
        ];
        let mut all: Vec<Found> =
            self.ask_gh(&["pr", "list", "--state=all", &filters[0], &filters[1], &filters[2]])?;
        let is_recorded = |found: &Found| {
            self.record.pull_request.as_ref().is_some_and(|known| known.url == found.url && known.tip == tip)
        };
        let is_ours = |found: &Found| match (&destination.fork_owner, &found.head_repository_owner) {
            (None, _) => !found.is_cross_repository,
            (Some(ours), owner) => {
                found.is_cross_repository
                    && owner.as_ref().is_some_and(|it| it.login.eq_ignore_ascii_case(ours))
            }
        };
        all.retain(|found| {
            is_ours(found)
                && (found.state == "OPEN" || found.head_ref_oid.as_deref() == Some(tip) || is_recorded(found))
        });
        Ok(all.into_iter().min_by_key(|found| found.state != "OPEN"))
    }
}

//! Runs GitHub's command line, in an empty folder so that it finds no repository to act on or take config from.

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::address::Destination;
use super::proposal;
use crate::call::NETWORK_TIMEOUT;
use crate::error::{Code, Error};
use crate::git::CommitId;
use crate::outcome::{EarlyExit, StepResult, UnavailableReason};
use crate::process::{self, Capture, Command, Lasting, Output, Stop};
use crate::text::Text;
use crate::workspace::cause::FailureCause;
use crate::workspace::task::context::TaskContext;

const FIELDS: &str = "--json=url,state,headRefOid,headRepositoryOwner,isCrossRepository,mergeCommit";
/// The first gh that has all of those fields.
const OLDEST: [u32; 2] = [2, 18];

/// A pull request as gh describes it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GhPullRequest {
    pub url: String,
    pub state: String,
    #[serde(default, deserialize_with = "id_if_valid")]
    pub head_ref_oid: Option<CommitId>,
    #[serde(default)]
    is_cross_repository: bool,
    head_repository_owner: Option<RepositoryOwner>,
    pub merge_commit: Option<MergeCommit>,
}

#[derive(Deserialize)]
struct RepositoryOwner {
    #[serde(default)]
    login: String,
}

#[derive(Deserialize)]
pub struct MergeCommit {
    #[serde(deserialize_with = "id_if_valid")]
    pub oid: Option<CommitId>,
}

/// Gh gives an empty string for a commit that it does not know.
fn id_if_valid<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<CommitId>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.and_then(|hex| CommitId::from_git(hex).ok()))
}

/// Runs gh, and gives its output whatever the exit code.
pub fn run(task: &TaskContext<'_>, args: Vec<Text>, input: Option<Vec<u8>>) -> StepResult<Output> {
    let nowhere = task.project.scratch.directory()?;
    let mut env = task.git.env.clone();
    env.set_all(&[
        ("GH_PROMPT_DISABLED", "1"),
        ("GH_NO_UPDATE_NOTIFIER", "1"),
        ("NO_COLOR", "1"),
        ("GH_FORCE_TTY", ""),
        ("CLICOLOR_FORCE", "0"),
    ]);
    env.set("GIT_CEILING_DIRECTORIES", task.project.dir.as_path());
    let command = Command {
        program: "gh".into(),
        args,
        cwd: nowhere.path().to_owned(),
        env,
        lasting: Lasting::Nothing,
        stop: Stop::Terminating,
    };
    let call = task.call.or_timeout(NETWORK_TIMEOUT);
    match process::run_redacted(command, Capture { input, ..Capture::default() }, &call) {
        Err(error) if error.code == Code::SpawnFailed => Err(EarlyExit::unavailable(
            UnavailableReason::NoGh,
            format!("{} Install GitHub's command line.", error.message),
        )),
        result => task
            .call
            .unless_too_slow(result)?
            .ok_or_else(|| EarlyExit::unavailable(UnavailableReason::Network, "gh timed out.")),
    }
}

fn ask_gh<T: DeserializeOwned>(task: &TaskContext<'_>, args: &[&str]) -> StepResult<T> {
    let output = run(task, args.iter().copied().chain([FIELDS]).map(Text::from).collect(), None)?;
    if !output.succeeded() {
        check_gh_version(task)?;
        // An unknown failure counts as `auth`, which callers do not retry. It is most likely a token that lacks access.
        let reason = FailureCause::of(&output, false).unavailable_reason().unwrap_or(UnavailableReason::Auth);
        return Err(EarlyExit::unavailable(reason, output.transcript()));
    }
    serde_json::from_slice(&output.streams.stdout)
        .map_err(|cause| Error::new(Code::Io, format!("The answer of gh cannot be read: {cause}.")).into())
}

fn check_gh_version(task: &TaskContext<'_>) -> StepResult<()> {
    let said = run(task, vec!["--version".into()], None)?.streams.stdout;
    let version = said
        .strip_prefix(b"gh version ")
        .and_then(|rest| rest.fields().next())
        .unwrap_or_default()
        .to_str_lossy();
    let numbers: Option<Vec<u32>> = version.split('.').take(2).map(|number| number.parse().ok()).collect();
    if numbers.is_none_or(|numbers| numbers[..] >= OLDEST[..]) {
        return Ok(());
    }
    let [major, minor] = OLDEST;
    Err(EarlyExit::unavailable(
        UnavailableReason::NoGh,
        format!("gh {version} is too old. Upgrade it to {major}.{minor} or later."),
    ))
}

/// Looks a pull request up by its URL, because a branch's name can also find an old one.
pub fn view_pull_request(task: &TaskContext<'_>, url: &str) -> StepResult<GhPullRequest> {
    ask_gh(task, &["pr", "view", url])
}

/// The open pull request for the task's branch, else a closed or merged one for exactly `tip`.
pub fn find_pull_request(
    task: &TaskContext<'_>,
    destination: &Destination,
    tip: &CommitId,
) -> StepResult<Option<GhPullRequest>> {
    let filters = [
        format!("--repo={}", destination.repository),
        format!("--head={}", task.record.branch),
        format!("--base={}", task.record.base),
    ];
    let mut all: Vec<GhPullRequest> =
        ask_gh(task, &["pr", "list", "--state=all", &filters[0], &filters[1], &filters[2]])?;
    let is_recorded = |found: &GhPullRequest| {
        task.record.pull_request.as_ref().is_some_and(|known| known.url == found.url && known.tip == *tip)
    };
    let is_ours = |found: &GhPullRequest| match (&destination.fork_owner, &found.head_repository_owner) {
        (None, _) => !found.is_cross_repository,
        (Some(ours), owner) => {
            found.is_cross_repository && owner.as_ref().is_some_and(|it| it.login.eq_ignore_ascii_case(ours))
        }
    };
    all.retain(|found| {
        is_ours(found)
            && (found.state == "OPEN"
                || found.head_ref_oid.as_ref().is_some_and(|head| proposal::original_of(task, head) == *tip)
                || is_recorded(found))
    });
    Ok(all.into_iter().min_by_key(|found| found.state != "OPEN"))
}

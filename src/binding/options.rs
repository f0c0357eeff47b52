//! The options that each call takes, read off the structs that parse them.
//!
//! JavaScript refuses any other name, since a mistake such as `timeout` for `timeoutMs` would be costly to ignore.

use std::collections::BTreeMap;

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::SpawnOptions;
use super::repository::{BranchesOptions, GitCallOptions};
use crate::call::{CallOptions, DEFAULT_TIMEOUT, QUICK_TIMEOUT};
use crate::diff::DiffOptions;
use crate::files::FilesOptions;
use crate::git::{GitOptions, OpenOptions};
use crate::ignore::IgnoreOptions;
use crate::process::{ReapOptions, RunOptions};
use crate::snapshot::SnapshotOptions;
use crate::status::{FormatRequest, HasChangesOptions, ParseOptions, StatusOptions};
use crate::subscription::{self, WatchOptions};
use crate::wire::{self, Reply};
use crate::{checkpoint, daily, repository, workspace};

#[derive(Clone, Default, Serialize)]
struct OptionNames(Vec<&'static str>);

impl OptionNames {
    fn of<T: DeserializeOwned>(&self) -> Self {
        self.and(wire::field_names::<T>())
    }

    /// For the options that JavaScript acts on itself, or passes apart from the others.
    fn and(&self, names: &[&'static str]) -> Self {
        let added = names.iter().filter(|name| !self.0.contains(name));
        Self(self.0.iter().chain(added).copied().collect())
    }

    /// For the fields that are a call's own arguments, or that only another call sets.
    fn without(mut self, names: &[&str]) -> Self {
        self.0.retain(|name| !names.contains(name));
        self
    }
}

type Calls = BTreeMap<&'static str, OptionNames>;

fn cancellable() -> OptionNames {
    OptionNames::default().and(&["signal"]).of::<CallOptions>()
}

fn running() -> OptionNames {
    cancellable().of::<RunOptions>().without(&["args"]).and(&["input"])
}

fn reaping() -> OptionNames {
    cancellable().of::<ReapOptions>().without(&["dirs"])
}

fn functions() -> Calls {
    let none = OptionNames::default();
    let open = cancellable().of::<OpenOptions>();
    Calls::from([
        ("hasChanges", open.of::<HasChangesOptions>()),
        ("status", open.of::<StatusOptions>()),
        ("captureSnapshot", open.of::<SnapshotOptions>()),
        ("watch", open.of::<WatchOptions>()),
        ("parseStatus", none.of::<ParseOptions>()),
        ("formatPorcelainV1", none.of::<FormatRequest>().without(&["status"])),
        ("createIgnoreMatcher", none.of::<IgnoreOptions>()),
        ("run", running()),
        ("runGit", running().of::<GitOptions>()),
        ("spawn", running().without(&["input", "maxOutputBytes"]).of::<SpawnOptions>()),
        ("reap", reaping()),
        ("captureState", open.clone()),
        ("compareStates", open.clone()),
        ("openCheckpoints", open.of::<checkpoint::StoreOptions>()),
        (
            "openProject",
            cancellable()
                .of::<GitOptions>()
                .of::<workspace::ProjectOptions>()
                .and(&["onProgress", "trusted"]),
        ),
        ("watchFolder", open.of::<WatchOptions>().without(&["worktree"])),
        ("open", open),
    ])
}

fn repository_methods() -> Calls {
    let call = cancellable();
    let mut calls = Calls::from([
        ("hasChanges", call.of::<HasChangesOptions>()),
        ("status", call.of::<StatusOptions>()),
        ("captureSnapshot", call.of::<SnapshotOptions>()),
        ("files", call.of::<FilesOptions>()),
        ("ignoreMatcher", call.of::<IgnoreOptions>()),
        ("watch", call.of::<WatchOptions>()),
        ("checkpoints", call.of::<checkpoint::StoreOptions>()),
        ("diff", call.of::<DiffOptions>().of::<repository::DiffRange>()),
        ("log", call.of::<repository::LogOptions>()),
        ("branches", call.of::<BranchesOptions>()),
        ("apply", call.of::<repository::ApplyOptions>()),
        ("commit", call.of::<repository::CommitOptions>().without(&["message"]).and(&["patch"])),
        ("git", running().of::<GitCallOptions>()),
    ]);
    let plain = ["head", "read", "defaultBranch", "remotes", "worktrees", "resolve", "compare", "config"];
    calls.extend(plain.map(|name| (name, call.clone())));
    calls.extend(daily_methods());
    calls
}

fn daily_methods() -> Calls {
    let call = cancellable();
    let network = call.and(&["onProgress"]);
    let mut calls = Calls::from([
        ("readStaged", call.of::<repository::StagedFile>().without(&["path"])),
        ("switch", call.of::<daily::SwitchOptions>().without(&["branch"])),
        ("createBranch", call.of::<daily::CreateOptions>().without(&["name"])),
        ("deleteBranch", call.of::<daily::DeleteOptions>().without(&["name"])),
        ("merge", call.of::<daily::MergeOptions>().without(&["revision"])),
        ("fetch", network.of::<daily::FetchOptions>()),
        ("pull", network.of::<daily::PullOptions>()),
        ("push", network.of::<daily::PushOptions>()),
        ("addWorktree", call.of::<daily::AddOptions>().of::<workspace::SetUpOptions>().without(&["dir"])),
        ("removeWorktree", call.of::<daily::RemoveOptions>().without(&["dir"])),
    ]);
    calls.extend(["stage", "unstage", "discard", "continue", "abort"].map(|name| (name, call.clone())));
    calls
}

fn store_methods() -> Calls {
    let call = cancellable();
    let mut calls = Calls::from([
        ("create", call.of::<SnapshotOptions>().of::<checkpoint::CreateOptions>()),
        ("diff", call.of::<DiffOptions>().of::<checkpoint::CheckpointRange>().without(&["from"])),
        ("restore", call.of::<checkpoint::RestoreOptions>().without(&["merge"])),
        ("revert", call.of::<checkpoint::RestoreOptions>()),
    ]);
    calls.extend(["list", "read", "remove"].map(|name| (name, call.clone())));
    calls
}

fn project_methods() -> Calls {
    Calls::from([
        ("startTask", cancellable().of::<workspace::StartOptions>().without(&["id"]).and(&["onProgress"])),
        ("tasks", cancellable()),
        ("sweep", reaping()),
    ])
}

fn task_methods() -> Calls {
    let call = cancellable();
    let waiting = ["signal", "pollMs", "remindMs", "escalateMs", "onReminder"];
    Calls::from([
        ("commit", call.of::<workspace::CommitOptions>().without(&["message"])),
        ("land", call.of::<workspace::LandOptions>().and(&["verify"])),
        ("propose", call.of::<workspace::ProposeOptions>()),
        ("remove", call.of::<workspace::RemoveOptions>()),
        ("waitForReview", OptionNames::default().and(&waiting)),
        ("sync", call.clone()),
        ("review", call),
    ])
}

/// For each kind of object, the names of each call's options.
#[napi]
pub fn option_names() -> Buffer {
    Reply::new(&BTreeMap::from([
        ("functions", functions()),
        ("repository", repository_methods()),
        ("store", store_methods()),
        ("project", project_methods()),
        ("task", task_methods()),
    ]))
    .into()
}

/// Opening counts against a one-shot call's timeout, so JavaScript settles that before either step.
#[napi]
pub fn one_shot_timeouts_ms() -> Buffer {
    let timeouts = [
        ("hasChanges", QUICK_TIMEOUT),
        ("status", DEFAULT_TIMEOUT),
        ("captureSnapshot", DEFAULT_TIMEOUT),
        ("watch", subscription::SETUP_TIMEOUT),
    ];
    Reply::new(&BTreeMap::from(timeouts.map(|(name, timeout)| (name, timeout.as_millis())))).into()
}

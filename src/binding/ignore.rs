//! Ignore matchers, and the default lists.

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use serde::Deserialize;

use super::outcome::{Outcome, now};
use super::request::Request;
use crate::ignore::{self, Matcher, OptionRules};
use crate::text::Text;
use crate::wire::Reply;
use crate::{snapshot, wire};

#[napi]
pub struct MatcherHandle(pub(super) Matcher);

#[napi]
pub fn default_lists() -> Buffer {
    Reply::new(&[ignore::DEFAULT_FOLDERS, ignore::DEFAULT_PATTERNS, snapshot::DEFAULT_IGNORED_NAMES]).into()
}

#[napi]
pub fn create_ignore_matcher(request: &Request) -> Outcome<MatcherHandle> {
    now(|| Ok(MatcherHandle(Matcher::new(OptionRules::standalone(request.arguments()?)?))))
}

#[derive(Deserialize)]
struct OnePath {
    path: Text,
}

/// These take JSON rather than a `Request`, which would cost more than the answer.
#[napi]
impl MatcherHandle {
    #[napi]
    pub fn ignores(&self, json: String) -> Outcome<bool> {
        now(move || self.0.ignores(&wire::arguments::<OnePath>(&json)?.path))
    }

    #[napi]
    pub fn ignores_each(&self, json: String) -> Outcome<Buffer> {
        #[derive(Deserialize)]
        struct Arguments {
            paths: Vec<Text>,
        }
        now(move || {
            Ok(self
                .0
                .ignores_each(wire::arguments::<Arguments>(&json)?.paths.iter().map(|path| &**path))?
                .into())
        })
    }

    /// As `ignores_each`, for paths joined by NUL.
    #[napi]
    pub fn ignores_joined(&self, paths: &[u8]) -> Outcome<Buffer> {
        now(|| Ok(self.0.ignores_each(wire::split_joined(paths))?.into()))
    }

    #[napi]
    pub fn explain(&self, json: String) -> Outcome<Buffer> {
        now(move || Ok(Reply::new(&self.0.explain(&wire::arguments::<OnePath>(&json)?.path)?).into()))
    }
}

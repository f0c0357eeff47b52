//! The functions that need no repository.

use napi::Env;
use napi::bindgen_prelude::{Buffer, Object};
use napi_derive::napi;
use serde::Deserialize;

use super::host::Host;
use super::outcome::{Outcome, Report, later, now};
use super::request::Request;
use crate::error::Result;
use crate::git::GitRequest;
use crate::process::{self, Capture, Command, RunOptions};
use crate::text::Text;
use crate::{status, wire};

#[napi]
pub fn path_bytes(request: &Request) -> Outcome<Buffer> {
    #[derive(Deserialize)]
    struct Arguments {
        path: Text,
    }
    now(|| Ok(request.arguments::<Arguments>()?.path.to_vec().into()))
}

#[napi]
pub fn parse_status(request: &Request, output: &[u8]) -> Outcome<Buffer> {
    now(|| Ok(status::parse(output, request.arguments()?)?.reply().into()))
}

#[napi]
pub fn format_porcelain_v1(request: &Request) -> Outcome<Buffer> {
    now(|| Ok(status::format_v1(request.arguments()?)?.into()))
}

#[napi]
pub fn run<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
    input: Option<&[u8]>,
) -> napi::Result<Object<'env>> {
    later(env, &host.scope, move || {
        let call = request.call(&host.scope)?;
        let (command, capture) = command(request, &process_env, input)?;
        Ok(async move { process::run(command, capture, &call).await.map(Report::from) })
    })
}

#[napi]
pub fn run_git<'env>(
    env: &'env Env,
    host: &Host,
    request: &Request,
    process_env: String,
    input: Option<&[u8]>,
) -> napi::Result<Object<'env>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Arguments {
        git_path: Option<Text>,
    }
    later(env, &host.scope, move || {
        let call = request.call(&host.scope)?;
        let git = git_request(request, &process_env, input)?;
        let Arguments { git_path } = request.arguments()?;
        let cwd = git.options.directory()?;
        Ok(async move { git.run(git_path, cwd, &call).await.map(Report::from) })
    })
}

pub(super) fn command(
    request: &Request,
    process_env: &str,
    input: Option<&[u8]>,
) -> Result<(Command, Capture)> {
    #[derive(Deserialize)]
    struct Arguments {
        program: Text,
    }
    let options = request.arguments::<RunOptions>()?;
    let Arguments { program } = request.arguments()?;
    let capture = options.capture(input.map(Vec::from));
    Ok((options.command(program, wire::arguments(process_env)?)?, capture))
}

/// The input is copied, since JavaScript may change or detach it while the call runs.
pub(super) fn git_request(request: &Request, process_env: &str, input: Option<&[u8]>) -> Result<GitRequest> {
    let options: RunOptions = request.arguments()?;
    Ok(GitRequest {
        capture: options.capture(input.map(Vec::from)),
        options,
        inherited: wire::arguments(process_env)?,
    })
}

//! A mark in a child's environment, by which Linux lets it and its descendants be found.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use super::Env;

/// Holds a token for each run that the process descends from.
pub const VARIABLE: &str = "GITKEEL_RUNS";

static RUNS: AtomicU64 = AtomicU64::new(0);

/// It has a dot, so it is never a pid.
#[cfg_attr(windows, expect(dead_code, reason = "a job object holds a child's descendants"))]
pub struct Token(pub String);

impl Token {
    pub fn add_to(env: &mut Env) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let token = format!("{:x}.{now:x}.{:x},", std::process::id(), RUNS.fetch_add(1, Ordering::Relaxed));
        if cfg!(target_os = "linux") {
            env.set(VARIABLE, [env.get(VARIABLE).map_or(&b""[..], |outer| outer), token.as_bytes()].concat());
        }
        Self(token)
    }
}

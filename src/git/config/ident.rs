//! Who makes a commit, and when, wherever the config and the environment say so plainly. Git works out the rest.

use std::path::Path;

use bstr::ByteSlice;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::git::Config;
use crate::process::Env;
use crate::text::Text;

/// What git trims from the ends of a name or an address, besides white space. Older gits trim the dot too.
const TRIMMED: &[u8] = b".,:;\"\\'";

/// A name, an address and a date, as git takes them from its environment.
pub struct Ident(pub(in crate::git) [Text; 3]);

impl Ident {
    /// `role` is "author" or "committer". `None` if git would have to guess, trim or parse something.
    pub(in crate::git) fn of(role: &str, config: &Config, env: &Env) -> Option<Self> {
        let variable = |field: &str| env.get(&format!("GIT_{role}_{field}").to_uppercase());
        let plain = |field| {
            let configured =
                || config.get(format!("{role}.{field}")).or_else(|| config.get(format!("user.{field}")));
            variable(field).or_else(configured).filter(|value| is_plain(value)).cloned()
        };
        let date = match variable("date") {
            Some(date) => is_raw_date(date).then(|| date.clone()),
            None => now(env),
        };
        Some(Self([plain("name")?, plain("email")?, date?]))
    }

    /// As a commit's header has it.
    pub(in crate::git) fn line(&self) -> Vec<u8> {
        let [name, email, date] = &self.0;
        [name, &b" <"[..], email, b"> ", &date[1..]].concat()
    }
}

fn is_plain(value: &[u8]) -> bool {
    let is_kept = |end: Option<&u8>| end.is_some_and(|byte| *byte > b' ' && !TRIMMED.contains(byte));
    is_kept(value.first())
        && is_kept(value.last())
        && value.is_utf8()
        && value.find_byteset("<>\n\0").is_none()
}

/// Whether git would write this date as it is, but for the "@".
fn is_raw_date(date: &[u8]) -> bool {
    let written = |text| jiff::fmt::strtime::parse("@%s %z", text).ok()?.to_string("@%s %z").ok();
    date.get(1) != Some(&b'-') && written(date).is_some_and(|written| written.as_bytes() == date)
}

/// The time in the zone that git's own environment names.
fn now(env: &Env) -> Option<Text> {
    (cfg!(unix) && env.get("TZDIR").is_none()).then_some(())?;
    let file = env.path("TZ").map(|name| Path::new("/usr/share/zoneinfo").join(name));
    let file = file.or_else(|| env.get("TZ").is_none().then(|| "/etc/localtime".into()))?;
    let zone = TimeZone::tzif("local", &crate::disk::read_start(&file, 1 << 20).ok()?).ok()?;
    let now = Timestamp::now();
    let minutes = zone.to_offset(now).seconds() / 60;
    Some(format!("@{} {:+05}", now.as_second(), minutes / 60 * 100 + minutes % 60).into_bytes().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_git_would_not_change_is_plain() {
        for value in ["A", "Zoë O'Neil", "a.b@example.invalid"] {
            assert!(is_plain(value.as_bytes()), "{value}");
        }
        for value in ["", " A", "A Jr.", "\"A\"", "A <B", "A\nB"] {
            assert!(!is_plain(value.as_bytes()), "{value}");
        }
        for (date, expected) in [
            ("@1700000000 +0530", true),
            ("@1700000000 -0800", true),
            ("@1700000000 -0000", false),
            ("@01 +0000", false),
            ("@-1 +0000", false),
            ("1700000000 +0000", false),
            ("yesterday", false),
        ] {
            assert_eq!(is_raw_date(date.as_bytes()), expected, "{date}");
        }
    }
}

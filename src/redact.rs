//! Takes passwords and tokens out of URLs, and out of any text that quotes one. Pure.

use bstr::ByteSlice;

use crate::text::Text;

/// What a program wrote, with each URL in it as `without_secrets` gives it.
pub fn redact(text: &[u8]) -> Vec<u8> {
    if text.find_byteset("@?#").is_none() {
        return text.to_vec();
    }
    let mut shown = Vec::with_capacity(text.len());
    for word in text.split_inclusive(|byte| byte.is_ascii_whitespace() || *byte == 0) {
        if !word.contains(&b':') {
            shown.extend_from_slice(word);
            continue;
        }
        let is_in_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-".contains(byte);
        let start_of = |at: usize| at - word[..at].iter().rev().take_while(is_in_scheme).count();
        let starts: Vec<_> = word.find_iter("://").map(start_of).collect();
        if starts.is_empty() {
            // SSH names its destination without a scheme.
            shown.extend_from_slice(&without_secrets(word));
            continue;
        }
        // The quote and the space that follow a URL are not part of its query.
        let end = word.rfind_not_byteset(" \t\r\n\0'\"):,.").map_or(0, |last| last + 1);
        shown.extend_from_slice(&word[..starts[0]]);
        for (start, next) in starts.iter().zip(starts[1..].iter().chain([&end])) {
            shown.extend_from_slice(&without_secrets(&word[*start..*next]));
        }
        shown.extend_from_slice(&word[end..]);
    }
    shown
}

/// Only SSH keeps its user's name. Elsewhere a token can stand in its place, or in the query.
pub fn without_secrets(url: &[u8]) -> Text {
    let scheme_end = url.find("://").map_or(0, |at| at + 3);
    let (scheme, rest) = url.split_at(scheme_end);
    let authority = rest.split_str("/").next().unwrap_or(rest);
    let has_port = |after_colon: &[u8]| !after_colon.is_empty() && after_colon.iter().all(u8::is_ascii_digit);
    // A password with a "/" in it makes the host look as if its port were no number.
    let is_cut_short = !scheme.is_empty()
        && !authority.ends_with(b"]")
        && !authority.contains(&b'@')
        && authority.rsplit_once_str(":").is_some_and(|(_, port)| !has_port(port));
    let Some(at) = if is_cut_short { rest } else { authority }.rfind_byte(b'@') else {
        return [scheme, without_query(scheme, rest)].concat().into();
    };
    let user = &rest[..at];
    let host_and_path = &rest[at + 1..];
    let name = user.split_str(":").next().unwrap_or(user);
    match scheme {
        // In `host:path` an "@" belongs to the path.
        b"" if !host_and_path.contains(&b':') => url.into(),
        _ if scheme.is_empty() || scheme.contains_str("ssh") => {
            [scheme, name, b"@", host_and_path].concat().into()
        }
        _ => [scheme, without_query(scheme, host_and_path)].concat().into(),
    }
}

fn without_query<'a>(scheme: &[u8], rest: &'a [u8]) -> &'a [u8] {
    let is_web = scheme.to_ascii_lowercase().contains_str("http");
    &rest[..rest.find_byteset("?#").filter(|_| is_web).unwrap_or(rest.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_secrets_and_nothing_else() {
        for (url, shown) in [
            ("https://user:secret@example.invalid/a.git", "https://example.invalid/a.git"),
            ("https://secret@example.invalid:8443/a", "https://example.invalid:8443/a"),
            ("https://me@mail:se@cret@example.invalid/a", "https://example.invalid/a"),
            ("https://user:se/cret@example.invalid/a", "https://example.invalid/a"),
            ("HTTP://example.invalid/a?token=secret", "HTTP://example.invalid/a"),
            ("helper::https://user:secret@example.invalid/a", "helper::https://example.invalid/a"),
            ("ssh://git:secret@example.invalid:22/a", "ssh://git@example.invalid:22/a"),
            ("git:secret@example.invalid:a", "git@example.invalid:a"),
        ] {
            assert_eq!(without_secrets(url.as_bytes()), shown.into());
        }
        for url in [
            "git@example.invalid:a/b",
            "example.invalid:a@b",
            "https://[::1]/@a",
            "https://h:1/@a",
            "/a@b/c?",
        ] {
            assert_eq!(without_secrets(url.as_bytes()), url.into());
        }
    }

    #[test]
    fn every_url_in_a_text_is_redacted_and_the_rest_stays() {
        for (text, shown) in [
            ("Password for 'http://secret@h:1': no\n", "Password for 'http://h:1': no\n"),
            ("access 'https://h/r.git?token=secret/': 403", "access 'https://h/r.git': 403"),
            ("url.https://u:secret@a/.insteadof=https://secret@b/", "url.https://a/.insteadof=https://b/"),
            ("git:secret@h: Permission denied", "git@h: Permission denied"),
            ("a.ts:3: mail a@b.c at HEAD@{1} \0 ://", "a.ts:3: mail a@b.c at HEAD@{1} \0 ://"),
        ] {
            assert_eq!(redact(text.as_bytes()).as_bstr(), shown);
        }
    }
}

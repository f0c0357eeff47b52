//! Which names and contents make a file secret. Pure.

use bstr::ByteSlice;

/// How much of a file is read to tell whether it is secret.
pub const MAX_SECRET_BYTES: u64 = 64 << 10;
/// A `.env.*` with one of these among its parts is made to be shared.
const EXAMPLES: [&[u8]; 9] =
    [b"default", b"defaults", b"dist", b"example", b"examples", b"sample", b"schema", b"template", b"tmpl"];
const SSH_KEYS: [&[u8]; 6] =
    [b"id_dsa", b"id_ecdsa", b"id_ecdsa_sk", b"id_ed25519", b"id_ed25519_sk", b"id_rsa"];
const KEY_STORES: [&[u8]; 5] = [b"jks", b"keystore", b"p12", b"pfx", b"ppk"];
/// Certificates and public keys have these extensions too.
const KEYS: [&[u8]; 2] = [b"key", b"pem"];
/// The other extensions under which tools save a private key. The first stands for none.
const KEY_HOLDERS: [&[u8]; 7] = [b"", b"asc", b"json", b"p8", b"priv", b"rsa", b"txt"];
/// What editors and people add to the name of a file's earlier version.
const BACKUP_SUFFIXES: [&[u8]; 6] = [b"~", b".backup", b".bak", b".old", b".orig", b".save"];

pub fn without_backup_suffix(name: &[u8]) -> &[u8] {
    BACKUP_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(*suffix)).unwrap_or(name)
}

fn extension(name: &[u8]) -> Vec<u8> {
    let name = without_backup_suffix(name.strip_prefix(b".").unwrap_or(name));
    name.rsplit_once_str(".").map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default()
}

pub fn has_secret_name(name: &[u8]) -> bool {
    let name = &*without_backup_suffix(name).to_ascii_lowercase();
    match name.strip_prefix(b".env") {
        Some([]) => true,
        Some(b".d.ts") => false,
        Some([b'.' | b'-' | b'_', rest @ ..]) => {
            rest.ends_with(b".local")
                || !rest.split(|byte| b".-_".contains(byte)).any(|part| EXAMPLES.contains(&part))
        }
        _ => SSH_KEYS.contains(&name) || KEY_STORES.contains(&&*extension(name)),
    }
}

/// Whether `is_private_key` can be true of a file with this name.
pub fn may_be_key(name: &[u8]) -> bool {
    let extension = &*extension(name);
    KEYS.contains(&extension) || KEY_HOLDERS.contains(&extension)
}

pub fn is_private_key(name: &[u8], content: &[u8]) -> bool {
    let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
    let extension = &*extension(name);
    let mut headers = content.lines().filter(|line| line.starts_with(b"-----BEGIN ")).peekable();
    match extension {
        // The key of a cloud's service account.
        b"json" => content.contains_str("\"private_key\"") && content.contains_str("PRIVATE KEY-----"),
        _ if headers.peek().is_none() => KEYS.contains(&extension) && !content.starts_with(b"ssh-"),
        _ => may_be_key(name) && headers.any(|header| header.contains_str("PRIVATE KEY")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_example_or_a_public_key_has_no_secret_name() {
        for name in [
            ".env",
            ".ENV",
            ".env.local",
            ".env-prod",
            ".env~",
            ".env.dist.local",
            "id_ed25519.bak",
            "upload.JKS",
        ] {
            assert!(has_secret_name(name.as_bytes()), "{name}");
        }
        for name in [
            ".env.example",
            ".env.local.sample",
            ".env.test-template",
            ".envrc",
            ".env.d.ts",
            "env",
            "id_rsa.pub",
        ] {
            assert!(!has_secret_name(name.as_bytes()), "{name}");
        }
    }

    #[test]
    fn a_private_key_is_told_from_a_certificate_and_from_source() {
        let block = |what: &str| format!("-----BEGIN {what}-----\r\nAAAA\r\n-----END {what}-----");
        let key = block("RSA PRIVATE KEY");
        for (name, content, expected) in [
            ("server.key", "0123abcd".into(), true),
            ("chain.pem", block("CERTIFICATE"), false),
            ("both.pem", format!("{}\n{key}", block("CERTIFICATE")), true),
            ("deploy", format!("\u{feff}{key}"), true),
            ("Makefile", "all:".into(), false),
            ("server.key.old", key.clone(), true),
            ("public.key", "ssh-ed25519 AAAA".into(), false),
            ("keys.rs", key.clone(), false),
            ("account.json", format!(r#"{{"private_key": {key:?}}}"#), true),
            ("schema.json", r#"{"private_key": "string"}"#.into(), false),
        ] {
            assert_eq!(is_private_key(name.as_bytes(), content.as_bytes()), expected, "{name}");
        }
    }
}

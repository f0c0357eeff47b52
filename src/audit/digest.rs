//! The hashes that a state stores in place of content. Changing them changes its format.

/// A hash, stored in place of content that may be secret or large.
pub type Digest = String;

pub fn sha256(bytes: &[u8]) -> String {
    let mut hasher = gix_hash::hasher(gix_hash::Kind::Sha256);
    hasher.update(bytes);
    hasher.try_finalize().expect("only SHA-1 looks for collisions").to_string()
}

pub fn digest(bytes: &[u8]) -> Digest {
    sha256(bytes)[..32].to_owned()
}

/// `value` is `None` for a key without "=", which differs from an empty value.
pub fn setting_digest(key: &[u8], value: Option<&[u8]>) -> Digest {
    digest(&[key, if value.is_some() { b"\n" } else { b"" }, value.unwrap_or_default()].concat())
}

//! Quotes a path as git prints it, and reads it, without `-z`.

use bstr::ByteSlice;

/// C-style quoting, where the path needs it. A space needs the quotes but no escape.
pub fn quote(path: &[u8], escape_non_ascii: bool) -> Vec<u8> {
    let quoted = in_quotes(path, escape_non_ascii);
    if quoted.len() == path.len() + 2 && !path.contains(&b' ') { path.into() } else { quoted }
}

pub(super) fn in_quotes(path: &[u8], escape_non_ascii: bool) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(path.len() + 2);
    escaped.push(b'"');
    for &byte in path {
        match byte {
            b'"' | b'\\' => escaped.extend([b'\\', byte]),
            7..=13 => escaped.extend([b'\\', b"abtnvfr"[usize::from(byte - 7)]]),
            _ if byte.is_ascii_control() || (escape_non_ascii && !byte.is_ascii()) => {
                escaped.extend(format!("\\{byte:03o}").bytes());
            }
            _ => escaped.push(byte),
        }
    }
    escaped.push(b'"');
    escaped
}

/// One word for a shell, or for git's settings in the environment.
pub(super) fn shell_quoted(text: &[u8]) -> Vec<u8> {
    [&b"'"[..], &text.replace("'", r"'\''"), b"'"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_path_that_needs_it_is_quoted() {
        for (path, escape_non_ascii, quoted) in [
            ("a/b", true, "a/b"),
            ("a b", true, r#""a b""#),
            ("\t\"\\\x01", true, r#""\t\"\\\001""#),
            ("é", true, r#""\303\251""#),
            ("é", false, "é"),
        ] {
            assert_eq!(quote(path.as_bytes(), escape_non_ascii), quoted.as_bytes(), "{path}");
        }
    }
}

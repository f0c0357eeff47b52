//! Git's globs, matched in time proportional to pattern × text.
//!
//! gix-glob differs from git inside brackets and under core.ignoreCase, and backtracks without bound.

use bstr::ByteSlice;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Dialect {
    pub ignore_case: bool,
    /// Whether the `**` of `a**/b` spans directories, as it did before git 2.52.
    pub loose_double_star: bool,
}

#[derive(Clone, Copy)]
struct ByteSet([u64; 4]);

impl ByteSet {
    fn of(admits: impl Fn(u8) -> bool) -> Self {
        let mut words = [0; 4];
        for byte in (0..=u8::MAX).filter(|byte| admits(*byte)) {
            words[usize::from(byte / 64)] |= 1 << (byte % 64);
        }
        Self(words)
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }
}

enum GlobToken {
    Byte(u8),
    /// `?` or a bracket expression. Never matches "/".
    OneOf(Box<ByteSet>),
    /// `*`: any bytes but "/".
    Star,
    /// `**`: any bytes.
    Anything,
    /// `**/`: nothing, or any bytes that end in "/".
    Directories,
}

pub struct Glob {
    tokens: Box<[GlobToken]>,
    /// Whether no token can match "/".
    within_one_name: bool,
    ignore_case: bool,
}

impl Glob {
    /// `None` for a malformed pattern, which in git matches nothing.
    pub fn new(pattern: &[u8], dialect: Dialect) -> Option<Self> {
        let first_special = pattern.find_byteset(br"*?[\");
        let mut tokens = Vec::new();
        let mut rest = pattern;
        while let Some(byte) = next(&mut rest) {
            let at = pattern.len() - rest.len() - 1;
            tokens.push(match byte {
                // Git does not fold an escaped letter, so with core.ignoreCase `\A` matches nothing.
                b'\\' => GlobToken::Byte(next(&mut rest)?),
                b'?' => GlobToken::OneOf(Box::new(ByteSet([!(1 << b'/'), !0, !0, !0]))),
                b'[' => GlobToken::OneOf(Box::new(bracket(&mut rest, dialect.ignore_case)?)),
                b'*' => {
                    let opens_component = at == 0 || pattern[at - 1] == b'/';
                    stars(
                        &mut rest,
                        opens_component || (dialect.loose_double_star && Some(at) == first_special),
                    )
                }
                _ => GlobToken::Byte(if dialect.ignore_case { byte.to_ascii_lowercase() } else { byte }),
            });
        }
        let within_one_name = !tokens.iter().any(|token| {
            matches!(token, GlobToken::Byte(b'/') | GlobToken::Anything | GlobToken::Directories)
        });
        Some(Self { tokens: tokens.into(), within_one_name, ignore_case: dialect.ignore_case })
    }

    /// For the first and the last byte of a matching text, a bit mask of the buckets that the byte can be in.
    pub fn end_buckets(&self) -> [u32; 2] {
        [self.tokens.first(), self.tokens.last()].map(|token| match token {
            Some(GlobToken::Byte(byte)) => 1 << bucket(*byte),
            Some(GlobToken::OneOf(set)) => (0..=u8::MAX)
                .filter(|byte| set.contains(*byte))
                .fold(0, |bits, byte| bits | 1 << bucket(byte)),
            _ => u32::MAX,
        })
    }

    pub fn matches(&self, mut text: &[u8]) -> bool {
        // Single bytes at the two ends are compared first, the last ones before the others: that rejects most texts.
        let mut tokens = &*self.tokens;
        while let [front @ .., last @ (GlobToken::Byte(_) | GlobToken::OneOf(_))] = tokens {
            let Some((_, shorter)) = text.split_last().filter(|(byte, _)| self.admits(last, **byte)) else {
                return false;
            };
            (tokens, text) = (front, shorter);
        }
        while let [first @ (GlobToken::Byte(_) | GlobToken::OneOf(_)), back @ ..] = tokens {
            let Some((_, shorter)) = text.split_first().filter(|(byte, _)| self.admits(first, **byte)) else {
                return false;
            };
            (tokens, text) = (back, shorter);
        }
        match tokens {
            [] => text.is_empty(),
            _ if self.within_one_name => !text.contains(&b'/') && self.can_consume_name(tokens, text),
            _ => self.can_consume(tokens, text),
        }
    }

    fn admits(&self, token: &GlobToken, byte: u8) -> bool {
        let byte = if self.ignore_case { byte.to_ascii_lowercase() } else { byte };
        match token {
            GlobToken::Byte(wanted) => byte == *wanted,
            GlobToken::OneOf(set) => set.contains(byte),
            GlobToken::Star => byte != b'/',
            GlobToken::Anything | GlobToken::Directories => true,
        }
    }

    /// Matches within one name, where `tokens` start and end with `*`. A mismatch needs to retry only the latest star.
    fn can_consume_name(&self, tokens: &[GlobToken], text: &[u8]) -> bool {
        let mut token = 0;
        let mut at = 0;
        let mut after_star = (0, 0);
        loop {
            match (tokens.get(token), text.get(at)) {
                (Some(GlobToken::Star), _) if token + 1 == tokens.len() => return true,
                (Some(GlobToken::Star), _) => (token, after_star) = (token + 1, (token + 1, at)),
                (Some(single), Some(byte)) if self.admits(single, *byte) => (token, at) = (token + 1, at + 1),
                (_, None) | (None, _) => return false,
                _ => {
                    after_star.1 += 1;
                    (token, at) = after_star;
                }
            }
        }
    }

    /// Matches without backtracking: `reached[n]` says whether the tokens so far can match the first `n` bytes.
    fn can_consume(&self, tokens: &[GlobToken], text: &[u8]) -> bool {
        let mut reached: SmallVec<[bool; 256]> = smallvec![false; text.len() + 1];
        reached[0] = true;
        for token in tokens {
            let Some(first) = reached.iter().position(|reached| *reached) else { return false };
            let onward = text.iter().enumerate().skip(first);
            match token {
                GlobToken::Byte(_) | GlobToken::OneOf(_) => {
                    onward
                        .rev()
                        .for_each(|(at, byte)| reached[at + 1] = reached[at] && self.admits(token, *byte));
                    reached[first] = false;
                }
                GlobToken::Star | GlobToken::Anything => {
                    onward.for_each(|(at, byte)| reached[at + 1] |= reached[at] && self.admits(token, *byte));
                }
                GlobToken::Directories => onward.for_each(|(at, byte)| reached[at + 1] |= *byte == b'/'),
            }
        }
        reached[text.len()]
    }
}

pub const BUCKETS: usize = 32;

/// Groups bytes for the prefilter in `rules.rs`. Both cases of a letter fall into one bucket.
pub fn bucket(byte: u8) -> usize {
    usize::from(byte) % BUCKETS
}

fn next(rest: &mut &[u8]) -> Option<u8> {
    rest.split_off_first().copied()
}

/// Parses a run of stars, after its first. Two or more span directories only if they are a whole component.
fn stars(rest: &mut &[u8], opens_component: bool) -> GlobToken {
    let more = rest.iter().take_while(|byte| **byte == b'*').count();
    *rest = &rest[more..];
    match *rest {
        _ if more == 0 || !opens_component => GlobToken::Star,
        [b'/', after @ ..] => {
            *rest = after;
            GlobToken::Directories
        }
        [] | [b'\\', b'/', ..] => GlobToken::Anything,
        _ => GlobToken::Star,
    }
}

/// Parses a bracket expression, after its "[". Under `ignore_case` the set is tested against lower-case text.
fn bracket(rest: &mut &[u8], ignore_case: bool) -> Option<ByteSet> {
    let negated = matches!(rest.first(), Some(b'!' | b'^')) && next(rest).is_some();
    let mut members = [false; 256];
    let mut range_start = None;
    let mut is_first = true;
    loop {
        let byte = next(rest)?;
        let mut add_all = |admits: &dyn Fn(u8) -> bool| {
            for byte in 0..=u8::MAX {
                members[usize::from(byte)] |=
                    admits(byte) || (ignore_case && admits(byte.to_ascii_uppercase()));
            }
        };
        range_start = match (byte, range_start) {
            (b']', _) if !is_first => break,
            (b'-', Some(start)) if !matches!(rest.first(), None | Some(b']')) => {
                let end = next(rest).and_then(|end| if end == b'\\' { next(rest) } else { Some(end) })?;
                add_all(&|byte| (start..=end).contains(&byte));
                None
            }
            (b'[', _) if let Some(name) = class_name(rest) => {
                add_all(&class(name)?);
                *rest = &rest[name.len() + ":".len() + ":]".len()..];
                None
            }
            _ => {
                let member = if byte == b'\\' { next(rest)? } else { byte };
                members[usize::from(member)] = true;
                Some(member)
            }
        };
        is_first = false;
    }
    Some(ByteSet::of(|byte| byte != b'/' && members[usize::from(byte)] != negated))
}

fn class_name(rest: &[u8]) -> Option<&[u8]> {
    let inside = rest.strip_prefix(b":")?;
    inside[..inside.find_byte(b']')?].strip_suffix(b":")
}

fn class(name: &[u8]) -> Option<impl Fn(u8) -> bool + use<>> {
    let admits: fn(&u8) -> bool = match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"blank" => |byte| b" \t".contains(byte),
        b"cntrl" => u8::is_ascii_control,
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| (b' '..=b'~').contains(byte),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |byte| b" \t\n\r".contains(byte),
        b"upper" => u8::is_ascii_uppercase,
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    };
    Some(move |byte| admits(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, text: &str) -> bool {
        Glob::new(pattern.as_bytes(), Dialect::default()).is_some_and(|glob| glob.matches(text.as_bytes()))
    }

    #[test]
    fn each_construct_matches_what_it_should() {
        for (pattern, yes, no) in [
            ("*.o", "a.o", "d/a.o"),
            ("a?c", "abc", "a/c"),
            ("a/**/b", "a/b", "a/xb"),
            ("a/**/b", "a/x/y/b", "a/x/y/b/c"),
            ("a/**", "a/x/y", "a"),
            ("a**b", "axxb", "a/b"),
            ("[a-c]x", "bx", "dx"),
            ("[!a]", "b", "/"),
            ("[]-]", "]", "a"),
            ("[[:digit:]x]", "7", ":"),
            (r"\*", "*", "a"),
            ("{a,b}", "{a,b}", "a"),
        ] {
            assert!(matches(pattern, yes) && !matches(pattern, no), "{pattern}");
        }
    }

    #[test]
    fn a_malformed_pattern_matches_nothing() {
        for pattern in ["[a", r"a\", "[[:nothing:]]", "[]"] {
            assert!(Glob::new(pattern.as_bytes(), Dialect::default()).is_none(), "{pattern}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!matches(&format!("{}b/**", "**/a*/".repeat(60)), &"a/".repeat(200)));
    }
}

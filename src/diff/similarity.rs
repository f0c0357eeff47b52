//! Git's measure of how alike two files are: the share of their bytes that lie in spans which both have. Pure.

use crate::call::Call;
use crate::error::Result;
use crate::patch::{narrow, try_with_capacity};

/// The score of two files with the same content.
pub const FULL_SCORE: u32 = 60_000;
/// A span ends with its line, or after this many bytes.
const SPAN_BYTES: u32 = 64;
/// Git tells spans apart only by a hash below this number. Its collisions raise scores, so the same hash is used here.
const HASHES: u32 = 107_927;

/// What is kept of a file's content. The default is like no other file.
#[derive(Default)]
pub struct Fingerprint {
    pub size: u32,
    /// The hash of each distinct span, sorted, with the bytes that its occurrences cover.
    spans: Vec<(u32, u32)>,
}

impl Fingerprint {
    /// In a text, CRLF counts as LF. `counts_rest` is whether bytes after the last whole span form one too.
    pub fn of(bytes: &[u8], is_text: bool, counts_rest: bool, call: &Call) -> Result<Self> {
        let mut spans = Vec::new();
        let (mut state, mut length) = (0_u64, 0);
        for (at, byte) in bytes.iter().enumerate() {
            if *byte == b'\r' && is_text && bytes.get(at + 1) == Some(&b'\n') {
                continue;
            }
            state = state.rotate_left(7).wrapping_add(u64::from(*byte) << 32);
            length += 1;
            if length == SPAN_BYTES || *byte == b'\n' || (counts_rest && at + 1 == bytes.len()) {
                let [high, low] =
                    [state >> 32, state & 0xffff_ffff].map(|half| u32::try_from(half).unwrap_or(0));
                spans.push((high.wrapping_add(low.wrapping_mul(97)) % HASHES, length));
                (state, length) = (0, 0);
                if spans.len() == 2 * HASHES as usize {
                    call.check()?;
                    add_up(&mut spans);
                }
            }
        }
        add_up(&mut spans);
        let mut kept = try_with_capacity(spans.len())?;
        kept.extend(spans);
        Ok(Self { size: narrow(bytes.len()), spans: kept })
    }
}

fn add_up(spans: &mut Vec<(u32, u32)>) {
    spans.sort_unstable_by_key(|(hash, _)| *hash);
    spans.dedup_by(|later, first| {
        let is_repeat = later.0 == first.0;
        first.1 += if is_repeat { later.1 } else { 0 };
        is_repeat
    });
}

/// The spans of many files, so that scoring another against them all costs only what they have in common.
pub struct SpanIndex {
    sizes: Vec<u32>,
    /// Each hash with a file that has it and the bytes that it covers there, sorted.
    spans: Vec<(u32, u32, u32)>,
}

impl SpanIndex {
    pub fn of(files: Vec<Fingerprint>) -> Result<Self> {
        let sizes = files.iter().map(|file| file.size).collect();
        let mut spans = try_with_capacity(files.iter().map(|file| file.spans.len()).sum())?;
        for (file, position) in files.into_iter().zip(0..) {
            spans.extend(file.spans.into_iter().map(|(hash, bytes)| (hash, position, bytes)));
        }
        spans.sort_unstable();
        Ok(Self { sizes, spans })
    }

    /// The score of `other` against each file. It is 0 where the sizes alone keep it below `least`.
    pub fn scores(&self, other: &Fingerprint, least: u32) -> Vec<u32> {
        let mut shared = vec![0; self.sizes.len()];
        for (hash, bytes) in &other.spans {
            let from_first = &self.spans[self.spans.partition_point(|span| span.0 < *hash)..];
            for (_, file, covered) in from_first.iter().take_while(|span| span.0 == *hash) {
                shared[*file as usize] += covered.min(bytes);
            }
        }
        let score = |(shared, size): (u32, &u32)| {
            let [smaller, larger] = [other.size.min(*size), other.size.max(*size)].map(u64::from);
            if shared == 0 || smaller * u64::from(FULL_SCORE) < larger * u64::from(least) {
                return 0;
            }
            u32::try_from(u64::from(shared) * u64::from(FULL_SCORE) / larger).unwrap_or(FULL_SCORE)
        };
        shared.into_iter().zip(&self.sizes).map(score).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::Scope;

    #[test]
    fn the_score_is_the_share_of_the_larger_file_that_both_have() {
        let call = Scope::host().unwrap().call();
        for (old, new, is_text, counts_rest, percent) in [
            ("a\nb\n", "b\na\n", true, true, 100),
            ("a\na\na\n", "a\na\nb\nc\n", true, true, 50),
            ("a\n", "a\nb\nc\n", true, true, 0),
            ("abc\n", "abc\r\n", true, true, 80),
            ("abc\n", "abc\r\n", false, true, 0),
            ("a\nbc", "x\nbc", true, true, 50),
            ("a\nbc", "x\nbc", true, false, 0),
            ("", "", true, true, 0),
        ] {
            let [old, new] =
                [old, new].map(|it| Fingerprint::of(it.as_bytes(), is_text, counts_rest, &call).unwrap());
            let scores = SpanIndex::of(vec![old]).unwrap().scores(&new, FULL_SCORE / 2);
            assert_eq!(scores, [percent * FULL_SCORE / 100]);
        }
    }
}

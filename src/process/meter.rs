//! Reads the stderr of a git that shows its progress.

use std::time::Duration;

use bstr::ByteSlice;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Notify;

use crate::call::{Call, Transfer};
use crate::error::{Code, Error};

/// Only the end of what a server says is kept, since a transfer has no time limit.
const MAX_KEPT_BYTES: usize = 1 << 20;

/// Reads to the end. It reports the meter's lines to the call, keeps the others, and tells `heard` of each read.
pub(super) async fn read_meter(
    mut pipe: impl AsyncRead + Unpin,
    kept: &mut Vec<u8>,
    heard: &Notify,
    call: &Call,
) {
    let mut chunk = vec![0; 8192];
    let mut line_start = 0;
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        heard.notify_one();
        for piece in chunk[..length].split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            kept.extend_from_slice(piece);
            if piece.ends_with(b"\r") || piece.ends_with(b"\n") {
                if let Some(transfer) = Transfer::parse(&kept[line_start..]) {
                    call.report(transfer);
                    kept.truncate(line_start);
                }
                line_start = kept.len();
            }
        }
        if kept.len() > 2 * MAX_KEPT_BYTES {
            // Cutting inside a line could leave half a URL, whose token would no longer be redacted.
            let cut =
                kept[MAX_KEPT_BYTES..].find_byte(b'\n').map_or(kept.len(), |at| MAX_KEPT_BYTES + at + 1);
            kept.drain(..cut);
            line_start = line_start.saturating_sub(cut);
        }
    }
}

/// Resolves once nothing has been `heard` for `limit`. The caller's own timeout takes the place of that limit.
pub(super) async fn silence(heard: &Notify, limit: Option<Duration>, call: &Call) -> Error {
    let Some(limit) = limit.filter(|_| !call.has_timeout()) else { return std::future::pending().await };
    while tokio::time::timeout(limit, heard.notified()).await.is_ok() {}
    Error::new(
        Code::Timeout,
        format!("Nothing came for {} ms. Pass `timeoutMs` to wait longer.", limit.as_millis()),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::call::{CallOptions, Scope};

    #[test]
    fn a_pipe_that_stays_open_and_silent_times_out_and_only_its_words_are_kept() {
        let scope = Scope::host().unwrap();
        let call = Call::new(
            &scope,
            tokio_util::sync::CancellationToken::new(),
            CallOptions::default(),
            tokio::time::Instant::now(),
        );
        let (open, _writer) = tokio::io::duplex(1);
        let pipe = AsyncReadExt::chain(&b"Receiving objects:  50% (1/2)\rwarning: slow\n"[..], open);
        let (heard, mut kept) = (Notify::new(), Vec::new());
        let error = call.block_on(async {
            tokio::select! {
                biased;
                () = read_meter(pipe, &mut kept, &heard, &call) => unreachable!("the pipe is open"),
                error = silence(&heard, Some(Duration::from_millis(1)), &call) => error,
            }
        });
        assert_eq!((error.code, kept.as_bstr()), (Code::Timeout, "warning: slow\n".into()));
    }
}

//! Asks git's built-in file monitor what has changed, over the socket that git uses. gitkeel never starts the monitor.

use std::io::{self, Read, Write};

use bstr::ByteSlice;

use crate::git::Repo;
use crate::repo_path::{self, RepoPath, RepoPathBuf};
use crate::text::{self, Text};

/// No monitor has given this token, so the answer to it is a new token and "everything".
pub const NO_TOKEN: &[u8] = b"builtin:fake";
const MAX_REPLY_BYTES: u64 = 16 << 20;

pub struct MonitorReply {
    pub token: Text,
    /// The changed paths, where a directory stands for everything under it. `None` if the monitor cannot tell.
    pub paths: Option<Vec<RepoPathBuf>>,
}

impl Repo {
    /// What has changed since the monitor gave `token`. `None` if none is running. Blocks.
    pub fn ask_monitor(&self, token: &[u8]) -> Option<MonitorReply> {
        let reply = exchange(self.connect_to_monitor().ok()?, token).ok()?;
        let (token, paths) = reply.split_once_str("\0")?;
        let paths = text::records(paths).map(|path| RepoPath::new(path).without_slash());
        let paths = paths.map(|path| repo_path::is_normal(path).then(|| path.into())).collect();
        Some(MonitorReply { token: token.into(), paths })
    }

    #[cfg(unix)]
    fn connect_to_monitor(&self) -> io::Result<impl Read + Write> {
        /// If the monitor takes longer than this, a sweep is quicker.
        const PATIENCE: std::time::Duration = std::time::Duration::from_millis(500);
        let socket = std::os::unix::net::UnixStream::connect(self.git_dir.join("fsmonitor--daemon.ipc"))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(socket)
    }

    /// On Windows the monitor is not used: it listens on a named pipe, which cannot be read with a timeout.
    #[cfg(windows)]
    #[expect(clippy::unused_self, reason = "it is the same method on every system")]
    fn connect_to_monitor(&self) -> io::Result<io::Empty> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Both messages are in git's pkt-line format, and end with a flush packet.
fn exchange(mut socket: impl Read + Write, request: &[u8]) -> io::Result<Vec<u8>> {
    socket.write_all(&[format!("{:04x}", request.len() + 4).as_bytes(), request, b"0000"].concat())?;
    let mut socket = socket.take(MAX_REPLY_BYTES);
    let mut reply = Vec::new();
    loop {
        let mut header = [0; 4];
        socket.read_exact(&mut header)?;
        let length = usize::from_str_radix(&header.to_str_lossy(), 16).map_err(io::Error::other)?;
        let Some(length) = length.checked_sub(header.len()) else { return Ok(reply) };
        let start = reply.len();
        reply.resize(start + length, 0);
        socket.read_exact(&mut reply[start..])?;
    }
}

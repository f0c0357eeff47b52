//! The process table, from /proc.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use bstr::ByteSlice;
use procfs::FromRead;
use procfs::process::Stat;

use super::{Identity, Process};
use crate::disk;
use crate::text::Text;

const MAX_COMMAND_BYTES: u64 = 1024;

pub fn pids() -> io::Result<Vec<i32>> {
    let entries = std::fs::read_dir("/proc")?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect())
}

pub fn inspect(pid: i32) -> Option<Process> {
    let stat = Stat::from_file(format!("/proc/{pid}/stat")).ok()?;
    // A thread's id answers in /proc too. A process whose first thread has ended shows as a zombie.
    let is_thread = stat.exit_signal == Some(-1);
    if is_thread || (matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1) {
        return None;
    }
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let users = status.lines().find_map(|line| line.strip_prefix(b"Uid:"))?.fields().take(2);
    let ours = rustix::process::geteuid().as_raw().to_string();
    let uptime = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    // The start is known to a tick, and is taken as late as it can be, so that none looks older than it is.
    let started = Duration::from_millis((stat.starttime + 1) * 1000 / procfs::ticks_per_second());
    Some(Process {
        identity: Identity { pid, started: stat.starttime },
        parent: stat.ppid,
        group: stat.pgrp,
        session: stat.session,
        terminal: (stat.tty_nr != 0).then_some(stat.tty_nr.cast_unsigned()),
        is_ours: users.eq([ours.as_bytes(); 2]),
        age: Duration::try_from(uptime).ok()?.saturating_sub(started),
    })
}

/// Only if `is_wanted`, which is asked first because checking a path can hang on someone else's dead mount.
pub fn working_directory(pid: i32, is_wanted: impl Fn(&std::path::Path) -> bool) -> Option<PathBuf> {
    let link = PathBuf::from(format!("/proc/{pid}/cwd"));
    let shown = link.read_link().ok()?;
    let before_deletion =
        shown.as_os_str().as_bytes().strip_suffix(b" (deleted)").map(|path| Text::from(path).to_path_buf());
    if !is_wanted(&shown) && !before_deletion.as_deref().is_some_and(&is_wanted) {
        return None;
    }
    // A container shows its own paths, and a directory can really be named "… (deleted)".
    let actual = link.metadata().ok()?;
    let is_as_shown =
        shown.metadata().is_ok_and(|named| (named.dev(), named.ino()) == (actual.dev(), actual.ino()));
    let shares_mounts = || {
        std::fs::read_link(format!("/proc/{pid}/ns/mnt")).ok() == std::fs::read_link("/proc/self/ns/mnt").ok()
    };
    let path = if is_as_shown { Some(shown) } else { before_deletion.filter(|_| shares_mounts()) };
    path.filter(|path| is_wanted(path))
}

pub fn command(pid: i32) -> Text {
    let arguments =
        disk::read_start(format!("/proc/{pid}/cmdline").as_ref(), MAX_COMMAND_BYTES).unwrap_or_default();
    arguments.replace("\0", " ").trim_end().into()
}

/// Each descriptor's number, with what it leads to.
pub fn descriptors(pid: i32) -> impl Iterator<Item = (String, PathBuf)> {
    let entries = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().read_link().ok()?)))
}

/// The inodes that one of the process's inotify descriptors watches.
pub fn watched_inodes(pid: i32, descriptor: &str) -> Vec<u64> {
    let info = std::fs::read_to_string(format!("/proc/{pid}/fdinfo/{descriptor}")).unwrap_or_default();
    let watches = info.lines().filter(|line| line.starts_with("inotify "));
    let inodes = watches.filter_map(|line| line.split(' ').find_map(|field| field.strip_prefix("ino:")));
    inodes.filter_map(|hex| u64::from_str_radix(hex, 16).ok()).collect()
}

/// A mapping outlasts its descriptor, and can still be written to.
pub fn has_mapped_under(pid: i32, folder: &std::path::Path) -> bool {
    std::fs::read(format!("/proc/{pid}/maps"))
        .is_ok_and(|maps| maps.contains_str(folder.as_os_str().as_bytes()))
}

/// The devices of the pseudo-terminals whose master side the process has open.
pub fn terminals_held_by(pid: i32) -> Vec<u32> {
    const PTS_MAJOR: u32 = 136;
    let masters = descriptors(pid).filter(|(_, file)| file.ends_with("ptmx"));
    let device = |(master, _): (String, PathBuf)| {
        let info = std::fs::read(format!("/proc/{pid}/fdinfo/{master}")).ok()?;
        let number = info
            .lines()
            .find_map(|line| line.strip_prefix(b"tty-index:"))?
            .trim()
            .to_str()
            .ok()?
            .parse()
            .ok()?;
        rustix::fs::makedev(PTS_MAJOR, number).try_into().ok()
    };
    masters.filter_map(device).collect()
}

/// A variable of the environment that the process started with.
pub fn variable(pid: i32, name: &str) -> Option<Text> {
    let environment = std::fs::read(format!("/proc/{pid}/environ")).ok()?;
    let value =
        environment.split_str("\0").find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    value.map(Text::from)
}

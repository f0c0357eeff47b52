//! The process table, from libproc.

use std::ffi::{c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::{Identity, Process};
use crate::text::Text;

/// `PROC_FLAG_CONTROLT` of `sys/proc_info.h`, which the libc crate lacks.
const HAS_TERMINAL: u32 = 0x80;
/// More than the system has pids.
const MAX_PIDS: usize = 100_000;

pub fn pids() -> io::Result<Vec<i32>> {
    let mut pids = vec![0; MAX_PIDS];
    let size = c_int::try_from(size_of_val(pids.as_slice())).map_err(io::Error::other)?;
    // SAFETY: the buffer has `size` bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
    pids.truncate(usize::try_from(count).map_err(|_| io::Error::last_os_error())?);
    Ok(pids)
}

pub fn inspect(pid: i32) -> Option<Process> {
    let info = bsd_info(pid).filter(|info| info.pbi_status != libc::SZOMB)?;
    let started = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
    Some(Process {
        identity: Identity { pid, started },
        parent: info.pbi_ppid.cast_signed(),
        has_terminal: info.pbi_flags & HAS_TERMINAL != 0,
        is_ours: [info.pbi_ruid, info.pbi_uid] == [rustix::process::geteuid().as_raw(); 2],
        age: (UNIX_EPOCH + Duration::from_micros(started)).elapsed().unwrap_or_default(),
    })
}

pub fn working_directory(pid: i32, is_wanted: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    // SAFETY: that flavour fills in this type.
    let info: libc::proc_vnodepathinfo = unsafe { read(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(until_nul(info.pvi_cdir.vip_path.as_flattened()).to_path_buf()).filter(|path| is_wanted(path))
}

pub fn command(pid: i32) -> Text {
    bsd_info(pid).map(|info| until_nul(&info.pbi_comm)).unwrap_or_default()
}

fn bsd_info(pid: i32) -> Option<libc::proc_bsdinfo> {
    // SAFETY: that flavour fills in this type.
    unsafe { read(pid, libc::PROC_PIDTBSDINFO) }
}

/// # Safety
/// `T` must be the type that `flavour` fills in.
unsafe fn read<T>(pid: i32, flavour: c_int) -> Option<T> {
    let mut info = MaybeUninit::<T>::uninit();
    let size = c_int::try_from(size_of::<T>()).ok()?;
    // SAFETY: the buffer has `size` bytes, and is taken as initialized only if all were written.
    unsafe {
        (libc::proc_pidinfo(pid, flavour, 0, info.as_mut_ptr().cast(), size) == size)
            .then(|| info.assume_init())
    }
}

fn until_nul(text: &[c_char]) -> Text {
    text.iter().flat_map(|byte| byte.to_ne_bytes()).take_while(|byte| *byte != 0).collect::<Vec<_>>().into()
}

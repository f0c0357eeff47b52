//! The process table, from libproc.

use std::ffi::{c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::{Identity, Process};
use crate::process::command_line;
use crate::text::Text;

/// `PROC_FLAG_CTTY` and `PROC_FLAG_CONTROLT` of `sys/proc_info.h`, which the libc crate lacks. The second stays set once
/// the terminal has closed.
const HAS_TERMINAL: u32 = 0x40 | 0x80;
/// More than the system has pids.
const MAX_PIDS: usize = 100_000;
/// `ARG_MAX` since macOS 11. An older system refuses a buffer this large.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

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
        terminal: (info.pbi_flags & HAS_TERMINAL == HAS_TERMINAL).then_some(info.e_tdev),
        is_ours: [info.pbi_ruid, info.pbi_uid] == [rustix::process::geteuid().as_raw(); 2],
        age: (UNIX_EPOCH + Duration::from_micros(started)).elapsed().unwrap_or_default(),
    })
}

pub fn working_directory(pid: i32, is_wanted: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    // SAFETY: that flavour fills in this type.
    let info: libc::proc_vnodepathinfo = unsafe { read(pid, libc::PROC_PIDVNODEPATHINFO) }?;
    Some(until_nul(info.pvi_cdir.vip_path.as_flattened()).to_path_buf()).filter(|path| is_wanted(path))
}

/// The arguments, or where those are hidden the first 16 bytes of the program's name.
pub fn command(pid: i32) -> Text {
    let name = || bsd_info(pid).map(|info| until_nul(&info.pbi_comm));
    argument_area(pid)
        .and_then(|area| command_line::from_argument_area(&area))
        .or_else(name)
        .unwrap_or_default()
}

fn argument_area(pid: i32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
    // A shorter buffer would get the area's end, not its start.
    let mut area = vec![0_u8; MAX_ARGUMENT_BYTES];
    let mut size = area.len();
    // SAFETY: the name has three numbers, and the buffer has `size` bytes.
    let status = unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, area.as_mut_ptr().cast(), &raw mut size, std::ptr::null_mut(), 0)
    };
    area.truncate(size);
    (status == 0).then_some(area)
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

//! `posix_spawn` into a new session.
//!
//! A new session has no controlling terminal, so nothing in it can prompt, and it is a process group of
//! its own. The standard library reaches `setsid` only by forking, which costs in step with the host's memory.

use std::ffi::{CString, c_char, c_int, c_short};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::process::Pid;

use super::Command;

#[cfg(target_os = "linux")]
const PLATFORM_FLAGS: c_int = libc::POSIX_SPAWN_SETSID as c_int;
/// The libc crate lacks `POSIX_SPAWN_SETSID` here. macOS cannot make a pipe close-on-exec atomically.
#[cfg(target_os = "macos")]
const PLATFORM_FLAGS: c_int = 0x0400 | libc::POSIX_SPAWN_CLOEXEC_DEFAULT;

#[expect(clippy::cast_possible_truncation, reason = "the flags are defined to fit a short")]
const FLAGS: c_short =
    (PLATFORM_FLAGS | libc::POSIX_SPAWN_SETSIGDEF | libc::POSIX_SPAWN_SETSIGMASK) as c_short;

type AddChdir = unsafe extern "C" fn(*mut libc::posix_spawn_file_actions_t, *const c_char) -> c_int;

/// glibc has had the function since 2.29, and Node runs on 2.28. Linking to it would keep the addon from loading there.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn spawn(path: &Path, command: &Command, stdio: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
    // SAFETY: the name ends in NUL, and the symbol is null or a function of this type.
    static ADD_CHDIR: std::sync::LazyLock<Option<AddChdir>> = std::sync::LazyLock::new(|| unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, c"posix_spawn_file_actions_addchdir_np".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<AddChdir>>(symbol)
    });
    match *ADD_CHDIR {
        Some(add_chdir) => spawn_with(add_chdir, path, command, stdio),
        None => super::fork::spawn(path, command, stdio),
    }
}

/// musl has had the function since 1.1.24, and macOS since 10.15.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn spawn(path: &Path, command: &Command, stdio: [BorrowedFd<'_>; 3]) -> io::Result<Pid> {
    unsafe extern "C" {
        fn posix_spawn_file_actions_addchdir_np(
            actions: *mut libc::posix_spawn_file_actions_t,
            path: *const c_char,
        ) -> c_int;
    }
    // macOS refuses a descriptor from its old `OPEN_MAX` up, however many the process may have.
    if cfg!(target_os = "macos") && stdio.iter().any(|descriptor| descriptor.as_raw_fd() >= 10_240) {
        return super::fork::spawn(path, command, stdio);
    }
    spawn_with(posix_spawn_file_actions_addchdir_np, path, command, stdio)
}

fn spawn_with(
    add_chdir: AddChdir,
    path: &Path,
    command: &Command,
    stdio: [BorrowedFd<'_>; 3],
) -> io::Result<Pid> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let cwd = CString::new(command.cwd.as_os_str().as_bytes())?;
    let args = CStrings::new([&command.program].into_iter().chain(&command.args).map(|arg| arg.to_vec()))?;
    let env = CStrings::new(command.env.iter().map(|(name, value)| [name, &b"="[..], value].concat()))?;

    let mut pid = 0;
    // SAFETY: each C object is initialized before use and destroyed once, and every pointer passed
    // leads to a local that lives until the end of this function.
    unsafe {
        let mut actions =
            CObject::new(libc::posix_spawn_file_actions_init, libc::posix_spawn_file_actions_destroy)?;
        for (target, source) in (0..).zip(stdio) {
            check(libc::posix_spawn_file_actions_adddup2(actions.as_ptr(), source.as_raw_fd(), target))?;
        }
        check(add_chdir(actions.as_ptr(), cwd.as_ptr()))?;

        let mut attributes = CObject::new(libc::posix_spawnattr_init, libc::posix_spawnattr_destroy)?;
        // Node ignores SIGPIPE, and a child would inherit that.
        let mut signals = MaybeUninit::uninit();
        libc::sigfillset(signals.as_mut_ptr());
        check(libc::posix_spawnattr_setsigdefault(attributes.as_ptr(), signals.as_ptr()))?;
        libc::sigemptyset(signals.as_mut_ptr());
        check(libc::posix_spawnattr_setsigmask(attributes.as_ptr(), signals.as_ptr()))?;
        check(libc::posix_spawnattr_setflags(attributes.as_ptr(), FLAGS))?;

        let args = args.pointers.as_ptr();
        let env = env.pointers.as_ptr();
        check(libc::posix_spawn(
            &raw mut pid,
            path.as_ptr(),
            actions.as_ptr(),
            attributes.as_ptr(),
            args,
            env,
        ))?;
    }
    Pid::from_raw(pid).ok_or_else(|| io::Error::other("posix_spawn gave no process id"))
}

fn check(errno: c_int) -> io::Result<()> {
    if errno == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(errno)) }
}

/// A null-terminated array of C strings.
struct CStrings {
    pointers: Vec<*mut c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    fn new(items: impl Iterator<Item = Vec<u8>>) -> io::Result<Self> {
        let strings = items.map(CString::new).collect::<Result<Vec<_>, _>>()?;
        let pointers =
            strings.iter().map(|string| string.as_ptr().cast_mut()).chain([std::ptr::null_mut()]).collect();
        Ok(Self { pointers, _strings: strings })
    }
}

type Lifecycle<T> = unsafe extern "C" fn(*mut T) -> c_int;

/// A C object that stays at one address from its `init` to its `destroy`.
struct CObject<T> {
    value: Box<MaybeUninit<T>>,
    destroy: Lifecycle<T>,
}

impl<T> CObject<T> {
    /// # Safety
    /// `init` must initialize a `T` when it returns 0, and `destroy` must be its counterpart.
    unsafe fn new(init: Lifecycle<T>, destroy: Lifecycle<T>) -> io::Result<Self> {
        let mut value = Box::new_uninit();
        // SAFETY: the pointer leads to memory that fits a `T`.
        check(unsafe { init(value.as_mut_ptr()) })?;
        Ok(Self { value, destroy })
    }

    fn as_ptr(&mut self) -> *mut T {
        self.value.as_mut_ptr()
    }
}

impl<T> Drop for CObject<T> {
    fn drop(&mut self) {
        // SAFETY: `new` initialized the value, and this is its only destruction.
        unsafe { (self.destroy)(self.as_ptr()) };
    }
}

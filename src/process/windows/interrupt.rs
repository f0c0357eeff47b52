//! Asks a child to end. Windows has no signal for that, so the request is a new thread in the child.
//!
//! A console delivers Ctrl-C in the same way, and Git Bash ends programs so. The documented call reaches only the
//! caller's own console, and the host's must be left alone.

use std::ffi::c_void;
use std::io;
use std::ptr::{null, null_mut};

use bstr::ByteSlice;
use windows_sys::Win32::System::LibraryLoader::{
    GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExW,
};
use windows_sys::Win32::System::ProcessStatus::K32GetModuleBaseNameW;
use windows_sys::Win32::System::Threading::CreateRemoteThread;
use windows_sys::core::{PCSTR, PCWSTR, s, w};

use super::handle::ProcessHandle;
use super::owned;

const CTRL_C: usize = 0;
const CTRL_BREAK: usize = 1;
/// The code that a shell shows for a program which TERM has ended.
const TERMINATED: usize = 143;

impl ProcessHandle {
    /// Git removes its lock files in `exit`. Ctrl-C does the same, but a parent can make git ignore it.
    pub fn interrupt(&self) -> io::Result<()> {
        if self
            .runtime_of_git()
            .is_some_and(|runtime| self.start_thread(runtime, s!("exit"), TERMINATED).is_ok())
        {
            return Ok(());
        }
        self.send_console_event(CTRL_C)
    }

    /// For a process that `interrupt` has not ended. A parent cannot make its child ignore Ctrl-Break.
    pub fn insist(&self) -> io::Result<()> {
        self.send_console_event(CTRL_BREAK)
    }

    fn send_console_event(&self, event: usize) -> io::Result<()> {
        self.start_thread(w!("kernelbase.dll"), s!("CtrlRoutine"), event)
    }

    /// The C runtime that the process is built on, if it is git. Another's `exit` would run none of git's handlers.
    fn runtime_of_git(&self) -> Option<PCWSTR> {
        let image =
            self.program().ok().filter(|_| self.is_named("git")).and_then(|git| std::fs::read(git).ok())?;
        let runtimes = [("api-ms-win-crt-runtime", w!("ucrtbase.dll")), ("msvcrt.dll", w!("msvcrt.dll"))];
        runtimes.into_iter().find(|(import, _)| image.contains_str(import)).map(|(_, library)| library)
    }

    /// `function`, of the system's `library`, takes one number.
    fn start_thread(&self, library: PCWSTR, function: PCSTR, argument: usize) -> io::Result<()> {
        type ThreadStart = unsafe extern "system" fn(*mut c_void) -> u32;
        let mut name = [0; 32];
        // SAFETY: the names end in NUL, and the buffer has the length given. A system library has one address in all
        // processes that have loaded it, which is checked. The function is never called in this process.
        unsafe {
            let module = LoadLibraryExW(library, null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
            if module.is_null() || K32GetModuleBaseNameW(self.raw(), module, name.as_mut_ptr(), 32) == 0 {
                return Err(io::Error::last_os_error());
            }
            let address = GetProcAddress(module, function).ok_or(io::ErrorKind::Unsupported)?;
            let start = std::mem::transmute::<unsafe extern "system" fn() -> isize, ThreadStart>(address);
            let argument = std::ptr::without_provenance(argument);
            owned(CreateRemoteThread(self.raw(), null(), 0, Some(start), argument, 0, null_mut())).map(drop)
        }
    }
}

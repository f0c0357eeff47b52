//! One process, held open so that its id cannot pass to another.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};
use std::time::Duration;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessCommandLineInformation};
use windows_sys::Win32::Foundation::{FILETIME, UNICODE_STRING, WAIT_TIMEOUT};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::Threading::{
    CreateRemoteThread, GetProcessTimes, OpenProcess, PROCESS_ALL_ACCESS, PROCESS_QUERY_LIMITED_INFORMATION,
    TerminateProcess, WaitForSingleObject,
};
use windows_sys::core::{s, w};

use super::{bytes_of, check, owned};
use crate::text::Text;

const FROM_1601_TO_1970: Duration = Duration::from_hours(3_234_576);
/// A command line has at most 32,767 characters.
const COMMAND_LINE_BYTES: usize = size_of::<UNICODE_STRING>() + (64 << 10);

/// What a console sends for the keys of these names.
#[derive(Clone, Copy)]
pub enum ConsoleEvent {
    CtrlC = 0,
    CtrlBreak = 1,
}

pub struct ProcessHandle(OwnedHandle);

impl ProcessHandle {
    pub fn to_inspect(pid: u32) -> io::Result<Self> {
        Self::open(pid, PROCESS_QUERY_LIMITED_INFORMATION)
    }

    pub fn to_end(pid: u32) -> io::Result<Self> {
        Self::open(pid, PROCESS_ALL_ACCESS)
    }

    fn open(pid: u32, access: u32) -> io::Result<Self> {
        // SAFETY: the call takes only numbers, and returns a handle to close.
        unsafe { owned(OpenProcess(access, 0, pid)) }.map(Self)
    }

    pub fn raw(&self) -> RawHandle {
        self.0.as_raw_handle()
    }

    pub fn is_alive(&self) -> bool {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(self.raw(), 0) == WAIT_TIMEOUT }
    }

    pub fn age(&self) -> io::Result<Duration> {
        let [mut created, mut exited, mut kernel, mut user] = [FILETIME::default(); 4];
        // SAFETY: the handle is open, and each pointer leads to a local.
        check(unsafe {
            GetProcessTimes(self.raw(), &raw mut created, &raw mut exited, &raw mut kernel, &raw mut user)
        })?;
        let ticks = u64::from(created.dwHighDateTime) << 32 | u64::from(created.dwLowDateTime);
        let since_1970 = Duration::from_micros(ticks / 10).saturating_sub(FROM_1601_TO_1970);
        Ok((std::time::UNIX_EPOCH + since_1970).elapsed().unwrap_or_default())
    }

    /// The command line as it would read on Unix: in lower case, with slashes, and without quotes or ".exe".
    pub fn command(&self) -> Option<Text> {
        let mut buffer = vec![0_u64; COMMAND_LINE_BYTES / size_of::<u64>()];
        let size = bytes_of(buffer.as_slice());
        // SAFETY: the buffer has `size` bytes. On success it starts with a string whose characters follow in it.
        let line = unsafe {
            let start = buffer.as_mut_ptr();
            let status = NtQueryInformationProcess(
                self.raw(),
                ProcessCommandLineInformation,
                start.cast(),
                size,
                &mut 0,
            );
            let string = Some(start.cast::<UNICODE_STRING>().read())
                .filter(|string| status >= 0 && !string.Buffer.is_null())?;
            String::from_utf16_lossy(std::slice::from_raw_parts(
                string.Buffer,
                usize::from(string.Length) / 2,
            ))
        };
        Some(line.to_lowercase().replace('"', "").replace('\\', "/").replace(".exe", "").into_bytes().into())
    }

    /// Runs the process's handlers for the event, on a new thread of its own, as its console would.
    ///
    /// The documented call reaches only the caller's own console, and the host's must be left alone.
    pub fn send(&self, event: ConsoleEvent) -> io::Result<()> {
        type ThreadStart = unsafe extern "system" fn(*mut c_void) -> u32;
        // SAFETY: the names end in NUL. A system library has one address in all processes, and that function is
        // made to start a thread, with the event as its argument. Nothing is called in this process.
        unsafe {
            let routine = GetProcAddress(GetModuleHandleW(w!("kernelbase.dll")), s!("CtrlRoutine"));
            let routine = routine.ok_or(io::ErrorKind::Unsupported)?;
            let start = std::mem::transmute::<unsafe extern "system" fn() -> isize, ThreadStart>(routine);
            let argument = std::ptr::without_provenance(event as usize);
            owned(CreateRemoteThread(
                self.raw(),
                std::ptr::null(),
                0,
                Some(start),
                argument,
                0,
                std::ptr::null_mut(),
            ))
        }
        .map(drop)
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open. The call fails only if the process is already ending.
        unsafe { TerminateProcess(self.raw(), 1) };
    }
}

//! One process, held open so that its id cannot pass to another.

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};
use std::path::PathBuf;
use std::time::Duration;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FILETIME, WAIT_TIMEOUT};
use windows_sys::Win32::System::Diagnostics::Debug::ReadProcessMemory;
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_ALL_ACCESS, PROCESS_BASIC_INFORMATION,
    PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ, QueryFullProcessImageNameW, TerminateProcess,
    WaitForSingleObject,
};

use super::{bytes_of, check, owned};
use crate::text::Text;

const FROM_1601_TO_1970: Duration = Duration::from_hours(3_234_576);
const MAX_PATH_UNITS: u32 = 32_768;

pub struct ProcessHandle(OwnedHandle);

impl ProcessHandle {
    pub fn to_inspect(pid: u32) -> io::Result<Self> {
        Self::open(pid, PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ)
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
        let mut basic = PROCESS_BASIC_INFORMATION::default();
        let size = bytes_of(&basic);
        // SAFETY: the handle is open, and the struct is the one for this class.
        let status = unsafe {
            NtQueryInformationProcess(
                self.raw(),
                ProcessBasicInformation,
                (&raw mut basic).cast(),
                size,
                &mut 0,
            )
        };
        let block = self.read(basic.PebBaseAddress, 1).filter(|_| status >= 0)?.pop()?;
        let line = self.read(block.ProcessParameters, 1)?.pop()?.CommandLine;
        let line = String::from_utf16_lossy(&self.read(line.Buffer, usize::from(line.Length) / 2)?);
        Some(line.to_lowercase().replace('"', "").replace('\\', "/").replace(".exe", "").into_bytes().into())
    }

    /// Copies `count` values from the process's memory. `T` holds only numbers and pointers.
    fn read<T: Clone + Default>(&self, address: *mut T, count: usize) -> Option<Vec<T>> {
        let mut values = vec![T::default(); count];
        let size = size_of_val(values.as_slice());
        // SAFETY: the buffer has `size` bytes, and the system checks the other process's address.
        let copied = unsafe {
            ReadProcessMemory(self.raw(), address.cast(), values.as_mut_ptr().cast(), size, &mut 0)
        };
        (copied != 0).then_some(values)
    }

    /// Whether its program's file has this name, but for the extension.
    pub fn is_named(&self, name: &str) -> bool {
        self.program()
            .is_ok_and(|program| program.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name)))
    }

    pub fn program(&self) -> io::Result<PathBuf> {
        let mut name = vec![0; MAX_PATH_UNITS as usize];
        let mut length = MAX_PATH_UNITS;
        // SAFETY: the handle is open, and the buffer has `length` units.
        check(unsafe { QueryFullProcessImageNameW(self.raw(), 0, name.as_mut_ptr(), &raw mut length) })?;
        Ok(OsString::from_wide(&name[..length as usize]).into())
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open. The call fails only if the process is already ending.
        unsafe { TerminateProcess(self.raw(), 1) };
    }
}

//! Processes on Windows, which has job objects in place of process groups and Ctrl-C in place of TERM.

pub mod child;
mod handle;
mod interrupt;
mod job_object;
mod lock_holders;

use std::io;
use std::os::windows::io::{FromRawHandle, OwnedHandle};

pub use lock_holders::{may_be_committing, may_be_held};
use windows_sys::Win32::Foundation::{HANDLE, INVALID_HANDLE_VALUE};

/// For a call that returns 0 when it fails.
fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// # Safety
/// `handle` must be what a call has just returned, for the caller to close.
unsafe fn owned(handle: HANDLE) -> io::Result<OwnedHandle> {
    if handle.is_null() || handle == INVALID_HANDLE_VALUE {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the handle is open, and nothing else closes it.
    Ok(unsafe { OwnedHandle::from_raw_handle(handle) })
}

/// The size of a struct, as Windows takes it.
fn bytes_of<T: ?Sized>(value: &T) -> u32 {
    u32::try_from(size_of_val(value)).expect("no struct or buffer here has 4 GiB")
}

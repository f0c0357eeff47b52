//! A job object: a child and all that it starts. Windows ends them when the last handle closes, even after a crash.

use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};

use windows_sys::Win32::Foundation::ERROR_MORE_DATA;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, IsProcessInJob, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};

use super::handle::ProcessHandle;
use super::{bytes_of, check, owned};

/// Of a larger job only this many are listed at a time.
const MAX_LISTED: usize = 1024;

/// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its list.
#[repr(C)]
struct ProcessIdList {
    assigned: u32,
    listed: u32,
    ids: [usize; MAX_LISTED],
}

pub struct JobObject(OwnedHandle);

impl JobObject {
    pub fn new() -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the call returns a handle to close.
        let job = unsafe { owned(CreateJobObjectW(std::ptr::null(), std::ptr::null())) }.map(Self)?;
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)?;
        Ok(job)
    }

    /// Lets the job's processes outlive this handle.
    pub fn release(&self) -> io::Result<()> {
        self.set_limits(0)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let class = JobObjectExtendedLimitInformation;
        // SAFETY: the handle is open, and the struct is the one for this class.
        check(unsafe {
            SetInformationJobObject(self.raw(), class, (&raw const limits).cast(), bytes_of(&limits))
        })
    }

    /// # Safety
    /// `process` must be an open handle of a process.
    pub unsafe fn add(&self, process: RawHandle) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.raw(), process) })
    }

    /// The living ones, each with its id. One that cannot be opened is left out, and ends with the job.
    pub fn processes(&self) -> io::Result<Vec<(u32, ProcessHandle)>> {
        let mut list = ProcessIdList { assigned: 0, listed: 0, ids: [0; MAX_LISTED] };
        let size = bytes_of(&list);
        // SAFETY: the handle is open, and the struct has the layout for this class.
        let listed = check(unsafe {
            QueryInformationJobObject(
                self.raw(),
                JobObjectBasicProcessIdList,
                (&raw mut list).cast(),
                size,
                &mut 0,
            )
        });
        listed.or_else(|error| {
            if error.raw_os_error() == Some(ERROR_MORE_DATA.cast_signed()) { Ok(()) } else { Err(error) }
        })?;
        let open = |id: &usize| {
            let pid = u32::try_from(*id).ok()?;
            // The id may have passed to another process since it was listed.
            let process = ProcessHandle::to_end(pid).ok().filter(|process| self.contains(process))?;
            process.is_alive().then_some((pid, process))
        };
        Ok(list.ids.iter().take(list.listed as usize).filter_map(open).collect())
    }

    fn contains(&self, process: &ProcessHandle) -> bool {
        let mut is_in_job = 0;
        // SAFETY: both handles are open, and the pointer leads to a local.
        unsafe { IsProcessInJob(process.raw(), self.raw(), &raw mut is_in_job) != 0 && is_in_job != 0 }
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open. A failure shows as processes that live on.
        unsafe { TerminateJobObject(self.raw(), 1) };
    }

    fn raw(&self) -> RawHandle {
        self.0.as_raw_handle()
    }
}

//! Keeps work on a user's files stoppable, and turns a lack of memory into an error, where Rust would abort the host.

use crate::call::Call;
use crate::error::Result;

/// About a millisecond of work.
const STEPS_PER_CHECK: usize = 1 << 18;
/// A smaller allocation fails only when any other would too.
const SMALL_BYTES: usize = 1 << 20;

/// Checks a call now and then, in a loop whose steps cost less than a check.
pub struct Pace<'a> {
    call: &'a Call,
    steps: usize,
}

impl<'a> Pace<'a> {
    pub fn new(call: &'a Call) -> Self {
        Self { call, steps: 0 }
    }

    #[inline]
    pub fn step(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps < STEPS_PER_CHECK {
            return Ok(());
        }
        self.steps = 0;
        self.call.check()
    }
}

pub fn try_with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(capacity)?;
    Ok(items)
}

pub fn try_filled<T: Clone>(value: T, length: usize) -> Result<Vec<T>> {
    let mut items = try_with_capacity(length)?;
    items.resize(length, value);
    Ok(items)
}

/// Fails unless this much memory can be had now. It goes before code that cannot report a lack of memory itself.
pub fn check_memory(bytes: usize) -> Result<()> {
    if bytes > SMALL_BYTES {
        std::hint::black_box(try_with_capacity::<u8>(bytes)?);
    }
    Ok(())
}

/// False if content of `size` bytes is over `limit`. Fails without memory for the copies that reading it makes.
pub fn has_room_for(size: u64, limit: u64) -> Result<bool> {
    if size <= limit {
        check_memory(usize::try_from(size).unwrap_or(usize::MAX).saturating_mul(3))?;
    }
    Ok(size <= limit)
}

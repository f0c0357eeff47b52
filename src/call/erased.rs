//! A value without its type. The runtime's code for a task is compiled once for each type of work and result, which
//! would add megabytes to the addon, so work crosses to it boxed.

use std::any::Any;

use crate::error::Result;

/// What is given the outcome of some work.
pub type Done = Box<dyn FnOnce(Result<Erased>) + Send>;

pub struct Erased(Box<dyn Any + Send>);

impl Erased {
    pub fn new(value: impl Any + Send) -> Self {
        Self(Box::new(value))
    }

    pub fn into_inner<T: Any>(self) -> T {
        *self.0.downcast().expect("a value comes back as the type that it went in as")
    }
}

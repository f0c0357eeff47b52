//! The options of one status, checked and with their defaults.

use crate::error::Result;
use crate::git::StatusQuery;
use crate::status::{Selection, Status, StatusOptions};
use crate::trace::Trace;
use crate::wire::Amount;

#[derive(Clone, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "they are the caller's options")]
pub struct StatusRequest {
    pub query: StatusQuery,
    pub selection: Selection,
    pub details: bool,
    pub line_counts: bool,
    pub fresh: bool,
    /// Whether events that may lag can stand in for a sweep.
    pub follows_hints: bool,
    pub limit: usize,
    /// Whether any one entry will do.
    pub stops_at_first: bool,
}

impl StatusRequest {
    pub fn new(options: &StatusOptions, selection: Selection) -> Result<Self> {
        Ok(Self {
            query: options.query(&selection)?,
            selection,
            details: options.details == Some(true),
            line_counts: options.line_counts == Some(true),
            fresh: options.fresh == Some(true),
            follows_hints: options.follows_hints,
            limit: options.limit.map_or(usize::MAX, Amount::count),
            stops_at_first: false,
        })
    }

    pub fn without_branch(self) -> Self {
        Self { query: StatusQuery { branch: false, ..self.query }, ..self }
    }
}

/// The answer that concurrent callers with equal requests share.
pub type TracedStatus = (Status, Trace);

//! Starts a status on a thread of its own, unless it can share one that a concurrent caller is about to start.

use std::sync::Arc;

use super::handle::Engine;
use super::request::{StatusRequest, TracedStatus};
use super::sharing::{Ticket, TicketOutcome};
use crate::call::Call;
use crate::error::Result;
use crate::status::{HasChangesOptions, Selection, Status, StatusOptions, has_entries};
use crate::trace::{Source, Trace};

impl Engine {
    /// Computes a status, passes it through `to_result` on a worker thread, and calls `done` with the result.
    pub fn start_status<T: Send + 'static>(
        self: &Arc<Self>,
        options: StatusOptions,
        call: Call,
        to_result: fn(Status) -> T,
        done: impl FnOnce(Result<T>) + Send + 'static,
    ) {
        self.start(options, |request| request, Caller { call, to_result, done: Box::new(done) });
    }

    pub fn start_has_changes(
        self: &Arc<Self>,
        options: HasChangesOptions,
        call: Call,
        done: impl FnOnce(Result<bool>) + Send + 'static,
    ) {
        let any_entry = |request: StatusRequest| StatusRequest {
            stops_at_first: true,
            limit: 1,
            ..request.without_branch()
        };
        let done = Box::new(|outcome: Result<_>| done(outcome.flatten()));
        self.start(
            options.into(),
            any_entry,
            Caller { call, to_result: |status| has_entries(&status), done },
        );
    }

    fn start<T: Send + 'static>(
        self: &Arc<Self>,
        mut options: StatusOptions,
        adjust_request: fn(StatusRequest) -> StatusRequest,
        caller: Caller<T>,
    ) {
        let paths = options.paths.take();
        let engine = self.clone();
        let ask = move |selection: Result<Selection>, caller: Caller<T>| match selection
            .and_then(|selection| StatusRequest::new(&options, selection))
            .map(adjust_request)
        {
            Ok(request) if let Some(status) = engine.standing.get(&request) => {
                caller.call.trace(|trace| trace.reach(Source::Memory));
                (caller.done)(Ok((caller.to_result)(status)));
            }
            Ok(request) => engine.wait_for_turn(engine.reads.ask(request.clone()), request, caller),
            Err(error) => (caller.done)(Err(error)),
        };
        if paths.is_none() {
            return ask(Ok(Selection::everything()), caller);
        }
        let repo = self.repo.clone();
        let call = caller.call.clone();
        let select = async move { Selection::of(&repo, paths, &call).await };
        caller.call.scope().clone().spawn(select, move |selection| ask(selection, caller));
    }

    /// Proceeds at once if nobody is computing this request. Otherwise waits for them without holding a thread.
    fn wait_for_turn<T: Send + 'static>(
        self: &Arc<Self>,
        ticket: Ticket<TracedStatus>,
        request: StatusRequest,
        caller: Caller<T>,
    ) {
        let engine = self.clone();
        if let Some(next) = ticket.try_next() {
            drop(ticket);
            return engine.proceed(next, request, caller);
        }
        let call = caller.call.clone();
        caller.call.scope().clone().spawn(async move { call.wait(ticket.next()).await }, |next| match next {
            Ok(next) => engine.proceed(next, request, caller),
            Err(error) => (caller.done)(Err(error)),
        });
    }

    fn proceed<T: Send + 'static>(
        self: Arc<Self>,
        next: TicketOutcome<TracedStatus>,
        request: StatusRequest,
        caller: Caller<T>,
    ) {
        let Caller { call, to_result, done } = caller;
        let work = move |call: &Call| {
            let answer = match next {
                TicketOutcome::Answer(answer) => answer,
                TicketOutcome::Work(permit) => {
                    let status = self.answer(&request, call)?;
                    let mut trace = Trace::default();
                    call.trace(|own| trace = std::mem::take(own));
                    permit.share((status, trace))
                }
            };
            call.trace(|trace| trace.merge(&answer.1));
            Ok(to_result(Arc::unwrap_or_clone(answer).0))
        };
        call.start_reading(work, done);
    }
}

struct Caller<T> {
    call: Call,
    to_result: fn(Status) -> T,
    done: Box<dyn FnOnce(Result<T>) + Send>,
}

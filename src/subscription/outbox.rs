//! Events waiting for JavaScript to take them. A slow listener makes them merge, not pile up.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use crate::call::lock;
use crate::error::Error;
use crate::git::{BranchName, Head};
use crate::wire::Reply;

/// Past this many waiting events, a new head takes the place of the last.
const MAX_WAITING: usize = 1024;

pub enum Event {
    Head(Head),
    Index,
    Refs,
    /// Whether the watched folder is a repository now.
    Repository(bool),
    /// The status as JSON. It is encoded in advance, to keep that work off the JavaScript thread.
    Status(Arc<Vec<u8>>),
    Files(Vec<u8>),
    Rescan(String),
    Degraded(String),
    Error(Error),
    /// The last event: the watcher has stopped by itself.
    Ended,
}

/// An event's name in JavaScript, and its argument.
pub type Delivery = (&'static str, Vec<u8>);

pub struct Outbox {
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    events: VecDeque<Event>,
    /// Tells JavaScript that events are waiting. It is dropped at the end, because it keeps the watcher from being
    /// collected.
    wake_listener: Option<Box<dyn Fn() + Send>>,
    /// The head as JavaScript knows it.
    head: Head,
}

#[derive(Serialize)]
struct BranchUpdated<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<&'a BranchName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    previous: Option<&'a BranchName>,
}

#[derive(Serialize)]
struct HeadUpdated<'a> {
    head: &'a Head,
    previous: &'a Head,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RepositoryUpdated {
    is_repository: bool,
}

#[derive(Serialize)]
struct ReasonArgument {
    reason: String,
}

impl Outbox {
    /// `wake_listener` is called when the outbox stops being empty.
    pub fn new(wake_listener: impl Fn() + Send + 'static) -> Self {
        Self {
            waiting: Mutex::new(Waiting {
                wake_listener: Some(Box::new(wake_listener)),
                ..Waiting::default()
            }),
        }
    }

    pub fn start_from(&self, head: Head) {
        lock(&self.waiting).head = head;
    }

    pub fn push(&self, event: Event) {
        let Waiting { events, wake_listener, .. } = &mut *lock(&self.waiting);
        if let Some(wake_listener) = wake_listener.as_ref().filter(|_| events.is_empty()) {
            wake_listener();
        }
        if matches!(event, Event::Ended) {
            *wake_listener = None;
        }
        let replaces = match event {
            Event::Head(_) | Event::Repository(_) => events.len() >= MAX_WAITING,
            Event::Files(_) => false,
            _ => true,
        };
        if replaces
            && let Some(last) = events.iter().rposition(|other| discriminant(other) == discriminant(&event))
        {
            events.remove(last);
        }
        events.push_back(event);
    }

    pub fn holds_files(&self) -> bool {
        lock(&self.waiting).events.iter().any(|event| matches!(event, Event::Files(_)))
    }

    /// Everything that is waiting, in order.
    pub fn take(&self) -> Vec<Delivery> {
        let Waiting { events, head: known, .. } = &mut *lock(&self.waiting);
        let mut deliveries = Vec::new();
        for event in events.drain(..) {
            match event {
                Event::Head(head) if head == *known => {}
                Event::Head(head) => {
                    deliveries.push(delivery("headUpdated", &HeadUpdated { head: &head, previous: known }));
                    if head.branch != known.branch {
                        let names =
                            BranchUpdated { branch: head.branch.as_ref(), previous: known.branch.as_ref() };
                        deliveries.push(delivery("branchUpdated", &names));
                    }
                    *known = head;
                }
                Event::Index => deliveries.push(delivery("indexUpdated", &())),
                Event::Refs => deliveries.push(delivery("refsUpdated", &())),
                Event::Repository(is_repository) => {
                    deliveries.push(delivery("repositoryUpdated", &RepositoryUpdated { is_repository }));
                }
                Event::Status(encoded) => deliveries.push(("statusUpdated", Arc::unwrap_or_clone(encoded))),
                Event::Files(encoded) => deliveries.push(("filesUpdated", encoded)),
                Event::Rescan(reason) => deliveries.push(delivery("rescan", &ReasonArgument { reason })),
                Event::Degraded(reason) => deliveries.push(delivery("degraded", &ReasonArgument { reason })),
                Event::Error(error) => deliveries.push(delivery("error", &error)),
                Event::Ended => deliveries.push(delivery("ended", &())),
            }
        }
        deliveries
    }
}

fn delivery(name: &'static str, argument: &impl Serialize) -> Delivery {
    (name, Reply::new(argument).into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_that_never_takes_holds_a_bounded_backlog_that_ends_in_the_present() {
        let outbox = Outbox::new(|| {});
        for number in 0..5 * MAX_WAITING {
            outbox.push(Event::Head(Head {
                branch: Some(crate::git::BranchName::new(number.to_string())),
                commit: None,
            }));
            outbox.push(Event::Index);
        }
        let branches: Vec<_> =
            outbox.take().into_iter().filter(|(name, _)| *name == "branchUpdated").collect();
        assert!(branches.len() <= MAX_WAITING);
        assert!(branches.last().unwrap().1.starts_with(br#"{"branch":"5119""#));
    }
}

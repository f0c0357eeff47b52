//! A status kept current from the watcher's paths. Whenever it cannot show that it equals a scan, it scans.

mod inputs;
mod update;
mod view;

use std::sync::Arc;

use self::inputs::{Inputs, KnownRefs};
pub use self::view::View;
use crate::call::Call;
use crate::error::{Code, Result};
use crate::git::Index;
use crate::status::{Scanner, Status};
use crate::watch::{Sighting, TreeWatch};

pub struct Live {
    pub tree: TreeWatch,
    state: tokio::sync::Mutex<State>,
}

#[derive(Default)]
struct State {
    baseline: Option<Baseline>,
    refs: KnownRefs,
}

/// A status with the default options and details, and what it is good for.
struct Baseline {
    status: Arc<Status>,
    /// It takes in every change to the work tree up to this time of the watcher's.
    time: u64,
    inputs: Arc<Inputs>,
}

impl Live {
    pub fn new(tree: TreeWatch) -> Self {
        Self { tree, state: tokio::sync::Mutex::default() }
    }

    /// `None` if the caller must scan.
    pub async fn status(&self, scanner: &Scanner, view: View, call: &Call) -> Result<Option<Status>> {
        match self.current(scanner, call).await {
            Ok(Some((status, index))) => {
                call.blocking_if(status.is_large(), move || view.of(&status, index.as_deref())).await
            }
            // It is the watcher that has closed, not the handle.
            Err(error) if error.code == Code::Closed => call.check().map(|()| None),
            other => other.map(|_| None),
        }
    }

    async fn current(
        &self,
        scanner: &Scanner,
        call: &Call,
    ) -> Result<Option<(Arc<Status>, Option<Arc<Index>>)>> {
        let state = &mut *call.wait(self.state.lock()).await?;
        let (since, inputs) =
            state.baseline.as_ref().map(|baseline| (baseline.time, baseline.inputs.clone())).unzip();
        let inputs_hold = move || inputs.is_some_and(|inputs| inputs.hold());
        let Some((sighting, inputs_hold)) =
            self.tree.sight(since.unwrap_or(u64::MAX), call, inputs_hold).await?
        else {
            state.baseline = None;
            return Ok(None);
        };

        if let (Some(baseline), Some(index)) = (&mut state.baseline, &sighting.index)
            && inputs_hold
            && baseline.inputs.covers(&sighting.worktrees)
            && let Some(status) = update::apply(&baseline.status, &sighting, index, call).await?
        {
            (baseline.status, baseline.time) = (status.clone(), sighting.time);
            return Ok(Some((status, sighting.index)));
        }
        state.baseline = None;
        let status = self.rescan(state, scanner, &sighting, call).await?;
        let top = sighting.worktrees[0].clone();
        Ok(Some((status, call.blocking(move || top.index_or_empty()).await?)))
    }

    /// Whatever changes from the sighting on is either dirty later or breaks the inputs, so the scan may race with it.
    async fn rescan(
        &self,
        state: &mut State,
        scanner: &Scanner,
        sighting: &Sighting,
        call: &Call,
    ) -> Result<Arc<Status>> {
        let inputs = Inputs::take(&sighting.worktrees, &mut state.refs, call).await;
        // Failing to follow the rules shows in the next sighting.
        let (status, _) = tokio::join!(scanner.detailed_status(call), self.tree.follow_rules(call));
        let status = Arc::new(status?);
        // Git gives its warnings only when it scans.
        if let Ok(Some(inputs)) = inputs
            && status.warnings.is_empty()
            && inputs.head == status.head
        {
            state.baseline =
                Some(Baseline { status: status.clone(), time: sighting.time, inputs: Arc::new(inputs) });
        }
        Ok(status)
    }
}

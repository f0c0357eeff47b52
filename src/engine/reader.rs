//! One read of the work tree. Each step of a status is a method of `Reader`, in a file of its own.

use std::sync::Arc;

use super::caches::Caches;
use super::inputs::Inputs;
use super::memo::Cache;
use super::refs::RefState;
use super::root::Root;
use super::sweep::context::Sweep;
use super::sweep::plan::{SweepOutput, SweepPlan, Visitor};
use crate::call::{Call, lock};
use crate::error::Result;
use crate::git::Repo;

/// One read of the work tree, under one set of inputs. Its methods block.
pub struct Reader<'a> {
    pub(super) repo: &'a Arc<Repo>,
    pub(super) caches: &'a Caches,
    pub inputs: &'a Inputs,
    pub(super) root: Root,
    pub(super) call: &'a Call,
}

impl Reader<'_> {
    pub fn sweep<V: Visitor>(&self, plan: SweepPlan<'_>, visitor: &V) -> Result<SweepOutput<V::Item>> {
        let Self { repo, caches, inputs, root, call } = self;
        Sweep { repo, root, inputs, listings: &caches.listings, plan, visitor, call }.run()
    }

    pub fn refs(&self) -> Result<Arc<RefState>> {
        let known = lock(&self.caches.refs).clone();
        let refs = RefState::load(self.repo, &self.inputs.config, known, self.call)?;
        *lock(&self.caches.refs) = Some(refs.clone());
        Ok(refs)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.caches.memos().into_iter().for_each(Cache::prune);
    }
}

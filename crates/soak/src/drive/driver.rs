//! The state of one thread that uses the pool. The files beside this one add its actions.

use std::sync::Arc;

use fastrand::Rng;

use super::ending::PoolSlot;
use super::watched::Watched;
use crate::ledger::Id;
use crate::work::{Body, Task, World};

pub struct Driver<'a> {
    pub(super) world: &'a Arc<World>,
    pub(super) pool: &'a PoolSlot,
    pub(super) rng: Rng,
    pub(super) held: Vec<(Id, Task)>,
    pub(super) jobs: Vec<Watched>,
}

impl<'a> Driver<'a> {
    pub fn new(world: &'a Arc<World>, pool: &'a PoolSlot, rng: Rng) -> Self {
        Self { world, pool, rng, held: Vec::new(), jobs: Vec::new() }
    }

    pub(super) fn body(&mut self) -> Body {
        Body::new(self.world, &mut self.rng)
    }
}

//! Futures, with every option.

use futures_executor::block_on;

use super::driver::Driver;
use crate::ledger::Mark;
use crate::work::Body;

impl Driver<'_> {
    pub(super) fn spawn(&mut self, mut body: Body) {
        let (id, world) = (body.id, self.world);
        if self.rng.u8(..4) == 0 {
            return self.held.push((id, world.spawner.spawn(body.into_future())));
        }
        let mut task = self.begin(world.spawner.task(body.name()), &mut body);
        if self.rng.u8(..4) == 0 {
            task = block_on(task.reserve());
        }
        if self.rng.u8(..8) == 0 {
            body.mark(Mark::CancelAsked);
            task = task.cancel_on_drop();
        }
        let handle = match self.rng.u8(..3) {
            0 => task.retry(body.retry(&mut self.rng)).spawn(body.into_futures()),
            _ => task.spawn(body.into_future()),
        };
        self.held.push((id, handle));
    }
}

//! Scopes, groups and maps.

use std::iter;
use std::panic::{self, AssertUnwindSafe};

use futures_executor::block_on;
use steadypool::{FailureKind, Group};

use super::driver::Driver;
use super::submit::with_options;
use crate::ledger::{Id, Mark};
use crate::plan::brief;
use crate::process::{INJECTED, watchdog::breach};
use crate::work::{Body, Fault, Token};

impl Driver<'_> {
    pub(super) fn scope(&mut self) {
        let (world, rng) = (self.world, &mut self.rng);
        // Each task borrows one, so that a sanitizer sees any that outlives the scope.
        let mut borrowed = vec![0_u8; rng.usize(..6)];
        let scope = AssertUnwindSafe(|| {
            world.spawner.scope(|scope| {
                for place in &mut borrowed {
                    let mut body = Body::new(world, rng);
                    let task = with_options(scope.task(body.name()), &mut body, rng);
                    let (id, run) = (body.id, body.once());
                    let run = move || {
                        *place += 1;
                        run()
                    };
                    match rng.u8(..4) {
                        0 => world.read(Some(id), task.submit(run).join()),
                        1 => drop(task.submit(run)),
                        _ => task.execute(run),
                    }
                }
                if rng.u8(..8) == 0 {
                    panic::resume_unwind(Box::new(INJECTED));
                }
            })
        });
        if let Ok(Err(failures)) = panic::catch_unwind(scope)
            && self.rng.bool()
        {
            failures
                .iter()
                .for_each(|error| world.ledger.note_scope_failure(None, error.failure()));
        }
    }

    pub(super) fn group(&mut self) {
        let world = self.world;
        let (way, size) = (self.rng.u8(..7), self.rng.usize(1..6));
        let (mut ids, mut group) = (Vec::<Id>::new(), Group::<Token, Fault>::new());
        for _ in 0..size {
            let body = self.body();
            if way >= 3 {
                body.mark(Mark::CancelAsked);
            }
            ids.push(body.id);
            group.push(world.spawner.task(body.name()).submit(body.once()));
        }
        let read = |(index, outcome): (usize, _)| world.read(Some(ids[index]), outcome);
        match way {
            0 => group.join_all().into_iter().enumerate().for_each(read),
            1 => iter::from_fn(|| block_on(group.next_async())).for_each(read),
            2 => iter::from_fn(|| group.next_timeout(brief(&mut self.rng))).for_each(read),
            3 => {
                group.cancel_all();
                group.for_each(read);
            }
            // These time-outs are the group's, and not the outcomes of its tasks.
            4 => group
                .within(brief(&mut self.rng))
                .filter(|(_, outcome)| {
                    !outcome.as_ref().is_err_and(|it| it.kind() == FailureKind::TimedOut)
                })
                .for_each(read),
            5 => match group.try_join_all() {
                Ok(values) => values.into_iter().map(Ok).enumerate().for_each(read),
                Err(error) => world.read(None, Err(error)),
            },
            _ => match group.first_success() {
                Ok(value) => world.read(None, Ok(value)),
                Err(failures) => {
                    failures.into_iter().for_each(|error| world.read(None, Err(error)))
                }
            },
        }
    }

    pub(super) fn map(&mut self) {
        let (world, mut rng) = (self.world, self.rng.fork());
        let size = self.rng.usize(..12);
        let taken = if self.rng.bool() { size } else { size / 2 };
        let items = iter::repeat_with(|| Body::new(world, &mut rng)).take(size).inspect(|body| {
            if taken < size {
                body.mark(Mark::CancelAsked);
            }
        });
        let mut map =
            world.spawner.try_map(items, |body| body.once()()).window(self.rng.usize(..6));
        if self.rng.bool() {
            map = map.unordered();
        }
        let read = map.take(taken).map(|outcome| world.read(None, outcome)).count();
        if read != taken {
            breach(format_args!("a map of {size} items ended after {read}"));
        }
    }
}

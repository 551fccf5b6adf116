//! Single tasks, by every verb and with every option.

use std::pin::pin;
use std::task::Context;
use std::time::Duration;

use fastrand::Rng;
use futures_executor::block_on;
use steadypool::{Priority, TaskBuilder};

use super::driver::Driver;
use crate::faults::Saboteur;
use crate::ledger::Mark;
use crate::outcome::Outcome;
use crate::plan::{brief, pick};
use crate::work::{Armed, Body, KEYS};

pub fn with_options<'a, 'b>(
    mut task: TaskBuilder<'a, 'b>,
    body: &mut Body,
    rng: &mut Rng,
) -> TaskBuilder<'a, 'b> {
    for _ in 0..rng.u8(..4) {
        task = match rng.u8(..6) {
            0 | 1 => task.priority(pick(rng, [Priority::Low, Priority::Normal, Priority::High])),
            2 => {
                body.mark(Mark::StartWithin);
                task.start_within(brief(rng))
            }
            3 => {
                body.mark(Mark::TimeLimit);
                task.time_limit(brief(rng))
            }
            4 => task.stall_after(Duration::MAX),
            _ => task.key(*body.key.insert(rng.u8(..KEYS))),
        };
    }
    task
}

impl Driver<'_> {
    pub(super) fn submit(&mut self) {
        let mut body = self.body();
        if self.world.plan.stray_panics && self.rng.u8(..6) == 0 {
            body.armed = Armed {
                closure: self.rng.bool(),
                value: self.rng.bool(),
                failure: self.rng.bool(),
            };
        }
        match self.rng.u8(..8) {
            _ if self.world.plan.futures && self.rng.bool() => self.spawn(body),
            0 => self.submit_unnamed(body),
            1 | 2 => self.execute(body),
            _ => self.submit_named(body),
        }
    }

    /// Plain, unnamed tasks, which take the pool's fastest paths.
    pub(super) fn burst(&mut self, tasks: usize) {
        let (world, with_handles) = (self.world, self.rng.u8(..4) == 0);
        let mut handles = Vec::new();
        for _ in 0..tasks {
            let body = self.body();
            if with_handles {
                handles.push((body.id, world.spawner.submit(|| Ok(body.run_plain()))));
            } else {
                world.spawner.execute(|| drop(body.run_plain()));
            }
        }
        handles.into_iter().for_each(|(id, handle)| world.read(Some(id), handle.join()));
    }

    fn submit_unnamed(&mut self, mut body: Body) {
        let (id, pool) = (body.id, &self.world.spawner);
        match self.rng.u8(..4) {
            0 => self.held.push((id, pool.submit(body.once()))),
            1 => self.held.push((id, pool.after(brief(&mut self.rng), body.once()))),
            2 => {
                body.armed.value = false;
                pool.execute(body.once());
            }
            _ => {
                body.armed.closure = false;
                match pool.compute(|| body.run_plain()).join() {
                    Ok(token) => self.world.read(Some(id), Ok(token)),
                    Err(error) => self.world.ledger.note_read_failure(Some(id), error.failure()),
                }
            }
        }
    }

    fn execute(&mut self, mut body: Body) {
        // With no handle, dropping the value can be part of the task.
        body.armed.value = false;
        let (id, world) = (body.id, self.world);
        let task = self.begin(world.spawner.task(body.name()), &mut body);
        match self.rng.u8(..3) {
            0 => task.execute(body.once()),
            1 => task.retry(body.retry(&mut self.rng)).execute(body.repeatedly()),
            _ => {
                body.armed.closure = false;
                if task.try_execute(body.once()).is_err() {
                    world.ledger.note_read(id, Outcome::Rejected);
                }
            }
        }
    }

    fn submit_named(&mut self, mut body: Body) {
        let (id, world) = (body.id, self.world);
        let mut task = self.begin(world.spawner.task(body.name()), &mut body);
        let rng = &mut self.rng;
        if rng.u8(..8) == 0 {
            body.mark(Mark::CancelAsked);
            task = task.cancel_on_drop();
        }
        let handle = match rng.u8(..8) {
            0 => task.after(brief(rng), body.once()),
            1 => task.retry(body.retry(rng)).after(brief(rng), body.repeatedly()),
            2 => task.retry(body.retry(rng)).submit(body.repeatedly()),
            3 => {
                let saboteur = Saboteur::new(&world.plan, &world.ledger);
                let retry = body.retry(rng).when(move |_| {
                    saboteur.strike(8);
                    true
                });
                task.retry(retry).submit(body.repeatedly())
            }
            _ => task.submit(body.once()),
        };
        self.held.push((id, handle));
    }

    /// Adds options, and sometimes a reservation.
    pub(super) fn begin<'a>(
        &mut self,
        task: TaskBuilder<'a, 'static>,
        body: &mut Body,
    ) -> TaskBuilder<'a, 'static> {
        let task = with_options(task, body, &mut self.rng);
        match self.rng.u8(..12) {
            0 => block_on(task.reserve()),
            1 => {
                let waker = self.faulty_waker();
                let given_up = pin!(self.world.spawner.task("given up").reserve());
                drop(given_up.poll(&mut Context::from_waker(&waker)));
                task
            }
            _ => task,
        }
    }
}

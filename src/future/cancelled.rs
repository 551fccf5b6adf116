//! Waiting, without blocking, to be asked to stop.

use std::future::{pending, poll_fn};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use crate::task::{
    Environment, Runner, RunningFrame, Stop, TaskRef, with_env, with_runner, with_task,
};
use crate::util::Defer;

struct Running {
    env: Arc<Environment>,
    /// It has a cell unless only a shutdown or an operator can stop it.
    task: Option<TaskRef>,
    frame: Option<RunningFrame>,
    /// How to tell its runner that it has heard of a stop, if it is a closure.
    heard: Option<Arc<OnceLock<Stop>>>,
}

/// Resolves when this task is asked to stop: by a cancel, its time limit, a lost lease, or a
/// shutdown whose grace is over. Outside a task it never does.
///
/// A future that is asked to stop is dropped. One that is awaiting this is first given 1 s to
/// finish, and counts as [`is_cancelled`](crate::is_cancelled) describes.
///
/// It means the task that first polls it or, failing that, the one that called this. So it can be
/// handed to a library that spawns it, as a server's signal to shut down.
///
/// ```
/// # #[tokio::main] async fn main() -> steadypool::TaskResult {
/// let pool = steadypool::Pool::new(1);
/// let (ready, is_ready) = tokio::sync::oneshot::channel();
/// let consumer = pool.spawn(async move {
///     let stop = steadypool::cancelled();
///     _ = tokio::join!(stop, async { ready.send(()) });
///     println!("flushing");
/// });
/// is_ready.await?;
/// consumer.cancel();
/// consumer.await?;
/// # Ok(()) }
/// ```
pub fn cancelled() -> impl Future<Output = ()> + Send + 'static {
    let caller = running();
    async move {
        match running().or(caller) {
            Some(task) => listen(task).await,
            None => pending().await,
        }
    }
}

fn running() -> Option<Running> {
    let (task, heard) = (with_task(TaskRef::clone), with_runner(Runner::stop_heard));
    let frame = with_runner(Runner::frame);
    with_env(|env| Running { env: Arc::clone(env), task, frame, heard })
}

async fn listen(Running { env, task, frame, heard }: Running) {
    let (interrupts, task) = (&env.interrupts, task.as_ref());
    let polls = task.and_then(TaskRef::polls);
    polls.inspect(|polls| polls.add_listener());
    let _leave = Defer(|| _ = polls.inspect(|polls| polls.remove_listener()));
    let mut waiters = interrupts.waiters(task);
    let stop = poll_fn(|context| {
        waiters.iter_mut().for_each(|it| it.register(context.waker()));
        let is_frame_cancelled = frame.as_ref().is_some_and(RunningFrame::is_cancelled_by_operator);
        let heard = || heard.as_ref()?.get().copied();
        interrupts.stop(task, is_frame_cancelled).or_else(heard).map_or(Poll::Pending, Poll::Ready)
    })
    .await;
    polls.inspect(|polls| polls.note_stop_seen(stop));
    heard.inspect(|heard| _ = heard.set(stop));
}

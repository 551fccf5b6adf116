//! One time limit for all tasks: each worker posts its deadline, and a thread watches them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::leak::leak;

struct Post {
    deadline: Mutex<Option<Instant>>,
    expired: AtomicBool,
    worker: Thread,
}

static POSTS: Mutex<Vec<&Post>> = Mutex::new(Vec::new());

thread_local!(static POST: &'static Post = {
    let (deadline, expired) = Default::default();
    let post = leak(Post { deadline, expired, worker: thread::current() });
    POSTS.lock().unwrap().push(post);
    post
});

/// Starts the thread that signals tasks which are run with this `limit`.
pub fn watch(limit: Duration) {
    thread::spawn(move || {
        loop {
            let now = Instant::now();
            // No task that starts from now on is due before this.
            let mut next = now + limit;
            for post in POSTS.lock().unwrap().iter() {
                match *post.deadline.lock().unwrap() {
                    Some(deadline) if deadline <= now => {
                        post.expired.store(true, Relaxed);
                        post.worker.unpark();
                    }
                    Some(deadline) => next = next.min(deadline),
                    None => {}
                }
            }
            thread::sleep(next - now);
        }
    });
}

/// Returns whether `task` kept to the limit. At the limit, its flag is set and it is unparked.
pub fn run(limit: Duration, task: impl FnOnce(&AtomicBool)) -> bool {
    POST.with(|post| {
        *post.deadline.lock().unwrap() = Some(Instant::now() + limit);
        task(&post.expired);
        let mut deadline = post.deadline.lock().unwrap();
        *deadline = None;
        !post.expired.swap(false, Relaxed)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blocked_task_is_woken_at_its_limit() {
        let (limit, start) = (Duration::from_millis(20), Instant::now());
        watch(limit);
        let in_time = run(limit, |expired| {
            while !expired.load(Relaxed) {
                thread::park();
            }
        });
        assert!(!in_time && start.elapsed() >= limit);
    }
}

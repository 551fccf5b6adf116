//! Starting worker threads, and joining them.

use std::cell::Cell;
use std::sync::{Arc, Weak};
use std::{fs, io};

use super::Settings;
use crate::report::Reporter;
use crate::util::thread::{Builder, JoinHandle};
use crate::util::{LOOM, Mutex, unpoisoned, unwind};

/// How many bytes of a thread's name Linux keeps.
const LONGEST_NAME: usize = 15;

#[derive(Default)]
pub(super) struct Threads(Mutex<Vec<(JoinHandle<()>, Weak<Last>)>>);

/// Dropped as a thread ends, after the thread-locals that it first used as a worker.
pub(super) type Last = dyn Send + Sync;

thread_local! {
/// Thread-locals are destroyed in the reverse order of their first use, and a worker uses this
/// first.
static LAST: Cell<Option<Arc<Last>>> = const { Cell::new(None) };
}

type Body = Box<dyn FnOnce() + Send>;

/// What a new thread is for. It is told whether it has got a thread.
struct Main(Option<Box<dyn FnOnce(io::Result<()>) + Send>>);

impl Drop for Main {
    fn drop(&mut self) {
        if let Some(main) = self.0.take() {
            main(Err(io::Error::other("the thread spawner never ran the code it was given")));
        }
    }
}

impl Threads {
    /// Calls `main` on the thread of worker `number`, or with an error if that thread dies first.
    /// After an error from here it is never called.
    pub(super) fn spawn(
        &self,
        settings: &Settings,
        reporter: &Arc<Reporter>,
        number: u64,
        last: Arc<Last>,
        main: Box<dyn FnOnce(io::Result<()>) + Send>,
    ) -> io::Result<()> {
        // The user's spawner may start the thread and still fail; whoever takes `main` decides.
        let main = Arc::new(std::sync::Mutex::new(Main(Some(main))));
        let take_main = move || unpoisoned(main.lock()).0.take();
        let take_back = take_main.clone();
        let is_alive = Arc::downgrade(&last);
        let body: Body = Box::new(move || {
            // Loom's threads share the thread-locals of std.
            let _kept_meanwhile = if LOOM { Some(last) } else { LAST.replace(Some(last)) };
            keep_number_in_name();
            take_main().into_iter().for_each(|main| main(Ok(())));
        });

        let alarm = Arc::clone(&reporter.registry.alarm);
        let spawn = || {
            reporter.call("the thread spawner", || {
                let name = settings.thread_name.as_ref().map(|name| name(number));
                let builder =
                    Builder::new().name(name.unwrap_or(format!("{}-{number}", reporter.name)));
                let builder = settings.stack_size.into_iter().fold(builder, Builder::stack_size);
                match &settings.thread_spawner {
                    Some(spawner) => spawner(builder, body),
                    None => builder
                        .spawn::<Body, _>(Box::new(move || (alarm.scheduling.adopt(), body()).1)),
                }
            })
        };
        // What the user's spawner sets on the new thread must not be overridden.
        let scheduling =
            settings.thread_spawner.as_ref().map(|_| &reporter.registry.alarm.scheduling);
        let spawned = if let Some(it) = scheduling { it.pass_on(spawn) } else { spawn() };
        let spawned = spawned.unwrap_or_else(|| Err(io::Error::other("the spawner panicked")));
        let stored = spawned.map(|handle| self.0.lock().push((handle, is_alive)));
        stored.or_else(|error| take_back().map_or(Ok(()), |_unrun| Err(error)))
    }

    /// Waits for every thread, thread-local destructors included.
    pub(super) fn join_all(&self) {
        self.join(|_| true);
    }

    /// Joins the threads that have ended, so that their handles do not pile up.
    pub(super) fn reap(&self) {
        self.join(|last| last.strong_count() == 0);
    }

    fn join(&self, chosen: fn(&Weak<Last>) -> bool) {
        let handles = Vec::from_iter(self.0.lock().extract_if(.., |(_, last)| chosen(last)));
        // Only code that the user's spawner wrapped round the worker can have panicked.
        handles.into_iter().for_each(|(handle, _)| _ = unwind::contain(|| drop(handle.join())));
    }
}

/// Linux keeps only the start of a long name, so the workers would all look alike to `top` and to
/// debuggers. This gives the kernel one that ends in the number; std's stays whole.
fn keep_number_in_name() {
    const KERNELS_NAME: &str = "/proc/thread-self/comm";
    if !cfg!(target_os = "linux") || cfg!(miri) {
        return;
    }
    let thread = std::thread::current();
    let Some((name, short)) = thread.name().and_then(|it| Some((it, shortened(it)?))) else {
        return;
    };
    // The user's spawner may have given it another.
    let is_cut = |kept: Vec<u8>| kept.starts_with(&name.as_bytes()[..LONGEST_NAME]);
    if fs::read(KERNELS_NAME).is_ok_and(is_cut) {
        let _stays_cut_otherwise = fs::write(KERNELS_NAME, short);
    }
}

/// The start of `name` and its last number, if a plain cut would harm that number.
fn shortened(name: &str) -> Option<String> {
    let end = name.rfind(|c: char| c.is_ascii_digit()).filter(|&last| last >= LONGEST_NAME)?;
    let stem = name[..=end].trim_end_matches(|c: char| c.is_ascii_digit());
    let stem = stem.strip_suffix(|c: char| !c.is_alphanumeric()).unwrap_or(stem);
    let number = &name[stem.len()..=end];
    let room = LONGEST_NAME.checked_sub(number.len())?;
    Some(format!("{}{number}", &stem[..stem.floor_char_boundary(room)]))
}

//! A `tracing` subscriber, which counts open spans and passes reports to the ledger.

use std::fmt::Debug;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::thread;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, EnteredSpan, Id};
use tracing::{Event, Span};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::Registry;

use crate::ledger::logger;
use crate::process::memory;

static IS_ON: AtomicBool = AtomicBool::new(false);
static OPEN: AtomicI64 = AtomicI64::new(0);

struct Witness;

pub fn install() {
    let subscriber = Registry::default().with(Witness);
    tracing::subscriber::set_global_default(subscriber).expect("the only subscriber");
    make_room();
}

/// The registry keeps some kilobytes for each of as many threads as have had spans at once. The pool
/// opens those of jobs, where that would look like a leak.
fn make_room() {
    const THREADS: usize = 128;
    let all_in = Barrier::new(THREADS);
    let hold_a_span = || {
        let _span = enter();
        all_in.wait();
    };
    switch(true);
    thread::scope(|scope| {
        for thread in [(); THREADS].map(|()| scope.spawn(hold_a_span)) {
            thread.join().expect("it does not panic");
        }
    });
    switch(false);
}

/// While it is off, the pool takes the paths of a process with no subscriber.
pub fn switch(on: bool) {
    if IS_ON.swap(on, Relaxed) != on {
        tracing::callsite::rebuild_interest_cache();
    }
}

/// Enters a new span within the current one.
pub fn enter() -> EnteredSpan {
    // The registry keeps its room for spans. One that leaks is found by the count instead.
    memory::uncounted(|| tracing::info_span!("step").entered())
}

/// Tells the current span from others, in few enough bytes for a small closure. Zero for none.
pub fn current() -> u32 {
    let id = IS_ON.load(Relaxed).then(|| Span::current().id()).flatten();
    id.map_or(0, |id| (id.into_u64().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 1)
}

/// Whether the current span, if there is one, is of the kind that the pool opens for a job's run.
pub fn is_a_runs_or_none() -> bool {
    current() == 0 || Span::current().metadata().is_some_and(|span| span.name() == "job")
}

/// Returns the breach, once the pool and its threads are gone.
pub fn audit() -> Option<String> {
    let open = OPEN.load(Relaxed);
    (open != 0).then(|| format!("spans left open: {open}"))
}

impl Layer<Registry> for Witness {
    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(if IS_ON.load(Relaxed) { LevelFilter::INFO } else { LevelFilter::OFF })
    }

    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, Registry>) {
        OPEN.fetch_add(1, Relaxed);
    }

    fn on_close(&self, _: Id, _: Context<'_, Registry>) {
        OPEN.fetch_sub(1, Relaxed);
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, Registry>) {
        let is_report = *event.metadata().level() == tracing::Level::ERROR;
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "message" {
                logger::record(is_report, &format_args!("{value:?}"));
            }
        });
    }
}

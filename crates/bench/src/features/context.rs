//! What a task carries with it, and what surrounds its run.

use std::cell::{Cell, RefCell};
use std::hint::black_box;

use steadypool::WorkerLocal;
use tracing::Span;
use tracing::span::EnteredSpan;

use super::feature::{BY_HAND, Feature};
use crate::flags::Flags;
use crate::leak::leak;
use crate::pools::Pool as _;

thread_local! {
    static NAME: Cell<&'static str> = const { Cell::new("") };
    static OPEN_HOOKS: Cell<u32> = const { Cell::new(0) };
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(new_buffer());
}

pub static ROWS: &[Feature] = &[
    Feature {
        name: "named",
        title: "named task",
        tasks: 100_000,
        own: |t| {
            let pool = t.steady();
            t.flood(|flags, i| pool.task("resize").execute(flags.task(i)))
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.flood(|flags, i| {
                let (name, task) = (black_box("resize"), flags.task(i));
                pool.execute(move || {
                    // Where a panic hook could read it.
                    NAME.with(|current| black_box(current).set(name));
                    task();
                });
            })
        })],
    },
    Feature {
        name: "span",
        title: "active tracing span",
        tasks: 50_000,
        own: |t| {
            let (pool, span) = (t.steady(), enter_span());
            let seen = pool.compute(|| Span::current().id()).join().unwrap();
            assert_eq!(seen, span.id(), "the span did not follow the task");
            t.flood(|flags, i| pool.execute(flags.task(i)))
        },
        peers: &[(BY_HAND, |t| {
            let (pool, _span) = (t.plain(), enter_span());
            t.flood(|flags, i| {
                let (span, task) = (Span::current(), flags.task(i));
                pool.execute(move || span.in_scope(task));
            })
        })],
    },
    Feature {
        name: "hooks",
        title: "before and after hooks",
        tasks: 100_000,
        own: |t| {
            let pool = t.steady_with(|b| b.before_task(|_| before()).after_task(|_, _| after()));
            t.flood(|flags, i| pool.execute(between_hooks(flags, i)))
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.flood(|flags, i| {
                let task = between_hooks(flags, i);
                pool.execute(move || {
                    before();
                    task();
                    after();
                });
            })
        })],
    },
    Feature {
        name: "worker-local",
        title: "per-worker buffer",
        tasks: 100_000,
        own: |t| {
            let (pool, buffer) = (t.steady(), leak(WorkerLocal::new(new_buffer)));
            t.flood(|flags, i| {
                let task = flags.task(i);
                pool.execute(move || buffer.with(|buffer| with_buffer(buffer, task)));
            })
        },
        peers: &[(BY_HAND, |t| {
            let pool = t.plain();
            t.flood(|flags, i| {
                let task = flags.task(i);
                pool.execute(move || BUFFER.with_borrow_mut(|buffer| with_buffer(buffer, task)));
            })
        })],
    },
];

fn enter_span() -> EnteredSpan {
    crate::service::install_subscriber();
    let span = tracing::info_span!("request").entered();
    assert!(!span.is_disabled(), "the subscriber ignores the span");
    span
}

fn before() {
    OPEN_HOOKS.set(OPEN_HOOKS.get() + 1);
}

fn after() {
    OPEN_HOOKS.set(OPEN_HOOKS.get() - 1);
}

fn between_hooks(flags: &Flags, index: usize) -> impl FnOnce() + Send + use<> {
    let task = flags.task(index);
    move || {
        crate::flags::require(OPEN_HOOKS.get() == 1, "a hook was skipped or repeated");
        task();
    }
}

fn new_buffer() -> Vec<u8> {
    vec![0; 4096]
}

fn with_buffer(buffer: &mut [u8], task: impl FnOnce()) {
    black_box(buffer)[0] ^= 1;
    task();
}

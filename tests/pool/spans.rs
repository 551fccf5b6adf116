//! Spans do not pile up, and a report in one is really recorded.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use steadypool::{Pool, Retry, Schedule, Spawner};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing::{Event, Level, Span, Subscriber, info_span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use crate::support::*;

const ROUNDS: usize = 200;

#[derive(Clone, Default)]
struct OpenSpans {
    now: Arc<AtomicUsize>,
    most: Arc<AtomicUsize>,
}

impl<S: Subscriber> Layer<S> for OpenSpans {
    fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        self.most.fetch_max(self.now.fetch_add(1, SeqCst) + 1, SeqCst);
    }

    fn on_close(&self, _: Id, _: Context<'_, S>) {
        self.now.fetch_sub(1, SeqCst);
    }
}

type Renew = fn(&Spawner, Box<dyn Fn() + Send + Sync>);

fn round(pool: Spawner, left: usize, renew: Renew, done: Gate) {
    let _span =
        if left.is_multiple_of(2) { info_span!("ping") } else { info_span!("pong") }.entered();
    if left == 0 {
        return done.meet(0);
    }
    renew(&pool.clone(), Box::new(move || round(pool.clone(), left - 1, renew, done.clone())));
}

fn assert_few_spans_are_open(renew: Renew) {
    in_child(|| {
        let (spans, done, pool) = (OpenSpans::default(), Gate::new(), Pool::new(1));
        // Not the global one, so that the workers know of it only through the spans.
        let subscriber = tracing_subscriber::registry().with(spans.clone());
        let _subscribed = tracing::subscriber::set_default(subscriber);
        round(pool.spawner(), ROUNDS, renew, done.clone());
        done.await_arrivals(1);
        drop(pool);
        assert!(spans.most.load(SeqCst) < 40, "{:?}", spans.most);
        wait_until("all are closed", || spans.now.load(SeqCst) == 0);
    });
}

#[test]
fn a_function_may_renew_itself_by_execute() {
    assert_few_spans_are_open(|pool, next| pool.execute(next));
}

#[test]
fn or_after_a_delay() {
    assert_few_spans_are_open(|pool, next| drop(pool.after(Duration::from_micros(1), next)));
}

#[test]
fn or_as_a_job() {
    assert_few_spans_are_open(|pool, next| {
        let schedule = Schedule::every(MILLISECOND);
        let run = move || {
            steadypool::current_run().unwrap().end_job();
            next();
        };
        drop(pool.schedule("round", schedule, run).unwrap());
    });
}

#[test]
fn or_in_a_later_attempt() {
    assert_few_spans_are_open(|pool, next| {
        let retry = Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO);
        let mut first = [fail()].into_iter();
        pool.task("").retry(retry).execute(move || first.next().unwrap_or(Ok(())).map(|()| next()));
    });
}

#[test]
fn a_task_that_opens_no_span_hands_its_own_on_for_ever() {
    fn hop(pool: Spawner, left: usize, seen: Log<Option<Id>>) {
        match left {
            0 => seen.push(Span::current().id()),
            _ => pool.clone().execute(move || hop(pool, left - 1, seen)),
        }
    }
    in_child(|| {
        tracing_subscriber::registry().init();
        let (pool, seen, request) = (Pool::new(1), Log::new(), info_span!("request"));
        request.in_scope(|| hop(pool.spawner(), ROUNDS, seen.clone()));
        seen.await_len(1);
        assert_eq!(seen.only(), request.id());
    });
}

/// Like tracing-opentelemetry in a trace that is not sampled.
struct Unsampled;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Unsampled {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if context.event_span(event).is_some() {
            event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| drop(format!("{value:?}")));
        }
    }
}

fn fail_twice_beside_traces(logged_target: &str) -> String {
    in_child(|| {
        let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let filter = Targets::new().with_target(logged_target, Level::INFO);
        tracing_subscriber::registry().with(Unsampled).with(log.with_filter(filter)).init();
        let pool = Pool::new(1);
        info_span!("request").in_scope(|| (0..2).for_each(|_| pool.execute(fail)));
    })
}

#[test]
fn a_report_that_only_a_trace_exporter_formats_goes_to_stderr() {
    assert_occurs(&fail_twice_beside_traces("myapp"), "no route", 2);
}

#[test]
fn one_that_a_log_records_too_is_not_doubled() {
    let stderr = fail_twice_beside_traces("");
    assert_occurs(&stderr, "error: no route", 2);
    assert_occurs(&stderr, "ERROR request: steadypool: a task", 2);
    assert_occurs(&stderr, "reports go to this log", 1);
}

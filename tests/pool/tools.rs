//! What log pipelines and error trackers get of a failure.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::mpsc::{self, Sender};

use steadypool::{FailureKind::*, Pool, ReturnedError};
use tracing::field::Field;
use tracing::{Event, Span, Subscriber, info_span};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::support::*;

type Fields = BTreeMap<&'static str, String>;

struct Events(Sender<Fields>);

impl<S: Subscriber> Layer<S> for Events {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut fields = Fields::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields.insert(field.name(), format!("{value:?}"));
        });
        self.0.send(fields).unwrap();
    }
}

/// Returns the reports that `code` has had logged. It must run in a process of its own.
fn logged(code: impl FnOnce()) -> Vec<Fields> {
    let (sender, events) = mpsc::channel();
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Events(sender)))
        .unwrap();
    code();
    events.try_iter().filter(|fields| fields.contains_key("kind")).collect()
}

fn no_total() -> anyhow::Result<()> {
    Err(anyhow::anyhow!("timed out").context("no reply").context("no total"))
}

#[test]
fn a_report_has_each_fact_in_a_field() {
    in_child(|| {
        let reports = logged(|| Pool::new(1).task("invoice").execute(no_total));
        let [report] = &reports[..] else { panic!("{reports:?}") };
        let names = ["pool", "task", "kind", "error", "causes", "attempt", "worker"];
        assert_eq!(
            names.map(|name| report[name].trim_matches('"')),
            ["pool", "invoice", "Errored", "no total", "no reply: timed out", "1", "pool-1"]
        );
        assert!(report["submitted_at"].starts_with(file!()));
        assert!(!report.contains_key("stack"));
    });
}

#[test]
fn a_panics_report_has_its_stack_in_a_field() {
    #[inline(never)]
    fn add_up_the_invoice() {
        panic!("boom");
    }
    in_child(|| {
        let reports = logged(|| Pool::new(1).execute(add_up_the_invoice));
        assert_contains(&reports[0]["stack"], &["add_up_the_invoice"]);
    });
}

#[test]
fn a_handler_runs_in_the_tasks_span_and_can_pass_a_flood_on_to_the_log() {
    in_child(|| {
        let (sender, spans) = mpsc::channel();
        let reports = logged(|| {
            let handler = move |failure: &steadypool::Failure| {
                sender.send(Span::current().metadata().map(|span| span.name())).unwrap();
                failure.log();
            };
            let pool = Pool::builder().on_failure(handler).build().unwrap();
            info_span!("request").in_scope(|| (0..100).for_each(|_| pool.execute(no_total)));
            pool.wait_idle();
        });
        assert_eq!(Vec::from_iter(spans), [Some("request"); 100]);
        assert_eq!(reports.len(), 6);
        assert_contains(&reports[5]["message"], &["95 more failures"]);
    });
}

#[test]
fn a_failure_is_an_error() {
    let rig = Rig::new(1);
    rig.execute(no_total);
    rig.settle();
    assert_contains(anyhow::Error::new(rig.sink.only()), &["no total", "timed out"]);
}

#[test]
fn a_tracker_gets_the_own_error_of_what_is_reported() {
    let capture = |error: ReturnedError<'_>| {
        let depth = error.downcast_ref::<anyhow::Error>().map(|error| error.chain().count());
        (error.type_name(), error.as_error().is::<std::fmt::Error>(), depth)
    };
    let rig = Rig::with(|pool| pool.threads(1).capture_error(capture));
    rig.execute(no_total);
    rig.execute(|| Err::<(), Box<dyn std::error::Error>>(std::fmt::Error.into()));
    rig.execute(|| Err::<(), _>("mere text"));
    rig.submit(no_total).join().unwrap_err();
    rig.settle();
    let captured = Vec::from_iter(rig.sink.all().iter().map(|it| it.captured().copied()));
    let boxed = std::any::type_name::<Box<dyn std::error::Error>>();
    assert_eq!(
        captured,
        [Some(("anyhow::Error", false, Some(3_usize))), Some((boxed, true, None)), None]
    );
}

#[test]
fn a_capture_runs_in_the_tasks_span() {
    in_child(|| {
        tracing_subscriber::registry().init();
        let span = || Span::current().metadata().map(|span| span.name());
        let rig = Rig::with(|pool| pool.capture_error(move |_| span()));
        info_span!("request").in_scope(|| rig.execute(no_total));
        rig.settle();
        assert_eq!(rig.sink.only().captured(), Some(&Some("request")));
    });
}

#[test]
fn a_capture_that_panics_is_reported_beside_the_error() {
    let rig = Rig::with(|pool| pool.threads(1).capture_error(|_| panic!("boom")));
    rig.execute(no_total);
    assert_eq!(rig.settle().errored, 1);
    assert_eq!(rig.sink.kinds(), [Panicked, Errored]);
}

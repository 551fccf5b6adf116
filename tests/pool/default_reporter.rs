//! With no handler, reports go to `tracing`, `log` or stderr, escaped and with floods folded.

use std::time::Duration;

use steadypool::{ManualClock, Pool, Retry};

use crate::support::*;

const REPORT: &str = "returned an error: no route";

#[cfg(any(feature = "log", feature = "tracing"))]
fn fail_once() {
    let pool = Pool::new(1);
    pool.execute(fail);
}

fn manual_pool() -> (Pool, ManualClock) {
    let clock = ManualClock::new();
    (Pool::builder().threads(1).clock(clock.clone()).build().unwrap(), clock)
}

fn flood(pool: &Pool, name: &'static str, count: usize) {
    (0..count).for_each(|_| pool.task(name).execute(fail));
    pool.wait_idle();
}

#[test]
fn with_no_logger_a_report_goes_to_stderr_at_once() {
    let stderr = in_child(|| {
        let (pool, _) = manual_pool();
        flood(&pool, "sync", 1);
        eprintln!("idle");
    });
    assert_occurs(&stderr, REPORT, 1);
    assert!(stderr.starts_with("steadypool: task \"sync\"") && stderr.ends_with("idle\n"));
}

#[test]
fn a_flood_is_folded_into_a_count_and_the_next_window_starts_afresh() {
    let stderr = in_child(|| {
        let (pool, clock) = manual_pool();
        flood(&pool, "sync", 1000);
        clock.advance(10 * SECOND);
        eprintln!("next window");
        flood(&pool, "sync", 7);
    });
    let (first, second) = stderr.split_once("next window").unwrap();
    for (window, summary) in [(first, ": 995 more failures"), (second, ": 2 more failures")] {
        assert_occurs(window, "steadypool: task \"sync\"", 5);
        assert_occurs(window, summary, 1);
    }
}

#[test]
fn a_flood_that_comes_after_the_pool_is_gone_is_counted_too() {
    let stderr = in_child(|| {
        let spawner = manual_pool().0.spawner();
        (0..20).for_each(|_| spawner.execute(|| ()));
    });
    assert_eq!(failures_written(&stderr), 20);
}

#[test]
fn a_flood_hides_no_failure_of_another_name_site_kind_or_panic_location() {
    let stderr = in_child(|| {
        let (pool, _) = manual_pool();
        let run = |name, task: fn() -> Result<(), &'static str>| pool.task(name).execute(task);
        (0..10).for_each(|_| run("sync", fail));
        run("other", || Err("by name"));
        pool.task("sync").execute(|| Err::<(), _>("by site"));
        run("sync", || std::panic::resume_unwind(Box::new("by kind")));
        (0..6).for_each(|_| run("sync", || panic!("here")));
        run("sync", || panic!("by location"));
    });
    let in_full =
        Vec::from_iter(stderr.lines().filter(|line| line.starts_with("steadypool: task")));
    assert_contains(in_full.join("\n"), &["by name", "by site", "by kind", "by location"]);
}

#[test]
fn generated_names_do_not_defeat_folding_and_every_failure_is_accounted_for() {
    let stderr = in_child(|| {
        let (pool, _) = manual_pool();
        (0..2000).for_each(|user| pool.task(format!("user {user}")).execute(fail));
    });
    let in_full = stderr.matches("steadypool: task").count();
    assert!(in_full < 500, "{in_full} reports were written in full");
    assert_eq!(failures_written(&stderr), 2000);
}

#[test]
fn users_text_can_neither_forge_a_line_nor_act_on_the_terminal() {
    const NASTY: &str = "a\nforged\x1b[2J\r\u{202e}z";
    let stderr = in_child(|| {
        let (pool, _) = manual_pool();
        for _ in 0..6 {
            pool.task(NASTY).execute(|| Err::<(), _>(anyhow::anyhow!(NASTY).context(NASTY)));
        }
        let gate = Gate::new();
        pool.task(NASTY).execute(gate.task());
        gate.await_arrivals(1);
        eprintln!("{}\n{}", pool.dump(), pool.shutdown_now());
        gate.open();
    });
    assert!(!stderr.contains(['\x1b', '\r', '\u{202e}']), "{stderr:?}");
    assert!(!stderr.lines().any(|line| line.starts_with("forged")), "{stderr}");
    assert_contains(stderr, &[r"a\nforged\u{1b}[2J\r\u{202e}z", "1 more failure"]);
}

#[test]
fn a_failure_keeps_its_text_unescaped_for_programs() {
    let error = Rig::new(1).task("a\nb").submit(|| Err::<(), _>("c\x1bd")).join().unwrap_err();
    assert_eq!((error.failure().task_name(), error.failure().message()), (Some("a\nb"), "c\x1bd"));
}

#[cfg(feature = "log")]
mod with_log {
    use super::*;

    /// Marks each record on stderr, or panics at it.
    pub(super) struct Logger {
        pub(super) enabled: bool,
        pub(super) panics: bool,
    }

    impl Logger {
        pub(super) fn install(self) {
            log::set_boxed_logger(Box::new(self)).unwrap();
            log::set_max_level(log::LevelFilter::Error);
        }
    }

    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            self.enabled
        }

        fn log(&self, record: &log::Record<'_>) {
            assert!(!self.panics, "bad logger");
            if self.enabled {
                eprintln!("[log {} {}] {}", record.level(), record.target(), record.args());
            }
        }

        fn flush(&self) {}
    }

    #[track_caller]
    fn assert_reported_once(logger: Logger, prefix: &str) {
        let stderr = in_child(|| {
            logger.install();
            fail_once();
        });
        assert_occurs(&stderr, REPORT, 1);
        assert_contains(stderr, &[&format!("{prefix} a task")]);
    }

    #[test]
    fn a_logger_gets_the_report_in_place_of_stderr() {
        assert_reported_once(Logger { enabled: true, panics: false }, "[log ERROR steadypool]");
    }

    #[test]
    fn a_report_that_the_logger_filters_out_goes_to_stderr() {
        assert_reported_once(Logger { enabled: false, panics: false }, "steadypool:");
    }

    #[test]
    fn a_report_that_the_logger_panics_at_goes_to_stderr() {
        assert_reported_once(Logger { enabled: true, panics: true }, "steadypool:");
    }
}

#[cfg(feature = "tracing")]
mod with_tracing {
    use tracing::{Level, Subscriber, info_span};
    use tracing_subscriber::filter::Targets;
    use tracing_subscriber::prelude::*;

    use super::*;

    fn subscriber(target: &str) -> impl Subscriber + Send + Sync + use<> {
        let output = tracing_subscriber::fmt::layer().without_time().with_writer(std::io::stderr);
        let filter = Targets::new().with_target(target, Level::INFO);
        tracing_subscriber::registry().with(output.with_filter(filter))
    }

    fn subscribe_to(target: &str) {
        tracing::subscriber::set_global_default(subscriber(target)).unwrap();
    }

    #[test]
    fn a_report_is_an_event_inside_the_submitters_span() {
        let stderr = in_child(|| {
            subscribe_to("");
            let (pool, clock) = manual_pool();
            let unread = info_span!("request", id = 7).in_scope(|| {
                pool.task("executed").execute(fail);
                pool.task("delayed").after(SECOND, fail);
                pool.task("submitted").submit(fail)
            });
            pool.task("outside").execute(fail);
            clock.advance(SECOND);
            pool.wait_idle();
            drop(unread);
        });
        assert_occurs(&stderr, REPORT, 4);
        for name in ["executed", "delayed", "submitted"] {
            assert_occurs(&stderr, &format!("ERROR request{{id=7}}: steadypool: task \"{name}"), 1);
        }
        assert_occurs(&stderr, "ERROR steadypool: task \"outside\"", 1);
    }

    #[test]
    fn a_subscriber_set_only_for_the_submitter_gets_the_report() {
        let stderr = in_child(|| {
            let _subscribed = tracing::subscriber::set_default(subscriber(""));
            info_span!("request").in_scope(fail_once);
        });
        assert_occurs(&stderr, "ERROR request: steadypool: a task", 1);
    }

    #[test]
    fn a_report_that_tracing_filters_out_goes_to_stderr() {
        let stderr = in_child(|| {
            subscribe_to("another_crate");
            fail_once();
        });
        assert_occurs(&stderr, REPORT, 1);
        assert!(stderr.starts_with("steadypool: a task"), "{stderr}");
    }

    #[cfg(feature = "log")]
    fn report_with_both(target: &str) -> String {
        let stderr = in_child(|| {
            subscribe_to(target);
            with_log::Logger { enabled: true, panics: false }.install();
            fail_once();
        });
        assert_occurs(&stderr, REPORT, 1);
        stderr
    }

    #[test]
    #[cfg(feature = "log")]
    fn tracing_comes_before_log() {
        assert_occurs(&report_with_both("steadypool"), "ERROR steadypool: a task", 1);
    }

    #[test]
    #[cfg(feature = "log")]
    fn a_report_that_tracing_filters_out_goes_to_log() {
        assert_occurs(&report_with_both("another_crate"), "[log ERROR steadypool] a task", 1);
    }
}

#[test]
fn a_flood_of_notices_is_cut_short_and_the_next_says_how_many_were_skipped() {
    let stderr = in_child(|| {
        let (pool, clock) = manual_pool();
        let recover = || {
            let mut results = [fail()].into_iter();
            let retry = Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO);
            let task = pool.task("flaky").retry(retry);
            task.submit(move || results.next().unwrap_or(Ok(()))).join().unwrap();
        };
        (0..60).for_each(|_| recover());
        clock.advance(10 * SECOND);
        recover();
    });
    assert_occurs(&stderr, "succeeded on attempt 2", 51);
    assert_occurs(&stderr, "(10 earlier notices skipped)", 1);
}

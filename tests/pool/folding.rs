//! Folding hides repeats and never news, in the log and in a dump.

use std::time::Duration;

use steadypool::{ManualClock, Pool, Retry};

use crate::support::*;

fn manual_pool() -> Pool {
    Pool::builder().threads(1).clock(ManualClock::new()).build().unwrap()
}

/// Fails a task for each error, all from one line, and expects `news` in the dump.
fn fail_with(errors: impl Iterator<Item = anyhow::Error>, news: &str) {
    let pool = manual_pool();
    errors.for_each(|error| pool.execute(|| Err::<(), _>(error)));
    pool.wait_idle();
    assert_contains(pool.dump(), &[news]);
}

/// A word that has no digits, and differs for each number.
fn word(number: usize) -> String {
    number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

#[test]
fn a_rare_error_shows_among_those_that_differ_only_in_numbers() {
    let stderr = in_child(|| {
        let error = |n: usize| match n {
            15 => anyhow::anyhow!("disk full"),
            _ => anyhow::anyhow!("request {:08x} timed out after {}ms", n * 0xabcde, n * 77),
        };
        fail_with((0..30).map(error), "disk full");
    });
    assert_occurs(&stderr, "disk full", 1);
    assert_occurs(&stderr, "24 more failures", 1);
}

#[test]
fn so_does_a_rare_cause() {
    let stderr = in_child(|| {
        let cause = |n| anyhow::anyhow!(if n == 15 { "disk full" } else { "timed out" });
        fail_with((0..30).map(|n| cause(n).context("cannot save")), "disk full");
    });
    assert_occurs(&stderr, "disk full", 1);
}

#[test]
fn generated_texts_neither_defeat_folding_nor_hide_another_error() {
    let stderr = in_child(|| {
        let error = |n| match n {
            1500 => anyhow::anyhow!("disk full"),
            _ => anyhow::anyhow!("{} is no user", word(n)),
        };
        fail_with((0..2000).map(error), "disk full");
    });
    assert_occurs(&stderr, "disk full", 1);
    assert!(stderr.matches("steadypool: a task").count() < 500);
    assert_eq!(failures_written(&stderr), 2000);
}

#[test]
fn a_rare_error_in_an_earlier_attempt_is_news() {
    let stderr = in_child(|| {
        let pool = manual_pool();
        for n in 0..30 {
            let mut first = (n == 15).then_some("disk full");
            let retry = Retry::attempts(2).backoff(Duration::ZERO, Duration::ZERO);
            pool.task("").retry(retry).execute(move || Err::<(), _>(first.take().unwrap_or("no")));
        }
        pool.wait_idle();
    });
    assert_occurs(&stderr, "disk full", 1);
}

#[test]
fn in_a_dump_a_new_failure_takes_the_place_of_any_repeat() {
    let rig = Rig::new(1);
    rig.task("rare").execute(fail);
    (0..9).for_each(|_| rig.task("common").execute(fail));
    rig.task("new").execute(fail);
    rig.settle();
    assert_contains(rig.dump(), &["rare", "common", "new"]);
}

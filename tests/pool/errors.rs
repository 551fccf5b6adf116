//! What a task may return.

use std::error::Error;
use std::io;

use steadypool::{FailureKind::*, JoinError, Schedule, TaskError, TaskResult};

use crate::support::*;

#[derive(Debug, thiserror::Error)]
#[error("no config")]
struct NoConfig(#[source] io::Error);

fn no_config() -> NoConfig {
    NoConfig(io::Error::other("disk gone"))
}

/// Sends the error through every verb, expects its message and causes in each report, and returns
/// the error as a handle yields it.
#[track_caller]
fn round_trip<E, M: 'static>(make: fn() -> E, message: &str, causes: &[&str]) -> E
where
    E: TaskError<M> + Send + Sync + 'static,
{
    let (rig, task) = (Rig::new(1), move || Err::<(), E>(make()));
    rig.execute(task);
    rig.submit(task);
    rig.after(SECOND, task);
    rig.schedule("job", Schedule::every(SECOND), task).unwrap();
    rig.step(SECOND);
    assert_eq!(rig.sink.kinds(), [Errored; 4]);
    for failure in rig.sink.all() {
        assert_eq!(failure.message(), message);
        assert_eq!(failure.causes().collect::<Vec<_>>(), causes);
    }

    let error: Box<dyn Error + Send + Sync> = rig.submit(task).join().unwrap_err().into();
    assert!(error.to_string().ends_with(message), "{error}");
    // Mere text has no `Error` to be a source.
    let sources = std::iter::successors(error.source(), |&error| error.source());
    let sources = Vec::from_iter(sources.map(ToString::to_string));
    let is_text = std::any::type_name::<E>().to_lowercase().contains("str");
    assert_eq!(sources, if is_text { Vec::new() } else { [&[message], causes].concat() });
    error.downcast::<JoinError<E>>().unwrap().into_error().unwrap()
}

#[test]
fn an_io_error_is_described_and_stays_typed() {
    let error = round_trip(|| io::Error::new(io::ErrorKind::NotFound, "gone"), "gone", &[]);
    assert_eq!(error.kind(), io::ErrorKind::NotFound);
}

#[test]
fn a_thiserror_type_is_described_and_stays_typed() {
    assert_eq!(round_trip(no_config, "no config", &["disk gone"]).0.kind(), io::ErrorKind::Other);
}

#[test]
fn an_anyhow_error_is_described_and_stays_typed() {
    let make = || anyhow::Error::new(no_config()).context("no start");
    assert!(round_trip(make, "no start", &["no config", "disk gone"]).is::<NoConfig>());
}

#[test]
fn a_boxed_error_is_described_and_stays_typed() {
    let make = || Box::<dyn Error + Send + Sync>::from(no_config());
    assert!(round_trip(make, "no config", &["disk gone"]).is::<NoConfig>());
}

#[test]
fn strings_are_errors_too() {
    assert_eq!(round_trip(|| "owned".to_owned(), "owned", &[]), "owned");
    assert_eq!(round_trip(|| "literal", "literal", &[]), "literal");
}

#[test]
fn an_executed_task_may_use_the_question_mark_even_with_an_error_that_is_not_send() {
    let rig = Rig::new(1);
    rig.execute(|| -> TaskResult { Ok(Err(no_config())?) });
    rig.execute(|| -> Result<(), Box<dyn Error>> { Ok(Err(no_config())?) });
    rig.execute(|| -> TaskResult { Ok(()) });
    assert_eq!(rig.settle().succeeded, 1);
    assert_eq!(rig.sink.kinds(), [Errored; 2]);
}

#[test]
fn an_error_that_is_its_own_source_is_still_reported() {
    #[derive(Debug)]
    struct Circular;
    impl std::fmt::Display for Circular {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("again")
        }
    }
    impl Error for Circular {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(self)
        }
    }
    let rig = Rig::new(1);
    rig.execute(|| Err::<(), _>(Circular));
    rig.settle();
    assert_eq!(rig.sink.only().causes().next(), Some("again"));
}

#[test]
#[expect(clippy::empty_loop, reason = "the closure must compile, and is never run")]
fn closures_that_never_return_are_tasks() {
    let rig = Rig::new(1);
    rig.execute(|| panic!());
    rig.shutdown();
    rig.execute(|| loop {});
    let stats = rig.settle();
    assert_eq!((stats.panicked, stats.rejected), (1, 1));
}

#[test]
fn a_join_error_hands_over_the_panic_payload() {
    let error = Rig::new(1).submit(|| std::panic::panic_any(7_u8)).join().unwrap_err();
    assert_eq!(error.kind(), Panicked);
    assert!(error.error().is_none());
    assert_eq!(error.into_panic().unwrap().downcast_ref(), Some(&7_u8));
}

#[test]
fn a_join_errors_source_is_the_tasks_own_error() {
    let error = Rig::new(1).submit(|| Err::<(), _>(no_config())).join().unwrap_err();
    assert!(error.source().unwrap().is::<NoConfig>());
}

#[test]
fn the_question_mark_makes_an_io_error_of_the_right_kind() {
    use io::ErrorKind::{BrokenPipe, NotFound, Other};
    fn kind(code: impl FnOnce() -> io::Result<()>) -> io::ErrorKind {
        code().unwrap_err().kind()
    }
    let (rig, gone) = (Rig::new(1), || Err::<(), _>(io::Error::from(NotFound)));
    assert_eq!(kind(|| Ok(rig.submit(gone).join()?)), NotFound);
    assert_eq!(kind(|| Ok(rig.compute(|| panic!()).join()?)), Other);
    let late = rig.task("").start_within(std::time::Duration::ZERO).submit(gone);
    assert_eq!(kind(|| Ok(late.join()?)), io::ErrorKind::TimedOut);
    for (second, common) in [(NotFound, NotFound), (BrokenPipe, Other)] {
        let tasks = [NotFound, second].map(|it| rig.submit(move || Err(io::Error::from(it))));
        assert_eq!(kind(|| Ok(steadypool::Group::from_iter(tasks).first_success()?)), common);
    }
    assert_eq!(kind(|| Ok(rig.resize(2, 1)?)), io::ErrorKind::InvalidInput);
    rig.shutdown();
    assert_eq!(kind(|| Ok(rig.try_execute(|| ())?)), Other);
}

#[test]
fn an_error_of_setting_up_has_a_kind() {
    use steadypool::ErrorKind::*;
    let rig = Rig::new(1);
    let schedule = |period| rig.schedule("job", Schedule::every(period), || ());
    assert_eq!(schedule(std::time::Duration::ZERO).unwrap_err().kind(), Invalid);
    let job = schedule(SECOND).unwrap();
    assert_eq!(schedule(SECOND).unwrap_err().kind(), NameTaken);
    rig.shutdown();
    assert_eq!(schedule(SECOND).unwrap_err().kind(), Stopped);
    assert_eq!(job.reschedule(Schedule::every(SECOND)).unwrap_err().kind(), Stopped);
}

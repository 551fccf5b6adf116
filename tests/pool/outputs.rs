//! Every ordinary `Result` has a verb, and the refusal of futures costs no annotation.

use std::any::Any;
use std::error::Error;
use std::sync::Arc;
use std::{io, thread};

use steadypool::{DebugError, Pool, TaskError, TaskOutput, TaskResult};

use crate::support::*;

fn message_of<E: TaskError<M> + Send + 'static, M>(error: E) -> String {
    let rig = Rig::new(1);
    rig.submit(move || Err::<u8, E>(error));
    rig.settle();
    rig.sink.only().message().to_owned()
}

#[test]
fn ordinary_errors_are_described() {
    let gone = || io::Error::other("gone");
    assert_eq!(message_of(()), "()");
    assert_eq!(message_of(Box::new(gone())), "gone");
    assert_eq!(message_of(Box::new(gone()) as Box<dyn Error + Send>), "gone");
    assert_eq!(message_of(Arc::new(anyhow::Error::new(gone()))), "gone");
    assert_eq!(message_of(Box::<str>::from("gone")), "gone");
    assert_eq!(message_of(thread::spawn(|| panic!("gone")).join().unwrap_err()), "gone");
    assert_eq!(message_of(Box::new("gone".to_owned()) as Box<dyn Any + Send>), "gone");
    assert_eq!(message_of(DebugError(Some(503))), "Some(503)");
}

#[test]
fn values_are_inferred_from_their_use() {
    let rig = Rig::new(1);
    let number: u8 = rig.compute(Default::default).join().unwrap();
    let parsed: u8 = rig.submit(|| -> TaskResult<_> { Ok("7".parse()?) }).join().unwrap();
    let literal = rig.submit(|| Ok::<_, io::Error>(1)).join().unwrap();
    let list: Vec<u8> = rig.compute(|| (0..2).collect()).join().unwrap();
    let boxed = rig.compute(|| Box::new(1.5)).join().unwrap();
    assert_eq!((number, parsed, literal, list, *boxed), (0, 7, 1, vec![0, 1], 1.5));
    rig.execute(|| Ok::<_, io::Error>(1));
    assert!(rig.compute(|| panic!()).join().is_err());
}

#[test]
fn a_wrapper_needs_no_bound_but_task_output() {
    fn run<R: TaskOutput<M> + 'static, M>(pool: &Pool, task: fn() -> R) {
        pool.execute(task);
    }
    fn wrap<T: Send + 'static>(pool: &Pool, value: T) -> T {
        let value = pool.compute(|| value).join().unwrap();
        pool.submit(|| Ok::<_, io::Error>(value)).join().unwrap()
    }
    let rig = Rig::new(1);
    run(&rig, || ());
    run(&rig, fail);
    assert_eq!(wrap(&rig, 7), 7);
}

#[test]
fn a_handle_yields_a_result_from_inside_ok() {
    let inner = Rig::new(1).submit(|| Ok::<_, io::Error>(fail())).join().unwrap();
    assert_eq!(inner, Err("no route"));
}

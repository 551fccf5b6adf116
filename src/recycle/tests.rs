use std::cell::RefCell;
use std::sync::{Arc, Mutex};
use std::thread;

use super::*;

#[repr(align(64))]
struct Aligned(u8);

/// A value that knows whether anything has written over it.
trait Marked: Send {
    fn is_intact(&mut self) -> bool;
}

impl<const BYTES: usize> Marked for (u8, Boxed<[u8; BYTES]>) {
    fn is_intact(&mut self) -> bool {
        *self.1.get_mut() == [self.0; BYTES]
    }
}

fn marked<const BYTES: usize>(mark: u8) -> Box<dyn Marked> {
    Box::new((mark, Boxed::new([mark; BYTES])))
}

#[test]
fn a_value_is_dropped_once_whichever_way_it_leaves_its_box() {
    let value = Arc::new(());
    drop(Boxed::new(Arc::clone(&value)));
    drop(Boxed::new((Arc::clone(&value), Aligned(0))));
    let small = Boxed::new(Arc::clone(&value)).into_inner();
    let large = Boxed::new((Arc::clone(&value), [0_u8; 2000])).into_inner();
    assert_eq!(Arc::strong_count(&value), 3);
    drop((small, large));
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
fn a_block_is_never_given_to_a_type_that_it_does_not_fit() {
    let mut kept = Vec::new();
    for _ in 0..200 {
        let (mut words, mut aligned) = (Boxed::new([1_u64; 8]), Boxed::new(Aligned(2)));
        assert!(std::ptr::from_mut(words.get_mut()).is_aligned());
        assert!(std::ptr::from_mut(aligned.get_mut()).is_aligned());
        assert_eq!((aligned.into_inner().0, Boxed::new(()).into_inner()), (2, ()));
        kept.push(words);
    }
}

#[test]
fn no_two_values_overlap_whichever_threads_make_and_free_them() {
    let makers = [marked::<1>, marked::<56>, marked::<57>, marked::<1024>, marked::<1025>];
    let live = Mutex::new(Vec::new());
    let churn = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..20 {
            let make = random.choice(makers).unwrap();
            let made = Vec::from_iter((0..random.usize(..300)).map(|_| make(random.u8(..))));
            let mut all = live.lock().unwrap();
            all.extend(made);
            random.shuffle(&mut all);
            let staying = random.usize(..=all.len());
            let leaving = all.split_off(staying);
            drop(all);
            leaving.into_iter().for_each(|mut value| assert!(value.is_intact(), "seed {seed}"));
            if random.u8(..10) == 0 {
                release();
            }
        }
    };
    for round in 0..5 {
        thread::scope(|scope| (0..4).for_each(|n| drop(scope.spawn(move || churn(4 * round + n)))));
    }
    assert!(live.into_inner().unwrap().iter_mut().all(|value| value.is_intact()));
}

#[test]
fn a_thread_can_make_and_free_values_after_its_shelves_have_gone() {
    struct Late(Option<Boxed<Arc<()>>>);
    impl Drop for Late {
        fn drop(&mut self) {
            drop(Boxed::new(self.0.take()));
        }
    }
    // One of them outlives the shelves, in whichever order the platform drops them.
    thread_local!(static BEFORE: RefCell<Late> = const { RefCell::new(Late(None)) });
    thread_local!(static AFTER: RefCell<Late> = const { RefCell::new(Late(None)) });

    let value = Arc::new(());
    let copies = [Arc::clone(&value), Arc::clone(&value)];
    let ending = thread::spawn(|| {
        for (late, copy) in [&BEFORE, &AFTER].into_iter().zip(copies) {
            late.with_borrow_mut(|late| late.0 = Some(Boxed::new(copy)));
        }
    });
    ending.join().unwrap();
    assert_eq!(Arc::strong_count(&value), 1);
}

#[cfg(all(target_os = "linux", not(steadypool_memcheck)))]
#[test]
fn a_child_that_was_forked_while_the_depot_was_locked_can_exit() {
    drop(Boxed::new(1));
    let locked = depot::DEPOT.lock().unwrap();
    let mut status = -1;
    // SAFETY: the child only ends, by the alarm if it hangs. `status` lives through the wait.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(20);
            libc::exit(0);
        }
        drop(locked);
        libc::waitpid(child, &mut status, 0);
    }
    assert_eq!(status, 0);
}

#[test]
fn a_shared_value_is_copied_before_it_is_changed() {
    let mut first = Counted::new(vec![1]);
    let second = first.clone();
    first.make_mut().push(2);
    assert_eq!((&**first, &**second), (&[1, 2][..], &[1][..]));
}

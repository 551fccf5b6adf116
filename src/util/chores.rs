//! What must be tried again although no thread can be had for it. Threads that would otherwise
//! sleep take it on, whichever pool they wait for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::{Deadline, PerProcess, unpoisoned};

const TRY_EVERY: Duration = Duration::from_millis(50);

/// It runs no code of the user's. If it fails, it adds itself again.
type Chore = Box<dyn FnOnce() + Send>;

static CHORES: PerProcess<Mutex<(Vec<Chore>, Deadline)>> = PerProcess::new();
/// Written under the lock. Relaxed: whoever adds a chore sees it, and any other help is a bonus.
static ANY: AtomicBool = AtomicBool::new(false);

pub(crate) fn add(chore: impl FnOnce() + Send + 'static) {
    let (chores, due) = &mut *unpoisoned(CHORES.lock());
    chores.push(Box::new(chore));
    *due = Deadline::after(TRY_EVERY).min(*due);
    ANY.store(true, Ordering::Relaxed);
}

/// Does those that are due, and returns when to call again. The caller holds no lock.
pub(super) fn attend() -> Deadline {
    if !ANY.load(Ordering::Relaxed) {
        return Deadline::Never;
    }
    let mut list = unpoisoned(CHORES.lock());
    if !list.1.has_passed() {
        return list.1;
    }
    let (chores, _) = std::mem::take(&mut *list);
    drop(list);
    chores.into_iter().for_each(|chore| chore());
    let (chores, due) = &*unpoisoned(CHORES.lock());
    ANY.store(!chores.is_empty(), Ordering::Relaxed);
    *due
}

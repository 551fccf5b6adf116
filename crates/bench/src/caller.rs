//! How a caller waits for a peer's task. steadypool's join spins before it sleeps, so a peer whose
//! tasks are joined is measured both ways, and the better figure counts.

use std::hint;
use std::time::{Duration, Instant};

/// Ends the name of a contender whose caller spins.
pub const SPINS: &str = "+spin";
const LONGEST_SPIN: Duration = Duration::from_micros(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Sleeps,
    Spins,
}

impl Caller {
    /// The pool that `contender` names, and how it is waited for.
    pub fn of(contender: &str) -> (&str, Self) {
        contender.strip_suffix(SPINS).map_or((contender, Self::Sleeps), |pool| (pool, Self::Spins))
    }

    #[inline]
    pub fn receive<T>(self, receiver: oneshot::Receiver<T>) -> T {
        if self == Self::Spins && !receiver.has_message() {
            let began = Instant::now();
            while !receiver.has_message() && began.elapsed() < LONGEST_SPIN {
                hint::spin_loop();
            }
        }
        receiver.recv().expect("the task was dropped")
    }
}

//! The calls of this crate that block, and what async code should do instead of each.

use super::{Activity, HOME, Registry};
use crate::util::runtime;

/// What reports say of a call that blocks.
#[derive(Clone, Copy)]
pub(crate) enum BlockingCall {
    Join,
    GroupWait,
    Scope,
    FullQueue,
    WaitIdle,
    Close,
    DropPool,
    CancelAndWait,
}

impl BlockingCall {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Join => "a call of `join`",
            Self::GroupWait => "a wait for a `Group`",
            Self::Scope => "a call of `scope`",
            Self::FullQueue => "a submission to the full queue",
            Self::WaitIdle => "a call of `wait_idle`",
            Self::Close => "a call of `close` or `await_termination`",
            Self::DropPool => "the drop of the `Pool`",
            Self::CancelAndWait => "a call of `cancel_and_wait`",
        }
    }

    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Join => "`.await` the handle instead",
            Self::GroupWait => "await `next_async` instead",
            Self::FullQueue => "call `reserve().await` first",
            Self::Close | Self::DropPool => "await `close_async` instead",
            Self::Scope | Self::WaitIdle | Self::CancelAndWait => {
                "make the call inside `spawn_blocking`, and await that"
            }
        }
    }
}

impl Registry {
    /// Makes a `call` that may block, and shows it if that holds up an async runtime.
    #[inline]
    pub(crate) fn block<R>(&self, call: BlockingCall, code: impl FnOnce() -> R) -> R {
        let _shown = (!self.pool.is_inherited() && blocks_a_poll())
            .then(|| self.show(Activity::Blocking(call)));
        code()
    }
}

/// A pool's own threads may block, even inside a runtime's `block_on`.
#[inline]
pub(crate) fn blocks_a_poll() -> bool {
    cfg!(feature = "tokio") && HOME.with(|home| home.get().is_none()) && runtime::is_in_poll()
}

//! How a failure reaches someone.
//!
//! ```text
//! hold ──▶ unread ──read──▶ gone
//!            │ its handle is dropped, 10 s pass, or the pool ends
//!            ▼
//! report ──▶ the handler, if it can take it ──else──▶ folding ──▶ tracing, log or stderr
//! ```
//!
//! At each of those stages it is in the one backlog, which is written out if the process exits.

mod backlog;
mod fold;
mod reporter;
mod sink;
mod unread;

pub(crate) use reporter::{Handler, Reporter};
pub(crate) use unread::Unread;

//! A stuck thread's stack, whose symbols are looked up only when someone reads it.

use std::fmt::{self, Debug, Display, Formatter};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use crate::stack::{RawStack, Stack};
use crate::util::text::Line;

type Resolve = Box<dyn FnOnce() -> Stack + Send>;

#[derive(Clone)]
pub(crate) struct LazyStack(Arc<AssertUnwindSafe<LazyLock<Stack, Resolve>>>);

impl LazyStack {
    pub(crate) fn new(raw: RawStack) -> Self {
        Self(Arc::new(AssertUnwindSafe(LazyLock::new(Box::new(|| raw.resolve())))))
    }

    pub(crate) fn get(&self) -> &Stack {
        &self.0
    }
}

/// Each frame on a new line, indented to stand under a heading.
impl Display for LazyStack {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Stack { frames, note, .. } = self.get();
        for frame in frames {
            // Long paths into std would bury the line that matters.
            match &frame.place {
                Some(place) if place.starts_with("/rustc/") => {
                    write!(f, "\n    {}", frame.function)?
                }
                _ => write!(f, "\n    {frame}")?,
            }
        }
        let prefix = if frames.is_empty() { "no stack: " } else { "" };
        note.iter().try_for_each(|note| write!(f, "\n    ({prefix}{})", Line(note)))
    }
}

impl Debug for LazyStack {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Debug::fmt(self.get(), f)
    }
}

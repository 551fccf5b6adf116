//! A stuck thread's stack, whose symbols are looked up only when someone reads it.

use std::fmt::{self, Debug, Display, Formatter};
use std::sync::{Arc, OnceLock};

use crate::stack::{RawStack, Stack};
use crate::util::Line;

#[derive(Clone)]
pub(crate) struct LazyStack(Arc<(RawStack, OnceLock<Stack>)>);

impl LazyStack {
    pub(crate) fn new(raw: RawStack) -> Self {
        Self(Arc::new((raw, OnceLock::new())))
    }

    pub(crate) fn get(&self) -> &Stack {
        let (raw, resolved) = &*self.0;
        resolved.get_or_init(|| raw.resolve())
    }
}

/// Each frame on a new line, indented to stand under a heading.
impl Display for LazyStack {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Stack { frames, note, .. } = self.get();
        for frame in frames {
            // Long paths into std would bury the line that matters.
            let in_std = frame.place.as_ref().is_some_and(|place| place.starts_with("/rustc/"));
            let shown: &dyn Display = if in_std { &frame.function } else { frame };
            write!(f, "\n    {shown}")?;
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

//! Formatting that keeps users' text from acting on a terminal or forging a line.

use std::fmt::{self, Display, Formatter, Write};

/// Control characters, line and paragraph separators, and the marks that reorder what follows them.
pub(crate) fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text on one line, with control characters escaped.
pub(crate) struct Line<'a>(pub(crate) &'a str);

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if acts_on_terminal(c) {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// Text that may span lines; each line after the first is set behind a margin.
pub(crate) struct Block<'a>(pub(crate) &'a str);

impl Display for Block<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut margin = "";
        for line in self.0.lines() {
            write!(f, "{margin}{}", Line(line))?;
            margin = "\n    | ";
        }
        Ok(())
    }
}

/// A number and its noun: "1 task", "2 tasks".
pub(crate) struct Count(pub(crate) u64, pub(crate) &'static str);

impl Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self(number, noun) = *self;
        write!(f, "{number} {noun}{}", if number == 1 { "" } else { "s" })
    }
}

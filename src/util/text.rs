//! Formatting that keeps users' text from acting on a terminal or forging a line.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter, Write};

/// How many bytes of one text of the user's are kept or shown.
pub(crate) const LONGEST_TEXT: usize = 8 << 10;

/// `text` in at most `most` bytes. It is the middle that goes, since errors often end in their
/// cause.
pub(crate) fn clip<'a>(text: impl Into<Cow<'a, str>>, most: usize) -> Cow<'a, str> {
    const ROOM_FOR_MARK: usize = 48;
    let text = text.into();
    if text.len() <= most {
        return text;
    }
    let quarter = (most - ROOM_FOR_MARK) / 4;
    let head = text.floor_char_boundary(3 * quarter);
    let tail = text.ceil_char_boundary(text.len() - quarter);
    format!("{} [{} bytes left out] {}", &text[..head], tail - head, &text[tail..]).into()
}

/// Control characters, line and paragraph separators, and the marks that reorder what follows them.
pub(crate) fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text on one line, clipped, and with control characters escaped.
pub(crate) struct Line<'a>(pub(crate) &'a str);

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Escaped(&clip(self.0, LONGEST_TEXT)).fmt(f)
    }
}

/// As [`Line`], however long it is.
pub(crate) struct Escaped<'a>(pub(crate) &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            c if acts_on_terminal(c) => write!(f, "{}", c.escape_default()),
            c => f.write_char(c),
        })
    }
}

/// Text that may span lines; each line after the first is set behind a margin.
pub(crate) struct Block<'a>(pub(crate) &'a str);

impl Display for Block<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut margin = "";
        for line in clip(self.0, LONGEST_TEXT).lines() {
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

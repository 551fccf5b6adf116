//! Styles. Colour only repeats what the words say, so nothing is lost without it.

use std::ffi::OsStr;

use ratatui::style::{Color, Style};

pub struct Theme {
    pub heading: Style,
    pub selected: Style,
    pub plot: Style,
    pub good: Style,
    pub bad: Style,
    pub alarm: Style,
}

impl Theme {
    /// Takes the value of `NO_COLOR`, which counts unless it is empty.
    pub fn new(no_color: Option<&OsStr>) -> Self {
        let has_colour = no_color.is_none_or(OsStr::is_empty);
        let coloured = |colour| if has_colour { Style::new().fg(colour) } else { Style::new() };
        Self {
            heading: Style::new().bold(),
            selected: Style::new().reversed(),
            plot: coloured(Color::Cyan),
            good: coloured(Color::Green),
            bad: coloured(Color::Red),
            alarm: coloured(Color::Yellow).reversed(),
        }
    }
}

//! A page of text that wraps and scrolls.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

const HANGING_INDENT: &str = "    ";

pub fn draw(frame: &mut Frame, area: Rect, lines: &[Span], scroll: &mut usize) {
    let rows = lines.iter().flat_map(|line| {
        wrap(line, area.width.into()).into_iter().map(|row| Span::styled(row, line.style))
    });
    let rows = Vec::from_iter(rows);
    *scroll = (*scroll).min(rows.len().saturating_sub(area.height.into()));
    for (row, place) in rows[*scroll..].iter().zip(area.rows()) {
        frame.render_widget(row, place);
    }
}

/// ratatui's own wrapping does not tell how many rows it made, which scrolling needs.
fn wrap(line: &Span, width: usize) -> Vec<String> {
    let columns = |text: &str| Span::raw(text).width();
    let (mut rows, mut row) = (Vec::new(), String::new());
    for grapheme in line.styled_graphemes(Style::new()) {
        if columns(&row) + columns(grapheme.symbol) > width {
            // At a space if there is one in the second half; a long path is just cut.
            let space = row.rfind(' ').filter(|&at| at > row.len() / 2);
            let rest = row.split_off(space.map_or(row.len(), |at| at + 1));
            rows.push(std::mem::replace(&mut row, format!("{HANGING_INDENT}{rest}")));
        }
        row.push_str(grapheme.symbol);
    }
    rows.push(row);
    rows
}

//! Keeps text from acting on a terminal or forging a line.

/// Control characters, line and paragraph separators, and the marks that reorder what follows them.
/// The library escapes the same set.
pub fn acts_on_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Returns `text` as one harmless line. Escaping twice changes nothing more.
pub fn escape(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if acts_on_terminal(c) { line.extend(c.escape_default()) } else { line.push(c) }
    }
    line
}

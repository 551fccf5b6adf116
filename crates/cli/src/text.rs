//! Keeps text from acting on a terminal or forging a line.

/// Returns `text` as one harmless line. Escaping twice changes nothing more.
pub fn escape(text: &str) -> String {
    steadypool::json::text(text).to_string()
}

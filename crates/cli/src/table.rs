//! Rows of text as aligned columns.

use unicode_width::UnicodeWidthStr;

use crate::text::escape;

/// Cells are measured as they will be printed, which is escaped.
pub fn align<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> + use<N> {
    let rows = Vec::from_iter(rows.iter().map(|row| row.each_ref().map(|cell| escape(cell))));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    rows.into_iter().map(move |row| {
        let pad =
            |(cell, full): (&String, usize)| cell.clone() + &" ".repeat(full - cell.width() + 2);
        row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned()
    })
}

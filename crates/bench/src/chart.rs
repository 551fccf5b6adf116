//! Draws each row's ratio as a bar on a logarithmic axis, in SVG.

use crate::results::Results;
use crate::row::Row;
use crate::table::show_ratio;

const PANELS: usize = 2;
const LABEL_WIDTH: f64 = 135.0;
const PLOT_WIDTH: f64 = 260.0;
const PANEL_WIDTH: f64 = LABEL_WIDTH + PLOT_WIDTH + 60.0;
const TOP: f64 = 48.0;
const LINE: f64 = 15.0;
/// The axis runs from one over this to this. A longer bar is cut, and keeps its true label.
const REACH: f64 = 16.0;

// Mid-tones, since the page behind the chart may be light or dark.
const INK: &str = "#768390";
const TWICE: &str = "#2f81f7";
const AHEAD: &str = "#7fb2f0";
const BEHIND: &str = "#e5702a";

pub fn draw(rows: &[&Row], results: &Results) -> String {
    let mut bars: Vec<_> =
        rows.iter().filter_map(|row| Some((row.name, results.ratio(row.name)?))).collect();
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    let lines = bars.len().div_ceil(PANELS).max(1);
    let (width, height) = (PANEL_WIDTH * PANELS as f64, TOP + LINE * lines as f64 + 8.0);
    let panels: String = (bars.chunks(lines).zip(0..))
        .map(|(bars, index)| panel(bars, PANEL_WIDTH * f64::from(index)))
        .collect();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="{INK}">
<text x="8" y="17" font-size="13" font-weight="bold">The best Rust peer's cost over steadypool's: right of 1x, steadypool is ahead</text>
{panels}</svg>
"#
    )
}

fn panel(bars: &[(&str, f64)], left: f64) -> String {
    let bottom = TOP + LINE * bars.len() as f64;
    let ticks = [(0.125, "1/8"), (0.5, "1/2"), (1.0, "1x"), (2.0, "2x"), (8.0, "8x")];
    let ticks = ticks.map(|(ratio, label)| {
        let (x, y) = (position(ratio), TOP - 6.0);
        let style = match ratio {
            1.0 => "",
            2.0 => r#" stroke-dasharray="4 3""#,
            _ => r#" stroke-opacity=".25""#,
        };
        format!(
            r#"<path d="M{x} {TOP}V{bottom}" stroke="{INK}"{style}/><text x="{x}" y="{y}" text-anchor="middle">{label}</text>"#
        )
    });
    let bars = bars.iter().zip(0..).map(|(&(name, ratio), line)| bar(name, ratio, line));
    let shapes: Vec<_> = bars.chain(ticks).collect();
    format!("<g transform=\"translate({left})\">\n{}\n</g>\n", shapes.join("\n"))
}

fn bar(name: &str, ratio: f64, line: u32) -> String {
    let (from, to) = (position(ratio.min(1.0)), position(ratio.max(1.0)));
    let colour = match ratio {
        2.0.. => TWICE,
        1.0.. => AHEAD,
        _ => BEHIND,
    };
    let top = TOP + LINE * f64::from(line) + 3.0;
    let (width, baseline, label) = (to - from, top + 8.5, show_ratio(ratio));
    let label_end = LABEL_WIDTH + PLOT_WIDTH + 42.0;
    format!(
        r#"<rect x="{from}" y="{top}" width="{width}" height="9" fill="{colour}"/><text x="8" y="{baseline}">{name}</text><text x="{label_end}" y="{baseline}" text-anchor="end">{label}</text>"#
    )
}

fn position(ratio: f64) -> f64 {
    (LABEL_WIDTH + PLOT_WIDTH * (ratio.log(REACH).clamp(-1.0, 1.0) + 1.0) / 2.0).round()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_is_logarithmic_and_holds_any_ratio() {
        let offsets = [0.0, 0.25, 1.0, 4.0, f64::INFINITY].map(|r| position(r) - LABEL_WIDTH);
        assert_eq!(offsets, [0.0, 0.25, 0.5, 0.75, 1.0].map(|part| part * PLOT_WIDTH));
    }
}

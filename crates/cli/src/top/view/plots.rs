//! Throughput, queue depth and wait, side by side: one column a poll, the newest on the right.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{RenderDirection, Sparkline};

use super::Theme;
use crate::human;
use crate::top::history::{History, Point};

/// A sparkline takes whole numbers, so the highest value on show is scaled to this.
const FULL: f64 = 1000.0;

struct Plot {
    name: &'static str,
    value: fn(&Point) -> Option<f64>,
    format: fn(f64) -> String,
}

const PLOTS: [Plot; 3] = [
    Plot { name: "tasks/s", value: |point| point.throughput, format: human::count },
    Plot { name: "queued", value: |point| Some(point.queued as f64), format: human::count },
    Plot { name: "wait", value: |point| point.wait, format: human::span },
];

pub fn draw(frame: &mut Frame, area: Rect, history: &History, theme: &Theme) {
    let areas: [Rect; 3] = Layout::horizontal([Constraint::Fill(1); 3]).spacing(2).areas(area);
    for (plot, area) in PLOTS.iter().zip(areas) {
        let values = Vec::from_iter(history.points.iter().take(area.width.into()).map(plot.value));
        let peak = values.iter().flatten().copied().reduce(f64::max);
        let show = |value: Option<f64>| value.map_or("-".to_owned(), plot.format);
        let latest = values.first().copied().flatten();
        let title = format!("{} {} (peak {})", plot.name, show(latest), show(peak));

        let scale = peak.filter(|&peak| peak > 0.0).map_or(0.0, |peak| FULL / peak);
        let bars = values.iter().map(|value| (value.unwrap_or(0.0) * scale).round() as u64);
        let bars = Sparkline::default().data(bars).direction(RenderDirection::RightToLeft);
        let [top, rest] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        frame.render_widget(Line::styled(title, theme.heading), top);
        frame.render_widget(bars.style(theme.plot), rest);
    }
}

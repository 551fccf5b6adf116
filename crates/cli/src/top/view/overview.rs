//! The main screen: shares its rows out among the plots and the lists.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;

use super::{Theme, plots, tables, words};
use crate::remote::reply::Pool;
use crate::top::app::App;

const PLOT_HEIGHT: u16 = 4;
/// In less, the rows are better spent on the lists.
const LEAST_HEIGHT_FOR_PLOTS: u16 = 16;

pub fn draw(frame: &mut Frame, area: Rect, app: &App, pool: &Pool, theme: &Theme) {
    // The title names the pool, and each line is short of room.
    let in_this_pool = format!(" in pool \"{}\"", pool.name);
    let problems = Vec::from_iter(pool.problems.iter().map(|problem| {
        Line::styled(problem.description.to_string().replacen(&in_this_pool, "", 1), theme.bad)
    }));
    let failures = (pool.unread_failures.iter().chain(&pool.recent_failures))
        .map(|failure| format!("{:>9}  {}", words::when(failure), words::failure(failure)).into());
    let failures = Vec::from_iter(failures);

    let plot_height = if area.height >= LEAST_HEIGHT_FOR_PLOTS { PLOT_HEIGHT } else { 0 };
    let [plot_area, rest] =
        Layout::vertical([Constraint::Length(plot_height), Constraint::Fill(1)]).areas(area);
    if let Some(history) = app.history() {
        plots::draw(frame, plot_area, history, theme);
    }
    // Workers keep their heading even when there are none; the other lists give theirs up.
    let counts = [
        pool.workers.len().max(1),
        pool.futures.len(),
        pool.jobs.len(),
        problems.len(),
        failures.len(),
    ];
    let [worker_area, future_area, job_area, problem_area, failure_area] =
        Layout::vertical(share(rest.height, counts).map(Constraint::Length)).areas(rest);
    let future = app.row.checked_sub(pool.workers.len());
    tables::workers(frame, worker_area, pool, future.is_none().then_some(app.row), theme);
    tables::futures(frame, future_area, pool, future, theme);
    tables::jobs(frame, job_area, pool, theme);
    list(frame, problem_area, "PROBLEMS", problems, theme);
    list(frame, failure_area, "RECENT FAILURES", failures, theme);
}

/// Deals out rows in turn, so that no long list starves the others. Workers get two at a time.
fn share(mut rows: u16, counts: [usize; 5]) -> [u16; 5] {
    let mut heights = [0; 5];
    loop {
        let before = rows;
        for list in [0, 3, 1, 2, 4, 0] {
            // A heading is of no use without a row under it.
            let step = if heights[list] == 0 { 2 } else { 1 };
            if step <= rows && usize::from(heights[list] + step) <= counts[list] + 1 {
                heights[list] += step;
                rows -= step;
            }
        }
        if rows == before {
            return heights;
        }
    }
}

fn list(frame: &mut Frame, area: Rect, name: &str, lines: Vec<Line>, theme: &Theme) {
    let heading = Line::styled(tables::heading(name, lines.len(), area), theme.heading);
    for (line, row) in [heading].into_iter().chain(lines).zip(area.rows()) {
        frame.render_widget(line, row);
    }
}

//! The tables of workers, futures and jobs.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::{HighlightSpacing, Row, Table, TableState};

use super::{Theme, words};
use crate::human;
use crate::remote::reply::{Futures, Job, Pool, Shared, SharedRun, State, Task, Worker};

/// In fewer columns, a table shows only what matters most.
const NARROW: u16 = 72;
/// In this many, the replicas of shared jobs fit beside all else.
const WIDE: u16 = 110;

/// Says so when a list has more entries than its area shows.
pub fn heading(name: &str, count: usize, area: Rect) -> String {
    let shown = usize::from(area.height.saturating_sub(1));
    if shown < count { format!("{name} {shown}/{count}") } else { name.to_owned() }
}

pub fn workers(frame: &mut Frame, area: Rect, pool: &Pool, selected: Option<usize>, theme: &Theme) {
    let first = heading("WORKER", pool.workers.len(), area);
    // Names differ at their ends, so the column fits the longest if it can.
    let names = pool.workers.iter().map(|worker| worker.name.to_string().chars().count());
    let name_width = names.fold(first.len(), usize::max).min(usize::from(area.width / 3)) as u16;
    let (from, cpu) =
        if area.width < NARROW { (Length(0), Length(0)) } else { (Fill(4), Length(4)) };
    let widths = [Length(name_width), Fill(4), from, Length(6), cpu, Fill(5)];
    let table = Table::new(pool.workers.iter().map(worker), widths)
        .header(Row::new([&first, "TASK", "FROM", "AGE", "CPU", "STATE"]).style(theme.heading));
    draw_selectable(frame, area, table, selected, theme);
}

fn draw_selectable(
    frame: &mut Frame,
    area: Rect,
    table: Table,
    selected: Option<usize>,
    theme: &Theme,
) {
    let table = table
        .row_highlight_style(theme.selected)
        .highlight_symbol("> ")
        .highlight_spacing(HighlightSpacing::Always);
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(selected));
}

fn worker(worker: &Worker) -> Row<'static> {
    let (task, age, cpu) = match &worker.state {
        State::Running { task, age, cpu, .. } => (Some(task), Some(*age), *cpu),
        State::BetweenTasks { age } | State::Terminated { ago: age, .. } => {
            (None, Some(*age), None)
        }
        State::Waiting | State::Unknown => (None, None, None),
    };
    let cells = [
        Some(worker.name.to_string()),
        task.map(name),
        task.map(|task| words::label(None, &task.submitted_at)),
        // Zero only means that the pool has not looked at this task yet.
        age.filter(|&age| age > 0.0).map(human::span),
        cpu.map(|share| format!("{:.0}%", share * 100.0)),
        Some(words::state(&worker.state)),
    ];
    Row::new(cells.map(Option::unwrap_or_default))
}

fn name(task: &Task) -> String {
    task.name.as_ref().map_or("(unnamed)".to_owned(), ToString::to_string)
}

/// One row for each call site, which tells of its oldest future.
pub fn futures(frame: &mut Frame, area: Rect, pool: &Pool, selected: Option<usize>, theme: &Theme) {
    let first = heading("FUTURE", pool.futures.len(), area);
    let from = if area.width < NARROW { Length(0) } else { Fill(4) };
    let rows = pool.futures.iter().map(|Futures { count, oldest, age, stack }| {
        Row::new([
            name(oldest),
            words::label(None, &oldest.submitted_at),
            human::count(*count as f64),
            if *age > 0.0 { human::span(*age) } else { String::new() },
            stack.as_ref().map(words::awaited).unwrap_or_default(),
        ])
    });
    let table = Table::new(rows, [Fill(4), from, Length(5), Length(6), Fill(7)])
        .header(Row::new([&first, "FROM", "COUNT", "OLDEST", "WAITS AT"]).style(theme.heading));
    draw_selectable(frame, area, table, selected, theme);
}

pub fn jobs(frame: &mut Frame, area: Rect, pool: &Pool, theme: &Theme) {
    // Those in trouble go first, as the rest may not fit.
    let mut jobs = Vec::from_iter(&pool.jobs);
    jobs.sort_by_key(|job| !is_troubled(job));
    let first = heading("JOB", pool.jobs.len(), area);
    let header = [&first, "STATE", "RUNS", "FAILED", "IN A ROW", "LAST OK", "NEXT", "LAST RUN"];
    let widths =
        [Fill(1), Length(15), Length(6), Length(6), Length(8), Length(10), Length(9), Fill(2)];
    let any_is_shared = pool.jobs.iter().any(|job| job.shared.is_some());
    let columns: &[usize] = match area.width {
        ..NARROW if any_is_shared => &[0, 1, 7],
        ..NARROW => &[0, 1, 2, 3],
        ..WIDE if any_is_shared => &[0, 1, 3, 6, 7],
        _ if any_is_shared => &[0, 1, 2, 3, 4, 5, 6, 7],
        _ => &[0, 1, 2, 3, 4, 5, 6],
    };
    let rows = jobs.into_iter().map(|job| {
        let style = if is_troubled(job) { theme.bad } else { Style::new() };
        let cells = job_cells(job, pool.taken_at);
        Row::new(columns.iter().map(|&column| cells[column].clone())).style(style)
    });
    let header = Row::new(columns.iter().map(|&column| header[column])).style(theme.heading);
    let table = Table::new(rows, columns.iter().map(|&column| widths[column]));
    frame.render_widget(table.header(header), area);
}

fn is_troubled(job: &Job) -> bool {
    let is_bad = |run: &SharedRun| matches!(run.outcome.raw(), "failed" | "lost");
    let anywhere = |it: &Shared| it.store_failure.is_some() || it.last_run.iter().any(is_bad);
    job.failures_in_a_row > 0 || job.overdue || job.shared.iter().any(anywhere)
}

/// On whichever replica.
fn last_run(shared: &Shared) -> String {
    match shared {
        Shared { store_failure: Some(_), .. } => "its store fails".to_owned(),
        Shared { last_run: Some(run), .. } => format!("{} on {}", run.outcome, run.replica),
        Shared { last_run: None, .. } => "none yet".to_owned(),
    }
}

pub fn job_cells(job: &Job, now: f64) -> [String; 8] {
    let remark = match job {
        Job { overdue: true, .. } => ", overdue",
        Job { always_on: true, in_flight: true, .. } => ", on",
        Job { in_flight: true, .. } => ", busy",
        _ => "",
    };
    [
        words::task(&job.task),
        format!("{}{remark}", job.state),
        human::count(job.runs as f64),
        human::count(job.failures as f64),
        human::count(job.failures_in_a_row as f64),
        job.last_success.map_or("never".to_owned(), |at| format!("{} ago", human::span(now - at))),
        job.next_run.map_or("-".to_owned(), |at| format!("in {}", human::span(at - now))),
        job.shared.as_ref().map(last_run).unwrap_or_default(),
    ]
}

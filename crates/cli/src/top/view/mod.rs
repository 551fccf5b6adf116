//! Draws `top`: two lines of status, the current screen, and a line of keys.

mod details;
mod overview;
mod page;
mod plots;
mod stack;
mod tables;
mod theme;
mod words;

use std::time::{Duration, Instant};

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Span};

pub use self::theme::Theme;
use super::app::{App, Screen};
use crate::human;
use crate::remote::reply;
use crate::text::escape;

/// A poll is due each second, so after this long what is on show is marked as old.
const SILENCE: Duration = Duration::from_secs(3);

pub fn draw(frame: &mut Frame, app: &mut App, theme: &Theme, now: Instant) {
    let one = Constraint::Length(1);
    let [top, second, body, bottom] =
        Layout::vertical([one, one, Constraint::Fill(1), one]).areas(frame.area());
    frame.render_widget(title(app, theme), top);
    let status = warning(app, now).map(|warning| Line::styled(warning, theme.alarm));
    frame.render_widget(status.or_else(|| counters(app)).unwrap_or_default(), second);
    frame.render_widget(keys(&app.screen, theme), bottom);

    let lines = match (&app.screen, app.pool()) {
        (Screen::Stack(inquiry), _) => stack::lines(inquiry, theme),
        (_, None) => vec![Span::raw("The process has no pools.")],
        (Screen::Awaits(site), Some(pool)) => stack::awaits(pool, site, theme),
        (Screen::Details, Some(pool)) => details::lines(pool, theme),
        (Screen::Overview, Some(pool)) => return overview::draw(frame, body, app, pool, theme),
    };
    page::draw(frame, body, &lines, &mut app.scroll);
}

fn title(app: &App, theme: &Theme) -> Line<'static> {
    let process = format!("{:.24} (pid {})", reply::program_name(&app.snapshot), app.pid);
    let mut line = Line::from(Span::styled(process, theme.heading));
    if let Some(pool) = app.pool() {
        let (place, count) = (app.pool_index + 1, app.snapshot.pools.len());
        line.push_span(format!("  pool {place}/{count} \"{}\"  {}  ", pool.name, pool.lifecycle));
        let style = if pool.problems.is_empty() { theme.good } else { theme.bad };
        line.push_span(Span::styled(reply::verdict(pool), style));
        let troubled = app.snapshot.pools.iter().filter(|pool| !pool.problems.is_empty()).count();
        if troubled > usize::from(!pool.problems.is_empty()) {
            line.push_span(Span::styled("  (trouble elsewhere)", theme.bad));
        }
    }
    line
}

fn warning(app: &App, now: Instant) -> Option<String> {
    let silence = now.saturating_duration_since(app.heard_at);
    let age = human::span(silence.as_secs_f64());
    match &app.trouble {
        _ if app.has_exited() => Some(format!("The process has exited. This is from {age} ago.")),
        Some(error) => Some(format!("{age} old: {}", escape(&format!("{error:#}")))),
        None => (silence >= SILENCE).then(|| format!("{age} old: waiting for the process")),
    }
}

fn counters(app: &App) -> Option<Line<'static>> {
    let pool = app.pool()?;
    let (settings, stats) = (&pool.settings, &pool.stats);
    let [threads, running, queued, finished, failed] = [
        stats.threads as u64,
        reply::running(pool),
        stats.queued,
        stats.finished,
        reply::failed(stats),
    ]
    .map(|count| human::count(count as f64));
    let [core, max, capacity] =
        [settings.core_threads, settings.max_threads, settings.queue_capacity].map(human::limit);
    let futures = match reply::futures(pool) {
        0 => String::new(),
        count => format!("  futures {}", human::count(count as f64)),
    };
    Some(Line::raw(format!(
        "threads {threads} ({core}-{max})  running {running}{futures}  queued {queued}/{capacity}  \
         finished {finished}  failed {failed}"
    )))
}

fn keys(screen: &Screen, theme: &Theme) -> Line<'static> {
    const SIGNAL: (&str, &str) = ("S", "stack by SIGNAL");
    let keys: &[_] = match screen {
        Screen::Overview => {
            &[("↑↓", "select"), ("Enter", "stack"), SIGNAL, ("d", "details"), ("Tab", "pool")]
        }
        Screen::Details => &[("Esc", "back"), ("↑↓", "scroll"), ("Tab", "pool")],
        Screen::Awaits(_) => &[("Esc", "back"), ("↑↓", "scroll")],
        Screen::Stack(_) => &[("Esc", "back"), ("↑↓", "scroll"), ("Enter", "again"), SIGNAL],
    };
    // First, so that a narrow terminal still shows the way out.
    let keys = [("q", "quit")].iter().chain(keys);
    keys.flat_map(|&(key, what)| [Span::styled(key, theme.heading), format!(" {what}  ").into()])
        .collect()
}

//! The screen that gives in full what the overview has to cut.

use ratatui::text::Span;

use super::{Theme, tables, words};
use crate::human;
use crate::remote::reply::{Failure, Job, Pool, Queued, Shared};

pub fn lines(pool: &Pool, theme: &Theme) -> Vec<Span<'static>> {
    let failures = pool.unread_failures.iter().chain(&pool.recent_failures);
    let sections: [(_, Vec<_>); 4] = [
        ("PROBLEMS", pool.problems.iter().map(|problem| problem.description.to_string()).collect()),
        ("QUEUE", pool.queue.iter().map(queued).collect()),
        ("JOBS", pool.jobs.iter().map(|each| job(each, pool.taken_at)).collect()),
        ("RECENT FAILURES", failures.map(failure).collect()),
    ];
    let mut lines = Vec::new();
    for (name, entries) in sections {
        let none = if entries.is_empty() { ": none" } else { "" };
        lines.push(Span::styled(format!("{name}{none}"), theme.heading));
        lines.extend(entries.into_iter().map(|entry| Span::raw(format!("  {entry}"))));
    }
    lines
}

fn queued(Queued { submitted_at, count, oldest }: &Queued) -> String {
    let age = (*oldest > 0.0).then(|| format!(", for at least {}", human::span(*oldest)));
    format!("{count} from {submitted_at}{}", age.unwrap_or_default())
}

fn job(job: &Job, now: f64) -> String {
    let [name, state, runs, failed, in_a_row, last_success, next, _] = tables::job_cells(job, now);
    format!(
        "{name} (from {}): {state}, runs {runs}, failed {failed} ({in_a_row} in a row), \
         last success {last_success}, next {next}{}",
        job.task.submitted_at,
        job.shared.as_ref().map(|it| shared(it, now)).unwrap_or_default(),
    )
}

fn shared(Shared { last_run, store_failure, .. }: &Shared, now: f64) -> String {
    let run = last_run.as_ref().map_or("no run yet".to_owned(), |run| {
        let ago = human::span(now - run.ended_at.unwrap_or(run.started_at));
        let when = if run.ended_at.is_some() { format!("{ago} ago") } else { format!("for {ago}") };
        let why = run.message.as_ref().map(|message| format!(": {message}"));
        format!("{} on {} {when}{}", run.outcome, run.replica, why.unwrap_or_default())
    });
    let store = store_failure.as_ref().map(|failure| format!("; {}", words::failure(failure)));
    format!("; shared, {run}{}", store.unwrap_or_default())
}

fn failure(failure: &Failure) -> String {
    let panic = failure.panicked_at.as_ref().map(|place| format!(", panicked at {place}"));
    let (when, what) = (words::when(failure), words::failure(failure));
    format!("{when}: {what} (from {}{})", failure.submitted_at, panic.unwrap_or_default())
}

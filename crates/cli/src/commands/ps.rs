//! `steadypool ps`: one row for each pool of each process.

use ratatui::text::Span;

use crate::remote::reply::{self, Pool};
use crate::remote::{self, Process};
use crate::{human, output};

const HEADINGS: [&str; 9] =
    ["PID", "PROGRAM", "POOL", "THREADS", "RUNNING", "FUTURES", "QUEUED", "FAILED", "HEALTH"];

type Row = [String; HEADINGS.len()];

pub fn list() -> anyhow::Result<()> {
    let processes = remote::all()?;
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    for (process, snapshot) in processes.iter().zip(Process::survey(&processes)) {
        match snapshot {
            Ok(snapshot) if snapshot.pools.is_empty() => {
                rows.push(blank_row(process, reply::program_name(&snapshot), "no pools"));
            }
            Ok(snapshot) => rows.extend(
                snapshot
                    .pools
                    .iter()
                    .map(|pool| row(process, reply::program_name(&snapshot), pool)),
            ),
            Err(error) => {
                output::complain(&format!("{error:#}"));
                rows.push(blank_row(process, "?".to_owned(), "unknown"));
            }
        }
    }
    output::print(align(&rows))
}

fn row(process: &Process, program: String, pool: &Pool) -> Row {
    [
        process.pid.to_string(),
        program,
        pool.name.to_string(),
        format!("{}/{}", pool.stats.threads, human::limit(pool.settings.max_threads)),
        reply::running(pool).to_string(),
        reply::futures(pool).to_string(),
        pool.stats.queued.to_string(),
        reply::failed(&pool.stats).to_string(),
        reply::verdict(pool),
    ]
}

fn blank_row(process: &Process, program: String, why: &str) -> Row {
    [&process.pid.to_string(), &program, "-", "-", "-", "-", "-", "-", why].map(str::to_owned)
}

fn align(rows: &[Row]) -> impl Iterator<Item = String> {
    let width = |cell: &str| Span::raw(cell).width();
    let widths: [usize; HEADINGS.len()] =
        std::array::from_fn(|column| rows.iter().map(|row| width(&row[column])).max().unwrap_or(0));
    rows.iter().map(move |row| {
        let pad =
            |(cell, full): (&String, usize)| cell.clone() + &" ".repeat(full - width(cell) + 2);
        row.iter().zip(widths).map(pad).collect::<String>().trim_end().to_owned()
    })
}

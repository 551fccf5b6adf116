//! `steadypool ps`: one row for each pool of each process.

use crate::remote::reply::{self, Pool};
use crate::remote::{self, Process};
use crate::{human, output, table};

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
    output::print(table::align(&rows))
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

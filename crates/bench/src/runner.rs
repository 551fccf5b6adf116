//! Runs each row and contender in a process of its own, so that none inherits another's threads
//! or heap.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, io, thread};

use crate::error::Result;
use crate::java::Java;
use crate::need::Need;
use crate::options::Options;
use crate::os;
use crate::results::Results;
use crate::role::Role;
use crate::row::Row;
use crate::setup::Setup;

/// A lost task shows as a process that never ends.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// Names a copy of this program that was built with the `metrics` feature.
const METRICS_BUILD: &str = "BENCH_METRICS_BUILD";

/// One process.
struct Step {
    row: &'static Row,
    contender: &'static str,
    role: Role,
    setup: Setup,
}

pub fn run(options: &Options) -> Result<Results> {
    let mut results = Results::default();
    let mut steps = Vec::new();
    for row in options.rows() {
        match unmet_need(row).map(String::from).or_else(|| options.condition(row).obstacle()) {
            Some(need) => results
                .omissions
                .push(format!("The {} row was skipped: it needs {need}.", row.name)),
            None => steps.extend(plan(options, row)),
        }
    }
    let wants_java = steps.iter().any(|step| step.role.is_java());
    let java = if wants_java { Java::compile()? } else { None };
    if wants_java && java.is_none() {
        results.omissions.push("The Java pools need a JDK on PATH.".into());
        steps.retain(|step| !step.role.is_java());
    }
    let (start, total) = (Instant::now(), steps.len());
    for (Step { row, contender, role, setup }, number) in steps.into_iter().zip(1..) {
        let command = match &java {
            Some(java) if role.is_java() => java.command(contender, row.workload, setup),
            _ => child_command(row, contender, setup)?,
        };
        let Row { name, unit, .. } = row;
        let condition = options.condition(row);
        let figures = condition
            .impose(command, |command| collect(command, setup.rounds))
            .map_err(|error| format!("{name}, {contender}: {error}"))?;
        let (figure, seconds) = (condition.summarize(&figures), start.elapsed().as_secs());
        let shown = unit.show(figure);
        eprintln!("[{number:>3}/{total} {seconds:>3} s] {name:<24} {contender:<33} {shown:>10}");
        results.add(name, contender, role, figure);
    }
    Ok(results)
}

fn unmet_need(row: &Row) -> Option<&'static str> {
    row.needs.iter().find_map(|need| match need {
        Need::Linux => (!os::SUPPORTED).then_some("Linux"),
        Need::MetricsBuild => metrics_build().is_none().then_some("to be run by scripts/bench"),
    })
}

fn metrics_build() -> Option<PathBuf> {
    env::var_os(METRICS_BUILD).map(PathBuf::from)
}

/// Contenders take turns, so that a slow spell of the machine does not fall on just one.
fn plan(options: &Options, row: &'static Row) -> Vec<Step> {
    let workers = row.workers.unwrap_or(options.workers);
    let mut steps = Vec::new();
    for pass in 0..if options.quick { 1 } else { 3 } {
        for (contender, role) in row.contenders() {
            let likely =
                row.shortlists(contender) || role.is_java() && row.target.depends_on_peers();
            let rounds = match (likely, options.quick) {
                _ if !options.includes(contender) => continue,
                (true, true) => row.rounds.min(3),
                (true, false) => row.rounds,
                (false, false) if row.target.depends_on_peers() => row.rounds,
                // No verdict rests on this figure, and measuring it in full would take minutes.
                (false, false) if pass == 0 => 1,
                (false, _) => continue,
            };
            steps.push(Step { row, contender, role, setup: Setup::new(workers, rounds) });
        }
    }
    steps
}

fn child_command(row: &Row, contender: &str, setup: Setup) -> Result<Command> {
    let special_build = metrics_build().filter(|_| row.needs.contains(&Need::MetricsBuild));
    let mut command = Command::new(special_build.map_or_else(env::current_exe, Ok)?);
    command
        // They would add a backtrace to each failure, on the side that heeds them.
        .env_remove("RUST_BACKTRACE")
        .env_remove("RUST_LIB_BACKTRACE")
        .args(["--child", row.name, contender])
        .args([setup.workers.to_string(), setup.rounds.to_string()]);
    Ok(command)
}

/// Shows what the process wrote to stderr only if it fails, since a pool may log as it works.
fn collect(mut command: Command, rounds: usize) -> Result<Vec<f64>> {
    let log = tempfile::NamedTempFile::new()?;
    command.stderr(log.reopen()?);
    read_figures(command, rounds)
        .inspect_err(|_| eprint!("{}", io::read_to_string(&log).unwrap_or_default()))
}

fn read_figures(mut command: Command, rounds: usize) -> Result<Vec<f64>> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let stdout = child.stdout.take().expect("stdout is piped");
    // Blocking on the pipe, unlike polling, never takes a core from the child.
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(io::read_to_string(stdout)));
    let Ok(output) = receiver.recv_timeout(TIME_LIMIT) else {
        child.kill()?;
        child.wait()?;
        return Err(format!("not done after {TIME_LIMIT:?}; a task may be lost").into());
    };
    let status = child.wait()?;
    if !status.success() {
        return Err(format!("the process failed ({status})").into());
    }
    let output = output?;
    output
        .lines()
        .map(|line| line.parse().ok())
        .collect::<Option<Vec<f64>>>()
        .filter(|figures| figures.len() == rounds)
        .ok_or_else(|| format!("expected {rounds} figures, got {output:?}").into())
}

//! Runs each row and contender in a process of its own, so that none inherits another's threads
//! or heap.

use std::io;
use std::iter::once;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;
use crate::contenders::{CONTENDERS, Contender, Role, SUBJECT};
use crate::features;
use crate::java::Java;
use crate::options::Options;
use crate::results::{Results, median};
use crate::rows::{ROWS, Row, Setup};

/// The first argument of a measuring process.
pub const CHILD: &str = "--child";

/// A lost task shows as a process that never ends.
const TIME_LIMIT: Duration = Duration::from_secs(120);

pub fn run(options: &Options) -> Result<Results> {
    let mut results = Results::default();
    let mut java = None;
    if options.contenders().any(|c| c.is_java() && options.rows.iter().any(|r| c.runs(r.workload)))
    {
        java = Java::compile()?;
        results.jdk_missing = java.is_none();
    }
    let start = Instant::now();
    let mut record = |row, contender, pass, rounds, command| -> Result<()> {
        let figures =
            collect(command, rounds).map_err(|error| format!("{row}, {contender}: {error}"))?;
        let (figure, seconds) = (median(&figures), start.elapsed().as_secs());
        eprintln!("[{seconds:>3} s] {row:<14} #{pass} {contender:<32} {figure:>10.3}");
        results.add(row, contender, figure);
        Ok(())
    };
    // Contenders take turns, so that a slow spell of the machine does not fall on just one.
    let passes = 1..=if options.quick { 1 } else { 3 };
    for row in &options.rows {
        for pass in passes.clone() {
            for contender in options.contenders().filter(|c| c.runs(row.workload)) {
                let Some(rounds) = rounds(options, row, contender, pass) else {
                    continue;
                };
                let setup = Setup { workers: options.workers, rounds };
                let command = match &java {
                    _ if !contender.is_java() => child_command(row.name, contender.name, setup)?,
                    Some(java) => java.command(contender.name, row.workload, setup),
                    None => continue,
                };
                record(row.name, contender.name, pass, rounds, command)?;
            }
        }
    }
    let setup = Setup { workers: options.workers, rounds: features::ROUNDS };
    for feature in options.features.iter().filter(|feature| feature.is_supported()) {
        for pass in passes.clone() {
            for side in once(SUBJECT).chain(feature.peers()).filter(|s| options.only.contains(s)) {
                let command = child_command(feature.name, side, setup)?;
                record(feature.name, side, pass, setup.rounds, command)?;
            }
        }
    }
    Ok(results)
}

/// How many rounds to run in this pass, or `None` to sit it out.
fn rounds(options: &Options, row: &Row, contender: &Contender, pass: usize) -> Option<usize> {
    if contender.role != Role::Subject && !row.target.depends_on_peers() {
        // No verdict rests on this figure, and measuring it in full would take minutes.
        (pass == 1 && !options.quick).then_some(1)
    } else if options.quick {
        Some(row.rounds.min(3))
    } else {
        Some(row.rounds)
    }
}

fn child_command(row: &str, contender: &str, setup: Setup) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args([CHILD, row, contender])
        .args([setup.workers.to_string(), setup.rounds.to_string()]);
    Ok(command)
}

/// The measuring process: prints one figure per round.
pub fn child(args: &[String]) -> Result<()> {
    let [row, contender, workers, rounds] = args else {
        return Err(format!("usage: {CHILD} ROW CONTENDER WORKERS ROUNDS").into());
    };
    let setup = Setup { workers: workers.parse()?, rounds: rounds.parse()? };
    let figures = if let Some(feature) = features::all().find(|f| f.name == row) {
        feature.measure(contender, setup)
    } else {
        let row = ROWS.iter().find(|r| r.name == row).ok_or("no such row")?;
        CONTENDERS.iter().find(|c| c.name == contender).and_then(|c| c.measure(row.workload, setup))
    };
    for figure in figures.ok_or("no such Rust contender in this row")? {
        println!("{figure}");
    }
    Ok(())
}

fn collect(mut command: Command, rounds: usize) -> Result<Vec<f64>> {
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

//! Prints a run as Markdown.

use std::iter::once;

use crate::contenders::{CONTENDERS, Role};
use crate::options::Options;
use crate::results::Results;
use crate::targets::PEERS;

const ABSENT: &str = "-";

pub fn print(options: &Options, results: &Results) {
    figures(options, results);
    notes(options, results);
    if options.contenders.iter().any(|c| c.role == Role::Subject) {
        ratios(options, results);
    }
}

fn figures(options: &Options, results: &Results) {
    let titles: Vec<_> =
        once("Contender").chain(options.rows.iter().map(|row| row.title)).collect();
    header(&titles);
    for contender in &options.contenders {
        let cells = options.rows.iter().map(|row| match results.figure(row.name, contender) {
            Some(figure) => format!("{figure:.*}", row.decimals),
            None if contender.runs(row.workload) => "missing".into(),
            None => ABSENT.into(),
        });
        line(once(contender.name.into()).chain(cells));
    }
}

fn notes(options: &Options, results: &Results) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let method = if options.quick {
        "Quick run: one process per figure."
    } else {
        "Median of three processes, each the median of its rounds."
    };
    println!(
        "\nWorkers: {}. Cores: {cores}. Times are per task; lower is better. {method}",
        options.workers
    );
    let rough: Vec<_> = options
        .rows
        .iter()
        .filter(|row| !row.target.depends_on_peers())
        .map(|row| row.name)
        .collect();
    if !rough.is_empty() {
        println!("Peers ran a single round where no target depends on them: {}.", rough.join(", "));
    }
    if options.contenders.iter().any(|c| c.role == Role::Baseline) {
        println!(
            "The baseline is a bare queue whose workers never sleep. It is not counted as a peer."
        );
    }
    if results.jdk_missing {
        println!("The Java rows are missing: there is no JDK on PATH.");
    }
    for row in options.rows.iter().filter(|row| !row.workload.is_supported()) {
        println!("The {} row is missing: it needs Linux.", row.name);
    }
}

fn ratios(options: &Options, results: &Results) {
    println!("\nEach ratio is the peer's figure over steadypool's: above 1, steadypool is ahead.");
    if options.contenders.len() < CONTENDERS.len() {
        println!("Only the chosen contenders count towards these verdicts.");
    }
    println!();
    header(&[
        "Row",
        "steadypool",
        "Best Rust peer",
        "ThreadPoolExecutor",
        "ForkJoinPool",
        "Must reach",
        "Verdict",
    ]);
    for row in &options.rows {
        let Some((_, own)) = results.best(row.name, Role::Subject) else {
            continue;
        };
        let ratios = PEERS.map(|role| match results.best(row.name, role) {
            Some((name, peer)) if own > 0.0 && role == Role::RustPeer => {
                format!("{:.2}x ({name})", peer / own)
            }
            Some((_, peer)) if own > 0.0 => format!("{:.2}x", peer / own),
            _ => ABSENT.into(),
        });
        let verdict = row.target.judge(row.name, own, results);
        line(
            [row.title.into(), format!("{own:.*}", row.decimals)]
                .into_iter()
                .chain(ratios)
                .chain([row.target.describe(), verdict]),
        );
    }
}

fn header(titles: &[&str]) {
    line(titles.iter().map(|&title| title.into()));
    println!("|{}", "---|".repeat(titles.len()));
}

fn line(cells: impl Iterator<Item = String>) {
    println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
}

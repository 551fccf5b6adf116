//! Prints a run as Markdown.

use std::iter::once;

use crate::caller::SPINS;
use crate::contenders::CONTENDERS;
use crate::options::Options;
use crate::results::Results;
use crate::role::{Role, SUBJECT};
use crate::row::Row;
use crate::sweep::worst_points;
use crate::targets::Target;
use crate::unit::three_digits;
use crate::workloads::Group;

const ABSENT: &str = "-";

pub fn print(options: &Options, results: &Results) {
    notes(options, results);
    let chosen =
        if options.points { options.rows() } else { worst_points(&options.rows(), results) };
    summary(&chosen, results);
    for group in Group::ALL {
        let rows = || chosen.iter().copied().filter(|row| row.workload.group() == group);
        let has_own_target = |row: &&Row| !matches!(row.target, Target::Level);
        targets(group, rows().filter(has_own_target), results);
        if !options.quick {
            every_figure(&rows().filter(|row| row.open_to_all).collect::<Vec<_>>(), results);
        }
    }
}

fn notes(options: &Options, results: &Results) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    println!("Workers: {}, unless the row says otherwise. Cores: {cores}.", options.workers);
    if options.quick {
        println!("Quick run: one process per figure, and only the likeliest peers.");
    } else {
        println!("Each figure is the median of three processes, each the median of its rounds.");
        println!("On a busy machine or under a quota, it is the mean of its rounds.");
        println!("Where no target depends on the peers, the unlikely ones ran a single round.");
    }
    println!("Times are per task unless the row says otherwise, and lower is better.");
    println!("Each ratio is the peer's figure over steadypool's: above 1, steadypool is ahead.");
    if options.rows().iter().any(|row| results.best(row.name, Role::Baseline).is_some()) {
        println!("The baseline is a bare queue whose workers never sleep, and is no peer.");
    }
    if let Some(condition) = options.under {
        println!("Every row ran {}, whatever its name says.", condition.words().1);
    }
    if !options.points && options.rows().iter().any(|row| row.sweep().is_some()) {
        println!("A sweep shows its point of the lowest ratio; --points shows them all.");
    }
    if !options.has_every_contender() {
        println!("Only the chosen contenders count towards the ratios and verdicts.");
    }
    results.omissions.iter().for_each(|omission| println!("{omission}"));
}

/// Every row beside its best Rust peer, with the losses in bold.
fn summary(rows: &[&Row], results: &Results) {
    let lines = rows.iter().filter_map(|row| {
        let (own, peer) =
            (results.best(row.name, Role::Subject), results.best(row.name, Role::RustPeer));
        own.or(peer)?;
        let show =
            |best: Option<(_, f64)>| best.map_or(ABSENT.into(), |best| row.unit.show(best.1));
        let ratio = match results.ratio(row.name) {
            Some(ratio) if ratio < 1.0 => format!("**{}**", show_ratio(ratio)),
            ratio => ratio.map_or(ABSENT.into(), show_ratio),
        };
        let name = peer.map_or(ABSENT, |(name, _)| name).into();
        Some(vec![format!("`{}`", row.name), row.title.into(), show(own), name, show(peer), ratio])
    });
    table(["Row", "What it measures", SUBJECT, Role::RustPeer.title(), "Peer", "Ratio"], lines);
}

fn targets<'a>(group: Group, rows: impl Iterator<Item = &'a Row>, results: &Results) {
    let lines = rows.filter_map(|row| {
        let (_, own) = results.best(row.name, Role::Subject)?;
        let ratios = group.peers().iter().map(|&role| match results.best(row.name, role) {
            Some((_, peer)) if own > 0.0 => show_ratio(peer / own),
            _ => ABSENT.into(),
        });
        let verdict = [row.target.describe(), row.target.judge(row.name, own, results)];
        let figure = [format!("`{}`", row.name), row.unit.show(own)];
        Some(figure.into_iter().chain(ratios).chain(verdict).collect())
    });
    let peers = group.peers().iter().map(|role| role.title());
    table(["Row", SUBJECT].into_iter().chain(peers).chain(["Must reach", "Verdict"]), lines);
}

fn every_figure(rows: &[&Row], results: &Results) {
    let names =
        CONTENDERS.iter().flat_map(|it| [it.name.to_owned(), format!("{}{SPINS}", it.name)]);
    let lines = names.filter_map(|name| {
        let cell = |row: &&Row| Some(row.unit.show(results.figure(row.name, &name)?));
        rows.iter().find_map(cell)?;
        let cells = rows.iter().map(|row| cell(row).unwrap_or(ABSENT.into()));
        Some(once(name.clone()).chain(cells).collect())
    });
    table(once("Contender").chain(rows.iter().map(|row| row.name)), lines);
}

pub fn show_ratio(ratio: f64) -> String {
    match ratio {
        f64::INFINITY => "∞".into(),
        ..0.1 => format!("{ratio:.3}x"),
        _ => format!("{}x", three_digits(ratio)),
    }
}

/// Prints nothing if there are no lines.
fn table<'a>(titles: impl IntoIterator<Item = &'a str>, lines: impl Iterator<Item = Vec<String>>) {
    let body: String = lines.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    if !body.is_empty() {
        let titles: Vec<_> = titles.into_iter().collect();
        print!("\n| {} |\n|{}\n{body}", titles.join(" | "), "---|".repeat(titles.len()));
    }
}

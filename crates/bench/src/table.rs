//! Prints a run as Markdown.

use std::iter::once;

use crate::contenders::{Role, SUBJECT};
use crate::options::Options;
use crate::results::Results;
use crate::rows::{Group, Row};
use crate::targets::verdict;

const ABSENT: &str = "-";

pub fn print(options: &Options, results: &Results) {
    notes(options, results);
    for group in Group::ALL {
        let rows: Vec<_> =
            options.rows.iter().copied().filter(|row| row.workload.group() == group).collect();
        if !rows.is_empty() {
            figures(options, &rows, results);
            if options.only.contains(&SUBJECT) {
                ratios(group, &rows, results);
            }
        }
    }
    if !options.features.is_empty() {
        features(options, results);
    }
}

fn figures(options: &Options, rows: &[&Row], results: &Results) {
    let titles: Vec<_> = once("Contender").chain(rows.iter().map(|row| row.title)).collect();
    header(&titles);
    for contender in options.contenders().filter(|c| rows.iter().any(|row| c.runs(row.workload))) {
        let cells = rows.iter().map(|row| match results.figure(row.name, contender.name) {
            Some(figure) => format!("{figure:.*}", row.decimals),
            None if options.quick && !row.target.depends_on_peers() => ABSENT.into(),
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
        "Workers: {}. Cores: {cores}. Times are per task; lower is better. {method}",
        options.workers
    );
    let rough: Vec<_> = options
        .rows
        .iter()
        .filter(|row| !row.target.depends_on_peers())
        .map(|row| row.name)
        .collect();
    if !rough.is_empty() {
        let effort = if options.quick { "did not run" } else { "ran a single round" };
        println!("Peers {effort} where no target depends on them: {}.", rough.join(", "));
    }
    if options
        .contenders()
        .any(|c| c.role == Role::Baseline && options.rows.iter().any(|r| c.runs(r.workload)))
    {
        println!(
            "The baseline is a bare queue whose workers never sleep. It is not counted as a peer."
        );
    }
    if results.jdk_missing {
        println!("The Java rows are missing: there is no JDK on PATH.");
    }
    let rows = options.rows.iter().filter(|row| !row.workload.is_supported()).map(|row| row.name);
    let features = options.features.iter().filter(|row| !row.is_supported()).map(|row| row.name);
    for row in rows.chain(features) {
        println!("The {row} row is missing: it needs Linux.");
    }
    println!("Each ratio is the peer's figure over steadypool's: above 1, steadypool is ahead.");
    if !options.has_every_contender() {
        println!("Only the chosen contenders count towards the verdicts.");
    }
}

fn ratios(group: Group, rows: &[&Row], results: &Results) {
    let peers = group.peers().iter().map(|role| role.title());
    let titles: Vec<_> =
        ["Row", SUBJECT].into_iter().chain(peers).chain(["Must reach", "Verdict"]).collect();
    header(&titles);
    for row in rows {
        let Some((_, own)) = results.best(row.name, Role::Subject) else {
            continue;
        };
        let ratios = group.peers().iter().map(|&role| match results.best(row.name, role) {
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

fn features(options: &Options, results: &Results) {
    header(&["Feature", "steadypool (ns)", "Peer", "Peer (ns)", "Ratio (must reach 1x)"]);
    let cell = |figure: Option<f64>| figure.map_or(ABSENT.into(), |figure| format!("{figure:.1}"));
    for feature in &options.features {
        let figure = |contender| results.figure(feature.name, contender);
        let own = figure(SUBJECT);
        let best = feature
            .peers()
            .filter_map(|peer| Some((peer, figure(peer)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1));
        let ratio = own.zip(best).map_or(ABSENT.into(), |(own, (_, peer))| {
            let checks = feature.peers().map(|peer| Some(own <= figure(peer)?));
            format!("{:.2}x {}", peer / own, verdict(checks))
        });
        let (peer, theirs) = best.unzip();
        let row = format!("{}: {}", feature.name, feature.title);
        line([row, cell(own), peer.unwrap_or(ABSENT).into(), cell(theirs), ratio].into_iter());
    }
}

fn header(titles: &[&str]) {
    println!();
    line(titles.iter().map(|&title| title.into()));
    println!("|{}", "---|".repeat(titles.len()));
}

fn line(cells: impl Iterator<Item = String>) {
    println!("| {} |", cells.collect::<Vec<_>>().join(" | "));
}

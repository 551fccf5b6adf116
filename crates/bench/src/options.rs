//! The command line.

use std::path::PathBuf;

use clap::{ArgAction, Parser};

use crate::catalogue::ROWS;
use crate::condition::Condition;
use crate::row::Row;
use crate::selection::{self, Names, contender_names};

/// An alias, since clap would take a `Vec` for a flag that gives one row per value.
type Rows = Vec<&'static Row>;

/// Measures steadypool beside other thread pools
#[derive(Parser)]
#[command(bin_name = "scripts/bench", args_override_self = true, after_help = after_help())]
pub struct Options {
    /// Only the rows whose names contain A or B; a whole name picks just that one, and tasks,
    /// timers, features, growth or a sweep's name picks all of those
    #[arg(long, value_name = "A,B", value_parser = selection::rows)]
    rows: Option<Rows>,
    /// Only the contenders whose names contain A or B; a whole name picks just that one
    #[arg(long, value_name = "A,B", value_parser = selection::contenders)]
    only: Option<Names>,
    /// Measure every chosen row in this condition, in place of its own
    #[arg(long, value_name = "CONDITION")]
    pub under: Option<Condition>,
    /// Report every point of a sweep, and not only the worst
    #[arg(long)]
    pub points: bool,
    /// Workers per pool, where the row does not set them
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = count)]
    pub workers: usize,
    /// One process per figure, three rounds at most, and only the likeliest peers
    #[arg(long)]
    pub quick: bool,
    /// Also draw each row's ratio, as SVG
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// Measure one Rust contender in one row in this process, and print a figure per round
    #[arg(long, exclusive = true, action = ArgAction::Set)]
    #[arg(value_names = ["ROW", "CONTENDER", "WORKERS", "ROUNDS"])]
    pub child: Option<Vec<String>>,
}

impl Options {
    pub fn rows(&self) -> Rows {
        self.rows.clone().unwrap_or_else(|| ROWS.iter().collect())
    }

    pub fn condition(&self, row: &Row) -> Condition {
        self.under.unwrap_or(row.condition)
    }

    pub fn includes(&self, contender: &str) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(&contender))
    }

    pub fn has_every_contender(&self) -> bool {
        contender_names().iter().all(|name| self.includes(name))
    }
}

pub fn count(text: &str) -> Result<usize, String> {
    let count = text.parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| format!("`{text}` is not a whole number above 0"))
}

fn after_help() -> String {
    let line =
        |row: &Row| format!("  {:<10}{:<25}{}\n", row.workload.group().name(), row.name, row.title);
    let rows: String = ROWS.iter().map(line).collect();
    let contenders = contender_names().join("\n  ");
    format!(
        "\
Fails if a task is lost, repeated, early or gives a wrong result. A missed target is only reported.

To profile one Rust contender in one row, run its process alone:
  target/release/steadypool-bench --child ROW CONTENDER WORKERS ROUNDS
That imposes no condition. BENCH_SERVICE=1 gives it mimalloc and a subscriber.

Rows:
{rows}
Contenders:
  {contenders}"
    )
}

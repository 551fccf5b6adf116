//! The command line.

use std::path::PathBuf;

use crate::catalogue::ROWS;
use crate::error::Result;
use crate::row::Row;

pub struct Options {
    pub rows: Vec<&'static Row>,
    /// The names of the chosen contenders.
    pub only: Vec<&'static str>,
    pub workers: usize,
    pub quick: bool,
    pub chart: Option<PathBuf>,
}

/// The group, name and title of every row.
fn catalogue() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    ROWS.iter().map(|row| (row.workload.group().name(), row.name, row.title))
}

fn contender_names() -> Vec<&'static str> {
    let mut names: Vec<_> = ROWS.iter().flat_map(Row::contenders).map(|(name, _)| name).collect();
    names.sort_unstable();
    names.dedup();
    names
}

pub fn usage() -> String {
    let rows: String = catalogue()
        .map(|(group, name, title)| format!("  {group:<10}{name:<16}{title}\n"))
        .collect();
    let contenders: String = contender_names().iter().map(|name| format!("  {name}\n")).collect();
    format!(
        "\
Usage: scripts/bench [--rows A,B] [--only A,B] [--workers N] [--quick] [--chart FILE]

  --rows A,B    only the rows whose names contain A or B; a whole name picks just that one,
                and tasks, timers or features picks that group
  --only A,B    only the contenders whose names contain A or B; a whole name picks just that one
  --workers N   workers per pool, where the row does not set them (default 2)
  --quick       one process per figure, three rounds at most, and only the likeliest peers
  --chart FILE  also draws each row's ratio, as SVG

Fails if a task is lost, repeated, early or gives a wrong result. A missed target is only reported.

To profile one Rust contender in one row, run its process alone. It prints a figure per round:
  target/release/steadypool-bench --child ROW CONTENDER WORKERS ROUNDS

Rows:
{rows}
Contenders:
{contenders}"
    )
}

impl Options {
    pub fn parse(args: &[String]) -> Result<Self> {
        let mut options = Self {
            rows: Vec::new(),
            only: contender_names(),
            workers: 2,
            quick: false,
            chart: None,
        };
        let mut chosen: Vec<_> = catalogue().map(|(_, name, _)| name).collect();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            match arg.as_str() {
                "--rows" => chosen = select_rows(value()?)?,
                "--only" => options.only = select(&contender_names(), value()?)?,
                "--workers" => {
                    options.workers = value()?
                        .parse()
                        .ok()
                        .filter(|&workers| workers > 0)
                        .ok_or("--workers needs a whole number above 0")?;
                }
                "--chart" => options.chart = Some(value()?.into()),
                "--quick" => options.quick = true,
                _ => return Err(format!("unknown argument `{arg}`; see --help").into()),
            }
        }
        // A row that is judged against another brings that one along.
        let needed = |row: &&Row| {
            ROWS.iter()
                .filter(|other| chosen.contains(&other.name))
                .any(|other| other.name == row.name || other.target.depends_on_row(row.name))
        };
        options.rows = ROWS.iter().filter(needed).collect();
        Ok(options)
    }

    pub fn has_every_contender(&self) -> bool {
        contender_names().iter().all(|name| self.only.contains(name))
    }
}

fn select_rows(list: &str) -> Result<Vec<&'static str>> {
    let names: Vec<_> = catalogue().map(|(_, name, _)| name).collect();
    let mut chosen = Vec::new();
    for word in list.split(',') {
        let group: Vec<_> =
            catalogue().filter(|&(group, ..)| group == word).map(|(_, name, _)| name).collect();
        chosen.extend(if group.is_empty() { select(&names, word)? } else { group });
    }
    Ok(chosen)
}

fn select(names: &[&'static str], list: &str) -> Result<Vec<&'static str>> {
    let matches = |name: &str, word: &str| {
        if names.contains(&word) { name == word } else { !word.is_empty() && name.contains(word) }
    };
    let words = || list.split(',');
    if let Some(word) = words().find(|word| !names.iter().any(|name| matches(name, word))) {
        return Err(format!("no name contains `{word}`; see --help").into());
    }
    Ok(names.iter().copied().filter(|name| words().any(|word| matches(name, word))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(list: &str) -> Vec<&'static str> {
        let options = Options::parse(&["--rows".into(), list.into()]).unwrap();
        options.rows.iter().map(|row| row.name).collect()
    }

    #[test]
    fn the_groups_cover_every_row() {
        assert_eq!(rows("tasks,timers,features").len(), catalogue().count());
    }

    #[test]
    fn a_whole_name_picks_one_row_and_what_it_is_judged_against() {
        assert_eq!(rows("bytes,timer-1m,map"), ["bytes", "timer-100k", "timer-1m", "map"]);
    }
}

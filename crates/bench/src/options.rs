//! The command line.

use crate::Result;
use crate::contenders::{CONTENDERS, Contender};
use crate::rows::{ROWS, Row};
use crate::targets::Target;

pub struct Options {
    pub rows: Vec<&'static Row>,
    pub contenders: Vec<&'static Contender>,
    pub workers: usize,
    pub quick: bool,
}

pub fn usage() -> String {
    let rows: String =
        ROWS.iter().map(|row| format!("  {:<13}{}\n", row.name, row.title)).collect();
    let contenders: String =
        CONTENDERS.iter().map(|contender| format!("  {}\n", contender.name)).collect();
    format!(
        "\
Usage: scripts/bench [--rows A,B] [--only A,B] [--workers N] [--quick]

  --rows A,B   only the rows whose names contain A or B
  --only A,B   only the contenders whose names contain A or B; a whole name picks just that one
  --workers N  workers per pool (default 2)
  --quick      one process per figure, and three rounds at most

Fails if a task is lost, repeated or gives a wrong result. A missed target is only reported.

Rows:
{rows}
Contenders:
{contenders}"
    )
}

impl Options {
    pub fn parse(args: &[String]) -> Result<Self> {
        let mut options = Self {
            rows: ROWS.iter().collect(),
            contenders: CONTENDERS.iter().collect(),
            workers: 2,
            quick: false,
        };
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            match arg.as_str() {
                "--rows" => options.rows = select(ROWS, |row| row.name, value()?)?,
                "--only" => options.contenders = select(CONTENDERS, |c| c.name, value()?)?,
                "--workers" => {
                    options.workers = value()?
                        .parse()
                        .ok()
                        .filter(|&workers| workers > 0)
                        .ok_or("--workers needs a whole number above 0")?;
                }
                "--quick" => options.quick = true,
                _ => return Err(format!("unknown argument `{arg}`; see --help").into()),
            }
        }
        // A row that is judged against another brings that one along.
        let needed = |row: &&Row| {
            options.rows.iter().any(|chosen| {
                chosen.name == row.name
                    || matches!(chosen.target, Target::Growth { over, .. } if over == row.name)
            })
        };
        options.rows = ROWS.iter().filter(needed).collect();
        Ok(options)
    }
}

fn select<T>(all: &'static [T], name: fn(&T) -> &str, list: &str) -> Result<Vec<&'static T>> {
    let matches = |item: &T, word: &str| {
        if all.iter().any(|other| name(other) == word) {
            name(item) == word
        } else {
            !word.is_empty() && name(item).contains(word)
        }
    };
    let words = || list.split(',');
    if let Some(word) = words().find(|word| !all.iter().any(|item| matches(item, word))) {
        return Err(format!("no name contains `{word}`; see --help").into());
    }
    Ok(all.iter().filter(|item| words().any(|word| matches(item, word))).collect())
}

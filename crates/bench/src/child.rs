//! The process that measures one contender in one row.

use crate::catalogue::ROWS;
use crate::error::Result;
use crate::options::count;
use crate::setup::Setup;
use crate::{features, service};

/// Takes the values of `--child`, and prints one figure per round.
pub fn run(values: &[String]) -> Result<()> {
    let [name, contender, workers, rounds] = values else {
        unreachable!("clap lets only four values through");
    };
    let setup = Setup::new(count(workers)?, count(rounds)?);
    let row = ROWS.iter().find(|row| row.name == name);
    let row = row.ok_or_else(|| format!("no row is named `{name}`; see --help"))?;
    if cfg!(feature = "metrics") {
        features::install_recorder();
    }
    if service::is_on() {
        service::install_subscriber();
    }
    let figures = row
        .measure(contender, setup)
        .ok_or_else(|| format!("the {name} row has no Rust contender named `{contender}`"))?;
    figures.iter().for_each(|figure| println!("{figure}"));
    Ok(())
}

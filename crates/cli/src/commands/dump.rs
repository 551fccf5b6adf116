//! `steadypool dump`.

use anyhow::Result;
use serde_json::{Map, Value};
use steadypool::json::to_line;

use crate::args::Target;
use crate::output;
use crate::remote::reply::{self, Snapshot};
use crate::remote::{self, Stacks};

pub fn print(target: &Target, json: bool, signal: bool) -> Result<()> {
    let process = remote::choose(target.pid)?;
    let stacks = if signal { Stacks::All } else { Stacks::Blocked };
    if json {
        // Untyped, so that fields which this command does not know get through.
        let mut reply: Map<String, Value> = process.dump(target.pool.as_deref(), stacks)?;
        reply.remove("text");
        return output::print([to_line(&Value::from(reply))]);
    }
    let snapshot: Snapshot = process.dump(target.pool.as_deref(), stacks)?;
    let empty = if snapshot.pools.is_empty() { " has no pools" } else { "" };
    let heading = format!("process {} ({}){empty}", process.pid, reply::program_name(&snapshot));
    output::print([heading.as_str()].into_iter().chain(snapshot.text.lines()))
}

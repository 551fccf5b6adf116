//! `steadypool dump`.

use anyhow::Result;
use serde_json::{Map, Value};

use crate::args::Target;
use crate::output;
use crate::remote::reply::Snapshot;
use crate::remote::{self, Stacks};
use crate::text::acts_on_terminal;

pub fn print(target: &Target, json: bool, signal: bool) -> Result<()> {
    let process = remote::choose(target.pid)?;
    let stacks = if signal { Stacks::All } else { Stacks::Blocked };
    if json {
        // Untyped, so that fields which this command does not know get through.
        let mut reply: Map<String, Value> = process.dump(target.pool.as_deref(), stacks)?;
        reply.remove("text");
        return output::print([json_line(&reply.into())]);
    }
    let snapshot: Snapshot = process.dump(target.pool.as_deref(), stacks)?;
    let empty = if snapshot.pools.is_empty() { " has no pools" } else { "" };
    let heading = format!("process {} ({}){empty}", process.pid, snapshot.program_name());
    output::print([heading.as_str()].into_iter().chain(snapshot.text.lines()))
}

/// JSON allows some characters in strings that a terminal would act on; here they are escaped too.
fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if acts_on_terminal(c) { line += &format!("\\u{:04x}", u32::from(c)) } else { line.push(c) }
    }
    line
}

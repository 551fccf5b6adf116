//! `steadypool health`.

use std::process::ExitCode;

use crate::args::Target;
use crate::output;
use crate::remote::reply::{self, Snapshot};
use crate::remote::{self, Stacks};

pub fn check(target: &Target) -> anyhow::Result<ExitCode> {
    let process = remote::choose(target.pid)?;
    let Snapshot { pools, .. } = process.dump(target.pool.as_deref(), Stacks::None)?;
    let mut lines = Vec::new();
    for pool in &pools {
        lines.push(format!("pool \"{}\": {}", pool.name, reply::verdict(pool)));
        lines.extend(pool.problems.iter().map(|problem| format!("  {}", problem.description)));
    }
    if pools.is_empty() {
        lines.push(format!("process {} has no pools", process.pid));
    }
    output::print(lines)?;
    let is_healthy = pools.iter().all(|pool| pool.problems.is_empty());
    Ok(if is_healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

//! The subcommands that talk to a process.

mod cancel;
mod change;
mod dump;
mod health;
mod ps;

use std::process::ExitCode;

use crate::args::Remote;
use crate::top;

pub fn run(command: Remote) -> anyhow::Result<ExitCode> {
    match command {
        Remote::Health(target) => return health::check(&target),
        Remote::Ps => ps::list(),
        Remote::Dump { target, json, signal } => dump::print(&target, json, signal),
        Remote::Top(target) => top::watch(&target),
        Remote::Resize { target, sizes } => change::resize(&target, &sizes),
        Remote::Job(action) => change::job(&action),
        Remote::Cancel(args) => cancel::cancel(&args),
    }
    .map(|()| ExitCode::SUCCESS)
}

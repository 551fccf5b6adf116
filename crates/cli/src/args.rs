//! The command line. The doc comments here are the text of `--help`.

use clap::{Args, Parser, Subcommand};

use crate::shared;

const SOCKET_HELP: &str = "\
A process can be reached once it has opened its control socket: start it with STEADYPOOL_CONTROL=1,
or build a pool with `.control_socket(true)`. Sockets are in /tmp/steadypool-UID, or in
STEADYPOOL_CONTROL_DIR if that is set.";

/// Inspect and steer the steadypool thread pools of a running process
#[derive(Parser)]
#[command(name = "steadypool", version, after_help = SOCKET_HELP)]
pub enum Command {
    #[command(flatten)]
    Remote(Remote),
    /// List, pause, resume or forget the jobs that replicas share, in their database
    Shared(shared::Args),
    /// List the next times of a cron expression
    Cron(Cron),
}

#[derive(Subcommand)]
pub enum Remote {
    /// List the processes that can be reached, and their pools
    Ps,
    /// Show every worker's task and stack, where futures wait, the queue, the jobs and recent failures
    Dump {
        #[command(flatten)]
        target: Target,
        /// Print one line of JSON
        #[arg(long)]
        json: bool,
        /// Also get the stacks of spinning tasks, with a signal that may make a system call of
        /// theirs fail with `Interrupted`
        #[arg(long)]
        signal: bool,
    },
    /// Say what is wrong; exit with 0 if healthy, 1 if unhealthy, 2 if it could not ask
    Health(Target),
    /// Watch workers, futures, throughput, jobs and failures live
    Top(Target),
    /// Change a pool's threads or the capacity of its queue
    Resize {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        sizes: Sizes,
    },
    /// Pause, resume or run a periodic job, in one process
    #[command(subcommand)]
    Job(JobAction),
    /// Ask a running task, a future or a job's run to stop; the job itself goes on
    ///
    /// It shows the task and asks first. A future is dropped. A closure stops only if it calls
    /// `is_cancelled` or `steadypool::sleep`.
    Cancel(Cancel),
}

#[derive(Args)]
pub struct Target {
    /// The process; not needed if only one can be reached
    pub pid: Option<u32>,
    /// The pool, for a process that has several
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
}

#[derive(Args)]
#[group(required = true)]
pub struct Sizes {
    /// Set both --core and --max
    #[arg(long, value_name = "N", conflicts_with_all = ["core", "max"])]
    pub threads: Option<usize>,
    /// The threads that stay when idle
    #[arg(long, value_name = "N")]
    pub core: Option<usize>,
    /// The most threads
    #[arg(long, value_name = "N")]
    pub max: Option<usize>,
    /// The most queued tasks
    #[arg(long, value_name = "N")]
    pub queue: Option<usize>,
}

#[derive(Subcommand)]
pub enum JobAction {
    /// Start no more runs until the job is resumed
    Pause(JobTarget),
    /// Put a paused job back on its schedule
    Resume(JobTarget),
    /// Ask for one run now, without waiting for it
    Run(JobTarget),
}

#[derive(Args)]
pub struct JobTarget {
    /// The job's name
    #[arg(value_name = "JOB")]
    pub name: String,
    #[command(flatten)]
    pub target: Target,
}

#[derive(Args)]
pub struct Cancel {
    /// The name of a task or job, its worker, its call site, or an @ID that this command has shown
    pub task: String,
    #[command(flatten)]
    pub target: Target,
    /// Do not ask: cancel the one task that matches now
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Cron {
    /// A cron expression or a period in quotes, such as '30 2 * * *' or 'every 90m'
    #[arg(value_name = "EXPR")]
    pub expression: String,
    /// An IANA time zone, such as Europe/Berlin or UTC, or local
    #[arg(long)]
    pub zone: String,
    /// How many times to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 5)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub count: u16,
    /// List the times after this one, such as 2030-03-30T00:00Z, and not after now
    #[arg(long, value_name = "TIME")]
    pub after: Option<jiff::Timestamp>,
}

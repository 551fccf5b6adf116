//! The command line of `steadypool shared`. The doc comments here are the text of `--help`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Subcommand;
use jiff::{Span, SpanRelativeTo};

/// A job that a replica has is seen more often than this, unless its lease is unusually long.
pub const SEEN_WITHIN: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    /// The replicas' connection string. The default is DATABASE_URL, and then the PG* variables;
    /// unlike an argument, they keep a password from other users
    #[arg(long, global = true, value_name = "URL")]
    pub database: Option<String>,
    /// The jobs' namespace. Without it, `list` and `retire` take all namespaces, and the others
    /// take the default one, which is ''
    #[arg(long, global = true, value_name = "NAME")]
    pub namespace: Option<String>,
    #[command(subcommand)]
    pub action: Action,
}

#[derive(Subcommand)]
pub enum Action {
    /// List the jobs, with their last run and when a replica was last seen to have them
    List {
        /// Only those that no replica seems to have had for this long, such as 30d
        #[arg(long, value_name = "SPAN", value_parser = unseen_for)]
        unseen_for: Option<Duration>,
    },
    /// Show a job's runs, oldest first
    History {
        /// The job's name
        job: String,
    },
    /// Start no run of a job on any replica, across restarts, until it is resumed
    Pause {
        /// The job's name
        job: String,
    },
    /// Put a paused job back on its schedule, passing over the ticks that have come meanwhile
    Resume {
        /// The job's name
        job: String,
    },
    /// Delete a job and its history; if a replica has it again, it starts afresh
    ///
    /// It shows the job and asks first. A one-off job that is forgotten runs again.
    Forget {
        /// The job's name
        job: String,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
        /// Forget it though a replica has had it in the last ten minutes
        #[arg(long)]
        force: bool,
    },
    /// Forget the history of all jobs that no replica has, and take them off the list
    ///
    /// It shows the jobs and asks first. Each keeps its place in its schedule, so nothing runs
    /// again, and is listed again if a replica turns out to have it.
    Retire {
        /// For how long no replica must have had a job, such as 30d
        #[arg(long, value_name = "SPAN", value_parser = unseen_for)]
        unseen_for: Duration,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
    /// Print the SQL that makes the tables or brings them up to date; it needs no database
    Ddl,
}

fn unseen_for(text: &str) -> Result<Duration> {
    let span = text.trim().to_lowercase().parse::<Span>().ok();
    let span = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let span = span.and_then(|span| Duration::try_from(span).ok()).unwrap_or_default();
    ensure!(span >= SEEN_WITHIN, "give 10 minutes or more, such as 90m, 12h, 30d or 8w");
    Ok(span)
}

//! Compiles and starts the Java half of the benchmark.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use crate::error::Result;
use crate::setup::Setup;
use crate::workloads::tasks::Tasks;
use crate::workloads::{Group, Workload, timers};

const SOURCES: [&str; 3] = [
    concat!(env!("CARGO_MANIFEST_DIR"), "/java/Bench.java"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/java/Launcher.java"),
    concat!(env!("CARGO_MANIFEST_DIR"), "/java/Timers.java"),
];

pub struct Java {
    classes: PathBuf,
}

/// `None` for the rows that Java does not run.
pub fn arguments(workload: Workload) -> Option<[String; 3]> {
    let (shape, tasks, width) = match workload {
        Workload::Tasks(Tasks::Flood { tasks, producers }) => ("flood", tasks, producers),
        Workload::Tasks(Tasks::Join { tasks, batch, pause: None }) => {
            // Its rounds do not end early, and would take seconds.
            ("join", tasks.min(5_000 * batch), batch)
        }
        Workload::Tasks(_) | Workload::Feature(_) | Workload::Growth(_) => return None,
        Workload::Timers(workload) => match workload {
            timers::Workload::Cancel { timers } => ("cancel", timers, 0),
            timers::Workload::Shuffled { .. } => return None,
            timers::Workload::Bytes { timers } => ("bytes", timers, 0),
            timers::Workload::Lateness { timers, spacing: timers::SPACING, percentile } => {
                ("lateness", timers, percentile)
            }
            timers::Workload::Lateness { .. } => return None,
            timers::Workload::Waiting { timers } => ("waiting", timers, 0),
        },
    };
    Some([shape.into(), tasks.to_string(), width.to_string()])
}

impl Java {
    /// `None` if there is no JDK on `PATH`.
    pub fn compile() -> Result<Option<Self>> {
        let classes = std::env::current_exe()?.with_file_name("bench-java");
        match Command::new("javac").arg("-d").arg(&classes).args(SOURCES).status() {
            Ok(status) if status.success() => Ok(Some(Self { classes })),
            Ok(status) => Err(format!("javac failed ({status})").into()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("cannot start javac: {error}").into()),
        }
    }

    pub fn command(&self, pool: &str, workload: Workload, setup: Setup) -> Command {
        let class = if workload.group() == Group::Timers { "Timers" } else { "Bench" };
        let mut command = Command::new("java");
        command
            // Keeps heap growth and first-touch page faults out of the rounds.
            .args(["-Xms1g", "-XX:+AlwaysPreTouch", "-cp"])
            .arg(&self.classes)
            .args([class, pool])
            .args([setup.workers.to_string(), setup.rounds.to_string()])
            .args(arguments(workload).expect("not a Java row"));
        command
    }
}

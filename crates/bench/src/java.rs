//! Compiles and starts the Java half of the benchmark.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::rows::{Setup, Workload};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java/Bench.java");

pub struct Java {
    classes: PathBuf,
}

/// `None` for the rows that Java does not run.
pub fn arguments(workload: Workload) -> Option<[String; 3]> {
    let (shape, tasks, width) = match workload {
        Workload::Flood { tasks, producers } => ("flood", tasks, producers),
        Workload::Join { tasks, batch } => ("join", tasks, batch),
        _ => return None,
    };
    Some([shape.into(), tasks.to_string(), width.to_string()])
}

impl Java {
    /// `None` if there is no JDK on `PATH`.
    pub fn compile() -> Result<Option<Self>> {
        let classes = std::env::current_exe()?.with_file_name("bench-java");
        match Command::new("javac").arg("-d").arg(&classes).arg(SOURCE).status() {
            Ok(status) if status.success() => Ok(Some(Self { classes })),
            Ok(status) => Err(format!("javac failed ({status})").into()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(format!("cannot start javac: {error}").into()),
        }
    }

    pub fn command(&self, pool: &str, workload: Workload, setup: Setup) -> Command {
        let mut command = Command::new("java");
        command
            // Keeps heap growth and first-touch page faults out of the rounds.
            .args(["-Xms1g", "-XX:+AlwaysPreTouch", "-cp"])
            .arg(&self.classes)
            .args(["Bench", pool])
            .args([setup.workers.to_string(), setup.rounds.to_string()])
            .args(arguments(workload).expect("not a Java row"));
        command
    }
}

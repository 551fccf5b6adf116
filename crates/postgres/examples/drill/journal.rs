//! What a replica says it did, in a file that the store knows nothing of.
//!
//! The released code's drill writes these files too, so their format can only be added to.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
pub struct Entry {
    /// The journal's owner.
    #[serde(skip)]
    pub replica: String,
    pub job: String,
    pub at: SystemTime,
    pub event: Event,
}

/// A tick is in milliseconds since 1970.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Event {
    Started {
        tick: u64,
        token: u64,
    },
    Ended {
        token: u64,
        was_cancelled: bool,
    },
    ReportedLost {
        tick: u64,
    },
    /// It is about the replica's last run of the job.
    ReportedCutShort,
    ReportedError(String),
    ReportedBehind(String),
    ReportedStore,
    ReportedOther(String),
}

impl Entry {
    /// The tick of the run that this starts.
    pub fn start(&self) -> Option<u64> {
        if let Event::Started { tick, .. } = self.event { Some(tick) } else { None }
    }

    pub fn is_start(&self) -> bool {
        self.start().is_some()
    }

    pub fn is_success(&self) -> bool {
        matches!(self.event, Event::Ended { was_cancelled: false, .. })
    }

    /// The message, if this is a report of falling behind.
    pub fn behind(&self) -> Option<&str> {
        if let Event::ReportedBehind(message) = &self.event { Some(message) } else { None }
    }
}

pub fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// A journal has the name of its replica.
pub fn owner(journal: &Path) -> String {
    journal.file_name().unwrap_or_default().to_string_lossy().into()
}

/// One unbuffered write, so that it outlives a kill.
pub fn append(mut journal: &File, job: &str, event: Event) {
    let entry = Entry { replica: String::new(), job: job.to_owned(), at: SystemTime::now(), event };
    journal.write_all((serde_json::to_string(&entry).unwrap() + "\n").as_bytes()).unwrap();
}

pub fn read(journal: &Path) -> Result<Vec<Entry>> {
    let text = fs::read_to_string(journal)?;
    let whole_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    let entry = |line| Ok(Entry { replica: owner(journal), ..serde_json::from_str(line)? });
    whole_lines.map(entry).collect()
}

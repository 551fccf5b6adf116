//! The replicas' processes.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::journal::{self, Entry};
use crate::server::signal;

pub const SIZE: usize = 3;

pub struct Fleet {
    url: String,
    folder: TempDir,
    started: usize,
    members: Vec<Member>,
    pub killed: Vec<String>,
}

struct Member {
    name: String,
    process: Child,
    log: PathBuf,
}

impl Member {
    fn last_words(&self) -> String {
        format!("{} has exited:\n{}", self.name, fs::read_to_string(&self.log).unwrap_or_default())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _it_may_have_exited = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Fleet {
    pub fn start(url: String) -> Result<Self> {
        let mut fleet =
            Self { url, folder: TempDir::new()?, started: 0, members: vec![], killed: vec![] };
        fleet.members = (0..SIZE).map(|_| fleet.spawn()).collect::<Result<_>>()?;
        Ok(fleet)
    }

    pub fn kill_for(&mut self, places: Range<usize>, span: Duration) -> Result<()> {
        for member in &mut self.members[places.clone()] {
            ensure!(member.process.try_wait()?.is_none(), member.last_words());
            member.process.kill()?;
            self.killed.push(member.name.clone());
        }
        thread::sleep(span);
        places.into_iter().try_for_each(|place| self.replace(place))
    }

    pub fn pause_for(&self, place: usize, span: Duration) {
        let process = self.members[place].process.id();
        signal(process, Signal::STOP);
        thread::sleep(span);
        signal(process, Signal::CONT);
    }

    /// Lets it end in good order.
    pub fn stop(&mut self, place: usize) -> Result<()> {
        let member = &mut self.members[place];
        drop(member.process.stdin.take());
        ensure!(member.process.wait()?.success(), member.last_words());
        Ok(())
    }

    pub fn replace(&mut self, place: usize) -> Result<()> {
        self.members[place] = self.spawn()?;
        Ok(())
    }

    pub fn journals(&self) -> Result<Vec<Entry>> {
        let journals = (1..=self.started).map(|number| journal::read(&self.journal(number)));
        Ok(journals.collect::<Result<Vec<_>>>()?.concat())
    }

    fn spawn(&mut self) -> Result<Member> {
        self.started += 1;
        let journal = self.journal(self.started);
        let (name, log) = (journal::owner(&journal), journal.with_extension("log"));
        File::create(&journal)?;
        let mut command = Command::new(env::current_exe()?);
        command.arg("--replica").arg(journal).env("DATABASE_URL", &self.url).stdin(Stdio::piped());
        Ok(Member { name, process: command.stderr(File::create(&log)?).spawn()?, log })
    }

    fn journal(&self, number: usize) -> PathBuf {
        self.folder.path().join(format!("replica-{number}"))
    }
}

//! The processes of one service's replicas.

use std::fs::{self, File};
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Result, ensure};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::jobs::Job;
use crate::journal::{self, Entry};
use crate::replica::Settings;
use crate::server::{PATIENCE, signal};

pub const SIZE: usize = 3;

pub struct Fleet {
    url: String,
    /// For the replicas that start from now on.
    pub settings: Settings,
    /// Likewise.
    pub program: PathBuf,
    members: Vec<Member>,
    folder: TempDir,
    started: usize,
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

    fn check_alive(&mut self) -> Result<()> {
        ensure!(self.process.try_wait()?.is_none(), self.last_words());
        Ok(())
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        let _it_may_have_exited = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl Fleet {
    /// It has no replica yet.
    pub fn new(url: String, settings: Settings) -> Result<Self> {
        let (program, folder) = (env::current_exe()?, TempDir::new()?);
        Ok(Self { url, settings, program, members: vec![], folder, started: 0, killed: vec![] })
    }

    pub fn start(url: String, settings: Settings) -> Result<Self> {
        let mut fleet = Self::new(url, settings)?;
        fleet.grow_to(SIZE)?;
        Ok(fleet)
    }

    pub fn grow_to(&mut self, size: usize) -> Result<()> {
        while self.members.len() < size {
            let member = self.spawn()?;
            self.members.push(member);
        }
        Ok(())
    }

    pub fn name(&self, place: usize) -> String {
        self.members[place].name.clone()
    }

    pub fn kill_for(&mut self, places: Range<usize>, span: Duration) -> Result<()> {
        for member in &mut self.members[places.clone()] {
            member.check_alive()?;
            member.process.kill()?;
            self.killed.push(member.name.clone());
        }
        thread::sleep(span);
        places.into_iter().try_for_each(|place| self.replace(place))
    }

    pub fn freeze_for(&self, place: usize, span: Duration) {
        let process = self.members[place].process.id();
        signal(process, Signal::STOP);
        thread::sleep(span);
        signal(process, Signal::CONT);
    }

    pub fn redeploy(&mut self, place: usize) -> Result<()> {
        self.stop(place)?;
        self.replace(place)
    }

    pub fn stop_all(&mut self) -> Result<()> {
        (0..self.members.len()).try_for_each(|place| self.stop(place))?;
        self.members.clear();
        Ok(())
    }

    /// Each replica's entries are in order.
    pub fn journals(&self) -> Result<Vec<Entry>> {
        let journals = (1..=self.started).map(|number| journal::read(&self.journal(number)));
        Ok(journals.collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn entries(&self, job: &Job) -> Result<Vec<Entry>> {
        Ok(self.journals()?.into_iter().filter(|entry| entry.job == job.name).collect())
    }

    /// Waits for such an entry about `job`, and returns it.
    pub fn wait_for(
        &mut self,
        job: &Job,
        what: &str,
        is_it: impl Fn(&Entry) -> bool,
    ) -> Result<Entry> {
        let start = Instant::now();
        loop {
            if let Some(entry) = self.entries(job)?.into_iter().find(&is_it) {
                return Ok(entry);
            }
            self.members.iter_mut().try_for_each(Member::check_alive)?;
            ensure!(start.elapsed() < PATIENCE, "{}: gave up waiting for {what}", job.name);
            thread::sleep(Duration::from_millis(100));
        }
    }

    /// Lets it end in good order.
    fn stop(&mut self, place: usize) -> Result<()> {
        let member = &mut self.members[place];
        drop(member.process.stdin.take());
        ensure!(member.process.wait()?.success(), member.last_words());
        Ok(())
    }

    fn replace(&mut self, place: usize) -> Result<()> {
        self.members[place] = self.spawn()?;
        Ok(())
    }

    fn spawn(&mut self) -> Result<Member> {
        self.started += 1;
        let journal = self.journal(self.started);
        let (name, log) = (journal::owner(&journal), journal.with_extension("log"));
        File::create(&journal)?;
        let mut command = Command::new(&self.program);
        command.arg("--replica").arg(journal).stdin(Stdio::piped()).stderr(File::create(&log)?);
        command.env("DATABASE_URL", &self.url);
        command.env("SETTINGS", serde_json::to_string(&self.settings)?);
        Ok(Member { name, process: command.spawn()?, log })
    }

    fn journal(&self, number: usize) -> PathBuf {
        self.folder.path().join(format!("replica-{number}"))
    }
}

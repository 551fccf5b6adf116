//! What must hold of one job, whatever was done to its replicas.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};
use std::time::SystemTime;

use steadypool::MissedTicks;

use crate::jobs::Job;
use crate::journal::{Entry, Event};

/// The journals say what ran and what was reported. The store is asked only for the rest.
pub struct Evidence {
    pub ticks: Vec<u64>,
    pub entries: Vec<Entry>,
    pub counted_as_missed: u64,
    /// The last tick to be claimed, which the end of the drill may have cut short.
    pub still_open: Option<u64>,
    /// Losses that were found by a replica that was killed, perhaps before its handler was called.
    pub died_reporting: Vec<u64>,
}

#[derive(Default)]
pub struct Tally {
    ticks: usize,
    ran: usize,
    interrupted: usize,
    missed: usize,
    open: usize,
    reruns: usize,
    reports_killed: usize,
    store_failures: usize,
    pub violations: Vec<String>,
}

impl Display for Tally {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self {
            ticks,
            ran,
            interrupted,
            missed,
            open,
            reruns,
            reports_killed,
            store_failures,
            ..
        } = self;
        write!(
            f,
            "{ticks} ticks: {ran} ran, {interrupted} interrupted, {missed} missed, {open} open; \
             {reruns} reruns, {reports_killed} reports killed, {store_failures} store failures"
        )
    }
}

struct Run {
    tick: u64,
    started: SystemTime,
    ended: Option<SystemTime>,
    is_whole: bool,
}

pub fn check(job: &Job, evidence: &Evidence, tally: &mut Tally) {
    let (mut runs, mut lost, mut wrong) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    let mut cut_short = BTreeSet::new();
    for &Entry { ref replica, at, ref event, .. } in &evidence.entries {
        match *event {
            Event::Started { tick, token } => {
                let run = Run { tick, started: at, ended: None, is_whole: false };
                wrong.extend(runs.insert(token, run).map(|_| format!("{token} was given twice")));
            }
            Event::Ended { token, was_cancelled } => {
                let run = runs.get_mut(&token).expect("a journal is in order");
                (run.ended, run.is_whole) = (Some(at), !was_cancelled);
            }
            Event::ReportedLost { tick } => _ = lost.insert(tick),
            Event::ReportedCutShort => {
                let own = evidence.entries.iter().filter(|entry| entry.replica == *replica);
                cut_short.extend(own.rev().find_map(Entry::start));
            }
            Event::ReportedBehind(_) => {}
            Event::ReportedStore => tally.store_failures += 1,
            Event::ReportedError(ref report) | Event::ReportedOther(ref report) => {
                wrong.push(report.clone())
            }
        }
    }
    tally.reports_killed += evidence.died_reporting.iter().filter(|&&it| lost.insert(it)).count();

    let was_interrupted = |tick| lost.contains(&tick) || cut_short.contains(&tick);
    let runs = Vec::from_iter(runs.into_values());
    for (earlier, later @ Run { tick, .. }) in runs.iter().zip(runs.iter().skip(1)) {
        if *tick < earlier.tick {
            wrong.push(format!("tick {tick} has a higher token than a later one"));
        } else if *tick == earlier.tick && job.reruns && was_interrupted(*tick) {
            tally.reruns += 1;
        } else if *tick == earlier.tick {
            wrong.push(format!("tick {tick} ran twice"));
        }
        if earlier.ended.is_some_and(|ended| ended > later.started) && !lost.contains(&earlier.tick)
        {
            wrong.push(format!("tick {tick} began during a run that was not lost"));
        }
    }
    let strays = runs.iter().filter(|run| evidence.ticks.binary_search(&run.tick).is_err());
    wrong.extend(strays.map(|run| format!("{} ran, but is no tick", run.tick)));

    let mut unrun = 0;
    for &tick in &evidence.ticks {
        let mut attempts = runs.iter().filter(|run| run.tick == tick);
        if attempts.clone().any(|run| run.is_whole) {
            tally.ran += 1;
        } else if evidence.still_open == Some(tick) {
            tally.open += 1;
        } else if was_interrupted(tick) && !job.reruns {
            tally.interrupted += 1;
        } else if attempts.next().is_some() {
            wrong.push(format!("tick {tick} was cut short, and not reported or run again"));
        } else {
            unrun += 1;
        }
    }
    let counted = if job.policy == MissedTicks::CatchUp { 0 } else { evidence.counted_as_missed };
    if unrun != counted as usize {
        wrong.push(format!("{unrun} ticks had no run and no report, but {counted} are missed"));
    }
    tally.ticks += evidence.ticks.len();
    tally.missed += unrun;
    tally.violations.extend(wrong.into_iter().map(|what| format!("{}: {what}", job.name)));
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;
    use crate::jobs::MIXED;

    /// Audits the ticks 1 and 2, given the events in the order of their times.
    fn violations(events: &[Event]) -> String {
        let entry = |(second, event)| Entry {
            replica: String::new(),
            job: String::new(),
            at: UNIX_EPOCH + Duration::from_secs(second),
            event,
        };
        let evidence = Evidence {
            ticks: vec![1, 2],
            entries: (0..).zip(events.to_vec()).map(entry).collect(),
            counted_as_missed: 0,
            still_open: None,
            died_reporting: Vec::new(),
        };
        let mut tally = Tally::default();
        check(&MIXED[0], &evidence, &mut tally);
        tally.violations.join("\n")
    }

    #[test]
    fn each_kind_of_fault_is_found() {
        let start = |tick, token| Event::Started { tick, token };
        let end = |token| Event::Ended { token, was_cancelled: false };
        let lost = Event::ReportedLost { tick: 1 };
        assert_eq!(violations(&[start(1, 1), lost, start(2, 2), end(2)]), "");
        let cut_short = || Event::ReportedCutShort;
        let rerun = [start(1, 1), cut_short(), start(1, 2), end(2)];
        assert_eq!(violations(&[start(1, 1), end(1), start(2, 2), cut_short()]), "");
        for (events, found) in [
            (&rerun[..], "ran twice"),
            (&[start(1, 1), end(1), start(1, 2), end(2)], "ran twice"),
            (&[start(1, 1), start(2, 2), end(1), end(2)], "began during a run"),
            (&[start(1, 2), end(2), start(2, 1), end(1)], "higher token"),
            (&[start(1, 1), start(2, 2), end(2)], "cut short"),
            (&[start(2, 2), end(2)], "no run and no report"),
            (&[start(3, 1), end(1)], "is no tick"),
        ] {
            assert!(violations(events).contains(found), "{found}");
        }
    }
}

//! The command line.

use std::time::Duration;

pub const USAGE: &str = "\
usage: scripts/soak [OPTIONS]

  --seconds N   begin no episode after N seconds (default: 10, or no limit with --tasks)
  --tasks N     begin no episode after N tasks
  --seed S      fixes each episode's pool and requests, but not the interleaving (default: random)
  --episode E   repeat this one episode
  --flood N     tasks in each episode of mostly plain ones (default: 1000000)
  --patience N  seconds after which an episode counts as hung (default: 60)";

pub struct Options {
    pub duration: Duration,
    pub tasks: u64,
    pub seed: u64,
    pub episode: Option<u64>,
    pub flood: u64,
    pub patience: Duration,
}

/// Leaves room in the ledger for the tasks that go with a flood.
const LARGEST_FLOOD: u64 = crate::ledger::CAPACITY as u64 / 2;

impl Options {
    /// Returns `None` if help was asked for.
    pub fn parse(mut words: impl Iterator<Item = String>) -> Result<Option<Self>, String> {
        let (mut seconds, mut tasks, mut seed, mut episode, mut flood, mut patience) =
            Default::default();
        while let Some(flag) = words.next() {
            let slot: &mut Option<u64> = match flag.as_str() {
                "--seconds" => &mut seconds,
                "--tasks" => &mut tasks,
                "--seed" => &mut seed,
                "--episode" => &mut episode,
                "--flood" => &mut flood,
                "--patience" => &mut patience,
                "--help" | "-h" => return Ok(None),
                _ => return Err(format!("unknown option {flag:?}")),
            };
            let number = words.next().and_then(|word| word.parse().ok());
            *slot = Some(number.ok_or_else(|| format!("{flag} needs a whole number"))?);
        }
        if flood > Some(LARGEST_FLOOD) {
            return Err(format!("--flood must be at most {LARGEST_FLOOD}"));
        }
        let default_seconds = if tasks.is_some() { u64::MAX } else { 10 };
        Ok(Some(Self {
            duration: Duration::from_secs(seconds.unwrap_or(default_seconds)),
            tasks: tasks.unwrap_or(u64::MAX),
            seed: seed.unwrap_or_else(|| fastrand::u32(..).into()),
            episode,
            flood: flood.unwrap_or(1_000_000),
            patience: Duration::from_secs(patience.unwrap_or(60)),
        }))
    }
}

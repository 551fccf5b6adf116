//! Judges steadypool's figures.

use crate::contenders::Role;
use crate::results::Results;

/// The kinds of peer that steadypool is compared with.
pub const PEERS: [Role; 3] = [Role::RustPeer, Role::ThreadPoolExecutor, Role::ForkJoinPool];

#[derive(Clone, Copy)]
pub enum Target {
    /// Twice as fast as the Rust peers and ThreadPoolExecutor, and level with ForkJoinPool.
    Throughput,
    TwiceEveryPeer,
    /// At most this many times the best Rust peer's figure.
    NearBestPeer(f64),
    AtMost(f64),
    /// At most this many times steadypool's own figure in the row `over`.
    Growth {
        over: &'static str,
        at_most: f64,
    },
}

impl Target {
    pub fn depends_on_peers(self) -> bool {
        !matches!(self, Self::AtMost(_) | Self::Growth { .. })
    }

    pub fn describe(self) -> String {
        match self {
            Self::Throughput => "2x Rust and ThreadPoolExecutor, 1x ForkJoinPool".into(),
            Self::TwiceEveryPeer => "2x the best peer".into(),
            Self::NearBestPeer(factor) => format!("at most {factor}x the best peer's cost"),
            Self::AtMost(limit) => format!("at most {limit}"),
            Self::Growth { over, at_most } => format!("at most {at_most}x its cost in {over}"),
        }
    }

    /// The verdict on `own`, which is steadypool's figure in `row`.
    pub fn judge(self, row: &'static str, own: f64, results: &Results) -> String {
        let beats =
            |role, factor: f64| results.best(row, role).map(|(_, peer)| own * factor <= peer);
        match self {
            Self::Throughput => verdict(&[
                beats(Role::RustPeer, 2.0),
                beats(Role::ThreadPoolExecutor, 2.0),
                beats(Role::ForkJoinPool, 1.0),
            ]),
            Self::TwiceEveryPeer => verdict(&PEERS.map(|role| beats(role, 2.0))),
            Self::NearBestPeer(factor) => verdict(&[beats(Role::RustPeer, 1.0 / factor)]),
            Self::AtMost(limit) => verdict(&[Some(own <= limit)]),
            Self::Growth { over, at_most } => match results.best(over, Role::Subject) {
                Some((_, base)) => {
                    format!("{} ({:.2}x)", verdict(&[Some(own <= base * at_most)]), own / base)
                }
                None => verdict(&[None]),
            },
        }
    }
}

/// A check is `None` when its peer was not measured, which must not pass for success.
fn verdict(checks: &[Option<bool>]) -> String {
    if checks.contains(&Some(false)) {
        "**missed**"
    } else if !checks.contains(&None) {
        "met"
    } else if checks.contains(&Some(true)) {
        "met in part: peers missing"
    } else {
        "not judged: peers missing"
    }
    .into()
}

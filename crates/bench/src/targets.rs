//! Judges steadypool's figures.

use crate::results::Results;
use crate::role::Role;

#[derive(Clone, Copy)]
pub enum Target {
    /// Ahead of the best peer in each role by that factor.
    Ahead(&'static [(Role, f64)]),
    /// At least this ratio to the best Rust peer.
    Rust(f64),
    /// At most this much above the best Rust peer's figure.
    OverPeer(f64),
    AtMost(f64),
    /// At most this many times steadypool's own figure in the row `over`.
    Growth {
        over: &'static str,
        at_most: f64,
    },
    /// None of its own: another row's growth is judged against it.
    Base,
    /// Each of these, with a verdict of its own.
    All(&'static [Target]),
    /// No slower than the best Rust peer.
    Level,
}

impl Target {
    pub fn depends_on_peers(self) -> bool {
        match self {
            Self::AtMost(_) | Self::Growth { .. } | Self::Base => false,
            Self::All(targets) => targets.iter().any(|target| target.depends_on_peers()),
            _ => true,
        }
    }

    pub fn depends_on_row(self, row: &str) -> bool {
        match self {
            Self::Growth { over, .. } => over == row,
            Self::All(targets) => targets.iter().any(|target| target.depends_on_row(row)),
            _ => false,
        }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Ahead(factors) => {
                let describe = |&(role, factor): &(Role, f64)| match role {
                    Role::RustPeer => format!("{factor}x Rust"),
                    _ => format!("{factor}x {}", role.title()),
                };
                factors.iter().map(describe).collect::<Vec<_>>().join(", ")
            }
            Self::All(targets) => {
                targets.iter().map(|target| target.describe()).collect::<Vec<_>>().join("; ")
            }
            Self::Base => "-".into(),
            Self::Level => "1x Rust".into(),
            Self::Rust(ratio) => format!("{ratio}x Rust"),
            Self::OverPeer(margin) => format!("at most {margin} over the peer"),
            Self::AtMost(limit) => format!("at most {limit}"),
            Self::Growth { over, at_most } => format!("at most {at_most}x its cost in {over}"),
        }
    }

    /// The verdict on `own`, which is steadypool's figure in `row`.
    pub fn judge(self, row: &'static str, own: f64, results: &Results) -> String {
        let beats =
            |role, factor: f64| results.best(row, role).map(|(_, peer)| own * factor <= peer);
        match self {
            Self::Ahead(factors) => verdict(factors.iter().map(|&(role, by)| beats(role, by))),
            Self::All(targets) => {
                let verdicts = targets.iter().map(|target| target.judge(row, own, results));
                verdicts.collect::<Vec<_>>().join("; ")
            }
            Self::Base => "-".into(),
            Self::Level => verdict([beats(Role::RustPeer, 1.0)]),
            Self::Rust(ratio) => verdict([beats(Role::RustPeer, ratio)]),
            Self::OverPeer(margin) => match results.best(row, Role::RustPeer) {
                Some((_, peer)) => {
                    format!("{} ({:+.0})", verdict([Some(own <= peer + margin)]), own - peer)
                }
                None => verdict([None]),
            },
            Self::AtMost(limit) => verdict([Some(own <= limit)]),
            Self::Growth { over, at_most } => match results.best(over, Role::Subject) {
                Some((_, base)) => {
                    format!("{} ({:.2}x)", verdict([Some(own <= base * at_most)]), own / base)
                }
                None => verdict([None]),
            },
        }
    }
}

/// A check is `None` when its peer was not measured, which must not pass for success.
fn verdict(checks: impl IntoIterator<Item = Option<bool>>) -> String {
    let checks: Vec<_> = checks.into_iter().collect();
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

//! The figures of a run.

use crate::role::Role;

#[derive(Default)]
pub struct Results {
    entries: Vec<Entry>,
    /// What was left out of the run, and why.
    pub omissions: Vec<String>,
}

struct Entry {
    row: &'static str,
    contender: &'static str,
    role: Role,
    /// One for each process.
    figures: Vec<f64>,
}

impl Results {
    pub fn add(&mut self, row: &'static str, contender: &'static str, role: Role, figure: f64) {
        match self.entries.iter_mut().find(|e| (e.row, e.contender) == (row, contender)) {
            Some(entry) => entry.figures.push(figure),
            None => self.entries.push(Entry { row, contender, role, figures: vec![figure] }),
        }
    }

    pub fn figure(&self, row: &str, contender: &str) -> Option<f64> {
        let entry = self.entries.iter().find(|e| (e.row, e.contender) == (row, contender))?;
        Some(median(&entry.figures))
    }

    /// The name and figure of the best contender that was measured in `role`.
    pub fn best(&self, row: &str, role: Role) -> Option<(&'static str, f64)> {
        self.entries
            .iter()
            .filter(|entry| (entry.row, entry.role) == (row, role))
            .map(|entry| (entry.contender, median(&entry.figures)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The best Rust peer's figure over steadypool's. Two zeroes are level.
    pub fn ratio(&self, row: &str) -> Option<f64> {
        let ((_, own), (_, peer)) =
            self.best(row, Role::Subject).zip(self.best(row, Role::RustPeer))?;
        Some(if own == peer { 1.0 } else { peer / own })
    }
}

pub fn median(figures: &[f64]) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_compared_with_the_rust_peer_of_the_lowest_median() {
        let mut results = Results::default();
        results.add("row", "steadypool", Role::Subject, 10.0);
        results.add("row", "bare", Role::Baseline, 1.0);
        for (erratic, steady) in [(2.0, 30.0), (50.0, 20.0), (60.0, 40.0)] {
            results.add("row", "erratic", Role::RustPeer, erratic);
            results.add("row", "steady", Role::RustPeer, steady);
        }
        assert_eq!(results.ratio("row"), Some(3.0));
    }
}

//! The figures of a run.

use std::collections::HashMap;

use crate::contenders::{CONTENDERS, Role};

#[derive(Default)]
pub struct Results {
    /// One figure per process, by row and contender.
    figures: HashMap<(&'static str, &'static str), Vec<f64>>,
    pub jdk_missing: bool,
}

impl Results {
    pub fn add(&mut self, row: &'static str, contender: &'static str, figure: f64) {
        self.figures.entry((row, contender)).or_default().push(figure);
    }

    pub fn figure(&self, row: &'static str, contender: &'static str) -> Option<f64> {
        self.figures.get(&(row, contender)).map(|figures| median(figures))
    }

    /// The name and figure of the best contender that was measured in `role`.
    pub fn best(&self, row: &'static str, role: Role) -> Option<(&'static str, f64)> {
        CONTENDERS
            .iter()
            .filter(|contender| contender.role == role)
            .filter_map(|contender| Some((contender.name, self.figure(row, contender.name)?)))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

pub fn median(figures: &[f64]) -> f64 {
    let mut sorted = figures.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

//! Rows that are one measurement at many rates or spacings, of which the worst is reported.

use crate::results::Results;
use crate::row::Row;

/// The rows to report: each sweep stands as its point with the lowest ratio to the best Rust peer.
/// A point that has no ratio is kept, as there is nothing to rank it by.
pub fn worst_points<'a>(rows: &[&'a Row], results: &Results) -> Vec<&'a Row> {
    let ratio = |row: &Row| row.sweep().and(results.ratio(row.name));
    let is_reported = |row: &&Row| {
        let points = rows.iter().filter(|other| other.sweep() == row.sweep());
        let ranked = points.filter_map(|point| Some((point.name, ratio(point)?)));
        let worst = ranked.min_by(|a, b| a.1.total_cmp(&b.1));
        ratio(row).is_none() || worst.is_some_and(|(name, _)| name == row.name)
    };
    rows.iter().copied().filter(is_reported).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::role::{Role, SUBJECT};
    use crate::selection;

    #[test]
    fn the_worst_point_is_that_of_the_lowest_ratio_and_not_of_the_highest_cost() {
        let mut results = Results::default();
        for (row, own, peer) in
            [("cpu/100", 50.0, 50.0), ("cpu/20k", 20.0, 10.0), ("map", 9.0, 1.0)]
        {
            results.add(row, SUBJECT, Role::Subject, own);
            results.add(row, "peer", Role::RustPeer, peer);
        }
        let rows = selection::rows("cpu/100,cpu/20k,map").unwrap();
        let names: Vec<_> = worst_points(&rows, &results).iter().map(|row| row.name).collect();
        assert_eq!(names, ["cpu/20k", "map"]);
    }
}

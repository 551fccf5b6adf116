//! The sorts of figure, and how each is written to the recorder.

use std::collections::BTreeMap;
use std::time::Duration;

use metrics::{Label, counter, gauge, histogram};

use super::figures::{RUN, WAIT, describe};
use super::namesakes;
use crate::pool::Core;
use crate::util::Line;

const LONGEST_LABEL: usize = 100;

/// A metric's name, and its label besides the pool's.
pub(super) type Series = (&'static str, Option<Label>);

/// The sorts differ in what happens when pools, or jobs, have the same name.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    /// A counter, which rises by the difference from the last total.
    Total(u64),
    /// A histogram, from the number of spans so far and their sum.
    Spans(u64, Duration),
    /// A gauge that shows the sum.
    Level(f64),
    /// A gauge that shows the greatest.
    Peak(f64),
    /// A gauge that is set only when this changes, and so shows the latest.
    Event(f64),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Figures(BTreeMap<Series, Value>);

impl Figures {
    /// Combines `value` with what the series has already.
    pub(super) fn add(&mut self, series: Series, value: Value) {
        use Value::{Level, Peak, Spans, Total};
        let combine = |own: &mut Value| {
            *own = match (*own, value) {
                (Total(one), Total(other)) => Total(one + other),
                (Spans(one, sum), Spans(other, more)) => {
                    Spans(one + other, sum.saturating_add(more))
                }
                (Level(one), Level(other)) => Level(one + other),
                (Peak(one), Peak(other)) => Peak(one.max(other)),
                _ => value,
            }
        };
        self.0.entry(series).and_modify(combine).or_insert(value);
    }

    /// Those that one pool would overwrite for another.
    pub(super) fn gauges(&self) -> impl Iterator<Item = (Series, Value)> {
        let gauges = self.0.iter().filter(|(_, it)| matches!(it, Value::Level(_) | Value::Peak(_)));
        gauges.map(|(series, &value)| (series.clone(), value))
    }

    pub(super) fn has(&self, series: &Series) -> bool {
        self.0.contains_key(series)
    }
}

impl Extend<(Series, Value)> for Figures {
    fn extend<I: IntoIterator<Item = (Series, Value)>>(&mut self, figures: I) {
        figures.into_iter().for_each(|(series, value)| self.add(series, value));
    }
}

pub(super) fn label(key: &'static str, text: &str) -> Label {
    Label::new(key, String::from_iter(Line(text).to_string().chars().take(LONGEST_LABEL)))
}

/// Writes the figures that differ from those `before`, or all of them if they are stale.
pub(super) fn record(core: &Core, figures: &Figures, before: &Figures, are_stale: bool) {
    if are_stale {
        // Again and again, since the recorder may have been installed after the pool was built.
        describe();
    }
    let pool = label("pool", core.name());
    let is_due = |series: &Series| are_stale || figures.0.get(series) != before.0.get(series);
    for (series, &value) in &figures.0 {
        if is_due(series) && !matches!(value, Value::Level(_) | Value::Peak(_)) {
            write(&pool, series, value, before.0.get(series).copied());
        }
    }
    namesakes::share(core, &pool, figures, |gauges, have_others_changed| {
        for (series, &value) in gauges.0.iter().filter(|it| have_others_changed || is_due(it.0)) {
            write(&pool, series, value, None);
        }
    });
    let (wait, run) = (histogram!(WAIT, vec![pool.clone()]), histogram!(RUN, vec![pool]));
    for sample in core.sampler.take_unpublished() {
        wait.record(sample.wait);
        run.record(sample.run);
    }
}

fn write(pool: &Label, (name, label): &Series, value: Value, before: Option<Value>) {
    let labels = Vec::from_iter([pool].into_iter().chain(label).cloned());
    let (count_before, sum_before) = match before {
        Some(Value::Total(count)) => (count, Duration::ZERO),
        Some(Value::Spans(count, sum)) => (count, sum),
        _ => (0, Duration::ZERO),
    };
    match value {
        Value::Total(total) => {
            counter!(*name, labels).increment(total.saturating_sub(count_before));
        }
        Value::Spans(count, sum) if count > count_before => {
            let (count, sum) = (count - count_before, sum.saturating_sub(sum_before));
            histogram!(*name, labels).record_many(sum.as_secs_f64() / count as f64, count as usize);
        }
        Value::Spans(..) => {}
        Value::Event(_) if before == Some(value) => {}
        Value::Level(value) | Value::Peak(value) | Value::Event(value) => {
            gauge!(*name, labels).set(value);
        }
    }
}

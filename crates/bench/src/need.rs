//! What a row may need that not every run has.

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Linux,
    MetricsBuild,
}

//! What a figure counts, and how it is printed.

#[derive(Clone, Copy)]
pub enum Unit {
    Nanos,
    Micros,
    Bytes,
    Count,
    PerSecond,
    PercentOfCore,
    TimesPlainThreads,
}

impl Unit {
    pub fn show(self, figure: f64) -> String {
        match self {
            Self::Nanos if figure < 1e3 => format!("{} ns", three_digits(figure)),
            Self::Nanos => Self::Micros.show(figure / 1e3),
            Self::Micros if figure < 1e3 => format!("{} µs", three_digits(figure)),
            Self::Micros => format!("{} ms", three_digits(figure / 1e3)),
            Self::Bytes if figure < 1e6 => format!("{} B", three_digits(figure)),
            Self::Bytes => format!("{} MB", three_digits(figure / 1e6)),
            Self::Count => format!("{figure:.0}"),
            Self::PercentOfCore => format!("{}% of a core", three_digits(figure)),
            Self::PerSecond => format!("{figure:.0}/s"),
            Self::TimesPlainThreads => format!("{figure:.3}x plain threads"),
        }
    }
}

pub fn three_digits(figure: f64) -> String {
    let decimals = usize::from(figure < 100.0) + usize::from(figure < 10.0);
    format!("{figure:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_takes_the_unit_that_fits() {
        let shown = [19.04, 787.2, 1_157.7, 2.5e7].map(|nanos| Unit::Nanos.show(nanos));
        assert_eq!(shown, ["19.0 ns", "787 ns", "1.16 µs", "25.0 ms"]);
    }
}

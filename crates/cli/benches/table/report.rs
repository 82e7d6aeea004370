//! The table.

use std::time::Duration;

use comfy_table::{Table, presets};

/// The usual size and the large one, as factors.
pub(crate) const SCALES: [u32; 2] = [1, 10];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unit {
    Milliseconds,
    Mebibytes,
    Count,
    /// The only one of which more is better.
    PerSecond,
}

/// What purser took, and the least that anything could have.
#[derive(Clone, Copy)]
pub(crate) struct Figure {
    pub(crate) value: f64,
    pub(crate) floor: f64,
}

pub(crate) struct Row {
    measure: String,
    unit: Unit,
    figures: [Figure; 2],
    target: Option<f64>,
    /// How many of the sizes the target is for, from the usual one.
    sizes_with_target: usize,
}

impl Row {
    pub(crate) fn new(measure: impl Into<String>, unit: Unit, figures: [Figure; 2]) -> Self {
        Self { measure: measure.into(), unit, figures, target: None, sizes_with_target: 1 }
    }

    pub(crate) fn target(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub(crate) fn target_for_both(self, target: f64) -> Self {
        Self { sizes_with_target: 2, ..self.target(target) }
    }

    fn cells(&self) -> Vec<String> {
        let unit = self.unit;
        let figures = self.figures.iter().flat_map(|&Figure { value, floor }| {
            let distance = if unit == Unit::PerSecond { floor / value } else { value / floor };
            [unit.show(value), format!("{} (×{distance:.1})", unit.show(floor))]
        });
        let target = self.target.map(|target| {
            let holds = |it: &Figure| if unit == Unit::PerSecond { it.value >= target } else { it.value <= target };
            let verdict = if self.figures[..self.sizes_with_target].iter().all(holds) { "met" } else { "MISSED" };
            let sizes = if self.sizes_with_target > 1 { " at both sizes" } else { "" };
            format!("{}{sizes}, {verdict}", unit.show(target))
        });
        [self.measure.clone()].into_iter().chain(figures).chain([target.unwrap_or_default()]).collect()
    }
}

impl Unit {
    fn show(self, value: f64) -> String {
        match self {
            Self::Milliseconds if value < 1.0 => format!("{value:.2} ms"),
            Self::Milliseconds if value < 100.0 => format!("{value:.1} ms"),
            Self::Milliseconds => format!("{value:.0} ms"),
            Self::Mebibytes => format!("{value:.1} MiB"),
            Self::Count => format!("{value:.0}"),
            Self::PerSecond => format!("{:.0}k/s", value / 1000.0),
        }
    }
}

impl Figure {
    /// The medians of so many runs, each of which measures its floor too.
    pub(crate) fn median(runs: usize, mut run: impl FnMut() -> Self) -> Self {
        let (values, floors) = (0..runs).map(|_| run()).map(|figure| (figure.value, figure.floor)).unzip();
        Self { value: percentile(values, 50), floor: percentile(floors, 50) }
    }

    pub(crate) fn of_times(value: Duration, floor: Duration) -> Self {
        Self { value: milliseconds(value), floor: milliseconds(floor) }
    }
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub(crate) fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) * percent).div_ceil(100)]
}

pub(crate) fn print(rows: &[Row]) {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(["Measure (usual size)", "Usual", "Floor", "Ten times", "Floor", "Target"]);
    println!("{}", table.add_rows(rows.iter().map(Row::cells)));
}

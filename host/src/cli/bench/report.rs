//! Benchmark figures, and the clock that takes them.

use std::time::Instant;

/// One measurement, with what it is to be judged against.
#[derive(Clone, Debug)]
pub struct Figure {
    /// Stable, for scripts: words joined by dots, the first being `tracking` or `volume`.
    pub name: String,
    pub value: f64,
    pub unit: &'static str,
    /// The name and value, in the same unit, of a limit or baseline from the same run.
    pub baseline: Option<(String, f64)>,
}

/// The figures of a run. Each goes to the listener as soon as it is known.
pub struct Report {
    pub figures: Vec<Figure>,
    listener: Box<dyn FnMut(&Figure)>,
}

impl Report {
    pub fn new(listener: impl FnMut(&Figure) + 'static) -> Self {
        Self { figures: Vec::new(), listener: Box::new(listener) }
    }

    pub fn add(&mut self, name: impl Into<String>, value: f64, unit: &'static str) {
        self.push(Figure { name: name.into(), value, unit, baseline: None });
    }

    pub fn add_beside(
        &mut self,
        name: impl Into<String>,
        value: f64,
        unit: &'static str,
        baseline: (&str, f64),
    ) {
        self.push(Figure { name: name.into(), value, unit, baseline: Some((baseline.0.into(), baseline.1)) });
    }

    fn push(&mut self, figure: Figure) {
        (self.listener)(&figure);
        self.figures.push(figure);
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let digits =
            |value: f64| format!("{value:.*}", (3.0 - value.abs().log10().floor()).clamp(0.0, 6.0) as usize);
        write!(f, "{:<52} {:>11} {}", self.name, digits(self.value), self.unit)?;
        match &self.baseline {
            Some((name, value)) => write!(f, "   {:.2} × {name} ({})", self.value / value, digits(*value)),
            None => Ok(()),
        }
    }
}

/// The sorted times of `runs` calls of `work`, after one that warms up. `work` must wait for its device.
pub fn sorted_seconds(
    runs: usize,
    mut work: impl FnMut() -> beadvox::Result<()>,
) -> beadvox::Result<Vec<f64>> {
    work()?;
    let timed = |_| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_secs_f64())
    };
    let mut seconds = (0..runs).map(timed).collect::<beadvox::Result<Vec<f64>>>()?;
    seconds.sort_by(f64::total_cmp);
    Ok(seconds)
}

/// The median of [`sorted_seconds`].
pub fn median_seconds(runs: usize, work: impl FnMut() -> beadvox::Result<()>) -> beadvox::Result<f64> {
    Ok(sorted_seconds(runs, work)?[runs / 2])
}

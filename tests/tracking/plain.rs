//! What the f64 references of the default preset share: an image that can be read anywhere, and least squares.

pub struct Image {
    pub side: usize,
    pub values: Vec<f64>,
}

/// The quintic B-spline, as a sum of truncated powers.
fn spline(offset: f64) -> f64 {
    let binomials = [1.0, -6.0, 15.0, -20.0, 15.0, -6.0, 1.0];
    let term = |(k, factor): (usize, f64)| factor * (3.0 - offset.abs() - k as f64).max(0.0).powi(5);
    binomials.into_iter().enumerate().map(term).sum::<f64>() / 120.0
}

impl Image {
    pub fn new<P: Copy + Into<f64>>(side: usize, pixels: &[P]) -> Self {
        assert_eq!(pixels.len(), side * side);
        Self { side, values: pixels.iter().map(|&pixel| pixel.into()).collect() }
    }

    pub fn mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }

    /// The sharpened spline through the pixels, of which those at the edge repeat.
    pub fn at(&self, x: f64, y: f64) -> f64 {
        let taps = |place: f64| -> Vec<(usize, f64)> {
            let tap = |pixel: f64| {
                let offset = place - pixel;
                let weight = 1.5 * spline(offset) - 0.25 * (spline(offset - 1.0) + spline(offset + 1.0));
                (pixel.clamp(0.0, (self.side - 1) as f64) as usize, weight)
            };
            (-4..=4).map(|step| tap(place.round() + f64::from(step))).collect()
        };
        let columns = taps(x);
        let along_row = |row: usize| -> f64 {
            columns.iter().map(|&(column, weight)| weight * self.values[row * self.side + column]).sum()
        };
        taps(y).into_iter().map(|(row, weight)| weight * along_row(row)).sum()
    }
}

/// One equation of a fit: the sum of `shapes` times the unknowns should be `value`.
pub struct Equation {
    pub weight: f64,
    pub shapes: Vec<f64>,
    pub value: f64,
}

/// The unknowns with the least weighted squared error, by Gauss-Jordan elimination.
pub fn least_squares(equations: &[Equation]) -> Vec<f64> {
    let count = equations[0].shapes.len();
    let mut rows = vec![vec![0.0; count + 1]; count];
    for Equation { weight, shapes, value } in equations {
        for (row, own) in rows.iter_mut().zip(shapes) {
            row.iter_mut()
                .zip(shapes.iter().chain([value]))
                .for_each(|(sum, other)| *sum += weight * own * other);
        }
    }
    for pivot in 0..count {
        let unit: Vec<f64> = rows[pivot].iter().map(|value| value / rows[pivot][pivot]).collect();
        for row in &mut rows {
            let factor = row[pivot];
            row.iter_mut().zip(&unit).for_each(|(value, unit)| *value -= factor * unit);
        }
        rows[pivot] = unit;
    }
    rows.into_iter().map(|row| row[count]).collect()
}

/// The weighted mean of `(weight, value)` pairs.
pub fn mean_of(pairs: impl IntoIterator<Item = (f64, f64)>) -> f64 {
    let (weights, total) =
        pairs.into_iter().fold((0.0, 0.0), |(a, b), (weight, value)| (a + weight, b + weight * value));
    total / weights
}

/// The coefficients of the polynomial through some `(place, value)` pairs, from the constant on.
pub fn polynomial_through(points: &[(f64, f64)]) -> Vec<f64> {
    let equation = |&(place, value): &(f64, f64)| Equation {
        weight: 1.0,
        shapes: (0..points.len() as i32).map(|power| place.powi(power)).collect(),
        value,
    };
    least_squares(&points.iter().map(equation).collect::<Vec<_>>())
}

//! The judge: plain, slow and in `f64`, sharing no arithmetic with the library.

use std::f64::consts::TAU;

use beadvox::volume::Border;
use num_complex::Complex64;

pub fn indices([depth, height, width]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [z, y, x])))
}

#[derive(Clone, Debug)]
pub struct Grid<T = f64> {
    pub shape: [usize; 3],
    pub values: Vec<T>,
}

impl<T: Copy> Grid<T> {
    pub fn from_fn(shape: [usize; 3], value: impl FnMut([usize; 3]) -> T) -> Self {
        Self { shape, values: indices(shape).map(value).collect() }
    }

    pub fn at(&self, [z, y, x]: [usize; 3]) -> T {
        self.values[(z * self.shape[1] + y) * self.shape[2] + x]
    }

    pub fn wrapped(&self, index: [isize; 3]) -> T {
        self.at([0, 1, 2].map(|axis| index[axis].rem_euclid(self.shape[axis] as isize) as usize))
    }

    pub fn map<U>(&self, function: impl FnMut(T) -> U) -> Grid<U> {
        Grid { shape: self.shape, values: self.values.iter().copied().map(function).collect() }
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn deviation(values: &[f64], spent_degrees: usize) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - spent_degrees) as f64)
        .sqrt()
}

impl Grid {
    pub fn to_f32(&self) -> Vec<f32> {
        self.map(|value| value as f32).values
    }

    pub fn edge_mean(&self) -> f64 {
        let (mut sum, mut count) = (0.0, 0.0);
        for index in indices(self.shape) {
            let [z, y, x] = [0, 1, 2]
                .map(|axis| u8::from(index[axis] == 0) + u8::from(index[axis] == self.shape[axis] - 1));
            let times = if self.shape[0] == 1 {
                y + x
            } else {
                [z, y, x].into_iter().find(|&sides| sides > 0).unwrap_or(0)
            };
            sum += f64::from(times) * self.at(index);
            count += f64::from(times);
        }
        sum / count
    }

    /// The first highest offset within `reach`.
    pub fn wrapped_peak(&self, reach: [usize; 3]) -> [isize; 3] {
        let offsets = indices(reach.map(|reach| 2 * reach + 1))
            .map(|at| [0, 1, 2].map(|axis| at[axis] as isize - reach[axis] as isize));
        offsets
            .reduce(|best, other| if self.wrapped(other) > self.wrapped(best) { other } else { best })
            .unwrap()
    }

    pub fn extended(&self, index: [isize; 3], border: Border) -> f64 {
        let mut inside = [0; 3];
        for axis in 0..3 {
            let (mut at, length) = (index[axis], self.shape[axis] as isize);
            while !(0..length).contains(&at) {
                at = match border {
                    Border::Constant(value) => return value,
                    Border::EdgeMean => return self.edge_mean(),
                    Border::Edge => at.clamp(0, length - 1),
                    _ if at < 0 => -1 - at,
                    _ => 2 * length - 1 - at,
                };
            }
            inside[axis] = at as usize;
        }
        self.at(inside)
    }

    pub fn sample(&self, position: [f64; 3], linear: bool, border: Border) -> f64 {
        let outside = (0..3).any(|axis| !(0.0..self.shape[axis] as f64).contains(&position[axis]));
        let border = match border {
            Border::Constant(_) | Border::EdgeMean if outside => return self.extended([-1; 3], border),
            Border::Mirror => border,
            _ => Border::Edge,
        };
        if !linear {
            return self.extended(position.map(|at| (at + 0.5).floor() as isize), border);
        }
        let term = |corner: [usize; 3]| {
            let index = [0, 1, 2].map(|axis| position[axis].floor() + corner[axis] as f64);
            let weight: f64 = (0..3).map(|axis| 1.0 - (index[axis] - position[axis]).abs()).product();
            weight * self.extended(index.map(|at| at as isize), border)
        };
        indices([2; 3]).map(term).sum()
    }

    pub fn gaussian(&self, sigma: [f64; 3]) -> Self {
        (0..3).filter(|&axis| sigma[axis] > 0.0).fold(self.clone(), |grid, axis| {
            let radius = ((3.0 * sigma[axis]).ceil() as isize).max(2);
            let weight =
                |offset: isize| (-(offset * offset) as f64 / (2.0 * sigma[axis] * sigma[axis])).exp();
            let total: f64 = (-radius..=radius).map(weight).sum();
            Self::from_fn(grid.shape, |index| {
                let term = |offset| {
                    let mut at = index.map(|at| at as isize);
                    at[axis] += offset;
                    weight(offset) * grid.extended(at, Border::Edge)
                };
                (-radius..=radius).map(term).sum::<f64>() / total
            })
        })
    }
}

impl Grid<Complex64> {
    /// By the definition, axis by axis. `sign` is -1 for the forward transform; neither is scaled.
    pub fn dft(&self, sign: f64) -> Self {
        (0..3).fold(self.clone(), |grid, axis| {
            let length = grid.shape[axis];
            Self::from_fn(grid.shape, |bin| {
                let term = |along| {
                    let mut at = bin;
                    at[axis] = along;
                    grid.at(at)
                        * Complex64::cis(sign * TAU * (bin[axis] * along % length) as f64 / length as f64)
                };
                (0..length).map(term).sum()
            })
        })
    }

    pub fn parts(&self) -> Vec<f64> {
        self.values.iter().flat_map(|value| [value.re, value.im]).collect()
    }
}

pub fn frequency(bin: [usize; 3], shape: [usize; 3], spacing: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|axis| {
        let cycles = bin[axis] as f64 / shape[axis] as f64;
        TAU * (if cycles < 0.5 { cycles } else { cycles - 1.0 }) / spacing[axis]
    })
}

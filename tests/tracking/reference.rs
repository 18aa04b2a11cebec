//! qtrk's centre of mass and QI in plain f64, sharing nothing with the library, and the backends against it.

use std::f64::consts::PI;

use beadvox::Device;
use beadvox::tracking::{Frames, GpuPath, Preset, Roi, Sampling, Settings, Tracker};

use crate::support::{Npy, bead_stack, how_many, largest, number, on_devices, own_data, read_csv, track};

struct Image {
    width: usize,
    height: usize,
    values: Vec<f64>,
}

impl Image {
    fn new(width: usize, height: usize, values: &[f32]) -> Self {
        Self { width, height, values: values.iter().map(|&value| value.into()).collect() }
    }

    fn mean(&self) -> f64 {
        self.values.iter().sum::<f64>() / self.values.len() as f64
    }

    fn sample(&self, x: f64, y: f64) -> Option<f64> {
        let (i, j) = (x.trunc(), y.trunc());
        if i < 0.0 || j < 0.0 || i + 1.0 >= self.width as f64 || j + 1.0 >= self.height as f64 {
            return None;
        }
        let at = |di: usize, dj: usize| self.values[(j as usize + dj) * self.width + i as usize + di];
        let (u, v) = (x - i, y - j);
        Some((1.0 - v) * ((1.0 - u) * at(0, 0) + u * at(1, 0)) + v * ((1.0 - u) * at(0, 1) + u * at(1, 1)))
    }

    fn centre_of_mass(&self, background: f64) -> [f64; 2] {
        let mean = self.mean();
        let deviation = (self.values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
            / self.values.len() as f64)
            .sqrt();
        let weights = self
            .values
            .iter()
            .map(|value| ((value - mean).abs() - background * deviation).max(0.0))
            .enumerate();
        let moment = |arm: &dyn Fn(usize) -> usize| {
            weights.clone().map(|(index, weight)| arm(index) as f64 * weight).sum::<f64>()
        };
        [moment(&|index| index % self.width), moment(&|index| index / self.width)]
            .map(|sum| sum / moment(&|_| 1))
    }
}

fn determinant(m: [[f64; 3]; 3]) -> f64 {
    (0..3)
        .map(|k| m[0][k] * (m[1][(k + 1) % 3] * m[2][(k + 2) % 3] - m[1][(k + 2) % 3] * m[2][(k + 1) % 3]))
        .sum()
}

fn peak(values: &[f64]) -> f64 {
    let top = (0..values.len()).fold(0, |top, index| if values[index] > values[top] { index } else { top });
    let points =
        || (top.saturating_sub(3)..(top + 4).min(values.len())).zip([0.14, 0.5, 0.85, 1.0, 0.85, 0.5, 0.14]);
    let sum = |power: usize, with_height: bool| -> f64 {
        let height = |index: usize| if with_height { values[index] - values[top] } else { 1.0 };
        points()
            .map(|(index, weight)| weight * (index as f64 - top as f64).powi(power as i32) * height(index))
            .sum()
    };
    let cramer =
        |unknown| {
            determinant([0, 1, 2].map(|row| {
                [0, 1, 2].map(|k| if k == unknown { sum(row, true) } else { sum(row + k, false) })
            }))
        };
    top as f64 - cramer(1) / (2.0 * cramer(2))
}

fn mirror_correlation(profile: &[f64]) -> Vec<f64> {
    let n = profile.len();
    (0..n)
        .map(|t| n as f64 * (0..n).map(|m| profile[(m + t + n / 2) % n] * profile[n - 1 - m]).sum::<f64>())
        .collect()
}

struct Iteration {
    quadrants: [Vec<f64>; 4],
    profiles: [Vec<f64>; 2],
    centre: [f64; 2],
}

#[derive(Clone, Copy)]
struct Qi {
    background: f32,
    iterations: u32,
    sampling: Sampling,
    angle_growth: f32,
}

impl Qi {
    fn qtrk_default() -> Self {
        Self { background: 0.0, iterations: 5, sampling: Sampling::default(), angle_growth: 1.0 }
    }

    fn settings(self, width: usize, height: usize) -> Settings {
        (Settings::new(width, height).with_preset(Preset::Qtrk).with_iterations(self.iterations))
            .with_com_background(self.background)
            .with_qi_sampling(self.sampling)
            .with_qi_angle_growth(self.angle_growth)
    }

    fn run(self, image: &Image) -> Vec<Iteration> {
        let Sampling { min_radius_px, radial_coverage, angular_coverage, roi_coverage, .. } = self.sampling;
        let outer = (image.width / 2) as f32 * roi_coverage;
        let wanted_rings = ((outer - min_radius_px) * radial_coverage) as usize;
        let rings =
            (0..14).map(|power| 1usize << power).min_by_key(|rings| rings.abs_diff(wanted_rings)).unwrap();
        let angles = (2.0 * PI as f32 * outer * angular_coverage / 4.0) as usize;
        let (step, mean) = (f64::from(outer - min_radius_px) / rings as f64, image.mean());
        let window = |u: f64| {
            (2.0 * u * (1.0 - (-u * u / 0.01).exp()) * (1.0 - (-(1.0 - u) * (1.0 - u) / 0.05).exp())).sqrt()
        };
        let mut centre = image.centre_of_mass(self.background.into());
        let iterate = |k: u32| {
            let used = ((angles as f64
                * f64::from(self.angle_growth).powf(f64::from(k) - f64::from(self.iterations)))
                as usize)
                .max(4);
            let ring_mean = |(sx, sy): (f64, f64), ring: usize| {
                let radius = f64::from(min_radius_px) + step * ring as f64;
                let directions = (0..used)
                    .map(|j| (PI / 2.0 * ((j * (angles / used)) as f64 + 0.5) / angles as f64).sin_cos());
                let inside: Vec<f64> = directions
                    .filter_map(|(sin, cos)| {
                        image.sample(centre[0] + sx * radius * cos, centre[1] + sy * radius * sin)
                    })
                    .collect();
                if inside.len() < 4 { mean } else { inside.iter().sum::<f64>() / inside.len() as f64 }
            };
            let quadrants = [(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)]
                .map(|signs| (0..rings).map(|ring| ring_mean(signs, ring)).collect::<Vec<_>>());
            let half = |a: usize, b: usize| {
                (0..rings)
                    .map(|i| (quadrants[a][i] + quadrants[b][i]) * window(i as f64 / rings as f64))
                    .collect::<Vec<_>>()
            };
            let profiles = [(half(1, 2), half(0, 3)), (half(2, 3), half(0, 1))]
                .map(|(low, high)| low.into_iter().rev().chain(high).collect::<Vec<_>>());
            centre = [0, 1].map(|axis| {
                centre[axis] + PI / 4.0 * step * (peak(&mirror_correlation(&profiles[axis])) - rings as f64)
            });
            Iteration { quadrants, profiles, centre }
        };
        (0..self.iterations).map(iterate).collect()
    }
}

#[test]
fn the_reference_gives_qtrks_numbers() {
    let values = Npy::read(&own_data().join("syn48x40.npy")).values();
    for (roi, wanted) in values.chunks(48 * 40).zip(read_csv(&own_data().join("syn48x40.csv"))) {
        let [x, y] = Qi::qtrk_default().run(&Image::new(48, 40, roi))[4].centre;
        assert!(largest([x - number(&wanted, "x"), y - number(&wanted, "y")]) < 2e-4);
    }
}

on_devices!([cpu, emulated, cuda](any_size_and_setting_matches_the_reference, the_stages_can_be_read_back));

fn any_size_and_setting_matches_the_reference(device: &Device) {
    let mut random = fastrand::Rng::with_seed(2);
    let mut cases =
        vec![(16, 16, Qi::qtrk_default()), (512, 511, Qi { iterations: 1, ..Qi::qtrk_default() })];
    for _ in 0..how_many(device, 40, 8) {
        let mut sampling = Sampling::default();
        sampling.min_radius_px = 2.0 * random.f32();
        sampling.radial_coverage = 1.5 + 2.0 * random.f32();
        sampling.angular_coverage = 0.6 + 0.4 * random.f32();
        sampling.roi_coverage = 0.7 + 0.4 * random.f32();
        let qi = Qi {
            background: random.f32(),
            iterations: random.u32(1..5),
            sampling,
            angle_growth: 1.0 + 0.5 * random.f32(),
        };
        cases.push((random.usize(16..130), random.usize(16..130), qi));
    }
    for (width, height, qi) in cases {
        let pixels = bead_stack::<f32>(width, height, 1, 100.0);
        let [x, y] = qi.run(&Image::new(width, height, &pixels)).pop().unwrap().centre;
        for path in [GpuPath::Auto, GpuPath::Staged] {
            let got = track(device, &qi.settings(width, height).with_gpu_path(path), &pixels)[0];
            assert!(
                (got.x - x).abs() < 1e-3 && (got.y - y).abs() < 1e-3,
                "{width}×{height} {path}: {got:?}, not {x}, {y}"
            );
        }
    }
}

fn the_stages_can_be_read_back(device: &Device) {
    let (qi, pixels) = (Qi { iterations: 2, ..Qi::qtrk_default() }, bead_stack::<f32>(32, 32, 2, 100.0));
    let mut tracker = Tracker::new(device, &qi.settings(32, 32)).unwrap();
    let iterations = tracker.inspect(&Frames::new(&pixels, 32, 64).unwrap(), Roi::new(0, 32)).unwrap();
    assert_eq!(iterations.len(), 2);
    for (got, wanted) in iterations.iter().zip(qi.run(&Image::new(32, 32, &pixels[1024..]))) {
        let correlations = wanted.profiles.each_ref().map(|profile| mirror_correlation(profile));
        let wanted = wanted.quadrants.iter().chain(&wanted.profiles).chain(&correlations);
        for (got, wanted) in got.quadrants.iter().chain(&got.profiles).chain(&got.correlations).zip(wanted) {
            assert!(
                got.len() == wanted.len()
                    && got.iter().zip(wanted).all(|(&a, b)| (f64::from(a) - b).abs() <= 1e-4 * b.abs())
            );
        }
    }
}

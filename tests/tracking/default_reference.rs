//! The default method, xy and z, in plain f64 that shares nothing with the library, and the backends against it.
//!
//! It follows docs/method.md for a bead that is found at the first attempt. It starts from the
//! nearest pixel, and takes a fixed number of steps.

use std::collections::BTreeMap;

use beadvox::Device;
use beadvox::tracking::simulation::Optics;
use beadvox::tracking::{Frames, Roi, Tracker, ZTableBuilder};

use crate::experiments::{Disturbance, Experiment, LEVEL, PLANE_UM, Random};
use crate::plain::{Equation, Image, least_squares, mean_of, polynomial_through};
use crate::support::{how_many, on_devices};

on_devices!([cpu, emulated, cuda](the_default_method_agrees_with_its_reference));

#[derive(Default)]
struct Ring {
    radius: f64,
    radius_variance: f64,
    /// The points of a quadrant in all, and those whose mirror images lie in the ROI too.
    whole_points: f64,
    points: f64,
    mean: f64,
    slope: f64,
    /// Along each axis: the amplitude of the ring's cosine, and the sum of the squared cosines.
    imbalance: [f64; 2],
    leverage: [f64; 2],
    odd_variance: f64,
    even_variance: f64,
    trust: f64,
    in_window: f64,
}

impl Ring {
    fn weight(&self) -> f64 {
        self.points * self.trust * self.in_window
    }
}

fn measure_ring(image: &Image, centre: [f64; 2], offsets: &[[f64; 2]], level: f64) -> Ring {
    let room = centre.map(|place| place.min((image.side - 1) as f64 - place));
    let radius = mean_of(offsets.iter().map(|[x, y]| (1.0, x.hypot(*y))));
    let radius_variance = mean_of(offsets.iter().map(|[x, y]| (1.0, (x.hypot(*y) - radius).powi(2))));
    // Each pair of opposite points: its fade, its direction, and half its sum and difference.
    let mut pairs = Vec::new();
    for [x, y] in offsets.iter().flat_map(|&[x, y]| [[x, y], [x, -y]]) {
        let fade = (room[0] - x).clamp(0.0, 1.0) * (room[1] - y.abs()).clamp(0.0, 1.0);
        let [near, far] =
            [1.0, -1.0].map(|side| image.at(centre[0] + side * x, centre[1] + side * y) - level);
        pairs.push((fade, [x / radius, y / radius], (near + far) / 2.0, (near - far) / 2.0));
    }
    let count: f64 = pairs.iter().map(|pair| pair.0).sum();
    let mut ring = Ring {
        radius,
        radius_variance,
        whole_points: offsets.len() as f64,
        points: count / 2.0,
        ..Ring::default()
    };
    if count == 0.0 {
        return ring;
    }
    ring.mean = mean_of(pairs.iter().map(|&(fade, _, even, _)| (fade, even)));
    for axis in 0..2 {
        ring.leverage[axis] =
            pairs.iter().map(|(fade, cosines, ..)| fade * cosines[axis].powi(2) / 2.0).sum();
        ring.imbalance[axis] = mean_of(
            pairs.iter().map(|(fade, cosines, _, odd)| (fade * cosines[axis].powi(2), odd / cosines[axis])),
        );
    }
    let (mut odd_squares, mut even_squares) = (0.0, 0.0);
    for (fade, [cos, sin], even, odd) in pairs {
        odd_squares += 2.0 * fade * (odd - ring.imbalance[0] * cos - ring.imbalance[1] * sin).powi(2);
        even_squares += 2.0 * fade * (even - ring.mean).powi(2);
    }
    Ring {
        odd_variance: odd_squares / (count - 2.0).max(1.0),
        even_variance: even_squares / (count - 1.0).max(1.0),
        ..ring
    }
}

/// The rings about a centre, with the squared amplitude of their profile.
fn rings_about(image: &Image, centre: [f64; 2]) -> (Vec<Ring>, f64) {
    let half = image.side / 2;
    let mut offsets = BTreeMap::<u32, Vec<[f64; 2]>>::new();
    for [x, y] in (0..half * half).map(|index| [(index % half) as f64 + 0.5, (index / half) as f64 + 0.5]) {
        if x.hypot(y) < half as f64 {
            offsets.entry((2.0 * x.hypot(y)) as u32).or_default().push([x, y]);
        }
    }
    let level = image.mean();
    let mut rings: Vec<Ring> =
        offsets.values().map(|offsets| measure_ring(image, centre, offsets, level)).collect();

    let (last, window) = (rings.len() as i32 - 1, (image.side as f64 - 1.0) / 2.0 - image.side as f64 / 16.0);
    for index in 0..=last {
        let own_radius = rings[index as usize].radius;
        let node = |at: i32| match at {
            0.. => (rings[at as usize].radius - own_radius, rings[at as usize].mean),
            _ => (-rings[(-at - 1) as usize].radius - own_radius, rings[(-at - 1) as usize].mean),
        };
        let reach = (last - index).min(2);
        let slope =
            polynomial_through(&(index - reach.max(1)..=index + reach).map(node).collect::<Vec<_>>())[1];
        let trust = rings[(index + 2).min(last) as usize].points.min(1.0);
        let ring = &mut rings[index as usize];
        (ring.slope, ring.trust, ring.in_window) = (slope, trust, (window - own_radius).clamp(0.0, 1.0));
    }

    let squared_amplitude =
        mean_of(rings.iter().map(|ring| (ring.weight() * ring.mean.powi(2), ring.mean.powi(2))));
    let noise = mean_of(
        rings
            .iter()
            .map(|ring| (ring.weight() * ring.slope.powi(2) / (ring.radius + 2.0), ring.odd_variance)),
    );
    for ring in &mut rings {
        ring.trust /= 1.0 + (ring.odd_variance / (3.0 * noise + 0.003 * squared_amplitude)).powi(2);
    }
    (rings, squared_amplitude)
}

/// The step along one axis, and the sum of the squared imbalances that the free fit leaves.
fn fit_axis(rings: &[Ring], axis: usize, brightness: f64, squared_amplitude: f64) -> (f64, f64) {
    // Fits `value` by some of: 0, a shift; 1, a sloping background; 2, light that is stronger on one side.
    let shape = |ring: &Ring, which: usize| [-ring.slope, ring.radius, ring.radius * ring.mean][which];
    let fit = |shapes: &[usize], value: &dyn Fn(&Ring) -> f64| {
        let equation = |ring: &Ring| Equation {
            weight: ring.leverage[axis] * ring.trust * ring.in_window,
            shapes: shapes.iter().map(|&which| shape(ring, which)).collect(),
            value: value(ring),
        };
        let equations: Vec<Equation> = rings.iter().map(equation).collect();
        let unknowns = least_squares(&equations);
        let miss =
            |own: &Equation| own.value - own.shapes.iter().zip(&unknowns).map(|(a, b)| a * b).sum::<f64>();
        let left: f64 = equations.iter().map(|own| own.weight * miss(own).powi(2)).sum();
        (unknowns, left)
    };
    let (free, unexplained) = fit(&[0, 1, 2], &|ring| ring.imbalance[axis]);
    let (without_tilt, _) = fit(&[0, 1], &|ring| ring.imbalance[axis]);
    let (tilt_as_others, tilt_left) = fit(&[0, 1], &|ring| shape(ring, 2));
    let overlap = 1.0 - tilt_left / fit(&[1], &|ring| shape(ring, 2)).1;

    // The more a tilt looks like a shift, the more it is taken from the slope of the background instead.
    let background = brightness + tilt_as_others[1];
    let background_tilt = without_tilt[1] * background / (background.powi(2) + 0.01 * squared_amplitude);
    let like_a_spot = ((overlap - 0.3) / 0.2).clamp(0.0, 1.0);
    let tilt = (1.0 - like_a_spot) * free[2] + like_a_spot * background_tilt;
    (without_tilt[0] - tilt * tilt_as_others[0], unexplained)
}

struct Bead {
    centre: [f64; 2],
    /// For each ring: its mean, and its weight for z.
    profile: Vec<f64>,
    weights: Vec<f64>,
}

fn locate(image: &Image, start: [f64; 2]) -> Bead {
    let mut centre = start;
    for _ in 0..12 {
        let (rings, squared_amplitude) = rings_about(image, centre);
        centre = [0, 1].map(|axis| {
            centre[axis] + fit_axis(&rings, axis, image.mean(), squared_amplitude).0.clamp(-1.0, 1.0)
        });
    }
    let (rings, squared_amplitude) = rings_about(image, centre);
    let over_window =
        |value: &dyn Fn(&Ring) -> f64| mean_of(rings.iter().map(|ring| (ring.weight(), value(ring))));
    let points: f64 = rings.iter().map(Ring::weight).sum();
    let level = mean_of(rings.iter().map(|ring| (ring.points * ring.in_window, ring.mean)));
    let odd = over_window(&|ring| ring.odd_variance);
    let window = (image.side as f64 - 1.0) / 2.0 - image.side as f64 / 16.0;
    let outer_weight = |ring: &Ring| ring.weight() * (1.0 - (0.7 * window - ring.radius).clamp(0.0, 1.0));
    let from_slope = |ring: &Ring| 2.0 * ring.slope.powi(2) * ring.radius_variance;
    let even = |ring: &Ring| (ring.even_variance - from_slope(ring)).max(0.0) - 0.2 * from_slope(ring);
    let excess = mean_of(rings.iter().map(|ring| (outer_weight(ring), even(ring) - ring.odd_variance)));
    let by_chance = 20.0 / (4.0 * rings.iter().map(outer_weight).sum::<f64>()).sqrt();
    let lopsided =
        (0..2).map(|axis| fit_axis(&rings, axis, image.mean(), squared_amplitude).1).sum::<f64>() / points;
    let noise = odd + 1e-5 * squared_amplitude;
    let unroundness = ((excess + 2.0 * lopsided) / noise - by_chance).max(0.0);
    let noise_slope = over_window(&|ring| (ring.odd_variance - odd) * (ring.mean - level))
        / over_window(&|ring| (ring.mean - level).powi(2))
        / noise;

    let weight = |ring: &Ring| {
        let cut = (1.0 - ring.points / ring.whole_points).max(0.4 * (1.0 - ring.in_window));
        let shot_noise = (1.0 + noise_slope * (ring.mean - level)).clamp(1.0 / 3.0, 3.0);
        ring.points * ring.trust / (1.0 + 500.0 * cut * cut * unroundness) / shot_noise
    };
    Bead {
        centre,
        profile: rings.iter().map(|ring| ring.mean).collect(),
        weights: rings.iter().map(weight).collect(),
    }
}

/// The fractional plane whose profile is best correlated with the bead's. A ring counts by its `coverage` in the table.
fn best_plane(bead: &Bead, planes: &[Bead], coverage: &[f32]) -> f64 {
    let weights: Vec<f64> =
        bead.weights.iter().zip(coverage).map(|(weight, &share)| weight * f64::from(share)).collect();
    let covariance = |a: &[f64], b: &[f64]| {
        let [mean_a, mean_b] =
            [a, b].map(|values| mean_of(weights.iter().copied().zip(values.iter().copied())));
        mean_of((0..a.len()).map(|ring| (weights[ring], (a[ring] - mean_a) * (b[ring] - mean_b))))
    };
    let correlation = |plane: &Bead| {
        covariance(&bead.profile, &plane.profile) / covariance(&plane.profile, &plane.profile).sqrt()
    };
    let scores: Vec<f64> = planes.iter().map(correlation).collect();
    let top = (2..planes.len() - 2).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap();
    let curve = polynomial_through(
        &(top - 2..=top + 2).map(|at| (at as f64 - top as f64, scores[at].powi(2))).collect::<Vec<_>>(),
    );
    let height = |offset: &f64| curve.iter().rev().fold(0.0, |sum, coefficient| sum * offset + coefficient);
    top as f64
        + (-1000..=1000)
            .map(|step| f64::from(step) / 1000.0)
            .max_by(|a, b| height(a).total_cmp(&height(b)))
            .unwrap()
}

fn the_default_method_agrees_with_its_reference(device: &Device) {
    let imperfect = Optics::default().with_coma(0.15, 1.0).with_astigmatism(0.1, 2.0);
    for (optics, radius_um) in [(Optics::default(), 1.4), (imperfect, 1.4), (imperfect, 0.6)] {
        let experiment = Experiment {
            size: 40,
            radius_um,
            first_z_um: 2.0,
            planes: 13,
            electrons: 20_000.0,
            ..Experiment::usual(optics)
        };
        let (size, middle) = (experiment.size, experiment.middle());
        let mut builder = ZTableBuilder::new(device, &experiment.settings()).unwrap().without_images();
        let mut planes = Vec::new();
        for z in (0..experiment.planes).map(|plane| experiment.z_of(plane as f64)) {
            let pixels: Vec<f32> = experiment.scene([middle, middle, z]).render_noise_free(LEVEL);
            builder.add(&Frames::new(&pixels, size, size).unwrap(), &[Roi::new(0, 0)], z).unwrap();
            planes.push(locate(&Image::new(size, &pixels), [middle; 2]));
        }
        let mut tracker = Tracker::new(device, &experiment.settings()).unwrap();
        let table = builder.finish().unwrap();
        tracker.set_z_table(Some(&table)).unwrap();

        let mut random = Random::new(5);
        for disturbance in [Disturbance::None, Disturbance::Gradient].repeat(how_many(device, 4, 1)) {
            let shot = experiment.shot(disturbance, &mut random);
            let wanted =
                locate(&Image::new(size, &shot.pixels), [0, 1].map(|axis| shot.beads[0][axis].round()));
            let got = tracker.track_rois(&shot.pixels).unwrap()[0];
            let apart_px = (got.x - wanted.centre[0]).hypot(got.y - wanted.centre[1]);
            let apart_planes =
                (got.z - experiment.z_of(best_plane(&wanted, &planes, table.ring_coverage()))) / PLANE_UM;
            println!("{disturbance:?}: {apart_px:.5} px and {apart_planes:.4} planes from the reference");
            assert!(got.status.is_ok() && apart_px < 0.001 && apart_planes.abs() < 0.01, "{got:?}");
        }
    }
}

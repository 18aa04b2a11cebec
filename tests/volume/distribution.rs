//! Histograms, percentiles, statistics within a mask, and the centre of mass.

use beadvox::Device;
use beadvox::ErrorKind::{InvalidInput, InvalidSetting};
use beadvox::volume::{Real, Volume};
use fastrand::Rng;

use crate::reference::indices;
use crate::support::{Poisoned, assert_close, assert_refused, normal};

const SHAPE: [usize; 3] = [3, 7, 53];
const COUNT: usize = 3 * 7 * 53;

fn check_percentiles<T: Real>(device: &Device, rng: &mut Rng, value: impl Fn(&mut Rng) -> T) {
    let voxels: Vec<T> = (0..COUNT).map(|_| value(rng)).collect();
    let mut sorted: Vec<f64> =
        voxels.iter().map(|&voxel| voxel.into()).filter(|value: &f64| !value.is_nan()).collect();
    sorted.sort_by(f64::total_cmp);
    let percents = [0.0, 31.4, 50.0, 100.0];
    let found = Poisoned::new(device, rng, SHAPE, &voxels).view().percentiles(&percents).unwrap();
    for (percent, found) in percents.into_iter().zip(found) {
        let place = percent / 100.0 * (sorted.len() - 1) as f64;
        let [below, above] = [place.floor(), place.ceil()].map(|rank| sorted[rank as usize]);
        assert_close(&[found], &[below + (above - below) * place.fract()], 1e-15, (T::TYPE, percent));
    }
}

pub fn percentiles_are_those_of_the_sorted_voxels(device: &Device) {
    let rng = &mut Rng::with_seed(1);
    check_percentiles(device, rng, |rng| rng.i8(..));
    check_percentiles(device, rng, |rng| rng.u16(..));
    check_percentiles(device, rng, |rng| rng.i32(..));
    check_percentiles(device, rng, |rng| if rng.u8(..) < 9 { f32::NAN } else { normal(rng) as f32 });
    check_percentiles(device, rng, |rng| -1e9 + normal(rng));

    let void = Volume::from_vec([1, 1, 2], vec![f32::NAN; 2]).unwrap().to_device(device).unwrap();
    assert!(void.percentiles(&[50.0]).unwrap()[0].is_nan());
    assert_refused(void.percentiles(&[50.0, 101.0]), InvalidSetting, "101");
}

pub fn a_value_on_an_edge_falls_in_the_bin_above(device: &Device) {
    let (bins, [low, high]) = (49, [-0.3, 7.1]);
    let edges = (0..bins).map(|bin| low + bin as f64 * ((high - low) / bins as f64));
    let voxels: Vec<f64> =
        edges.flat_map(|edge| [edge, edge.next_down()]).chain([high, high.next_up(), f64::NAN]).collect();
    let volume = Volume::from_vec([1, 1, voxels.len()], voxels).unwrap().to_device(device).unwrap();
    assert_eq!(volume.histogram(bins, [low, high]).unwrap(), vec![2; bins]);
    for range in [[1.0, 1.0], [2.0, 1.0], [0.0, f64::INFINITY], [f64::NAN, 1.0]] {
        assert_refused(volume.histogram(4, range), InvalidSetting, "range");
    }
    assert_refused(volume.histogram(0, [0.0, 1.0]), InvalidSetting, "bins");
}

pub fn masks_and_masses_match_plain_sums(device: &Device) {
    let rng = &mut Rng::with_seed(2);
    let mask: Vec<u8> = (0..COUNT).map(|at| if at > 0 && rng.bool() { 255 } else { 0 }).collect();
    let voxels: Vec<f64> =
        mask.iter().map(|&mask| if mask > 0 { 1e9 + normal(rng) } else { f64::NAN }).collect();
    let within: Vec<f64> = voxels.iter().copied().filter(|value| !value.is_nan()).collect();
    let mean = 1e9 + within.iter().map(|value| value - 1e9).sum::<f64>() / within.len() as f64;
    let deviation =
        (within.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / within.len() as f64).sqrt();
    let (volume, mask) =
        (Poisoned::new(device, rng, SHAPE, &voxels), Poisoned::new(device, rng, SHAPE, &mask));
    let found = volume.view().statistics_within(&mask.view()).unwrap();
    let highest = within.iter().copied().fold(0.0, f64::max);
    assert_eq!(
        (found.count, found.min, found.max),
        (within.len() as u64, within.iter().copied().fold(2e9, f64::min), highest)
    );
    assert_eq!(
        Some(found.max_position),
        indices(SHAPE).zip(&voxels).find(|pair| *pair.1 == highest).map(|pair| pair.0)
    );
    assert_close(&[found.mean - 1e9, found.deviation], &[mean - 1e9, deviation], 1e-6, "the moments");
    assert_refused(
        volume.view().statistics_within(&Volume::<u8>::zeros(device, SHAPE).unwrap()),
        InvalidInput,
        "empty",
    );
    assert_refused(volume.view().centre_of_mass(0.0), InvalidInput, "NaN");

    // Bone and tissue in air.
    let mut scan = Volume::<i16>::zeros(device, SHAPE).unwrap();
    scan.fill(-1000).unwrap();
    assert_refused(scan.centre_of_mass(-1000.0), InvalidInput, "no mass");
    for (place, value) in [([0, 0, 0], -1024), ([2, 1, 40], 2000), ([0, 5, 4], 0)] {
        scan.view_box_mut(place, [1; 3]).unwrap().fill(value).unwrap();
    }
    assert_eq!(scan.centre_of_mass(-1000.0).unwrap(), [1.5, 2.0, 31.0]);
}

//! The alignment loop of cryo-EM: normalise, pad, rotate, correlate and find the peak.
//!
//! Noisy boxes each hold a particle at an unknown angle and shift. All volumes stay on the device, and only the
//! peaks come back. Run it with `cargo run --release --example align_boxes`.

use beadvox::volume::{
    Border, Correlator, Interpolation, Padding, Peak, PeakSearch, Stack, Texture, Transform, Volume,
};
use beadvox::{Device, DeviceChoice, Result};

const SIDE: usize = 40;
const PADDED_SIDE: usize = 48;
const ANGLE_STEP: usize = 15;

/// The angle in degrees and the shift in voxels of each box.
const TRUTH: [(f64, [f64; 3]); 4] =
    [(0.0, [0.0; 3]), (45.0, [1.3, -2.6, 0.4]), (150.0, [-3.2, 0.7, 2.5]), (285.0, [2.1, 3.4, -1.8])];

fn turn(degrees: f64) -> Transform {
    Transform::euler(degrees, 30.0, 0.0)
}

fn main() -> Result<()> {
    let device = Device::open(DeviceChoice::Auto)?;
    let model = Texture::new(&particle()?.to_device(&device)?, Interpolation::Linear, Border::Constant(0.0))?;
    let mut boxes = simulate_boxes(&device, &model)?;

    boxes.normalize_by_edge_mean()?;
    let mut padded = Stack::zeros(&device, boxes.layers(), [PADDED_SIDE; 3])?;
    Padding::centred(boxes.shape(), padded.shape(), Border::Constant(0.0))?.apply(&boxes, &mut padded)?;

    let mut reference = Volume::zeros(&device, padded.shape())?;
    let mut correlator = Correlator::new(&reference, padded.layers())?;
    let mut best: Vec<Option<(f64, Peak)>> = vec![None; padded.layers()];
    for angle in (0..360u16).step_by(ANGLE_STEP).map(f64::from) {
        model.resample(&turn(angle), &mut reference)?;
        correlator.set_reference(&reference)?;
        for (best, peak) in best.iter_mut().zip(correlator.find_shifts(&padded, &PeakSearch::new())?) {
            if best.is_none_or(|(_, known)| peak.value > known.value) {
                *best = Some((angle, peak));
            }
        }
    }

    println!("on {device}:");
    for ((angle, peak), (true_angle, true_shift)) in best.into_iter().flatten().zip(TRUTH) {
        println!("{angle:3}° at {:5.2?}; truly {true_angle:3}° at {true_shift:5.2?}", peak.offset);
        assert!(
            angle == true_angle && (0..3).all(|axis| (peak.offset[axis] - true_shift[axis]).abs() < 0.25)
        );
    }
    Ok(())
}

/// Four blobs with no symmetry.
fn particle() -> Result<Volume<f32>> {
    let centres = [[20.0, 20.0, 20.0], [20.0, 20.0, 29.0], [22.0, 27.0, 18.0], [13.0, 16.0, 17.0]];
    let density = |index: usize| {
        let place = [index / SIDE / SIDE, index / SIDE % SIDE, index % SIDE].map(|at| at as f32);
        let distance_squared =
            |centre: &[f32; 3]| (0..3).map(|axis| (place[axis] - centre[axis]).powi(2)).sum::<f32>();
        centres.iter().map(|centre| (-distance_squared(centre) / 8.0).exp()).sum()
    };
    Volume::from_vec([SIDE; 3], (0..SIDE.pow(3)).map(density).collect())
}

fn simulate_boxes(device: &Device, model: &Texture) -> Result<Stack<f32>> {
    let mut boxes = Stack::zeros(device, TRUTH.len(), [SIDE; 3])?;
    for (layer, (angle, shift)) in TRUTH.into_iter().enumerate() {
        model.resample(&turn(angle).shifted(shift), &mut boxes.layer_mut(layer)?)?;
    }
    let (mut all, mut random) = (boxes.as_volume_mut(), fastrand::Rng::with_seed(1));
    let background = (0..all.voxel_count()).map(|_| 100.0 + 0.5 * random.f32()).collect();
    all.add(&Volume::from_vec(all.shape(), background)?.to_device(device)?)?;
    Ok(boxes)
}

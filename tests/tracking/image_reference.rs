//! The image fit in plain f64, and the backends against it. Only the bead's model comes from the library.

use beadvox::Device;
use beadvox::tracking::simulation::Optics;
use beadvox::tracking::{GpuPath, Tracker, ZTable};

use crate::experiments::{Disturbance, Experiment, PLANE_UM, Random, Sweep};
use crate::plain::{Equation, Image, least_squares};
use crate::support::{assert_agree, how_many, on_devices};

on_devices!([cpu, emulated, cuda](the_image_fit_agrees_with_its_reference));

/// Gauss-Newton steps from the bead's true place. The frame is read on the model's grid, about the image's centre.
fn fit(frame: &Image, table: &ZTable, [x, y, mut z]: [f64; 3]) -> [f64; 3] {
    const Z_STEP: f64 = 0.05 * PLANE_UM;
    let model_at = |z: f64| table.model_image(0, z).unwrap();
    let mut centre = [x + model_at(z).shift_px[0], y + model_at(z).shift_px[1]];
    for _ in 0..12 {
        let [below, model, above] = [z - Z_STEP, z, z + Z_STEP].map(model_at);
        let (side, value) = (model.side, |index: usize| f64::from(model.values[index]));
        let mut equations = Vec::new();
        for (column, row) in (1..side - 1).flat_map(|row| (1..side - 1).map(move |column| (column, row))) {
            let place = |axis: usize, index: usize| centre[axis] + index as f64 - (side as f64 - 1.0) / 2.0;
            // Points count from half a pixel inside the outer pixels' centres, and in full from one and a half.
            let fade = |place: f64| (place.min((frame.side - 1) as f64 - place) - 0.5).clamp(0.0, 1.0);
            let ([x, y], index) = ([place(0, column), place(1, row)], row * side + column);
            equations.push(Equation {
                weight: fade(x) * fade(y) / (1.0 + model.noise_slope * value(index)).max(0.05),
                shapes: vec![
                    1.0,
                    value(index),
                    (value(index - 1) - value(index + 1)) / 2.0,
                    (value(index - side) - value(index + side)) / 2.0,
                    f64::from(above.values[index] - below.values[index]) / (2.0 * Z_STEP),
                    (x - centre[0]) * (1.0 + model.noise_slope * value(index)),
                    (y - centre[1]) * (1.0 + model.noise_slope * value(index)),
                ],
                value: frame.at(x, y),
            });
        }
        let [_, gain, right, down, deeper, ..] = least_squares(&equations)[..] else { unreachable!() };
        // A difference of neighbours understates a slope, so a whole step would overshoot.
        centre = [centre[0] + 0.7 * right / gain, centre[1] + 0.7 * down / gain];
        z += deeper / gain;
    }
    let shift_px = model_at(z).shift_px;
    [centre[0] - shift_px[0], centre[1] - shift_px[1], z]
}

fn the_image_fit_agrees_with_its_reference(device: &Device) {
    let imperfect = Optics::default().with_coma(0.25, 1.0).with_astigmatism(0.2, 2.0);
    for (size, optics, radius_um) in
        [(40, Optics::default(), 1.4), (38, imperfect, 1.4), (48, imperfect, 0.6)]
    {
        let experiment =
            Experiment { size, radius_um, first_z_um: 2.0, planes: 13, ..Experiment::usual(optics) };
        let mut random = Random::new(31);
        let table = experiment.image_table(Sweep { margin_px: 8, ..Sweep::default() }, &mut random);
        let mut staged = Tracker::new(device, &experiment.settings().with_gpu_path(GpuPath::Staged)).unwrap();
        staged.set_z_table(Some(&table)).unwrap();
        let [mut tracker, mut on_cpu] =
            [device, &Device::cpu()].map(|device| experiment.tracker(device, &table));

        for disturbance in [Disturbance::None, Disturbance::Flicker].repeat(how_many(device, 4, 1)) {
            let shot = experiment.shot(disturbance, &mut random);
            let [x, y, z] = fit(&Image::new(size, &shot.pixels), &table, shot.beads[0]);
            let got = tracker.track_rois(&shot.pixels).unwrap()[0];
            let (apart_px, apart_planes) = ((got.x - x).hypot(got.y - y), (got.z - z) / PLANE_UM);
            println!("{apart_px:.5} px and {apart_planes:.4} planes from the reference");
            assert!(got.status.is_ok() && apart_px < 0.001 && apart_planes.abs() < 0.005, "{got:?}");
        }
        for disturbance in
            [Disturbance::None, Disturbance::Dust, Disturbance::Neighbour].repeat(how_many(device, 20, 1))
        {
            let pixels = experiment.shot(disturbance, &mut random).pixels;
            let wanted = on_cpu.track_rois(&pixels).unwrap();
            if wanted[0].status.is_ok() {
                assert_agree(&tracker.track_rois(&pixels).unwrap(), &wanted, 0.001);
                assert_agree(&staged.track_rois(&pixels).unwrap(), &wanted, 0.001);
            }
        }
    }
}

//! Learning the background that stays with the camera. Run with `--nocapture` for the figures.

use beadvox::tracking::simulation::Optics;
use beadvox::tracking::{BackgroundLearner, Calibration, Frames, Localization, Roi, Tracker, ZTable};
use beadvox::{Device, ErrorKind};

use crate::experiments::{Background, Experiment, LEVEL, Random, Sweep};
use crate::plain::{Equation, least_squares};
use crate::support::{assert_agree, assert_fails, largest, on_devices, rms, track_frames};

on_devices!([cpu, emulated, cuda](a_background_goes_with_a_calibration_and_with_any_roi));

mod precision {
    use super::huge_a_moving_bead_is_tracked_at_the_bound_through_dirty_optics;

    crate::support::on_devices!([cpu, cuda](huge_a_moving_bead_is_tracked_at_the_bound_through_dirty_optics));
}

const MARGIN_PX: usize = 8;

/// A bead in a frame that is larger than its ROI.
struct Movie {
    experiment: Experiment,
    table: ZTable,
    places: Vec<[f64; 3]>,
    pixels: Vec<u16>,
}

impl Movie {
    /// `offset` gives the bead's place from the middle of the frame and of the table, in pixels and µm.
    fn new(experiment: Experiment, frames: usize, mut offset: impl FnMut(&mut Random) -> [f64; 3]) -> Self {
        let mut random = Random::new(41);
        let sweep = Sweep { margin_px: MARGIN_PX, comes_back: true, ..Sweep::default() };
        let table = experiment.image_table(sweep, &mut random);
        let frame = Experiment { size: experiment.size + 2 * MARGIN_PX, ..experiment };
        let middle = [frame.middle(), frame.middle(), frame.z_of(frame.planes as f64 / 2.0)];
        let offsets: Vec<_> = (0..frames).map(|_| offset(&mut random)).collect();
        let places: Vec<_> =
            offsets.iter().map(|offset| [0, 1, 2].map(|axis| middle[axis] + offset[axis])).collect();
        let pixels = places
            .iter()
            .flat_map(|&place| frame.scene(place).render::<u16>(LEVEL, random.0.u64(..)))
            .collect();
        Self { experiment, table, places, pixels }
    }

    fn frames(&self) -> Frames<'_> {
        let side = self.experiment.size + 2 * MARGIN_PX;
        Frames::new(&self.pixels, side, side).unwrap()
    }

    fn roi() -> Roi {
        Roi::new(MARGIN_PX as i32, MARGIN_PX as i32)
    }

    fn learnt_by(&self, tracker: &Tracker) -> ZTable {
        let mut learner = BackgroundLearner::new(tracker, &self.table).unwrap();
        learner.add(&self.frames(), &[Self::roi()]).unwrap();
        learner.finish().unwrap()
    }

    fn learnt(&self) -> ZTable {
        self.learnt_by(&self.experiment.tracker(&Device::cpu(), &self.table))
    }

    fn rows(&self, device: &Device, table: &ZTable) -> Vec<Localization> {
        track_frames(&mut self.experiment.tracker(device, table), &self.frames(), &[Self::roi()])
    }

    fn errors(&self, rows: &[Localization], axis: usize) -> Vec<f64> {
        rows.iter().zip(&self.places).map(|(row, place)| [row.x, row.y, row.z][axis] - place[axis]).collect()
    }

    /// About the mean error of each axis.
    fn scatter(&self, rows: &[Localization]) -> [f64; 3] {
        [0, 1, 2].map(|axis| {
            let errors = self.errors(rows, axis);
            let mean = errors.iter().sum::<f64>() / errors.len() as f64;
            rms(errors.iter().map(|error| error - mean))
        })
    }

    fn bound(&self) -> [f64; 3] {
        let in_roi = |[x, y, z]: [f64; 3]| [x - MARGIN_PX as f64, y - MARGIN_PX as f64, z];
        let bound_at = |&place: &[f64; 3]| self.experiment.scene(in_roi(place)).cramer_rao_bound(0).unwrap();
        let bounds: Vec<_> = self.places[..30].iter().map(bound_at).collect();
        [0, 1, 2].map(|axis| rms(bounds.iter().map(|bound| bound[axis])))
    }
}

fn dirty(optics: Optics, radius_um: f64, texture: f64) -> Experiment {
    let background = Background { texture, grain: 0.01, slope_per_px: [0.0015, -0.001], seed: 7 };
    Experiment {
        background: Some(background),
        radius_um,
        first_z_um: 3.0,
        planes: 71,
        frames_per_plane: 10,
        ..Experiment::usual(optics)
    }
}

fn anywhere(random: &mut Random) -> [f64; 3] {
    [random.between(-4.0, 4.0), random.between(-4.0, 4.0), random.between(-2.5, 2.5)]
}

/// These microscopes had no part in choosing the learner's constants.
fn huge_a_moving_bead_is_tracked_at_the_bound_through_dirty_optics(device: &Device) {
    let optics = Optics::default();
    for experiment in [
        dirty(optics.with_coma(0.5, 2.0).with_pixel_um(0.1), 1.4, 0.05),
        dirty(optics.with_astigmatism(0.3, 1.0).with_shifted_lamp(0.04, 4.0), 0.9, 0.035),
        dirty(optics.with_aperture(1.05).with_coma(0.2, 5.0).with_pixel_um(0.125), 0.55, 0.025),
    ] {
        let movie = Movie::new(experiment, 600, anywhere);
        let (table, bound) = (movie.learnt(), movie.bound());
        let rows = movie.rows(device, &table);
        let (scatter, before) = (movie.scatter(&rows), movie.scatter(&movie.rows(device, &movie.table)));
        let [over_bound, without] =
            [scatter, before].map(|scatter| [0, 1, 2].map(|axis| scatter[axis] / bound[axis]));
        let over_estimate = [
            rms([scatter[0], scatter[1]]) / rms(rows.iter().map(|row| row.error_px.into())),
            scatter[2] / rms(rows.iter().map(|row| row.error_z.into())),
        ];
        let motion_error = largest((0..3).map(|axis| {
            let equation = |(value, place): (f64, &[f64; 3])| Equation {
                weight: 1.0,
                shapes: vec![place[axis], 1.0],
                value,
            };
            least_squares(
                &movie.errors(&rows, axis).into_iter().zip(&movie.places).map(equation).collect::<Vec<_>>(),
            )[0]
        }));
        let ok = rows.iter().filter(|row| row.status.is_ok()).count();
        println!(
            "over the bound {over_bound:.2?}, and without learning {without:.1?}; over the estimate {over_estimate:.2?}; motion off by {:.3}%; {ok} ok",
            100.0 * motion_error
        );
        assert!(largest(over_bound) <= 1.25 && largest(without) > 2.0 && motion_error <= 0.001 && ok >= 597);
        assert!(over_estimate.iter().all(|ratio| (0.7..=1.4).contains(ratio)));
        assert_agree(&rows, &movie.rows(&Device::cpu(), &table), 0.001);
    }
}

#[test]
fn real_motion_is_not_taken_for_background() {
    let experiment = Experiment {
        planes: 31,
        frames_per_plane: 4,
        ..dirty(Optics::default().with_coma(0.2, 1.0), 1.0, 0.04)
    };
    let motions: [fn(&mut Random) -> [f64; 3]; 4] = [
        |_| [2.0, -1.0, 0.0],
        |random| [2.0, -1.0, random.between(-1.0, 1.0)],
        |random| [if random.0.bool() { 3.0 } else { 0.0 }, 0.0, 0.0],
        |random| [random.between(-0.1, 0.1), random.between(-0.1, 0.1), random.between(-0.02, 0.02)],
    ];
    for motion in motions {
        let movie = Movie::new(experiment, 200, motion);
        let [with, without] =
            [&movie.learnt(), &movie.table].map(|table| movie.scatter(&movie.rows(&Device::cpu(), table)));
        println!("scatter {with:.4?}, and without learning {without:.4?}");
        assert!((0..3).all(|axis| with[axis] <= 1.1 * without[axis]));
    }
}

#[test]
fn clean_optics_and_few_frames_give_no_background() {
    let experiment = Experiment { planes: 21, frames_per_plane: 10, ..Experiment::usual(Optics::default()) };
    let near = |random: &mut Random| anywhere(random).map(|offset| offset / 3.0);
    assert!(Movie::new(experiment, 100, near).learnt().background(0).is_none());
    let dirty = Experiment { background: dirty(Optics::default(), 1.0, 0.04).background, ..experiment };
    assert!(Movie::new(dirty, 10, near).learnt().background(0).is_none());
}

fn a_background_goes_with_a_calibration_and_with_any_roi(device: &Device) {
    let experiment =
        Experiment { size: 40, planes: 13, frames_per_plane: 2, ..dirty(Optics::default(), 0.7, 0.04) };
    let mut movie =
        Movie::new(experiment, 40, |random| [random.between(-3.0, 3.0), random.between(-3.0, 3.0), 0.0]);
    let (table, side) = (movie.learnt(), 40 + 2 * MARGIN_PX);
    assert!(table.background(0).is_some_and(|own| own.residual_share < 0.6 && own.corner == [MARGIN_PX; 2]));
    let rois = [Movie::roi(), Roi::new(5, 10).with_bead(0), Movie::roi().with_bead(1)];
    let first_frame = |tracker: &mut Tracker, pixels: &[u16]| {
        track_frames(tracker, &Frames::new(&pixels[..side * side], side, side).unwrap(), &rois)
    };
    let wanted = first_frame(&mut experiment.tracker(&Device::cpu(), &table), &movie.pixels);
    assert!(
        wanted[..2].iter().all(|row| row.status.is_ok() && (row.x - wanted[0].x).abs() < 0.03),
        "{wanted:#?}"
    );
    let mut tracker = experiment.tracker(device, &table);
    assert_agree(&first_frame(&mut tracker, &movie.pixels), &wanted, 0.001);
    assert_fails(
        tracker.track_rois(&movie.pixels[..40 * 40]),
        ErrorKind::Mismatch,
        "background of frames of 56×56",
    );

    let dark: Vec<u16> = (0..side * side).map(|pixel| (pixel * 37 % 500) as u16).collect();
    movie.pixels.iter_mut().zip(dark.iter().cycle()).for_each(|(pixel, dark)| *pixel += dark);
    let offsets: Vec<f32> = dark.iter().map(|&dark| -f32::from(dark)).collect();
    tracker.set_calibration(Some(&Calibration::new(side, side, Some(&offsets), None).unwrap())).unwrap();
    tracker.set_z_table(Some(&movie.learnt_by(&tracker))).unwrap();
    assert_agree(&first_frame(&mut tracker, &movie.pixels), &wanted, 0.001);
}

//! Rows that are `ok` are right, and rows that are right are `ok`, over random optics, beads and disturbances. Run with
//! `--nocapture` for the figures. The verdict's constants were fitted to seeds below 90, without discs and shadows.

use std::ops::Range;

use beadvox::Device;
use beadvox::tracking::{BeadFinder, Frames, Localization, Tracker};

use crate::experiments::{ApparentShift, Disturbance, Experiment, Look, Random, Shot, Sweep};
use crate::support::on_devices;

on_devices!([cpu, cuda](huge_statuses_tell_good_rows_from_wrong_ones));

/// A row is good within these distances of a bead, in pixels and in µm, and wrong beyond the second.
const GOOD: [f64; 2] = [0.1, 0.02];
const WRONG: [f64; 2] = [0.5, 0.1];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Table {
    None,
    Radial,
    Images,
}

const TABLES: [Table; 3] = [Table::None, Table::Radial, Table::Images];

struct Outcome {
    table: Table,
    look: Look,
    disturbance: Disturbance,
    is_ok: bool,
    is_good: bool,
    is_wrong: bool,
}

/// Whether a row is within `limits` of any bead of the shot, or of where aberrations make it appear.
fn is_within(limits: [f64; 2], row: &Localization, table: Table, shot: &Shot, shift: &ApparentShift) -> bool {
    shot.beads.iter().any(|&bead| {
        let apparent = if table == Table::Images { shift.apply_mean(bead) } else { shift.apply(bead) };
        let is_near = |[x, y, _]: [f64; 3]| (row.x - x).hypot(row.y - y) <= limits[0];
        (is_near(apparent) || is_near(bead)) && (table == Table::None || (row.z - bead[2]).abs() <= limits[1])
    })
}

/// Whether the finder would have offered a pattern in this shot as a single bead.
fn passes_the_finder(experiment: &Experiment, shot: &Shot) -> bool {
    let frames = Frames::new(&shot.pixels, experiment.size, experiment.size).unwrap();
    BeadFinder::new(&experiment.settings()).find(&frames, 0).unwrap().iter().any(|bead| !bead.is_clump)
}

fn run_experiment(device: &Device, seed: u64, shots_of_each: usize) -> Vec<Outcome> {
    let mut random = Random::new(seed);
    let experiment = Experiment::of_any_kind(&mut random);
    let shift = ApparentShift::measure(&experiment);
    let disturbances = Disturbance::ALL.repeat(shots_of_each);
    let shots: Vec<Shot> = disturbances.iter().map(|&kind| experiment.shot(kind, &mut random)).collect();
    let pixels: Vec<u16> = shots.iter().flat_map(|shot| shot.pixels.clone()).collect();
    let stack = Sweep {
        margin_px: 8 * random.0.usize(..2),
        jitter_px: random.between(0.0, 0.3),
        is_noisy: random.0.usize(..4) == 0,
        comes_back: true,
        ..Sweep::default()
    };
    let z_table = experiment.image_table(stack, &mut random);
    let mut outcomes = Vec::new();
    for table in TABLES {
        let settings = experiment.settings().with_fit_images(table == Table::Images);
        let mut tracker = Tracker::new(device, &settings).unwrap();
        tracker.set_z_table((table != Table::None).then_some(&z_table)).unwrap();
        for ((row, shot), &disturbance) in
            tracker.track_rois(&pixels).unwrap().into_iter().zip(&shots).zip(&disturbances)
        {
            // Without a table, merged beads are the finder's to mark.
            let is_marked = || {
                (table, disturbance) == (Table::None, Disturbance::TwoBeads)
                    && !passes_the_finder(&experiment, shot)
            };
            outcomes.push(Outcome {
                table,
                look: experiment.look,
                disturbance,
                is_ok: row.status.is_ok() && !is_marked(),
                is_good: is_within(GOOD, &row, table, shot, &shift),
                is_wrong: !is_within(WRONG, &row, table, shot, &shift),
            });
        }
    }
    outcomes
}

fn run_experiments(device: &Device, seeds: Range<u64>, shots_of_each: usize) -> Vec<Outcome> {
    let threads = Device::cpu().threads();
    std::thread::scope(|scope| {
        let share = |thread: usize| {
            let seeds = seeds.clone().skip(thread).step_by(threads);
            scope.spawn(move || {
                seeds.flat_map(|seed| run_experiment(device, seed, shots_of_each)).collect::<Vec<_>>()
            })
        };
        let running: Vec<_> = (0..threads).map(share).collect();
        running.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// Prints and returns, for each kind of table, the share of the chosen good rows that are `ok`, and the share of the `ok` rows
/// that are wrong.
fn figures(name: &str, outcomes: &[Outcome], is_chosen: impl Fn(&Outcome) -> bool) -> [[f64; 2]; 3] {
    TABLES.map(|table| {
        let count = |has: fn(&Outcome) -> bool| {
            outcomes.iter().filter(|own| own.table == table && is_chosen(own) && has(own)).count()
        };
        let (good, good_and_ok) = (count(|own| own.is_good), count(|own| own.is_good && own.is_ok));
        let (ok, wrong_yet_ok) = (count(|own| own.is_ok), count(|own| own.is_ok && own.is_wrong));
        println!("{name}, table {table:?}: {good_and_ok} of {good} good rows are ok; {wrong_yet_ok} of {ok} ok rows are wrong");
        [good_and_ok as f64 / good as f64, wrong_yet_ok as f64 / ok as f64]
    })
}

fn sweep(device: &Device, seeds: Range<u64>, shots_of_each: usize) {
    use Disturbance::{Exposure, Flicker, Gradient, HotPixel, TwoBeads};
    let outcomes = run_experiments(device, seeds, shots_of_each);
    for disturbance in Disturbance::ALL {
        figures(&format!("{disturbance:?}"), &outcomes, |own| own.disturbance == disturbance);
    }
    for look in [Look::Hologram, Look::Spot, Look::Disc] {
        figures(&format!("{look:?}"), &outcomes, |own| own.look == look);
    }
    figures("All", &outcomes, |_| true);

    let is_plain = |own: &Outcome| {
        own.look == Look::Hologram
            && matches!(own.disturbance, Disturbance::None | Flicker | Gradient | HotPixel | Exposure)
    };
    for [good_and_ok, wrong] in figures("Holograms with nothing in the way", &outcomes, is_plain) {
        assert!(good_and_ok >= 0.98 && wrong <= 0.002);
    }
    let [without, radial, images] = figures("Single beads", &outcomes, |own| own.disturbance != TwoBeads);
    assert!(without[0] >= 0.96 && radial[0] >= 0.88 && images[0] >= 0.88);
    assert!(without[1] <= 0.005 && radial[1] <= 0.008 && images[1] <= 0.008);
}

fn huge_statuses_tell_good_rows_from_wrong_ones(device: &Device) {
    sweep(device, 1000..1020, 4);
}

#[test]
#[ignore = "takes minutes"]
fn long_statuses_tell_good_rows_from_wrong_ones() {
    sweep(&Device::cpu(), 2000..2170, 10);
}

//! Every row is right or flagged, over random optics, beads and disturbances. Run with `--nocapture` for the figures.

use std::ops::Range;

use beadvox::Device;
use beadvox::tracking::{Localization, Tracker};

use crate::experiments::{ApparentShift, Disturbance, Experiment, PLANE_UM, Random, Shot, Sweep};
use crate::support::on_devices;

on_devices!([cpu, cuda](huge_a_small_sweep_has_no_wrong_row));

/// Whether a disturbance leaves a bead as plain to see as it was, so that it must not be flagged. Light that has
/// become uneven since the stack makes a bead unlike its images.
fn is_harmless(disturbance: Disturbance, table: Table) -> bool {
    use Disturbance::{Flicker, Gradient, HotPixel};
    matches!(disturbance, Disturbance::None | Flicker | HotPixel)
        || disturbance == Gradient && table != Table::Images
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Table {
    None,
    Radial,
    Images,
}

const TABLES: [Table; 3] = [Table::None, Table::Radial, Table::Images];

struct Outcome {
    table: Table,
    disturbance: Disturbance,
    row: Localization,
    is_wrong: bool,
}

/// Whether a row is half a pixel or half a plane from every bead of the shot, and from where aberrations make
/// it appear. NaN is wrong, but for z without a table.
fn is_wrong(row: &Localization, table: Table, shot: &Shot, shift: &ApparentShift) -> bool {
    let is_right = |&bead: &[f64; 3]| {
        let [x, y, z] = if table == Table::Images { shift.apply_mean(bead) } else { shift.apply(bead) };
        let is_near = |x: f64, y: f64| (row.x - x).hypot(row.y - y) <= 0.5;
        (is_near(x, y) || is_near(bead[0], bead[1]))
            && (table == Table::None || (row.z - z).abs() <= PLANE_UM / 2.0)
    };
    !shot.beads.iter().any(is_right)
}

fn run_experiment(device: &Device, seed: u64, shots_of_each: usize) -> Vec<Outcome> {
    let mut random = Random::new(seed);
    let experiment = Experiment::random(&mut random);
    let (z_table, shift) = (experiment.table(&mut random), ApparentShift::measure(&experiment));
    let disturbances = Disturbance::ALL.repeat(shots_of_each);
    let shots: Vec<Shot> = disturbances.iter().map(|&kind| experiment.shot(kind, &mut random)).collect();
    let pixels: Vec<u16> = shots.iter().flat_map(|shot| shot.pixels.clone()).collect();
    let stack =
        Sweep { margin_px: 8 * random.0.usize(..2), jitter_px: random.between(0.0, 0.2), ..Sweep::default() };
    let images = experiment.image_table(stack, &mut random);
    let mut outcomes = Vec::new();
    for table in TABLES {
        let mut tracker = Tracker::new(device, &experiment.settings()).unwrap();
        tracker.set_z_table([None, Some(&z_table), Some(&images)][table as usize]).unwrap();
        for ((row, shot), &disturbance) in
            tracker.track_rois(&pixels).unwrap().into_iter().zip(&shots).zip(&disturbances)
        {
            let is_wrong = row.status.is_ok() && is_wrong(&row, table, shot, &shift);
            if is_wrong || table != Table::None && is_harmless(disturbance, table) && !row.status.is_ok() {
                println!("seed {seed}, {disturbance:?}, table {table:?}: {row:?} for {:?}", shot.beads);
            }
            outcomes.push(Outcome { table, disturbance, row, is_wrong });
        }
    }
    outcomes
}

fn sweep(device: &Device, seeds: Range<u64>, shots_of_each: usize) {
    let threads = Device::cpu().threads();
    let outcomes: Vec<Outcome> = std::thread::scope(|scope| {
        let share = |thread: usize| {
            let seeds = seeds.clone().skip(thread).step_by(threads);
            scope.spawn(move || {
                seeds.flat_map(|seed| run_experiment(device, seed, shots_of_each)).collect::<Vec<_>>()
            })
        };
        (0..threads)
            .map(share)
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    for disturbance in Disturbance::ALL {
        for table in TABLES {
            let rows = || outcomes.iter().filter(|own| (own.table, own.disturbance) == (table, disturbance));
            let share_of = |has: fn(&Outcome) -> bool| {
                rows().filter(|own| has(own)).count() as f64 / rows().count() as f64
            };
            let (ok, found) =
                (share_of(|own| own.row.status.is_ok()), share_of(|own| own.row.status.is_found()));
            let wrong = rows().filter(|own| own.is_wrong).count();
            println!("{disturbance:?}, table {table:?}: {:.2}% ok, {wrong} wrong", 100.0 * ok);
            if is_harmless(disturbance, table) {
                assert!(
                    found >= 0.99 && (table == Table::None || ok >= 0.99),
                    "{disturbance:?}: {found} found, {ok} ok"
                );
            }
        }
    }
    let wrong = outcomes.iter().filter(|own| own.is_wrong).count();
    println!("{wrong} of {} rows are ok yet wrong", outcomes.len());
    assert!(wrong <= outcomes.len() / 10_000);
}

fn huge_a_small_sweep_has_no_wrong_row(device: &Device) {
    sweep(device, 1000..1012, 8);
}

#[test]
#[ignore = "takes minutes"]
fn long_one_row_in_ten_thousand_at_most_is_ok_yet_wrong() {
    sweep(&Device::cpu(), 2000..2170, 20);
}

//! The preset `qtrk` against qtrk's own results, on every path.

use std::path::Path;

use beadvox::Device;
use beadvox::tracking::{Calibration, GpuPath, Method, Preset, Settings, Tracker, ZWeights};

use crate::support::{
    Npy, Row, cuda, how_many, largest, number, on_devices, own_data, read_csv, shared_data, table_from_stack,
};

const TOLERANCE: f64 = 1e-3;

on_devices!([cpu, emulated, cuda](the_synthetic_cases_match));

fn the_synthetic_cases_match(device: &Device) {
    check_folder(device, &own_data());
}

#[test]
#[ignore = "needs the shared data"]
fn shared_cases_match_on_the_cpu_and_the_emulator() {
    check_folder(&Device::cpu(), &shared_data());
    check_folder(&Device::emulated(), &shared_data());
}

#[test]
#[ignore = "needs a GPU and the shared data"]
fn shared_cases_match_on_cuda() {
    check_folder(&cuda(), &shared_data());
}

fn settings_of(case: &Row) -> Settings {
    let mut settings = Settings::new(number(case, "width") as usize, number(case, "height") as usize)
        .with_preset(Preset::Qtrk);
    let iterations = match case["mode"].as_str() {
        "xcor" => "xc1_iterations",
        "gauss" => "gauss2D_iterations",
        _ => "qi_iterations",
    };
    for (name, column) in [
        ("method", "mode"),
        ("iterations", iterations),
        ("com_background", "com_bgcorrection"),
        ("qi_min_radius_px", "qi_minradius"),
        ("qi_radial_coverage", "qi_radial_coverage"),
        ("qi_angular_coverage", "qi_angular_coverage"),
        ("qi_roi_coverage", "qi_roi_coverage"),
        ("qi_angle_growth", "qi_angstep_factor"),
        ("z_min_radius_px", "zlut_minradius"),
        ("z_radial_coverage", "zlut_radial_coverage"),
        ("z_angular_coverage", "zlut_angular_coverage"),
        ("z_roi_coverage", "zlut_roi_coverage"),
        ("z_bias_entries", "zbias"),
        ("xcor_length_px", "xc1_profileLength"),
        ("xcor_width_px", "xc1_profileWidth"),
        ("gaussian_sigma_px", "gauss2D_sigma"),
    ] {
        settings.set(name, &case[column]).unwrap();
    }
    settings.with_z_weights(if case["zweights"] == "1" { ZWeights::Window } else { ZWeights::Uniform })
}

fn check_folder(device: &Device, folder: &Path) {
    let mut misses = Vec::new();
    for case in read_csv(&folder.join("cases.csv")) {
        let load = |column: &str| (!case[column].is_empty()).then(|| Npy::read(&folder.join(&case[column])));
        let (name, settings, rois) = (&case["case"], settings_of(&case), load("rois").unwrap());
        let wanted = read_csv(&folder.join(format!("{name}.csv")));
        let table = load("lutstack").map(|stack| table_from_stack(&settings, &stack.values()));
        if let Some(table) = &table {
            let stored = load("lut").unwrap().values();
            assert_eq!(table.profiles().len(), stored.len());
            let worst =
                largest(table.profiles().iter().zip(stored).map(|(own, stored)| f64::from(own - stored)));
            assert!(worst < 1e-3, "{name}: the table differs by {worst}");
        }
        let calibration = load("offset").zip(load("gain")).map(|(offsets, gains)| {
            Calibration::new(
                settings.roi_width(),
                settings.roi_height(),
                Some(&offsets.values()),
                Some(&gains.values()),
            )
            .unwrap()
        });

        let paths: &[_] = if device.is_gpu() { &[GpuPath::Auto, GpuPath::Staged] } else { &[GpuPath::Auto] };
        for &path in paths {
            let mut check = |settings: Settings, columns: &[&str]| {
                let mut tracker = Tracker::new(device, &settings.with_gpu_path(path)).unwrap();
                tracker.set_z_table(table.as_ref().filter(|_| columns.len() == 3)).unwrap();
                tracker.set_calibration(calibration.as_ref()).unwrap();
                let results = rois.track(&mut tracker, how_many(device, wanted.len(), 3));
                for (roi, (got, wanted)) in results.iter().zip(&wanted).enumerate() {
                    for (&column, got) in columns.iter().zip([got.x, got.y, got.z]) {
                        let wanted = number(wanted, column);
                        if !((got - wanted).abs() <= TOLERANCE || got.is_nan() && wanted.is_nan()) {
                            misses.push(format!("{name} ROI {roi} {path} {column}: {got}, not {wanted}"));
                        }
                    }
                }
            };
            check(settings.clone(), &["x", "y", "z"]);
            check(settings.clone().with_method(Method::CentreOfMass), &["com_x", "com_y"]);
        }
    }
    assert!(misses.is_empty(), "{} misses:\n{}", misses.len(), misses[..misses.len().min(30)].join("\n"));
}

//! `beadvox volume`.

use std::f32::consts::TAU;

use beadvox::io::{VolumeFile, write_volume};
use beadvox::volume::Volume;
use serde_json::json;

use crate::support::{Scratch, data};

fn volume_of(shape: [usize; 3], voxel: impl FnMut(usize) -> f32) -> Scratch {
    let scratch = Scratch::new();
    let volume = Volume::from_vec(shape, (0..shape.iter().product()).map(voxel).collect()).unwrap();
    write_volume(scratch.path("in.npy"), &volume, None).unwrap();
    scratch
}

/// The voxels that a command makes of `in.npy`.
fn result(scratch: &Scratch, command: &str) -> Vec<f32> {
    scratch.run(&format!("volume {command} in.npy out.mrc"));
    VolumeFile::open(scratch.path("out.mrc"))
        .unwrap()
        .read(&beadvox::Device::cpu())
        .unwrap()
        .to_vec()
        .unwrap()
}

fn rms_error(found: &[f32], expected: impl Fn(usize) -> f32) -> f32 {
    (found.iter().enumerate().map(|(index, voxel)| (voxel - expected(index)).powi(2)).sum::<f32>()
        / found.len() as f32)
        .sqrt()
}

#[test]
fn stats_has_the_promised_keys() {
    let scratch = volume_of([3, 3, 3], |index| if index == 13 { 28.0 } else { 1.0 });
    let stats = scratch.json("volume stats in.npy --json --spacing 3,2,1");
    let expected = json!({"shape": [3, 3, 3], "spacing": [3.0, 2.0, 1.0], "dtype": "float32", "min": 1.0, "max": 28.0, "mean": 2.0, "edge_mean": 1.0});
    assert!(expected.as_object().unwrap().iter().all(|(key, value)| stats[key] == *value), "{stats}");
    assert!((stats["std"].as_f64().unwrap() - 26_f64.sqrt()).abs() < 1e-9);
    assert!(scratch.run("volume stats in.npy").out.contains("max_position  1, 1, 1 (z, y, x)"));
    assert!(volume_of([1, 1, 2], |_| f32::NAN).json("volume stats in.npy --json")["mean"].is_null());
}

#[test]
fn convert_keeps_type_and_spacing_through_every_format() {
    let scratch = Scratch::new();
    scratch.file("a.tif", std::fs::read(data("files/imagej_one_directory.tif")).unwrap());
    ["a.tif b.npy", "b.npy c.tiff", "c.tiff d.mrc --dtype int16"]
        .iter()
        .for_each(|files| drop(scratch.run(&format!("volume convert {files}"))));
    let [first, third, last] =
        ["a.tif", "c.tiff", "d.mrc"].map(|name| scratch.json(&format!("volume stats {name} --json")));
    assert_eq!(first, third);
    assert_eq!(
        [&last["spacing"], &last["dtype"], &last["std"]],
        [&json!([15000.0, 5000.0, 2500.0]), &json!("int16"), &first["std"]]
    );
    scratch.fails("volume convert a.tif b.jpg", 1, ".mrc, .tif or .npy");
}

#[test]
fn normalize_pad_and_transform_give_the_right_voxels() {
    let scratch = volume_of([1, 3, 3], |index| [1.0, 1.0, 1.0, 1.0, 10.0, 1.0, 1.0, 1.0, 1.0][index]);
    assert_eq!(result(&scratch, "normalize")[3..6], [0.0, 3.0, 0.0]);
    let scratch = volume_of([1, 1, 3], |index| index as f32 + 1.0);
    assert_eq!(result(&scratch, "pad --margin 0,0,2 --border mirror"), [2.0, 1.0, 1.0, 2.0, 3.0, 3.0, 2.0]);
    assert_eq!(result(&scratch, "pad --shape 1,1,5 --border -7"), [-7.0, 1.0, 2.0, 3.0, -7.0]);
    assert_eq!(result(&scratch, "transform --shift 0,0,-1 --border 9"), [2.0, 3.0, 9.0]);
    assert_eq!(result(&scratch, "transform --euler 0,0,90 --shape 1,3,1"), [3.0, 2.0, 1.0]);
    assert_eq!(result(&volume_of([4, 1, 2], |index| index as f32), "transform --project"), [12.0, 16.0]);
    volume_of([2, 2, 2], |_| 5.0).fails("volume normalize in.npy out.npy", 1, "whose deviation is 0");
}

#[test]
fn filters_have_their_gain_at_a_wave() {
    let wave = |index: usize| (TAU * (index % 16) as f32 / 16.0).cos();
    let scratch = volume_of([4, 4, 16], wave);
    for (command, gain) in [
        ("lowpass --wavelength 8", 0.5),
        ("highpass --wavelength 24 --spacing 1,1,4.5", 0.25),
        ("lowpass --cutoff 0.3", 0.0),
    ] {
        assert!(rms_error(&result(&scratch, command), |index| gain * wave(index)) < 1e-5, "{command}");
    }
    let blurred = result(&volume_of([1, 1, 21], |index| f32::from(index == 10)), "gaussian --sigma 2");
    assert!((blurred[12] / blurred[10] - (-0.5_f32).exp()).abs() < 1e-5);
    volume_of([2, 2, 2], |_| f32::NAN).fails("volume lowpass in.npy out.npy --cutoff 1", 1, "NaN");
}

fn denoises(device: &str) {
    let (edge, mut random) =
        (|index: usize| if index % 24 < 12 { -1000.0 } else { 40.0 }, fastrand::Rng::with_seed(1));
    let scratch = volume_of([24; 3], |index| edge(index) + 100.0 * (random.f32() - 0.5));
    let denoised = result(&scratch, &format!("denoise --norm norm.npy --picture p.png --device {device}"));
    assert!(rms_error(&denoised, edge) < 0.75 * 100.0 / 12_f32.sqrt(), "{}", rms_error(&denoised, edge));
    assert!(
        [11, 12].contains(&scratch.json("volume stats norm.npy --json")["max_position"][2].as_i64().unwrap())
    );
    assert!(scratch.share_of_colour("p.png", [255; 3]) < 0.6);
    assert_ne!(
        result(&scratch, &format!("denoise --preset conrad --high 900 --mirror 4 --device {device}")),
        denoised
    );
    for (options, words) in [
        ("--low 2 --high 1", "must be below high"),
        ("--spacing 1,0,1", "spacing"),
        ("--memory-budget 0.01", "budget"),
    ] {
        scratch.fails(&format!("volume denoise in.npy bad.npy {options} --device {device}"), 1, words);
    }
}

#[test]
fn denoise_lowers_the_noise_at_an_edge() {
    denoises("cpu");
}

mod cuda {
    #[test]
    #[ignore = "needs a GPU"]
    fn denoise_lowers_the_noise_at_an_edge() {
        super::denoises("cuda");
    }
}

#[test]
fn what_may_round_a_volume_comes_with_a_warning() {
    let scratch = Scratch::new();
    scratch.file("v.npy", crate::support::npy("<i8", "2, 2, 2", &[0; 64]));
    assert!(scratch.run("volume convert v.npy w.npy").err.contains("float64"));
    assert!(
        scratch
            .run("volume transform w.npy t.npy --spacing 5,1,1 --euler 0,90,0")
            .err
            .contains("--shape 2,2,2 keeps")
    );
}

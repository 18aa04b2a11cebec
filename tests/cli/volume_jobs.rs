//! The commands of `beadvox volume` for resolution, masks, arithmetic, projections and alignment.

use std::f64::consts::TAU;

use beadvox::io::{LengthUnit, SampleType, VolumeFile, write_volume};
use beadvox::volume::Volume;

use crate::support::Scratch;
use crate::volume_stacks::{assert_near, noise};

fn drawn([depth, height, width]: [usize; 3], value: impl Fn([f64; 3]) -> f64) -> Vec<f32> {
    let place =
        |index: usize| [index / (height * width), index / width % height, index % width].map(|at| at as f64);
    (0..depth * height * width).map(|index| value(place(index)) as f32).collect()
}

/// Narrow blobs around the centre of a cube, in no symmetric order.
fn molecule(side: usize) -> Vec<f32> {
    let places = noise(3 * 14, 9);
    drawn([side; 3], |at| {
        let blob = |place: &[f32]| {
            let offset = |axis: usize| at[axis] - side as f64 * (0.5 + 0.4 * f64::from(place[axis]));
            (-(0..3).map(|axis| offset(axis).powi(2)).sum::<f64>() / 5.0).exp()
        };
        places.chunks(3).map(blob).sum()
    })
}

fn with_noise(values: &[f32], level: f32, seed: u64) -> Vec<f32> {
    values.iter().zip(noise(values.len(), seed)).map(|(value, noise)| value + level * noise).collect()
}

/// The first number after `words`.
fn number_after(text: &str, words: &str) -> f64 {
    text.split_once(words).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}

fn run_the_page_on_half_maps(device: &str) {
    let (scratch, signal) = (Scratch::new(), molecule(48));
    scratch.map("half1.mrc", [48; 3], with_noise(&signal, 0.3, 1));
    scratch.map("half2.mrc", [48; 3], with_noise(&signal, 0.3, 2));
    let page = include_str!("../../docs/half-maps.md");
    let after_simulation = page.lines().filter(|line| !line.contains(".npy"));
    let commands: Vec<_> = after_simulation.filter_map(|line| line.strip_prefix("beadvox ")).collect();
    assert!(commands.len() >= 5);
    let printed: String =
        commands.iter().map(|command| scratch.run(&format!("{command} --device {device}")).out).collect();

    let unmasked = scratch.run("volume fsc half1.mrc half2.mrc -o unmasked.csv").out;
    let [masked, unmasked] = [&printed, &unmasked].map(|text| number_after(text, "FSC 0.143:"));
    assert!(3.0 < masked && masked < unmasked, "a mask must improve {unmasked} Å, not give {masked}");
    let rows = scratch.rows("fsc.csv");
    assert_eq!(rows.len(), 25);
    rows[24].assert_near("frequency", 1.0 / 3.0, 1e-6);
    rows[2].assert_near("fsc", 1.0, 0.01);
    assert!(scratch.share_of_colour("fsc.png", crate::track::BLUE) > 1e-4);

    let (mask, result) = (scratch.voxels("mask.mrc"), scratch.volume("final.mrc"));
    assert_eq!(result.spacing(), [1.5; 3]);
    let result = result.into_vec().unwrap();
    assert!(mask.iter().filter(|&&weight| weight == 0.0).count() > mask.len() / 2);
    assert!(mask.iter().zip(&result).all(|(&weight, &value)| weight > 0.0 || value == 0.0));
    let peak = |values: &[f32]| values.iter().copied().max_by(f32::total_cmp).unwrap();
    assert!(peak(&result) > 1.2 * peak(&signal), "the peaks must be sharper");
}

fn align_and_transform_by_what_is_printed(device: &str) {
    let scratch = Scratch::new();
    scratch.map("moving.mrc", [32; 3], molecule(32));
    scratch.run("volume transform moving.mrc fixed.mrc --euler -40,75,130 --shift 1.5,-2,0.25 --cubic");
    let line = scratch
        .run(&format!(
            "volume align moving.mrc fixed.mrc aligned.mrc --cubic --step 25 --candidates 8 --device {device}"
        ))
        .out;
    let numbers: Vec<f32> = line.split([' ', ',', '\n']).filter_map(|word| word.parse().ok()).collect();
    assert_near(&numbers[..3], &[-40.0, 75.0, 130.0], 0.5, &line);
    assert_near(&numbers[3..], &[1.5, -2.0, 0.25], 0.05, &line);
    scratch.run(&format!("volume transform moving.mrc again.mrc --cubic {line} --device {device}"));
    assert_eq!(scratch.voxels("again.mrc"), scratch.voxels("aligned.mrc"));
}

#[test]
fn the_page_on_half_maps_gives_a_masked_and_sharpened_map() {
    run_the_page_on_half_maps("cpu");
}

#[test]
fn align_prints_what_transform_takes() {
    align_and_transform_by_what_is_printed("cpu");
}

mod cuda {
    #[test]
    #[ignore = "needs a GPU"]
    fn the_page_on_half_maps_gives_a_masked_and_sharpened_map() {
        super::run_the_page_on_half_maps("cuda");
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn align_prints_what_transform_takes() {
        super::align_and_transform_by_what_is_printed("cuda");
    }
}

#[test]
fn the_images_of_a_stack_are_aligned_and_correlated_one_by_one() {
    let scratch = Scratch::new();
    scratch.map("map.mrc", [40; 3], molecule(40));
    scratch.file("angles.txt", "0 0 0\n0 0 50\n0 0 -120\n");
    scratch.run("volume project map.mrc views.mrcs --angles angles.txt --cubic");
    scratch.run("volume crop views.mrcs first.mrc --images 0:1");
    let out = scratch.run("volume align views.mrcs first.mrc aligned.mrcs").out;
    let phis: Vec<f32> = out.lines().map(|line| number_after(line, "--euler 0,0,") as f32).collect();
    assert_near(&phis, &[0.0, -50.0, 120.0], 0.3, &out);
    scratch.run("volume fsc aligned.mrcs first.mrc -o rings.csv");
    let rows = scratch.rows("rings.csv");
    assert_eq!((rows.len(), rows[2 * 21 + 4].text("image")), (3 * 21, "2"));
    rows[2 * 21 + 4].assert_near("fsc", 1.0, 1e-3);

    scratch.map("noise.mrc", [1, 40, 40], noise(1600, 3));
    scratch.map("other.mrc", [1, 40, 40], noise(1600, 4));
    assert!(scratch.run("volume align noise.mrc other.mrc out.mrc").err.contains("may be chance"));
}

#[test]
fn different_grids_are_refused_with_both_named() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [8; 3], noise(512, 1));
    scratch.map("flat.mrc", [4, 8, 8], noise(256, 1));
    scratch.run("volume convert a.mrc coarse.mrc --spacing 2");
    for command in ["fsc a.mrc B -o o.csv", "fsc a.mrc a.mrc --mask B -o o.csv", "math a.mrc o.mrc --add B"] {
        let with = |name| format!("volume {}", command.replace('B', name));
        scratch.fails(&with("flat.mrc"), 1, "a.mrc has [8, 8, 8], and flat.mrc has [4, 8, 8]");
        scratch.fails(&with("coarse.mrc"), 1, "and the other voxels of [2.0, 2.0, 2.0] angstrom");
    }
    scratch.run("volume convert a.mrc in_nm.tif --spacing 0.15 --unit nm");
    assert!(scratch.run("volume fsc a.mrc in_nm.tif -o o.csv").out.contains("3.000 angstrom or better"));
    scratch.run("volume pad flat.mrc moved.mrc --shape 8");
    scratch.fails("volume math a.mrc o.mrc --add moved.mrc", 1, "the origins differ");
    scratch.fails("volume math a.mrc coarse.mrc --add coarse.mrc", 1, "would overwrite");
}

#[test]
fn resample_keeps_the_first_voxel_and_the_header_follows() {
    let scratch = Scratch::new();
    let wave = |step: f64| move |[z, _, x]: [f64; 3]| 2.0 + (TAU * step * (z + x) / 12.0).cos();
    scratch.map("a.mrc", [12; 3], drawn([12; 3], wave(1.0)));
    for option in ["--bin 2", "--shape 6", "--voxel-size 3"] {
        assert_eq!(scratch.run(&format!("volume resample a.mrc b.mrc {option}")).err, "");
        assert_near(&scratch.voxels("b.mrc"), &drawn([6; 3], wave(2.0)), 1e-5, option);
        assert_eq!(
            (scratch.volume("b.mrc").spacing(), scratch.volume("b.mrc").origin()),
            ([3.0; 3], [0.0; 3])
        );
    }
    assert!(
        scratch
            .run("volume resample a.mrc b.mrc --voxel-size 2.1")
            .err
            .contains("the spacing [2.0, 2.0, 2.0]")
    );
    assert!(scratch.run("volume resample a.mrc b.mrc --bin 5 --average").err.contains("[2, 2, 2] voxels"));
    assert_eq!((scratch.volume("b.mrc").spacing(), scratch.volume("b.mrc").origin()), ([7.5; 3], [3.0; 3]));
    scratch.fails("volume resample a.mrc b.mrc --bin 1.5 --average", 2, "whole voxels");
    scratch.fails("volume resample a.mrc b.mrc --bin 100", 1, "holds no voxel");
    scratch.fails("volume resample a.mrc b.mrc --bin 1e-9", 1, "");
}

#[test]
fn a_flat_low_pass_keeps_what_the_cosine_weakens() {
    let scratch = Scratch::new();
    // A wavelength of 12 Å.
    let wave = |gain: f64| drawn([1, 32, 32], |[.., x]| gain * (TAU * x / 8.0).sin());
    scratch.map("a.mrc", [1, 32, 32], wave(1.0));
    for (command, gain) in [
        ("lowpass --resolution 12", 1.0),
        ("lowpass --resolution 16 --edge 2", 0.5),
        ("lowpass --wavelength 6", 0.5),
        ("highpass --resolution 12", 0.0),
        ("sharpen --b-factor -28.8", 0.05f64.exp()),
        ("sharpen --b-factor -576 --resolution 16 --edge 2", 0.5 * 1f64.exp()),
    ] {
        scratch.run(&format!("volume {command} a.mrc b.mrc"));
        assert_near(&scratch.voxels("b.mrc"), &wave(gain), 1e-4, command);
    }
    scratch.fails("volume lowpass a.mrc b.mrc --wavelength 6 --edge 2", 2, "--edge");
}

#[test]
fn a_length_in_angstrom_needs_a_spacing() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [8; 3], noise(512, 1));
    let mut bytes = scratch.bytes("a.mrc");
    bytes[40..52].fill(0);
    scratch.file("a.mrc", bytes);
    for command in [
        "sharpen --b-factor -9",
        "lowpass --resolution 4",
        "resample --voxel-size 2",
        "mask --radius 3 --physical",
        "transform --physical",
    ] {
        scratch.fails(&format!("volume {command} a.mrc b.mrc"), 1, "give --spacing");
    }
    assert!(scratch.run("volume fsc a.mrc a.mrc -o b.csv").out.contains("2.000 voxels"));
}

#[test]
fn crop_and_median_keep_the_type_and_the_place() {
    let scratch = Scratch::new();
    let mut volume = Volume::from_vec([4, 5, 6], (0..120).collect::<Vec<i16>>()).unwrap();
    volume.set_spacing([2.0, 1.0, 0.5]).unwrap();
    volume.set_origin([10.0, 20.0, 30.0]).unwrap();
    write_volume(scratch.path("a.mrc"), &volume, Some(LengthUnit::Angstrom)).unwrap();
    scratch.run("volume crop a.mrc b.mrc --start 1,2,3 --shape 2,1,2");
    assert_eq!(
        (scratch.voxels("b.mrc"), scratch.volume("b.mrc").origin()),
        (vec![45.0, 46.0, 75.0, 76.0], [12.0, 22.0, 31.5])
    );
    scratch.run("volume crop a.mrc c.mrc --shape 1");
    assert_eq!(scratch.voxels("c.mrc"), [75.0]);
    scratch.run("volume median a.mrc d.mrc --radius 1");
    assert_eq!(scratch.voxels("d.mrc")[45], 45.0);
    for name in ["b.mrc", "d.mrc"] {
        assert_eq!(VolumeFile::open(scratch.path(name)).unwrap().sample_type(), SampleType::I16);
    }
    scratch.fails("volume crop a.mrc b.mrc --start 3,0,0 --shape 2", 1, "does not lie in a.mrc");
}

#[test]
fn math_goes_from_left_to_right() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [1, 1, 3], vec![1.0, 2.0, 3.0]);
    scratch.map("b.mrc", [1, 1, 3], vec![4.0, 0.0, -1.0]);
    for (options, expected) in [
        ("--add b.mrc --multiply 2", [10.0, 4.0, 4.0]),
        ("--multiply 2 --add b.mrc", [6.0, 4.0, 5.0]),
        ("--subtract -1 --divide 2 --subtract b.mrc --clamp -2,2", [-2.0, 1.5, 2.0]),
        ("--clamp b.mrc, --clamp ,3.5", [3.5, 2.0, 3.0]),
    ] {
        scratch.run(&format!("volume math a.mrc c.mrc {options}"));
        assert_eq!(scratch.voxels("c.mrc"), expected, "{options}");
    }
    assert!(scratch.run("volume math a.mrc c.mrc --divide b.mrc").err.contains("infinite"));
    for (options, words) in
        [("", "required"), ("--divide 0", "zero"), ("--clamp 2,1", "above"), ("--add 1e99", "float32")]
    {
        scratch.fails(&format!("volume math a.mrc c.mrc {options}"), 2, words);
    }
    scratch.fails("volume math a.mrc c.mrc --add 1,5", 1, "neither a number nor a file");
}

#[test]
fn a_mask_is_written_or_applied() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [1, 1, 7], vec![2.0, 2.0, 2.0, 8.0, 2.0, 2.0, 2.0]);
    for (options, expected) in [
        ("--radius 1 --edge 2", [0.0, 0.5, 1.0, 1.0, 1.0, 0.5, 0.0]),
        ("--threshold 8 --grow 1.5 --edge 3 --physical --apply", [0.0, 1.0, 2.0, 8.0, 2.0, 1.0, 0.0]),
    ] {
        scratch.run(&format!("volume mask a.mrc b.mrc {options}"));
        assert_near(&scratch.voxels("b.mrc"), &expected, 1e-6, options);
    }
    scratch.fails("volume mask a.mrc c.mrc --threshold 9", 1, "no voxel reaches 9");
}

#[test]
fn a_cubic_quarter_turn_is_exact_and_spreads_no_nan() {
    let (scratch, mut values) = (Scratch::new(), noise(125, 5));
    values[31] = f32::NAN;
    scratch.map("a.mrc", [5; 3], values);
    scratch.run("volume transform a.mrc b.mrc --relion 0,90,0 --cubic");
    scratch.run("volume transform b.mrc c.mrc --relion 0,-90,0 --cubic");
    let bits = |name| scratch.voxels(name).into_iter().map(f32::to_bits).collect::<Vec<_>>();
    assert_eq!(bits("c.mrc"), bits("a.mrc"));
    scratch.fails("volume transform a.mrc b.mrc --relion 0,80,0 --cubic", 1, "would spread");
}

#[test]
fn every_form_of_a_list_of_angles_gives_the_same_projections() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [6, 9, 10], noise(540, 6));
    let projection = |angles: &str| {
        scratch.run(&format!("volume transform a.mrc one.mrc --project --relion {angles}"));
        scratch.voxels("one.mrc")
    };
    let expected = [projection("0,-30.5,0"), projection("0,40,0")].concat();
    let star = "data_optics\nloop_\n_rlnOpticsGroup #1\n1\n\ndata_particles\nloop_\n_rlnAnglePsi #1\n_rlnImageName #2\n\
                _rlnAngleTilt #3\n_rlnAngleRot #4\n0 1@a.mrcs -30.5 0\n0 2@a.mrcs 40 0\n";
    for (list, option) in [
        ("  -30.50\n   40.00\n", ""),
        ("0 -30.5 0\n0 40 0\n", "--convention relion"),
        ("90,-30.5,-90\n90,40,-90\n", ""),
        ("My views\r\n\r\nView;PSI (deg);Tilt (deg);Rot (deg)\r\n1;0;-30,5;0\r\n2;0;40;0\r\n", ""),
        ("# az alt phi\n90 -30.5 -90\n90 40 -90\n", ""),
        (star, ""),
    ] {
        scratch.file("list.txt", list);
        scratch.run(&format!("volume project a.mrc views.mrc --angles list.txt {option}"));
        assert_near(&scratch.voxels("views.mrc"), &expected, 1e-4, list);
        assert_eq!(scratch.bytes("views.mrc")[88], 0, "the space group of a stack");
    }
    scratch.fails("volume project a.mrc views.mrc --angles list.txt --convention eman2", 2, "RELION");
    scratch.run("volume project a.mrc views.mrcs --tilts -30.5:40:70.5");
    assert_near(&scratch.voxels("views.mrcs"), &expected, 1e-4, "--tilts");
    scratch.fails("volume project a.mrc views.mrcs --tilts 0:60:0", 2, "do not lead");
    for (list, words) in [
        ("1 2\n3 4\n", "cannot tell which columns"),
        ("rot,tilt\n1,2\n", "cannot tell which columns"),
        ("rot (rad),tilt (rad),psi (rad)\n1,2,3\n", "radians"),
        ("1 2 3\n4 x 6\n", "line 2"),
        ("0 10 0\n1\t2\t3\n", "line 1: it has another separator"),
    ] {
        scratch.file("list.txt", list);
        scratch.fails("volume project a.mrc views.mrc --angles list.txt", 1, words);
    }
}

#[test]
fn stats_adds_distributions_and_what_lies_within_a_mask() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [1, 3, 3], vec![0.0, 0.0, 0.0, 0.0, 2.0, 6.0, 0.0, 0.0, 0.0]);
    let found = scratch
        .json("volume stats a.mrc --json --mask a.mrc --percentiles 50,100 --histogram 3 --centre-of-mass");
    let figures = ["mask_count", "mask_mean", "percentiles", "histogram", "bin_edges", "centre_of_mass"]
        .map(|name| found[name].to_string());
    assert_eq!(figures, ["2", "4.0", "[0.0,6.0]", "[7,1,1]", "[0.0,2.0,4.0,6.0]", "[0.0,1.0,1.75]"]);
}

#[test]
fn the_spectrum_gives_back_a_b_factor() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [40; 3], noise(64000, 3));
    scratch.run("volume sharpen a.mrc blurred.mrc --b-factor 150");
    let said = scratch.run("volume spectrum blurred.mrc -o power.csv --resolution 4").out;
    assert!((number_after(&said, "B factor:") + 150.0).abs() < 8.0, "{said}");
    scratch.rows("power.csv")[20].assert_near("frequency", 1.0 / 3.0, 1e-6);
}

#[cfg(target_os = "linux")]
#[test]
fn a_request_to_terminate_leaves_no_partial_volume() {
    let scratch = Scratch::new();
    scratch.map("a.mrc", [32; 3], noise(32768, 1));
    // A test run in the background ignores some signals, and the program then sets no handler.
    let mut child = std::process::Command::new("env")
        .arg("--default-signal")
        .arg(crate::program::program())
        .args("volume project a.mrc o.mrcs --tilts 0:90:0.001 --threads 1 --device cpu".split(' '))
        .current_dir(scratch.path(""))
        .spawn()
        .unwrap();
    while !scratch.path("o.mrcs.partial").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!((child.wait().unwrap().code(), scratch.names()), (Some(130), vec!["a.mrc".into()]));
}

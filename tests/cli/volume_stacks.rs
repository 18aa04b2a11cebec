//! `beadvox volume` on stacks of images.

use beadvox::Device;
use beadvox::io::{LengthUnit, VolumeFile, write_volume};
use beadvox::volume::Volume;

use crate::support::Scratch;

impl Scratch {
    /// Writes voxels that are 1.5 Å apart.
    pub fn map(&self, name: &str, shape: [usize; 3], values: Vec<f32>) {
        let mut volume = Volume::from_vec(shape, values).unwrap();
        volume.set_spacing([1.5; 3]).unwrap();
        write_volume(self.path(name), &volume, Some(LengthUnit::Angstrom)).unwrap();
    }

    pub fn volume(&self, name: &str) -> Volume<f32> {
        VolumeFile::open(self.path(name)).unwrap().read(&Device::cpu()).unwrap()
    }

    pub fn voxels(&self, name: &str) -> Vec<f32> {
        self.volume(name).into_vec().unwrap()
    }
}

pub fn noise(count: usize, seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| random.f32() - 0.5).collect()
}

#[track_caller]
pub fn assert_near(found: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "{what}: voxel {index} is {found}, not {expected}");
    }
}

fn each_image_is_worked_on_alone(device: &str) {
    let (scratch, images) = (Scratch::new(), noise(3 * 20 * 24, 1));
    scratch.map("all.mrcs", [3, 20, 24], images.clone());
    scratch.map("all.npy", [3, 20, 24], images.clone());
    scratch.map("last.mrc", [1, 20, 24], images[2 * 20 * 24..].to_vec());
    for (command, for_one_image) in [
        ("normalize", ""),
        ("pad --border edge-mean --margin 2", "pad --border edge-mean --margin 0,2,2"),
        ("pad --shape 3,24,30", "pad --shape 1,24,30"),
        ("transform --euler 0,0,30 --scale 1.2 --shift 0,1,2 --border edge-mean", ""),
        ("gaussian --sigma 1.5", ""),
        ("lowpass --wavelength 6", ""),
        ("highpass --wavelength 9 --mirror 3", ""),
        ("denoise", ""),
        ("lowpass --resolution 6", ""),
        ("sharpen --b-factor -20", ""),
        ("resample --bin 2", ""),
        ("resample --voxel-size 3 --average", ""),
        ("median --radius 2", ""),
        ("mask --threshold 0.48 --grow 1", ""),
        ("mask --radius 4 --apply", ""),
        ("math --subtract last.mrc --add 1", ""),
        ("crop --shape 9", "crop --shape 1,9,9"),
        ("transform --relion 0,0,30 --cubic", ""),
    ] {
        let alone = if for_one_image.is_empty() { command } else { for_one_image };
        scratch.run(&format!("volume {alone} last.mrc one.mrc"));
        let expected = scratch.volume("one.mrc");
        for input in ["all.mrcs", "all.npy --stack"] {
            scratch.run(&format!("volume {command} {input} out.mrc --device {device}"));
            let found = scratch.volume("out.mrc");
            assert_near(
                &found.view_slice(2).unwrap().to_vec().unwrap(),
                &expected.to_vec().unwrap(),
                1e-4,
                command,
            );
            assert_eq!(found.spacing()[1..], expected.spacing()[1..], "{command}");
            assert_eq!(found.origin()[1..], expected.origin()[1..], "{command}");
            assert_eq!(scratch.bytes("out.mrc")[88], 0, "{command} must write the space group of a stack");
        }
    }
}

#[test]
fn each_image_of_a_stack_is_worked_on_alone() {
    each_image_is_worked_on_alone("cpu");
}

mod cuda {
    #[test]
    #[ignore = "needs a GPU"]
    fn each_image_of_a_stack_is_worked_on_alone() {
        super::each_image_is_worked_on_alone("cuda");
    }
}

#[test]
fn volume_overrules_the_name_and_a_stack_stays_in_its_plane() {
    let scratch = Scratch::new();
    for name in ["a.mrcs", "a.mrc"] {
        scratch.map(name, [4, 6, 6], noise(144, 2));
    }
    scratch.run("volume gaussian a.mrcs b.mrc --sigma 1 --volume");
    scratch.run("volume gaussian a.mrc c.mrc --sigma 1");
    assert_eq!((scratch.voxels("b.mrc"), scratch.bytes("b.mrc")[88]), (scratch.voxels("c.mrc"), 1));
    for command in
        ["transform --euler 0,30,0", "transform --project", "gaussian --sigma 2,0,0", "pad --margin 1,2,2"]
    {
        scratch.fails(&format!("volume {command} a.mrcs d.mrc"), 2, "give --volume");
    }
}

#[test]
fn a_stack_of_many_batches_is_measured_and_written_whole() {
    let (scratch, count) = (Scratch::new(), 9000);
    scratch.map("a.mrcs", [count, 1, 2], (0..2 * count).map(|index| index as f32).collect());
    scratch.run("volume pad a.mrcs b.mrcs --margin 0");
    assert_eq!(scratch.voxels("b.mrcs"), scratch.voxels("a.mrcs"));
    assert_eq!(scratch.bytes("b.mrcs")[..220], scratch.bytes("a.mrcs")[..220], "the statistics");
    let [together, whole] =
        ["", "--volume"].map(|flag| scratch.json(&format!("volume stats b.mrcs --json {flag}")));
    for key in ["min", "max", "mean", "max_position"] {
        assert_eq!(together[key], whole[key], "{key}");
    }
    assert!((together["std"].as_f64().unwrap() / whole["std"].as_f64().unwrap() - 1.0).abs() < 1e-12);
    let rows = scratch.run("volume stats b.mrcs --per-image").out;
    assert!(rows.starts_with("image,min,max,mean,std,edge_mean\n0,0.0,1.0,0.5,0.5,0.5\n"));
    assert_eq!(rows.lines().count(), count + 1);
    assert_eq!(scratch.json("volume stats b.mrcs --per-image --json")["images"][8999]["max"], 17999.0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_stack_larger_than_memory_is_streamed() {
    let scratch = Scratch::new();
    scratch.map("a.mrcs", [1, 512, 512], vec![1.0; 512 * 512]);
    let mut bytes = scratch.bytes("a.mrcs");
    bytes[8..12].copy_from_slice(&400_i32.to_le_bytes());
    let file = std::fs::File::options().write(true).open(scratch.file("a.mrcs", bytes)).unwrap();
    file.set_len(1024 + (400 << 20)).unwrap();
    let script = "ulimit -v 300000; exec $0 volume gaussian a.mrcs b.mrcs --sigma 1 --device cpu --threads 1";
    let mut shell = std::process::Command::new("sh");
    let output =
        shell.args(["-c", script]).arg(crate::program::program()).current_dir(scratch.path("")).output();
    assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    let mean = scratch.json("volume stats b.mrcs --json")["mean"].as_f64().unwrap();
    assert!((400.0 * mean - 1.0).abs() < 1e-5, "{mean}");
}

//! A volume's placement goes through its files.

use beadvox::io::{AngleList, EulerConvention, VolumeFile, write_volume};
use beadvox::volume::{LengthUnit, Placement, Volume};
use beadvox::{Device, ErrorKind};

use crate::support::{Scratch, assert_fails, data};

fn volume_at(placement: Placement) -> Volume<i8> {
    let mut volume = Volume::from_vec([2, 3, 4], (0..24).collect()).unwrap();
    volume.set_placement(placement);
    volume
}

fn in_las() -> Placement {
    let placement = Placement::new([2.0, 0.5, 0.25]).unwrap().with_origin([-4.0, 1.0, 3.0]).unwrap();
    placement
        .with_unit(LengthUnit::Millimetre)
        .with_orientation([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, -1.0]])
        .unwrap()
}

/// The file of a volume, with floats put in at these offsets.
fn patched(scratch: &Scratch, name: &str, placement: Placement, patches: &[(usize, &[f32])]) -> VolumeFile {
    write_volume(scratch.path(name), &volume_at(placement), None).unwrap();
    let mut bytes = std::fs::read(scratch.path(name)).unwrap();
    for &(offset, numbers) in patches {
        let new: Vec<_> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        bytes[offset..][..new.len()].copy_from_slice(&new);
    }
    VolumeFile::open(scratch.file(name, bytes)).unwrap()
}

#[test]
fn left_and_right_stay_apart_in_files() {
    let scratch = Scratch::new();
    for name in ["a.nii", "a.npy"] {
        let read = patched(&scratch, name, in_las(), &[]).read::<i8>(&Device::cpu()).unwrap();
        assert_eq!(read.placement(), in_las(), "{name}");
    }
    let first_row = std::fs::read(scratch.path("a.nii")).unwrap()[280..296].to_vec();
    assert_eq!(
        first_row.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect::<Vec<_>>(),
        [-0.25, 0.0, 0.0, -3.0]
    );
}

#[test]
fn npy_geometry_of_version_2() {
    assert_eq!(
        VolumeFile::open(data("formats/geometry-v2.npy")).unwrap().placement(),
        in_las().with_stack(true)
    );
}

#[test]
fn a_stack_stays_one_in_every_format() {
    let scratch = Scratch::new();
    for name in ["a.mrc", "a.nii", "a.npy", "a.tif"] {
        for is_stack in [true, false] {
            let file = patched(&scratch, name, Placement::default().with_stack(is_stack), &[]);
            assert_eq!(
                (file.is_image_stack(), file.shape(), file.is_spacing_known()),
                (is_stack, [2, 3, 4], [false; 3]),
                "{name}"
            );
        }
    }
    for name in ["series.st", "series.ALI"] {
        std::fs::copy(scratch.path("a.mrc"), scratch.path(name)).unwrap();
        assert!(VolumeFile::open(scratch.path(name)).unwrap().is_image_stack());
    }
}

#[test]
fn a_header_that_contradicts_itself_is_named() {
    let scratch = Scratch::new();
    let only_directions =
        patched(&scratch, "a.nii", in_las(), &[(280, &[-1.0]), (300, &[1.0]), (320, &[1.0])]);
    let other_pixdim = patched(&scratch, "b.nii", in_las(), &[(80, &[1.0, 1.0, 7.0])]);
    for (file, taken) in [(only_directions, "pixdim is taken"), (other_pixdim, "the sform is taken")] {
        assert!(
            file.spacing() == in_las().spacing() && file.warnings()[0].contains(taken),
            "{:?}",
            file.warnings()
        );
    }
    let bytes = patched(&scratch, "a.mrc", Placement::default(), &[(76, &[20.0, 220.0])]);
    assert!(bytes.sample_type().to_string() == "uint8" && bytes.warnings()[0].contains("20 to 220"));
}

#[test]
fn star_files_have_quotes_and_shifts() {
    let (scratch, placement) =
        (Scratch::new(), Placement::new([0.2; 3]).unwrap().with_unit(LengthUnit::Nanometre));
    let list = |suffix: &str| {
        let labels = format!(
            "_rlnImageName\n_rlnAngleRot\n_rlnAngleTilt\n_rlnAnglePsi\n_rlnOriginX{suffix}\n_rlnOriginY{suffix}"
        );
        AngleList::read(
            scratch.file("a.star", format!("data_\nloop_\n{labels}\n'Jo's grid/a b.mrc' 0 0 0 \"4\" -6\n")),
        )
        .unwrap()
    };
    // RELION's own images lie one pixel further in an odd box.
    for (suffix, side, expected) in
        [("Angst", 16, [11.0, 6.0]), ("", 16, [14.0, 4.0]), ("Angst", 17, [12.0, 7.0])]
    {
        let view = list(suffix).views(EulerConvention::Eman2, &placement, [side; 2]).unwrap()[0];
        assert_eq!(view.apply_to_point([8.0; 3], [side; 3], [1.0; 3])[1..], expected);
    }
    assert_fails(
        list("Angst").views(EulerConvention::Eman2, &Placement::default(), [16; 2]),
        ErrorKind::InvalidInput,
        "unknown",
    );
}

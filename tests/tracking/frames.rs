//! Whole frames: formats, strides, origins and calibration.

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{
    Calibration, FrameLayout, Frames, PixelFormat, Preset, Roi, Settings, Status, Tracker,
};
use beadvox::{Device, PinnedBuffer};

use crate::support::*;

on_devices!([cpu, emulated, cuda](
    every_format_gives_the_same_at_odd_origins,
    results_are_in_frame_coordinates,
    overhanging_rois_keep_their_rows,
    calibration_undoes_a_pattern,
    time_stamps_are_blanked,
));

#[test]
fn the_packed_formats_differ() {
    for (format, wanted) in
        [(PixelFormat::Mono12p, [0x412, 0x563]), (PixelFormat::Mono12Packed, [0x124, 0x563])]
    {
        let frames =
            Frames::from_bytes(FrameLayout::new(format, 2, 1).unwrap(), &[0x12, 0x34, 0x56]).unwrap();
        assert_eq!(frames.values(0).unwrap(), wanted.map(|value| value as f32));
    }
}

fn encode_row(format: PixelFormat, row: &[u16]) -> Vec<u8> {
    let pack = |pair: &[u16]| {
        let (a, b) = (pair[0], pair.get(1).copied().unwrap_or(0));
        let first_two = if format == PixelFormat::Mono12p {
            [a & 0xff, a >> 8 | (b & 0xf) << 4]
        } else {
            [a >> 4, a & 0xf | (b & 0xf) << 4]
        };
        [first_two[0] as u8, first_two[1] as u8, (b >> 4) as u8].into_iter().take(pair.len() + 1)
    };
    match format {
        PixelFormat::U8 => row.iter().map(|&value| value as u8).collect(),
        PixelFormat::U16 => row.iter().flat_map(|value| value.to_le_bytes()).collect(),
        PixelFormat::F32 => row.iter().flat_map(|&value| f32::from(value).to_le_bytes()).collect(),
        _ => row.chunks(2).flat_map(pack).collect(),
    }
}

fn every_format_gives_the_same_at_odd_origins(device: &Device) {
    use PixelFormat::*;
    let scene = [[20.3, 19.1], [55.2, 22.6], [83.4, 29.9]]
        .into_iter()
        .fold(Scene::new(101, 47).unwrap(), |scene, [x, y]| {
            scene.with_bead(BeadShape::dark(1.5), [x, y, 2.0])
        });
    for (format, roi_width) in
        [U8, U16, F32, Mono12p, Mono12Packed].into_iter().flat_map(|format| [(format, 32), (format, 35)])
    {
        let pixels: Vec<u16> = scene.render(if format == U8 { 120.0 } else { 2000.0 }, 1);
        let rois = [Roi::new(3, 2), Roi::new(38, 7), Roi::new(101 - roi_width as i32, 15)];
        let mut tracker = Tracker::new(device, &Settings::new(roi_width, 32)).unwrap();
        let wanted = track_frames(&mut tracker, &Frames::new(&pixels, 101, 47).unwrap(), &rois);
        assert!(wanted.iter().all(|got| got.status.is_ok()));
        for padding_bytes in [0, 5, 300] {
            let rows: Vec<_> = pixels.chunks(101).map(|row| encode_row(format, row)).collect();
            let layout = FrameLayout::new(format, 101, 47)
                .unwrap()
                .with_row_stride_bytes(rows[0].len() + padding_bytes)
                .unwrap();
            let bytes = rows.join(&vec![0xff; padding_bytes][..]);
            for bytes in [&bytes[..], &PinnedBuffer::from_slice(device, &bytes).unwrap()] {
                let frames = Frames::from_bytes(layout, bytes).unwrap();
                assert!(
                    frames
                        .values(0)
                        .unwrap()
                        .iter()
                        .zip(&pixels)
                        .all(|(&got, &wanted)| got == f32::from(wanted))
                );
                assert_agree(&track_frames(&mut tracker, &frames, &rois), &wanted, 0.0);
            }
        }
    }
}

fn results_are_in_frame_coordinates(device: &Device) {
    let mut tracker = Tracker::new(device, &Settings::new(40, 40)).unwrap();
    for (width, height, left, top) in [(300, 400, 10, 200), (9000, 40, 8950, 0)] {
        let [x, y] = [f64::from(left) + 19.123_45, f64::from(top) + 20.543_21];
        let pixels: Vec<f32> = Scene::new(width, height)
            .unwrap()
            .with_bead(BeadShape::dark(1.8), [x, y, 2.0])
            .render_noise_free(1.0);
        let got = track_frames(
            &mut tracker,
            &Frames::new(&pixels, width, height).unwrap(),
            &[Roi::new(left, top).with_bead(7)],
        )[0];
        assert!((got.x - x).hypot(got.y - y) < 3e-4 && got.bead == 7, "{got:?}");
    }
}

fn overhanging_rois_keep_their_rows(device: &Device) {
    let (settings, pixels) = (Settings::new(48, 48), one_bead(80, [14.0, 65.5, 2.0]).render::<u8>(120.0, 1));
    let rois = [
        Roi::centred_on(14.0, 65.5, &settings),
        Roi::new(-30, 42),
        Roi::new(i32::MAX, i32::MIN),
        Roi::centred_on(f64::NAN, 9.0, &settings),
    ];
    let got = track_frames(
        &mut Tracker::new(device, &settings).unwrap(),
        &Frames::new(&pixels, 80, 80).unwrap(),
        &rois,
    );
    assert!(got[0].status.is_ok() && (got[0].x - 14.0).hypot(got[0].y - 65.5) < 0.03, "{:?}", got[0]);
    assert!(got.len() == 4 && got[1..].iter().all(|got| got.status == Status::LOST && got.x.is_nan()));
}

fn calibration_undoes_a_pattern(device: &Device) {
    let mut random = fastrand::Rng::with_seed(7);
    let clean = bead_stack::<f32>(34, 34, 3, 100.0);
    let (dark, flat): (Vec<f32>, Vec<f32>) =
        clean.iter().map(|_| (50.0 * random.f32(), 0.5 + random.f32())).unzip();
    let raw: Vec<f32> =
        clean.iter().zip(&dark).zip(&flat).map(|((value, dark), flat)| value / flat + dark).collect();
    let calibration =
        |height| Calibration::new(34, height, Some(&dark), Some(&flat)).unwrap().scaled(-1.0, 2.0);

    let mut tracker = Tracker::new(device, &Settings::new(34, 34)).unwrap();
    let wanted = tracker.track_rois(&clean.repeat(2)).unwrap();
    tracker.set_calibration(Some(&calibration(34))).unwrap();
    assert_agree(&tracker.track_rois(&raw.repeat(2)).unwrap(), &wanted, 1e-4);

    let mut tracker = Tracker::new(device, &Settings::new(30, 30)).unwrap();
    let rois = [Roi::new(1, 70), Roi::new(3, 35)];
    let wanted = track_frames(&mut tracker, &Frames::new(&clean, 34, 102).unwrap(), &rois);
    tracker.set_calibration(Some(&calibration(102))).unwrap();
    assert_agree(&track_frames(&mut tracker, &Frames::new(&raw, 34, 102).unwrap(), &rois), &wanted, 1e-4);
}

fn time_stamps_are_blanked(device: &Device) {
    let clean = bead_stack::<f32>(32, 32, 1, 100.0);
    let with_start = |values: &[f32]| [values, &clean[values.len()..]].concat();
    let stamped = with_start(&[1e9, f32::NAN, -4.0, 7e7, 1e8]);
    for (preset, stand_in) in [(Preset::Qtrk, &[0.0; 5][..]), (Preset::Default, &clean[32..37])] {
        let settings = Settings::new(32, 32).with_preset(preset);
        assert_agree(
            &track(device, &settings.clone().with_blank_pixels(5), &stamped),
            &track(device, &settings, &with_start(stand_in)),
            1e-5,
        );
    }
}

//! The same answer on every backend and path, in any batch.

use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::tracking::{DeviceFrames, Frames, GpuPath, Method, Preset, Roi, Settings, Tracker};
use beadvox::{Device, ErrorKind, PinnedBuffer};

use crate::support::*;

on_devices!([cpu, emulated, cuda](batch_size_and_threads_change_no_bit));

mod gpus {
    use super::*;
    on_devices!([emulated, cuda](
        both_paths_agree_with_the_cpu,
        the_path_follows_the_shared_memory,
        every_kind_of_memory_gives_the_same,
        a_gpu_listed_twice_shares_the_work,
        streams_report_their_memory,
    ));
}

fn batch_size_and_threads_change_no_bit(device: &Device) {
    for (size, preset) in [(64, Preset::Default), (40, Preset::Qtrk)] {
        let (settings, count) = (Settings::new(size, size).with_preset(preset), how_many(device, 1001, 9));
        let pixels = bead_stack::<u8>(size, size, count, 120.0);
        let together = track(device, &settings, &pixels);
        let mut alone = Tracker::new(&device.clone().with_threads(1).unwrap(), &settings).unwrap();
        for (roi, wanted) in pixels.chunks(size * size).zip(&together).step_by(count / 5) {
            assert_agree(&alone.track_rois(roi).unwrap(), &[*wanted], 0.0);
        }
        assert_agree(&track(&device.clone().with_threads(7).unwrap(), &settings, &pixels), &together, 0.0);
    }
}

fn both_paths_agree_with_the_cpu(device: &Device) {
    let mut random = fastrand::Rng::with_seed(6);
    let mut cases =
        vec![(16, 16, Method::Qi), (512, 512, Method::Qi), (17, 300, Method::Qi), (129, 18, Method::Qi)];
    let methods = [Method::Qi, Method::Qi, Method::CentreOfMass, Method::CrossCorrelation, Method::Gaussian]
        .into_iter()
        .cycle();
    cases.extend(
        methods
            .take(how_many(device, 30, 10))
            .map(|method| (random.usize(16..110), random.usize(16..110), method)),
    );
    for (width, height, method) in cases {
        let spot = Scene::new(width, height).unwrap().with_bead(BeadShape::spot(2.0), [8.3, 7.6, 0.0]);
        let pixels: Vec<u16> = match method {
            Method::Gaussian => spot.render(3000.0, 1),
            _ => bead_stack(width, height, how_many(device, 20, 1), 3000.0),
        };
        let settings = Settings::new(width, height).with_method(method).with_gaussian_sigma_px(2.0);
        let wanted = track(&Device::cpu(), &settings, &pixels);
        assert!(
            method != Method::Qi || wanted.iter().all(|got| got.status.is_found()),
            "{width}×{height}: {wanted:?}"
        );
        for path in [GpuPath::Auto, GpuPath::Staged] {
            assert_agree(&track(device, &settings.clone().with_gpu_path(path), &pixels), &wanted, 1e-3);
        }
    }
    let faint = Npy::read(&own_data().join("syn64_faint.npy")).values();
    assert_agree(
        &track(device, &Settings::new(64, 64), &faint),
        &track(&Device::cpu(), &Settings::new(64, 64), &faint),
        1e-3,
    );
}

fn the_path_follows_the_shared_memory(device: &Device) {
    let like_sm_75 = device.clone().with_shared_memory_limit(64 << 10);
    for (size, path) in [(100, GpuPath::Fused), (128, GpuPath::Staged)] {
        let (settings, pixels) = (Settings::new(size, size), bead_stack::<u16>(size, size, 2, 3000.0));
        let mut tracker = Tracker::new(&like_sm_75, &settings).unwrap();
        assert_eq!(tracker.gpu_path(), Some(path));
        let wanted = track(&Device::cpu(), &settings, &pixels);
        assert_agree(&tracker.track_rois(&pixels).unwrap(), &wanted, 1e-3);
        let floats: Vec<f32> = pixels.into_iter().map(f32::from).collect();
        assert_agree(&tracker.track_rois(&floats).unwrap(), &wanted, 1e-3);
    }

    let (settings, pixels) =
        (Settings::new(100, 100).with_gpu_path(GpuPath::Fused), bead_stack::<u8>(100, 100, 1, 120.0));
    let stack: Vec<u8> = (0..9)
        .flat_map(|plane| one_bead(100, [49.0, 50.0, 2.0 + 0.1 * f64::from(plane)]).render::<u8>(120.0, 1))
        .collect();
    let mut tracker = Tracker::new(&device.clone().with_shared_memory_limit(48 << 10), &settings).unwrap();
    tracker.set_z_table(Some(&table_from_stack(&settings, &stack))).unwrap();
    assert!(tracker.track_rois(&pixels).unwrap()[0].status.is_found());
    assert_eq!(tracker.track_rois(&[0f32; 10_000]).unwrap_err().kind(), ErrorKind::LimitExceeded);
    let too_large = Settings::new(300, 300).with_gpu_path(GpuPath::Fused);
    assert_eq!(Tracker::new(device, &too_large).unwrap_err().kind(), ErrorKind::LimitExceeded);
}

/// Small and large batches, with ROIs that cover all or little of their frames.
fn every_kind_of_memory_gives_the_same(device: &Device) {
    let frame = bead_stack::<u8>(33, 33, 5, 120.0);
    let mut tracker = Tracker::new(device, &Settings::new(33, 33)).unwrap();
    let mut on_cpu = tracker.clone_to(&Device::cpu()).unwrap();
    for (frame_count, tops) in [
        (2, vec![99, 0, 33, 132, 66]),
        (2, vec![132, 33]),
        (how_many(device, 5000, 1), vec![0, 33, 66, 99, 132]),
        (how_many(device, 9000, 3), vec![66]),
    ] {
        let rois: Vec<_> = tops.into_iter().map(|top| Roi::new(0, top)).collect();
        let pixels = [&[0], &frame.repeat(frame_count)[..]].concat();
        let pinned = PinnedBuffer::from_slice(device, &[&pixels[..], &[0; 3]].concat()).unwrap();
        let frames = |pixels| Frames::new(pixels, 33, 165).unwrap();
        let resident = DeviceFrames::upload(device, &frames(&pixels[1..])).unwrap();
        let wanted = track_frames(&mut on_cpu, &frames(&pixels[1..]), &rois);
        for frames in [frames(&pixels[1..]), frames(&pinned[1..pixels.len()]), resident.frames()] {
            assert_agree(&track_frames(&mut tracker, &frames, &rois), &wanted, 1e-3);
        }
        assert_eq!(
            on_cpu.track_frames(&resident.frames(), &rois, &mut Vec::new()).unwrap_err().kind(),
            ErrorKind::Mismatch
        );
    }
}

fn a_gpu_listed_twice_shares_the_work(device: &Device) {
    let (settings, pixels) = (Settings::new(32, 32), bead_stack::<u8>(32, 32, 7, 120.0));
    let mut twice = Tracker::on_devices(&[device.clone(), device.clone()], &settings).unwrap();
    assert_agree(&twice.track_rois(&pixels).unwrap(), &track(device, &settings, &pixels), 0.0);
    let rois: Vec<_> = (0..7).map(|roi| Roi::new(0, 32 * roi)).collect();
    let in_frame =
        |tracker: &mut Tracker| track_frames(tracker, &Frames::new(&pixels, 32, 7 * 32).unwrap(), &rois);
    assert_agree(&in_frame(&mut twice), &in_frame(&mut Tracker::new(device, &settings).unwrap()), 0.0);
    let mixed = Tracker::on_devices(&[device.clone(), Device::cpu()], &settings);
    assert_eq!(mixed.unwrap_err().kind(), ErrorKind::Mismatch);
}

fn streams_report_their_memory(device: &Device) {
    let bytes_for = |rois| {
        let mut tracker = Tracker::new(
            device,
            &Settings::new(32, 32).with_preset(Preset::Qtrk).with_gpu_path(GpuPath::Staged),
        )
        .unwrap();
        assert!(tracker.stream_memory_bytes().iter().all(|&bytes| bytes == 0));
        tracker.track_rois(&bead_stack::<u8>(32, 32, rois, 120.0)).unwrap();
        tracker.stream_memory_bytes()[0]
    };
    // The f32 image, 8 profiles of 64 values and 6 spectra of 33.
    assert!(bytes_for(1) > 4 * 32 * 32 + 8 * 4 * 64 + 6 * 8 * 33);
    assert_eq!(bytes_for(3), 3 * bytes_for(1));
}

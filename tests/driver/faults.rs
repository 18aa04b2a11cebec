//! Where drivers differ from the one that we can run on.

use std::hash::{DefaultHasher, Hash, Hasher};

use beadvox::tracking::{FrameLayout, Pipeline, PixelFormat, Roi, Settings, Tracker};
use beadvox::volume::{Border, Interpolation, Texture, Volume};
use beadvox::{Device, DeviceChoice, ErrorKind, PinnedBuffer, Stream};

use crate::machine::{Machine, calls_during, finish, gpu, in_process_on};

#[test]
fn a_reset_by_the_watchdog_loses_the_device() {
    in_process_on(
        || Machine::with_driver("cuStreamSynchronize=999"),
        || {
            let device = gpu();
            for error in
                [device.default_stream().synchronize().unwrap_err(), Stream::new(&device).unwrap_err()]
            {
                assert_eq!((error.kind(), error.driver_code()), (ErrorKind::DeviceLost, Some(999)));
                assert!(error.to_string().contains("watchdog"), "{error}");
            }
        },
    );
}

#[test]
fn submitting_a_slot_flushes_its_work() {
    in_process_on(
        || Machine::with_driver(""),
        || {
            let tracker = Tracker::new(&gpu(), &Settings::new(32, 32)).unwrap();
            let mut pipeline =
                Pipeline::new(tracker, FrameLayout::new(PixelFormat::U8, 32, 32).unwrap(), 1, 2).unwrap();
            let calls =
                calls_during(|| pipeline.acquire().unwrap().submit(1, &[Roi::new(0, 0)], ()).unwrap());
            let last = |name: &str| calls.iter().rposition(|call| call == name).unwrap();
            assert!(
                last("cuLaunchKernel") < last("cuEventRecord")
                    && last("cuEventRecord") < last("cuEventQuery")
            );
        },
    );
}

#[test]
fn no_byte_outside_a_pinned_slice_is_copied() {
    in_process_on(
        || Machine::with_driver(""),
        || {
            let device = gpu();
            let mut tracker = Tracker::new(&device, &Settings::new(33, 33)).unwrap();
            let pinned = PinnedBuffer::<u8>::zeroed(&device, 1 << 20).unwrap();
            // A kernel would read the one ROI where it is, and the many from a copy.
            for rois in [1, 501] {
                for skipped_bytes in 0..4 {
                    let slice = &pinned[8 + skipped_bytes..][..rois * 33 * 33];
                    let calls = calls_during(|| drop(tracker.track_rois(slice).unwrap()));
                    assert!(
                        calls.contains(&format!("copied {} bytes from {:p}", slice.len(), slice.as_ptr())),
                        "{calls:?}"
                    );
                }
            }
        },
    );
}

/// The fake's kernels do nothing, so its trial of gathering fails.
#[test]
fn a_gpu_that_cannot_gather_from_layers_gets_3d_textures() {
    in_process_on(
        || Machine::with_driver(""),
        || {
            let volume = Volume::zeros(&gpu(), [4, 4, 4]).unwrap();
            let arrays_made = || {
                let mut calls = calls_during(|| {
                    drop(Texture::new(&volume, Interpolation::Linear, Border::Edge).unwrap())
                });
                calls.retain(|call| call.ends_with(" array"));
                calls
            };
            assert_eq!(arrays_made(), ["layered array", "3D array"]);
            assert_eq!(arrays_made(), ["3D array"]);
        },
    );
}

/// The fake lacks `cuDeviceGetUuid_v2`, as drivers before 470 do.
#[test]
fn a_lock_holds_against_a_user_with_another_temporary_folder() {
    // Two checkouts can be tested at once, and each leaves only one file behind.
    let mut checkout = DefaultHasher::new();
    env!("CARGO_MANIFEST_DIR").hash(&mut checkout);
    let settings = format!("uuid={}", checkout.finish());
    in_process_on(
        || Machine::with_driver(&settings),
        || {
            let held = Device::open_exclusive(DeviceChoice::Cuda(0)).unwrap();
            assert!(held.is_exclusive());
            let other_user = Machine::with_driver(&settings);
            let run = |arguments| {
                let folders = ["TMPDIR", "TMP", "TEMP"].map(|name| (name, other_user.path("")));
                finish(other_user.beadvox(arguments).envs(folders))
            };
            run("devices --exclusive --device cuda").assert(1, &["the GPU is taken"]);
            run("devices --exclusive").assert(0, &["using the CPU", "the GPU is taken"]);
            drop(held);
            run("devices --exclusive").assert(0, &["Commands run on cuda:0"]);
        },
    );
}

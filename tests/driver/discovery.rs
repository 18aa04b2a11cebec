//! What the program makes of the driver and the cuFFT that it finds.

use crate::machine::{CUFFTS, DRIVER, Machine};

#[test]
fn devices_names_what_is_wrong_and_the_cpu_still_works() {
    for (machine, phrases) in [
        (Machine::without_driver(), ["no NVIDIA driver", DRIVER]),
        (
            Machine::with_driver("version=10020"),
            ["too old: it is for CUDA 10.2", "CUDA 11.0 or later (driver 45"],
        ),
        (Machine::with_driver("capability=61"), ["too old: it has compute capability 6.1", "7.5"]),
        (Machine::with_driver("cuInit=100"), ["cannot start the CUDA driver", "error 100"]),
        (Machine::with_driver("cuInit=803"), ["error 803", "update the NVIDIA driver"]),
        (Machine::with_driver("cuInit=999"), ["cannot start the CUDA driver", "error 999"]),
        (Machine::with_driver("cuDevicePrimaryCtxRetain=46"), ["cannot create a CUDA context", "error 46"]),
    ] {
        let listed = machine.run("devices");
        listed.assert(0, &phrases);
        listed.assert(0, &["not usable", "Commands run on cpu"]);
        assert!(!listed.text.contains("lost"), "{}", listed.text);
        machine.run("demo --device cuda").assert(1, &phrases);
    }
}

#[test]
fn the_cpu_and_the_version_do_not_touch_the_driver() {
    let machine = Machine::with_driver("");
    machine.run("--version").assert(0, &["beadvox"]);
    machine.run("volume stats missing.mrc --device cpu").assert(1, &["missing.mrc"]);
    assert_eq!(machine.calls(), "");
}

#[test]
fn a_gpu_without_cufft_is_usable_but_limited() {
    let listed = Machine::with_driver("").run("devices");
    listed.assert(0, &["Fake GPU, 4.0 GiB", "limited: no cuFFT", CUFFTS[0], "Commands run on cuda:0"]);
}

#[test]
fn a_cufft_that_is_newer_than_the_driver_is_passed_over() {
    let machine = Machine::with_driver("version=12040").and(CUFFTS[0], "name=13:");
    machine.run("devices").assert(0, &["would need a driver for CUDA 13", "toolkit up to CUDA 12.4"]);

    let machine = machine.and(CUFFTS[1], "name=12:");
    assert!(!machine.run("devices").text.contains("limited"));
    assert!(machine.calls().contains("12:cufftMakePlan") && !machine.calls().contains("13:"));
}

#[test]
fn a_cufft_that_fails_gives_way_to_an_older_one() {
    for failure in ["cufftCreate=5", "cufftMakePlanMany64=5"] {
        let machine = Machine::with_driver("").and(CUFFTS[0], failure);
        machine.run("devices").assert(0, &[&format!("{} fails with cuFFT error 5", CUFFTS[0])]);

        let machine = machine.and(CUFFTS[1], "name=12:");
        crate::automatic::write_zeros(&machine, "v.npy", [8, 8, 8]);
        machine.run("volume lowpass v.npy out.npy --cutoff 1 --device cuda").assert(0, &[]);
        assert!(machine.calls().contains("12:cufftExecR2C"));
    }
}

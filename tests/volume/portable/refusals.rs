//! Misuse and panics are errors, after which the device goes on working.

use beadvox::Device;
use beadvox::ErrorKind::{InvalidSetting, KernelPanic, Mismatch, Unsupported};
use beadvox::portable::{self, Complex32, InPlace, LookupTable};
use beadvox::volume::{Border, Interpolation, Volume, Voxel};
use test_kernels::*;

use crate::support::assert_refused;

fn filled<T: Voxel>(device: &Device, shape: [usize; 3], value: T) -> Volume<T> {
    let mut volume = Volume::zeros(device, shape).unwrap();
    volume.fill(value).unwrap();
    volume
}

pub fn a_panic_is_an_error(device: &Device) {
    let shape = [3, 40, 300];
    let table = LookupTable::new(device, &[1.0, 2.0]).unwrap();
    let (kernel, mut floats) = (LookUp { table: table.table() }, filled(device, shape, 0f32));
    let mut labels = filled(device, shape, 1u8);
    // In one voxel, in the first of a block, and in all.
    for (start, size) in [([2, 39, 299], [1; 3]), ([0; 3], [1; 3]), ([0; 3], shape)] {
        labels.view_box_mut(start, size).unwrap().fill(2).unwrap();
        assert_refused(portable::map(&kernel, &labels, &mut floats), KernelPanic, "kernels.rs:");
        assert_refused(portable::reduce(&kernel, &labels), KernelPanic, "kernels.rs:");
        labels.fill(1).unwrap();
        assert_eq!(portable::reduce(&kernel, &labels).unwrap(), 72_000.0);
    }

    assert_refused(
        portable::map(&Quotient, InPlace, &mut filled(device, [1, 1, 3], 0)),
        KernelPanic,
        "Quotient",
    );
    assert_refused(portable::histogram(&SumByRow, &filled(device, shape, 1), 39), KernelPanic, "SumByRow");
    let (steps, complex) = (filled(device, shape, 3), filled(device, shape, Complex32::ONE));
    let targets = (&mut filled(device, shape, Complex32::ONE), &mut filled(device, shape, [0; 4]));
    assert_refused(
        portable::stencil(&Displace, (&steps, &complex), Border::Edge, targets),
        KernelPanic,
        "Displace",
    );
    assert_eq!(labels.statistics().unwrap().sum, 36_000.0);
}

pub fn misuse_is_refused(device: &Device) {
    let (source, mut target) = (filled(device, [1, 2, 3], 1f32), filled(device, [1, 3, 2], 0f32));
    assert_refused(portable::map(&Axpy { a: 1.0 }, (&source, InPlace), &mut target), Mismatch, "shapes");
    assert_refused(
        portable::map(&Axpy { a: 1.0 }, (InPlace, InPlace), &mut target),
        Mismatch,
        "more sources",
    );
    assert_refused(portable::stencil(&Laplacian, &source, Border::Edge, &mut target), Mismatch, "shapes");
    assert_refused(
        portable::stencil(&Laplacian, InPlace, Border::Edge, &mut target),
        InvalidSetting,
        "source",
    );
    assert_refused(portable::reduce(&MaskedSum { level: 0.0 }, (&source, &target)), Mismatch, "shapes");
    assert_refused(
        portable::reduce(&MaskedSum { level: 0.0 }, (&source, InPlace)),
        InvalidSetting,
        "in place",
    );
    assert_refused(portable::histogram(&SumByRow, &filled(device, [1; 3], 1), 0), InvalidSetting, "bins");

    let table = LookupTable::new(device, &[1.0]).unwrap();
    assert_refused(
        portable::map(&LookUp { table: table.table() }, InPlace, &mut target),
        Mismatch,
        "u8 cannot be in place",
    );
    let elsewhere = LookupTable::new(&Device::emulated(), &[1.0]).unwrap();
    assert_refused(
        portable::reduce(&LookUp { table: elsewhere.table() }, &filled(device, [1; 3], 0)),
        Mismatch,
        "is on",
    );

    let (kernel, complex) =
        (ComplexZoom { zoom: Zoom { scale: 1.0, shift: [0.0; 3] } }, filled(device, [2; 3], Complex32::ONE));
    let gathered = portable::gather(
        &kernel,
        &complex,
        Interpolation::Linear,
        Border::EdgeMean,
        &mut filled(device, [1; 3], Complex32::ONE),
    );
    assert_refused(gathered, Unsupported, "edge mean");
}

pub fn a_kernel_without_ptx_says_what_the_gpu_needs(device: &Device) {
    assert_refused(portable::map(&Stray, (), &mut filled(device, [1; 3], 0)), Unsupported, "build.rs");
    let mut on_the_cpu = filled(&Device::cpu(), [1; 3], 0);
    portable::map(&Stray, (), &mut on_the_cpu).unwrap();
    assert_eq!(on_the_cpu.to_vec().unwrap(), [7]);
}

//! The device layer and the warp and block primitives, on the emulator and on a GPU.

use beadvox_gpu::selftest::{Primitives, Trap};

use super::{Buffer, Device, DeviceChoice, FftPlan, Pending, PinnedBuffer, Stream};
use crate::ErrorKind;
use crate::driver::{FftKind, FftLayout, Geometry, Place, Transfer};

macro_rules! on_gpus {
    ($($test:ident),+ $(,)?) => {
        mod emulated {
            $(#[test] fn $test() { super::$test(&super::Device::emulated()) })+
        }
        mod cuda {
            $(#[test] #[ignore = "needs a GPU"] fn $test() {
                super::$test(&super::Device::open(super::DeviceChoice::Cuda(0)).unwrap())
            })+
        }
    };
}

on_gpus!(
    pitched_copies_leave_the_padding_alone,
    a_pending_copy_gives_its_buffer_back,
    streams_are_ordered_by_the_buffers_they_share,
    pinned_memory_is_recognised,
    running_out_of_memory_is_survivable,
    transforms_follow_numpy,
    primitives_work,
);

fn pitched_copies_leave_the_padding_alone(device: &Device) {
    let stream = device.default_stream();
    for (row_bytes, rows, slices, spare_rows) in
        [(5, 3, 4, 0), (129, 1, 7, 1), (7, 70_000, 1, 0), (12, 2, 3, 2)]
    {
        let values: Vec<u8> = (0..row_bytes * rows * slices).map(|i| (i % 251 + 1) as u8).collect();
        let (buffer, pitch) = Buffer::pitched(device, row_bytes, (rows + spare_rows) * slices, 12).unwrap();
        assert!(pitch >= row_bytes && pitch.is_multiple_of(128) && pitch.is_multiple_of(12));
        buffer.zero(&stream).unwrap();
        let packed = Buffer::new(device, values.len() as u64).unwrap();
        let address = |buffer: &Buffer| Place::device(buffer.for_writing::<u8>(&stream).unwrap().address());
        let padded = address(&buffer).pitched(pitch, pitch * (rows + spare_rows));
        let tight = |place: Place| place.pitched(row_bytes, row_bytes * rows);
        // SAFETY: every place holds the box.
        unsafe {
            let copy =
                |from, to| stream.copy_and_wait(Transfer { from, to, row_bytes, rows, slices }).unwrap();
            copy(tight(Place::host(values.as_ptr())), padded);
            copy(padded, tight(address(&packed)));
        }
        let (mut back, mut whole) = (vec![0u8; values.len()], vec![0u8; buffer.size_bytes() as usize]);
        packed.read(&stream, &mut back).unwrap();
        buffer.read(&stream, &mut whole).unwrap();
        whole.retain(|&byte| byte != 0);
        assert!(back == values && whole == values);
    }
}

fn a_pending_copy_gives_its_buffer_back(device: &Device) {
    let stream = Stream::new(device).unwrap();
    let buffer = Buffer::from_slice(&stream, &[1u32, 2, 3]).unwrap();
    let fetch = || {
        Pending::start(&stream, PinnedBuffer::<u32>::zeroed(device, 3).unwrap(), |pinned| {
            let from = Place::device(buffer.for_reading::<u32>(&stream)?.address());
            // SAFETY: both hold 12 bytes, and both wait for the stream.
            unsafe { stream.copy(Transfer::linear(from, Place::host(pinned.start()), 12)) }
        })
    };
    std::mem::forget(fetch().unwrap());
    drop(fetch().unwrap());
    assert_eq!(*fetch().unwrap().wait().unwrap(), [1, 2, 3]);
}

fn streams_are_ordered_by_the_buffers_they_share(device: &Device) {
    let values = vec![7u8; 64 << 20];
    let (first, second) = (Stream::new(device).unwrap(), Stream::new(device).unwrap());
    let buffer = Buffer::from_slice(&first, &values).unwrap();
    buffer.zero(&first).unwrap();
    let mut back = values;
    std::thread::scope(|scope| scope.spawn(|| buffer.read(&second, &mut back).unwrap()).join().unwrap());
    assert!(back.iter().all(|&byte| byte == 0));
    assert_eq!(buffer.zero(&Device::cpu().default_stream()).unwrap_err().kind(), ErrorKind::Mismatch);
}

fn pinned_memory_is_recognised(device: &Device) {
    let is_mapped =
        |bytes: &[u8]| device.driver().mapped_address(bytes.as_ptr(), bytes.len() as u64).is_some();
    assert!(is_mapped(&PinnedBuffer::zeroed(device, 100).unwrap()[10..]));
    let mut own = vec![0u8; 1 << 20];
    assert!(!is_mapped(&own));
    let start = std::ptr::NonNull::new(own.as_mut_ptr()).unwrap();
    // SAFETY: the vector outlives the buffer, and is not written meanwhile.
    let pinned = unsafe { PinnedBuffer::from_raw_parts(device, start, 1 << 19) }.unwrap();
    assert!(is_mapped(&pinned) && !is_mapped(&own));
    drop(pinned);
    assert!(!is_mapped(&own[..16]));
}

fn running_out_of_memory_is_survivable(device: &Device) {
    let error = Buffer::new(device, 1 << 50).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.to_string().contains("1125899906842624 bytes"), "{error}");
    assert_eq!(PinnedBuffer::<u8>::zeroed(device, 1 << 50).unwrap_err().kind(), ErrorKind::OutOfMemory);
    primitives_work(device);
}

fn transforms_follow_numpy(device: &Device) {
    let stream = Stream::new(device).unwrap();
    let mut values = [0f32; 2 * 3 * 5];
    (values[1], values[15]) = (1.0, 2.0);
    let (real, spectrum) =
        (Buffer::from_slice(&stream, &values).unwrap(), Buffer::new(device, 2 * 9 * 8).unwrap());
    let run = |kind, input, output| {
        let mut plan = FftPlan::new(&stream, &FftLayout { kind, shape: vec![3, 5], batch: 2 }).unwrap();
        plan.execute(input, output, &Buffer::new(device, plan.work_bytes()).unwrap(), false).unwrap();
    };
    run(FftKind::RealToComplex, &real, &spectrum);
    let mut bins = [[0f32; 2]; 18];
    spectrum.read(&stream, &mut bins).unwrap();
    let (sin, cos) = (-std::f32::consts::TAU / 5.0).sin_cos();
    assert!((bins[1][0] - cos).abs() + (bins[1][1] - sin).abs() + (bins[17][0] - 2.0).abs() < 1e-5);
    run(FftKind::ComplexToReal, &spectrum, &real);
    let mut back = [0f32; 30];
    real.read(&stream, &mut back).unwrap();
    assert!(back.iter().zip(values).all(|(back, value)| (back - 15.0 * value).abs() < 1e-4));
}

fn primitives_work(device: &Device) {
    let stream = device.default_stream();
    let buffer = Buffer::new(device, 96 * 20).unwrap();
    let geometry = Geometry { grid: [1; 3], block_threads: 96, shared_bytes: 128 };
    // SAFETY: there is an element for each thread.
    unsafe { stream.launch::<Primitives>(geometry, &buffer.for_writing(&stream).unwrap()) }.unwrap();
    let mut results = [[0u32; 5]; 96];
    buffer.read(&stream, &mut results).unwrap();
    for (index, result) in (0u32..).zip(results) {
        let first = index / 32 * 32;
        assert_eq!(result, [first + 3, index ^ 1, 0x5555_5555, (first..first + 32).sum(), (0..96).sum()]);
    }
}

#[test]
#[ignore = "needs a GPU, and ends its context: run it alone"]
fn a_trap_loses_the_gpu_for_every_later_call() {
    let device = Device::open(DeviceChoice::Cuda(0)).unwrap();
    let stream = Stream::new(&device).unwrap();
    let buffer = Buffer::from_slice(&stream, &[0u8]).unwrap();
    // SAFETY: the kernel touches no memory.
    unsafe { stream.launch::<Trap>(Geometry { grid: [1; 3], block_threads: 32, shared_bytes: 0 }, &1) }
        .unwrap();
    for error in [stream.synchronize().err(), buffer.zero(&stream).err(), Stream::new(&device).err()] {
        let error = error.unwrap();
        assert!(error.kind() == ErrorKind::DeviceLost && error.driver_code().is_some(), "{error}");
    }
}

#[test]
fn choices_are_parsed_and_an_absent_gpu_is_refused() {
    assert_eq!(" CUDA:2".parse::<DeviceChoice>().unwrap(), DeviceChoice::Cuda(2));
    assert_eq!("cuda:x".parse::<DeviceChoice>().unwrap_err().kind(), ErrorKind::InvalidSetting);
    assert_eq!(Device::open(DeviceChoice::Cuda(999)).unwrap_err().kind(), ErrorKind::DeviceUnavailable);
    assert_eq!(Device::cpu().with_threads(0).unwrap_err().kind(), ErrorKind::InvalidSetting);
}

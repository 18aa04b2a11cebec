//! Allocation, views, transfers and streams.

use beadvox::ErrorKind::{
    DeviceUnavailable, InvalidInput, InvalidSetting, LimitExceeded, Mismatch, OutOfMemory,
};
use beadvox::volume::{
    Border, Complex32, Interpolation, Stack, Texture, Transform, Volume, VolumeView, VolumeViewMut, Voxel,
};
use beadvox::{Device, DeviceChoice, PinnedBuffer, Stream};
use fastrand::Rng;

use crate::support::{Poisoned, assert_refused, shapes};

fn copy_and_fill<T: Voxel>(device: &Device) {
    let rng = &mut Rng::with_seed(size_of::<T>() as u64);
    let bytes = |values: &[T]| bytemuck::cast_slice::<T, u8>(values).to_vec();
    for shape in shapes(rng) {
        let mut values = vec![T::zeroed(); shape.iter().product()];
        rng.fill(bytemuck::cast_slice_mut(&mut values));
        let (source, mut target) =
            (Poisoned::new(device, rng, shape, &values), Poisoned::blank(device, rng, shape));
        target.view_mut().copy_from(&source.view()).unwrap();
        assert_eq!(
            bytes(&target.view().to_device(&Device::cpu()).unwrap().into_vec().unwrap()),
            bytes(&values)
        );
        target.view_mut().fill(values[0]).unwrap();
        assert_eq!(bytes(&target.view().to_vec().unwrap()), bytes(&vec![values[0]; values.len()]));
        target.view_mut().clear().unwrap();
        target.view().read_into(&mut values).unwrap();
        assert!(bytes(&values).iter().all(|&byte| byte == 0));
    }
}

pub fn every_voxel_size_is_copied_and_filled_within_its_box(device: &Device) {
    copy_and_fill::<u8>(device);
    copy_and_fill::<i16>(device);
    copy_and_fill::<[u8; 3]>(device);
    copy_and_fill::<f32>(device);
    copy_and_fill::<Complex32>(device);
    copy_and_fill::<[f32; 3]>(device);
}

pub fn small_cubes_are_filled_completely(device: &Device) {
    for side in [5, 6] {
        let mut volume = Volume::<f32>::zeros(device, [side; 3]).unwrap();
        volume.fill(1.0).unwrap();
        assert_eq!(volume.to_vec().unwrap(), vec![1.0; side.pow(3)]);
    }
}

pub fn views_know_their_place(device: &Device) {
    let values: Vec<u16> = (0..24).collect();
    let mut borrowed = VolumeView::from_slice([2, 3, 4], &values).unwrap();
    borrowed.set_spacing([2.0, 1.0, 0.5]).unwrap();
    borrowed.set_origin([10.0; 3]).unwrap();
    let volume = borrowed.to_device(device).unwrap();
    let part = volume.view_box([1, 1, 2], [1, 2, 2]).unwrap();
    assert_eq!((part.origin(), part.spacing()), ([12.0, 11.0, 11.0], [2.0, 1.0, 0.5]));
    assert_eq!(part.to_vec().unwrap(), [18, 19, 22, 23]);
    assert_eq!((part.as_slice(), volume.as_slice().is_some()), (None, !device.is_gpu()));
    let mut image = [0; 12];
    VolumeViewMut::from_mut_slice([1, 3, 4], &mut image)
        .unwrap()
        .copy_from(&volume.view_slice(1).unwrap())
        .unwrap();
    assert_eq!(image, values[12..]);
}

pub fn stacks_copy_whole_or_by_image(device: &Device) {
    // Taller than a pitched 2D texture can be.
    let (mut stack, image_len) = (Stack::<u16>::zeros(device, 3, [2, 11_001, 3]).unwrap(), 33_003);
    let values: Vec<_> = (0..6 * image_len).map(|index| (index % 65_521) as u16).collect();
    let pending =
        stack.as_volume_mut().start_upload(PinnedBuffer::from_slice(device, &values).unwrap()).unwrap();
    assert_eq!(stack.image(2, 1).unwrap().to_vec().unwrap(), values[5 * image_len..]);
    let whole = pending.wait().unwrap();
    let image =
        stack.image(0, 1).unwrap().start_fetch(PinnedBuffer::zeroed(device, image_len).unwrap()).unwrap();
    drop(stack.image_mut(1, 0).unwrap().start_upload(image.wait().unwrap()).unwrap());
    stack.layer_mut(2).unwrap().clear().unwrap();
    let mut expected = values.clone();
    expected.copy_within(image_len..2 * image_len, 2 * image_len);
    expected[4 * image_len..].fill(0);
    assert!(*stack.as_volume().start_fetch(whole).unwrap().wait().unwrap() == expected);
    assert_refused(stack.layer(3), Mismatch, "no layer 3");
    assert_refused(stack.image(0, 2), Mismatch, "does not fit");
}

pub fn foreign_memory_is_borrowed_with_its_pitch(device: &Device) {
    let values: Vec<_> = (0..210).map(|index| index as f32).collect();
    let mut owner = Volume::from_vec([1, 1, 210], values.clone()).unwrap().to_device(device).unwrap();
    let start = owner.as_mut_ptr().unwrap().wrapping_add(1);
    // SAFETY: each accepted layout lies in `owner`, which is left alone until the views are done.
    let borrow = |pitches| unsafe { VolumeViewMut::from_raw_parts_mut(device, start, [2, 3, 33], pitches) };
    for (slice, row) in [(99, 33), (106, 35)] {
        let view = borrow([4 * slice, 4 * row]).unwrap();
        let expected: Vec<_> =
            (0..6).flat_map(|line| &values[1 + line / 3 * slice + line % 3 * row..][..33]).copied().collect();
        let mut sampled = Volume::zeros(device, [2, 3, 33]).unwrap();
        let texture = Texture::new(&view, Interpolation::Linear, Border::Edge).unwrap();
        texture.resample(&Transform::identity(), &mut sampled).unwrap();
        assert!(view.to_vec().unwrap() == expected && sampled.to_vec().unwrap() == expected);
    }
    assert_refused(borrow([400, 128]), Mismatch, "pitches");
    assert_refused(borrow([402, 134]), InvalidInput, "multiples of 4");
}

pub fn work_is_ordered_across_streams(device: &Device) {
    let [first, second] = [(); 2].map(|()| Stream::new(device).unwrap());
    let (mut a, mut b) = (
        Volume::<f32>::zeros(&first, [8, 16, 64]).unwrap(),
        Volume::<f32>::zeros(&second, [8, 16, 64]).unwrap(),
    );
    for _ in 0..10 {
        a.add(1.0).unwrap();
        b.add(&a).unwrap();
    }
    std::mem::forget(b.start_fetch(PinnedBuffer::zeroed(device, 8192).unwrap()).unwrap());
    drop(a);
    let statistics = std::thread::spawn(move || b.statistics().unwrap()).join().unwrap();
    assert_eq!((statistics.min, statistics.max), (55.0, 55.0));
}

pub fn channels_split_and_merge(device: &Device) {
    let rng = &mut Rng::with_seed(1);
    let values: Vec<_> = (0..30u16).map(|index| [index, 100 + index, 200 + index]).collect();
    let (mut colours, mut channel) =
        (Poisoned::new(device, rng, [2, 3, 5], &values), Poisoned::blank(device, rng, [2, 3, 5]));
    channel.view_mut().take_channel(&colours.view(), 2).unwrap();
    colours.view_mut().set_channel(1, &channel.view()).unwrap();
    assert_eq!(
        colours.view().to_vec().unwrap(),
        values.iter().map(|&[a, _, c]| [a, c, c]).collect::<Vec<_>>()
    );
    assert_refused(colours.view_mut().set_channel(3, &channel.view()), InvalidSetting, "no channel 3");
}

pub fn bad_shapes_are_refused(device: &Device) {
    let zeros = |shape| Volume::<f32>::zeros(device, shape);
    assert_refused(zeros([4, 0, 4]), InvalidInput, "no voxels");
    assert_refused(zeros([1, 1, usize::MAX]), LimitExceeded, "columns");
    assert_refused(zeros([1 << 20; 3]), LimitExceeded, "voxels");
    assert_refused(Volume::<[f64; 8]>::zeros(device, [1 << 13, 1 << 13, 1 << 14]), OutOfMemory, "bytes");
    assert_refused(Volume::from_vec([2, 2, 2], vec![0u8; 7]), Mismatch, "7 values");
    let (mut volume, other) = (zeros([2, 3, 4]).unwrap(), zeros([2, 3, 5]).unwrap());
    assert_refused(volume.add(&other), Mismatch, "[2, 3, 4] and [2, 3, 5]");
    assert_refused(volume.copy_from(&other), Mismatch, "differ");
    assert_refused(volume.compare(&other), Mismatch, "differ");
    assert_refused(volume.write_from(&[0.0; 25]), Mismatch, "25");
    assert_refused(volume.view_box([1, 0, usize::MAX], [1, 1, 2]), Mismatch, "does not fit");
    for step in [0.0, -1.0, f64::NAN] {
        assert_refused(volume.set_spacing([1.0, step, 1.0]), InvalidSetting, "spacing");
    }
}

pub fn devices_do_not_mix(gpu: &Device) {
    let [mut here, mut there] =
        [&Device::cpu(), gpu].map(|device| Volume::<f32>::zeros(device, [2; 3]).unwrap());
    assert_refused(here.add(&there), Mismatch, "the data is on");
    assert_refused(there.add(&here), Mismatch, "the data is on cpu");
    assert_refused(there.set_stream(&Device::cpu()), Mismatch, "the data is on");
    let [from_here, from_there] =
        [&here, &there].map(|volume| Texture::new(volume, Interpolation::Linear, Border::Edge).unwrap());
    assert_refused(from_here.resample(&Transform::identity(), &mut there), Mismatch, "the data is on");
    assert_refused(from_there.resample(&Transform::identity(), &mut here), Mismatch, "the data is on");
    there.fill(3.0).unwrap();
    assert_eq!(there.to_device(&Device::emulated()).unwrap().to_vec().unwrap(), [3.0; 8]);
}

pub fn a_locked_gpu_is_not_given_out_twice(_: &Device) {
    let held = Device::open_exclusive(DeviceChoice::Cuda(0)).unwrap();
    assert!(held.is_exclusive());
    assert_refused(Device::open_exclusive(DeviceChoice::Cuda(0)), DeviceUnavailable, "locked");
    drop(held);
    Device::open_exclusive(DeviceChoice::Cuda(0)).unwrap();
}

pub fn huge_volumes_are_reached_to_the_last_voxel(device: &Device) {
    // Over 2³¹ voxels with padded rows, and over 2³² with and without them.
    for shape in [[1291; 3], [1627; 3], [1025, 2048, 2048]] {
        let (mut volume, last) =
            (Volume::<u8>::zeros(device, shape).unwrap(), shape.map(|length| length - 1));
        volume.fill(1).unwrap();
        volume.add(1.0).unwrap();
        assert_eq!(volume.view_box(last, [1; 3]).unwrap().to_vec().unwrap(), [2]);
        volume.view_box_mut(last, [1; 3]).unwrap().write_from(&[9]).unwrap();
        let statistics = volume.to_device(device).unwrap().statistics().unwrap();
        assert_eq!((statistics.min, statistics.max, statistics.max_position), (2.0, 9.0, last));
        assert_eq!(statistics.sum, 2.0 * volume.voxel_count() as f64 + 7.0);
        assert!(volume.edge_mean().unwrap() > 2.0);
        let search = beadvox::volume::PeakSearch::new().with_reach([2; 3]);
        assert_eq!(volume.wrapped_peak(&search).unwrap().offset, [-1.0; 3]);
    }
}

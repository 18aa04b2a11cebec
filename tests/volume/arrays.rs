//! Views to and from `ndarray`.

use beadvox::volume::{Volume, VolumeView, VolumeViewMut};
use beadvox::{Device, ErrorKind};
use ndarray::{Array3, s};

use crate::support::assert_refused;

fn numbered() -> Array3<i32> {
    Array3::from_shape_fn((4, 5, 6), |(z, y, x)| (100 * z + 10 * y + x) as i32)
}

#[test]
fn an_array_and_a_volume_share_their_memory() {
    let mut array = numbered();
    let part = array.slice(s![1..;2, 1..4, 2..]);
    let volume = VolumeView::try_from(part).unwrap();
    assert_eq!(volume.to_vec().unwrap(), part.iter().copied().collect::<Vec<_>>());
    assert_eq!((volume.as_array().unwrap(), volume.as_array().unwrap().as_ptr()), (part, part.as_ptr()));

    let mut expected = numbered();
    expected.slice_mut(s![2.., ..2, 1..3]).fill(-1);
    VolumeViewMut::try_from(array.slice_mut(s![2.., ..2, 1..3])).unwrap().fill(-1).unwrap();
    assert_eq!(array, expected);

    let mut volume = Volume::<u8>::zeros(&Device::cpu(), [2, 2, 3]).unwrap();
    volume.view_box_mut([1, 0, 1], [1, 2, 2]).unwrap().as_array_mut().unwrap()[[0, 1, 0]] = 7;
    assert_eq!(volume.to_vec().unwrap().iter().position(|&value| value == 7), Some(10));
}

#[test]
fn what_would_need_a_copy_is_refused() {
    let array = numbered();
    let one_row = array.slice(s![..1, ..1, ..]);
    for view in [
        array.t(),
        array.slice(s![.., .., ..;2]),
        array.slice(s![..;-1, .., ..]),
        one_row.broadcast((4, 5, 6)).unwrap(),
    ] {
        assert_refused(VolumeView::try_from(view), ErrorKind::Unsupported, "as_standard_layout");
    }
    assert!(VolumeView::try_from(array.slice(s![..0, .., ..])).is_err());
    assert_refused(
        Volume::<f32>::zeros(&Device::emulated(), [2; 3]).unwrap().as_array(),
        ErrorKind::Mismatch,
        "on the CPU",
    );
}

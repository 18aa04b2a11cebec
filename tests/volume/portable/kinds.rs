//! Each kind of kernel on volumes, views and stacks.

use beadvox::Device;
use beadvox::portable::{self, Complex32, Gather, InPlace, Index, LookupTable, Map, Reduce};
use beadvox::volume::{Border, Interpolation, Stack, Texture, Volume, Voxel};
use fastrand::Rng;
use test_kernels::*;

use crate::reference::indices;
use crate::support::{Poisoned, assert_close, fetch, shapes};

fn values<T>(shape: [usize; 3], value: impl FnMut() -> T) -> Vec<T> {
    std::iter::repeat_with(value).take(shape.iter().product()).collect()
}

fn index_of(layer: usize, [z, y, x]: [usize; 3]) -> Index {
    Index { layer: layer as i32, z: z as i32, y: y as i32, x: x as i32 }
}

fn stack<T: Voxel>(device: &Device, layers: usize, shape: [usize; 3], voxels: &[T]) -> Stack<T> {
    let mut stack = Stack::zeros(device, layers, shape).unwrap();
    stack.as_volume_mut().write_from(voxels).unwrap();
    stack
}

fn more_shapes(rng: &mut Rng) -> Vec<[usize; 3]> {
    shapes(rng).into_iter().chain([[2, 2, 2], [9, 10, 12], [1, 3, 513], [2, 1, 1100]]).collect()
}

/// The voxel at any index, by numpy's rules for padding.
fn padded<T: Copy>(voxels: &[T], shape: [usize; 3], index: [i32; 3], border: Border, constant: T) -> T {
    let mut place = 0;
    for (length, index) in shape.map(|length| length as i32).into_iter().zip(index) {
        let phase = index.rem_euclid(2 * length);
        place = place * length
            + match border {
                Border::Edge => index.clamp(0, length - 1),
                Border::Mirror => phase.min(2 * length - 1 - phase),
                _ if (0..length).contains(&index) => index,
                _ => return constant,
            };
    }
    voxels[place as usize]
}

pub fn maps_take_and_give_any_voxels(device: &Device) {
    let rng = &mut Rng::with_seed(1);
    for shape in more_shapes(rng) {
        let bytes = values(shape, || rng.u8(..));
        let shorts = values(shape, || rng.i16(..));
        let doubles = values(shape, || 200.0 * rng.f64());
        let complex = values(shape, || Complex32::new(rng.f32(), rng.f32()));
        let (a, b) = (Poisoned::new(device, rng, shape, &bytes), Poisoned::new(device, rng, shape, &shorts));
        let (c, mut d) =
            (Poisoned::new(device, rng, shape, &doubles), Poisoned::new(device, rng, shape, &complex));
        let (mut colours, mut places) =
            (Poisoned::blank(device, rng, shape), Poisoned::blank(device, rng, shape));
        let kernel = Mix { gain: 1.7 };
        let targets = (&mut d.view_mut(), &mut colours.view_mut(), &mut places.view_mut());
        portable::map(&kernel, (&a.view(), &b.view(), &c.view(), InPlace), targets).unwrap();

        let found =
            (d.view().to_vec().unwrap(), colours.view().to_vec().unwrap(), places.view().to_vec().unwrap());
        for (at, index) in indices(shape).enumerate() {
            let expected = kernel.at(index_of(0, index), (bytes[at], shorts[at], doubles[at], complex[at]));
            assert_eq!((found.0[at], found.1[at], found.2[at]), expected, "{shape:?}");
        }

        // Whole volumes, whose rows are padded on a GPU.
        let (first, second) = (values(shape, || rng.u16(..)), values(shape, || rng.u16(..)));
        let (mut a, mut b) = (stack(device, 1, shape, &first), stack(device, 1, shape, &second));
        portable::map(&Exchange, (InPlace, InPlace), (&mut a, &mut b)).unwrap();
        assert_eq!((a.as_volume().to_vec().unwrap(), b.as_volume().to_vec().unwrap()), (second, first));
    }
}

pub fn tables_are_looked_up(device: &Device) {
    let squares = LookupTable::new(device, &[0.0, 1.0, 4.0, 9.0]).unwrap();
    let labels = Volume::from_vec([1, 2, 3], vec![3u8, 0, 1, 2, 2, 3]).unwrap().to_device(device).unwrap();
    let mut found = Volume::zeros(device, labels.shape()).unwrap();
    let kernel = LookUp { table: squares.table() };
    portable::map(&kernel, &labels, &mut found).unwrap();
    assert_eq!(portable::reduce(&kernel, &labels).unwrap(), 27.0);
    assert_eq!(kernel.at(index_of(0, [0; 3]), 2), 4.0, "the host can call a kernel's function too");
    drop(squares);
    assert_eq!(found.to_vec().unwrap(), [9.0, 0.0, 1.0, 4.0, 4.0, 9.0]);
}

pub fn stencils_see_every_border(device: &Device) {
    let rng = &mut Rng::with_seed(2);
    let borders = [Border::Edge, Border::Mirror, Border::Constant(7.0)];
    for (shape, border) in
        more_shapes(rng).into_iter().flat_map(|shape| borders.map(|border| (shape, border)))
    {
        let around =
            |index: [usize; 3], offset: [i32; 3]| [0, 1, 2].map(|axis| index[axis] as i32 + offset[axis]);
        let offsets = |radius: [i32; 3]| {
            indices(radius.map(|radius| 2 * radius as usize + 1))
                .map(move |place| around(place, radius.map(|radius| -radius)))
        };

        let bytes = values(shape, || rng.u8(..));
        let (source, mut target) =
            (Poisoned::new(device, rng, shape, &bytes), Poisoned::blank(device, rng, shape));
        portable::stencil(&WideWindow, &source.view(), border, &mut target.view_mut()).unwrap();
        let term = |index, offset| {
            weight_at(offset) * i32::from(padded(&bytes, shape, around(index, offset), border, 7))
        };
        let expected: Vec<i32> =
            indices(shape).map(|index| offsets([3, 2, 3]).map(|offset| term(index, offset)).sum()).collect();
        assert_eq!(target.view().to_vec().unwrap(), expected, "{shape:?}, {border:?}");

        let floats = values(shape, || rng.f32());
        let weights = [(); 3].map(|()| [(); 3].map(|()| [(); 3].map(|()| rng.f32())));
        let (source, mut target) =
            (Poisoned::new(device, rng, shape, &floats), Poisoned::blank(device, rng, shape));
        portable::stencil(&Convolution { weights }, &source.view(), border, &mut target.view_mut()).unwrap();
        let terms = |index| {
            offsets([1; 3])
                .zip(weights.as_flattened().as_flattened())
                .map(move |(offset, weight)| (index, offset, weight))
        };
        let sum = |index| {
            terms(index).fold(0.0, |sum, (index, offset, weight)| {
                sum + weight * padded(&floats, shape, around(index, offset), border, 7.0)
            })
        };
        assert_eq!(
            target.view().to_vec().unwrap(),
            indices(shape).map(sum).collect::<Vec<f32>>(),
            "{shape:?}, {border:?}"
        );
    }
}

pub fn stencils_stay_within_each_layer(device: &Device) {
    let rng = &mut Rng::with_seed(3);
    let (layers, shape, all) = (3, [2, 9, 40], [6, 9, 40]);
    let steps = values(all, || rng.i8(-2..=2));
    let complex = values(all, || Complex32::new(rng.f32(), rng.f32()));
    let (mut moved, mut places) =
        (Stack::zeros(device, layers, shape).unwrap(), Stack::zeros(device, layers, shape).unwrap());
    let sources = (&stack(device, layers, shape, &steps), &stack(device, layers, shape, &complex));
    portable::stencil(&Displace, sources, Border::Constant(1.0), (&mut moved, &mut places)).unwrap();
    let found = moved.as_volume().to_vec().unwrap().into_iter().zip(places.as_volume().to_vec().unwrap());
    for ((at, [slice, y, x]), found) in
        indices(all).map(|index| index.map(|index| index as i32)).enumerate().zip(found)
    {
        let value = padded(
            &complex,
            all,
            [slice, y - 1, x + i32::from(steps[at])],
            Border::Constant(1.0),
            Complex32::ONE,
        );
        assert_eq!(found, (value, [slice / 2, slice % 2, y, x]));
    }

    let source = stack(device, layers, shape, &values(all, || rng.f32()));
    let (mut together, mut alone) =
        (Stack::zeros(device, layers, shape).unwrap(), Volume::zeros(device, shape).unwrap());
    for border in [Border::Mirror, Border::EdgeMean] {
        portable::stencil(&Laplacian, &source, border, &mut together).unwrap();
        for layer in 0..layers {
            let source = source.layer(layer).unwrap();
            let own = if border == Border::EdgeMean {
                Border::Constant(source.edge_mean().unwrap())
            } else {
                border
            };
            portable::stencil(&Laplacian, &source, own, &mut alone).unwrap();
            assert_close(&fetch(&together.layer(layer).unwrap()), &fetch(&alone), 1e-6, (border, layer));
        }
    }
}

pub fn gathers_sample_as_a_texture_does(device: &Device) {
    let rng = &mut Rng::with_seed(4);
    let (layers, shape, target_shape) = (2, [3, 5, 6], [6, 7, 13]);
    let count = shape.iter().product::<usize>();
    let shorts = values([6, 5, 6], || rng.i16(-900..900));
    let complex: Vec<_> =
        shorts.iter().map(|&short| Complex32::new(short.into(), -f32::from(short))).collect();
    let zoom = Zoom { scale: 0.8, shift: [-0.7, -0.3, -2.4] };
    let positions = indices(target_shape).map(|index| zoom.position(index_of(0, index))).collect();
    let positions = Volume::from_vec(target_shape, positions).unwrap();
    for interpolation in [Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic] {
        for border in [Border::Edge, Border::Mirror, Border::Constant(0.0), Border::EdgeMean] {
            let mut samples = Stack::zeros(device, layers, target_shape).unwrap();
            let mut voxels = Stack::zeros(device, layers, target_shape).unwrap();
            let source = stack(device, layers, shape, &shorts);
            portable::gather(&zoom, &source, interpolation, border, (&mut samples, &mut voxels)).unwrap();
            for (layer, shorts) in shorts.chunks(count).enumerate() {
                let floats =
                    Volume::from_vec(shape, shorts.iter().map(|&short| f32::from(short)).collect()).unwrap();
                let constant = if border == Border::EdgeMean {
                    floats.edge_mean().unwrap().round_ties_even()
                } else {
                    0.0
                };
                let own = if border == Border::EdgeMean { Border::Constant(constant) } else { border };
                let mut expected = Volume::zeros(floats.device(), target_shape).unwrap();
                Texture::new(&floats, interpolation, own)
                    .unwrap()
                    .sample_at(&positions, &mut expected)
                    .unwrap();
                assert_close(
                    &fetch(&samples.layer(layer).unwrap()),
                    &fetch(&expected),
                    1e-5,
                    (interpolation, border),
                );
                let voxel = |[z, y, x]: [usize; 3]| {
                    padded(
                        shorts,
                        shape,
                        [z as i32 - 2, 2 * y as i32 - 3, 7 - x as i32],
                        own,
                        constant as i16,
                    )
                };
                assert_eq!(
                    voxels.layer(layer).unwrap().to_vec().unwrap(),
                    indices(target_shape).map(voxel).collect::<Vec<_>>()
                );
            }
            if border != Border::EdgeMean {
                // Both layers of the target read the one of the source.
                let (source, mut pairs) = (
                    stack(device, 1, shape, &complex[..count]),
                    Stack::zeros(device, layers, target_shape).unwrap(),
                );
                portable::gather(&ComplexZoom { zoom }, &source, interpolation, border, &mut pairs).unwrap();
                let expected: Vec<_> =
                    fetch(&samples.layer(0).unwrap()).into_iter().flat_map(|real| [real, -real]).collect();
                let found: Vec<<ComplexZoom as Gather>::Output> = pairs.layer(1).unwrap().to_vec().unwrap();
                assert_close(&crate::support::parts(&found), &expected, 1e-5, (interpolation, border));
            }
        }
    }
}

pub fn reductions_return_any_struct(device: &Device) {
    let rng = &mut Rng::with_seed(5);
    let kernel = FindExtent { level: 60_000 };
    let plainly = |layer: usize, shape, voxels: &[u16]| {
        let terms =
            indices(shape).zip(voxels).map(|(index, &value)| kernel.term(index_of(layer, index), value));
        terms.fold(FindExtent::IDENTITY, FindExtent::combine)
    };
    for shape @ [depth, height, width] in more_shapes(rng).into_iter().chain([[9, 33, 250]]) {
        let voxels = values([3 * depth, height, width], || rng.u16(..));
        let of_layers: Vec<_> = voxels
            .chunks(voxels.len() / 3)
            .enumerate()
            .map(|(layer, voxels)| plainly(layer, shape, voxels))
            .collect();
        let source = stack(device, 3, shape, &voxels);
        assert_eq!(portable::reduce_each(&kernel, &source).unwrap(), of_layers, "{shape:?}");
        assert_eq!(
            Some(portable::reduce(&kernel, &source).unwrap()),
            of_layers.iter().copied().reduce(FindExtent::combine)
        );
        let view = Poisoned::new(device, rng, shape, &voxels[..voxels.len() / 3]);
        assert_eq!(portable::reduce(&kernel, &view.view()).unwrap(), of_layers[0], "{shape:?}");

        let (floats, mask) = (values(shape, || f32::from(rng.i8(..))), values(shape, || rng.f32()));
        let expected: f32 = floats.iter().zip(&mask).filter(|pair| *pair.1 > 0.5).map(|pair| pair.0).sum();
        let (floats, mask) =
            (Poisoned::new(device, rng, shape, &floats), Poisoned::new(device, rng, shape, &mask));
        assert_eq!(
            portable::reduce(&MaskedSum { level: 0.5 }, (&floats.view(), &mask.view())).unwrap(),
            f64::from(expected)
        );
    }
}

pub fn histograms_add_without_rounding(device: &Device) {
    let rng = &mut Rng::with_seed(6);
    let shape = [3, 20, 70];
    // Few bins fit in a GPU's shared memory, and many do not.
    for bins in [5, 3000] {
        let labels = values(shape, || rng.u16(..5) * (bins as u16 / 5));
        let weights = values(shape, || rng.i16(..) as f32 * 2f32.powi(rng.i32(-12..12)));
        let mut expected = vec![0.0; bins];
        labels
            .iter()
            .zip(&weights)
            .filter(|pair| *pair.0 > 0)
            .for_each(|(&label, &weight)| expected[usize::from(label)] += f64::from(weight));
        let (labels, weights) =
            (Poisoned::new(device, rng, shape, &labels), Poisoned::new(device, rng, shape, &weights));
        assert_eq!(
            portable::histogram(&SumByLabel, (&labels.view(), &weights.view()), bins).unwrap(),
            expected
        );
    }

    let (tiny, infinity) = (f32::from_bits(1), f32::INFINITY);
    let weights = [
        f32::MAX,
        tiny,
        -f32::MAX,
        f32::MAX,
        f32::MAX,
        -0.0,
        -infinity,
        1.0,
        1.0,
        infinity,
        -infinity,
        1.0,
        -f32::NAN,
        1.0,
        1.0,
    ];
    let labels: Vec<u16> = (0..15).map(|at| 1 + at / 3).collect();
    let sums = portable::histogram(
        &SumByLabel,
        (&stack(device, 1, [1, 1, 15], &labels), &stack(device, 1, [1, 1, 15], &weights)),
        6,
    )
    .unwrap();
    assert_eq!(sums[..4], [0.0, tiny.into(), 2.0 * f64::from(f32::MAX), f64::NEG_INFINITY]);
    assert!(sums[4].is_nan() && sums[5].is_nan());

    let largest = stack(device, 2, [5, 3, 100], &[u32::MAX; 3000]);
    assert_eq!(portable::histogram(&SumByRow, &largest, 3).unwrap(), [1000 * u64::from(u32::MAX); 3]);
}

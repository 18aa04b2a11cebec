//! `cargo bench --bench portable [-- cpu|gpu] [-- --quick]`: portable kernels from another package. On one CPU thread they
//! run beside plain loops and ndarray, and on a GPU beside a copy, and torch.compile if Python has it.

mod support;

use std::hint::black_box;

use beadvox::cli::bench::report::{Report, median_seconds};
use beadvox::cli::bench::volume::noise;
use beadvox::portable;
use beadvox::volume::{Border, Volume};
use beadvox::{Device, Result};
use ndarray::{Slice, Zip, s};
use test_kernels::{Axpy, Convolution, Laplacian, MaskedSum, Transmission};

/// An axis without its ends.
const INNER: Slice = Slice { start: 1, end: Some(-1), step: 1 };
const PEERS_SCRIPT: &str = include_str!("../scripts/portable_peers.py");

fn main() -> Result<()> {
    support::on_each_device(|device, quick, report| {
        if !device.is_gpu() {
            return on_one_thread(if quick { 128 } else { 256 }, report);
        }
        let sides = if quick { [256, 255] } else { [512, 511] };
        sides.into_iter().try_for_each(|side| on_a_gpu(device, side, report))?;
        support::compare_with_peers(PEERS_SCRIPT, sides.map(|side| side.to_string()), report);
        Ok(())
    })
}

fn convolution() -> Convolution {
    let weight = |z: usize, y: usize, x: usize| 0.01 * (1 + 9 * z + 3 * y + x) as f32;
    Convolution {
        weights: black_box([0, 1, 2].map(|z| [0, 1, 2].map(|y| [0, 1, 2].map(|x| weight(z, y, x))))),
    }
}

struct Volumes {
    first: Volume<f32>,
    second: Volume<f32>,
    target: Volume<f32>,
}

/// Each figure's name, the volumes that it reads and writes, and its work.
type Job = (&'static str, f64, fn(&mut Volumes) -> Result<()>);

const JOBS: [Job; 5] = [
    ("map", 3.0, |on| portable::map(&Axpy { a: 1.5 }, (&on.first, &on.second), &mut on.target)),
    ("exp", 2.0, |on| portable::map(&Transmission { absorption: 1.5 }, &on.first, &mut on.target)),
    ("laplacian", 2.0, |on| portable::stencil(&Laplacian, &on.first, Border::Edge, &mut on.target)),
    ("convolution", 2.0, |on| portable::stencil(&convolution(), &on.first, Border::Edge, &mut on.target)),
    ("masked_sum", 2.0, |on| portable::reduce(&MaskedSum { level: 0.5 }, (&on.first, &on.second)).map(drop)),
];

impl Volumes {
    fn new(device: &Device, side: usize) -> Result<Self> {
        let second =
            noise(device, [side + 1, side, side])?.view_box([1, 0, 0], [side; 3])?.to_device(device)?;
        Ok(Self { first: noise(device, [side; 3])?, second, target: Volume::zeros(device, [side; 3])? })
    }

    fn milliseconds(&mut self, work: impl Fn(&mut Self) -> Result<()>) -> Result<f64> {
        let runs = if self.target.device().is_gpu() { 41 } else { 9 };
        Ok(1e3 * median_seconds(runs, || work(self).and_then(|()| self.target.stream().synchronize()))?)
    }
}

fn on_a_gpu(device: &Device, side: usize, report: &mut Report) -> Result<()> {
    // Between packed volumes, a copy is the driver's.
    let [from, to] = [(); 2].map(|()| Volume::<f32>::zeros_packed(device, [side; 3]));
    let mut packed = Volumes { first: from?, second: Volume::zeros(device, [1; 3])?, target: to? };
    packed.first.copy_from(&noise(device, [side; 3])?)?;
    let copy_ms = packed.milliseconds(|on| on.target.copy_from(&on.first))?;
    let mut volumes = Volumes::new(device, side)?;
    for (name, passes, work) in JOBS {
        let baseline = ("a copy of as many bytes", copy_ms * passes / 2.0);
        report.add_beside(format!("portable.gpu.{side}.{name}"), volumes.milliseconds(work)?, "ms", baseline);
    }
    Ok(())
}

fn on_one_thread(side: usize, report: &mut Report) -> Result<()> {
    let mut volumes = Volumes::new(&Device::cpu().with_threads(1)?, side)?;
    type Baseline = fn(&mut Volumes) -> Result<()>;
    let baselines: [(&str, Baseline); 5] = [
        ("a plain loop", plain_map),
        ("a plain loop", plain_exp),
        ("ndarray", ndarray_laplacian),
        ("ndarray", ndarray_convolution),
        ("a plain loop", plain_sum),
    ];
    for ((name, _, work), (peer, baseline)) in JOBS.into_iter().zip(baselines) {
        let baseline = (peer, volumes.milliseconds(baseline)?);
        report.add_beside(format!("portable.cpu.{side}.{name}"), volumes.milliseconds(work)?, "ms", baseline);
    }
    Ok(())
}

fn slices(on: &mut Volumes) -> (&[f32], &[f32], &mut [f32]) {
    let packed = on.first.as_slice().zip(on.second.as_slice()).zip(on.target.as_mut_slice());
    packed.map(|((first, second), target)| (first, second, target)).expect("they are on the CPU")
}

fn plain_map(on: &mut Volumes) -> Result<()> {
    let ((first, second, target), a) = (slices(on), black_box(1.5));
    target.iter_mut().zip(first.iter().zip(second)).for_each(|(result, (x, y))| *result = a * x + y);
    Ok(())
}

fn plain_exp(on: &mut Volumes) -> Result<()> {
    let (first, _, target) = slices(on);
    target.iter_mut().zip(first).for_each(|(result, x)| *result = (-1.5 * x).exp());
    Ok(())
}

fn plain_sum(on: &mut Volumes) -> Result<()> {
    let (values, mask, _) = slices(on);
    black_box(
        values
            .iter()
            .zip(mask)
            .map(|(&value, &mask)| f64::from(if mask > 0.5 { value } else { 0.0 }))
            .sum::<f64>(),
    );
    Ok(())
}

/// It leaves out the faces, which favours ndarray.
fn ndarray_laplacian(on: &mut Volumes) -> Result<()> {
    let (source, mut target) = (on.first.as_array()?, on.target.as_array_mut()?);
    Zip::from(target.slice_mut(s![INNER, INNER, INNER])).and(source.windows((3, 3, 3))).for_each(
        |result, w| {
            *result = w[[0, 1, 1]] + w[[2, 1, 1]] + w[[1, 0, 1]] + w[[1, 2, 1]] + w[[1, 1, 0]] + w[[1, 1, 2]]
                - 6.0 * w[[1, 1, 1]];
        },
    );
    Ok(())
}

fn ndarray_convolution(on: &mut Volumes) -> Result<()> {
    let (source, mut target, weights) =
        (on.first.as_array()?, on.target.as_array_mut()?, convolution().weights);
    Zip::from(target.slice_mut(s![INNER, INNER, INNER])).and(source.windows((3, 3, 3))).for_each(
        |result, window| {
            *result = (0..27).fold(0.0, |sum, tap| {
                sum + weights[tap / 9][tap / 3 % 3][tap % 3] * window[[tap / 9, tap / 3 % 3, tap % 3]]
            });
        },
    );
    Ok(())
}

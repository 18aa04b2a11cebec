//! The benchmarks of the volume operations. Times are wall clock, with a synchronise, on noise.

use beadvox::volume::{
    AdaptiveFilter, Aligner, Binning, Border, Correlator, Fft, Filter, FourierResizer, GaussianBlur,
    Interpolation, Mask, MedianFilter, Padding, PeakSearch, Resampler, ShellCorrelator, Stack, Texture,
    Transform, Volume,
};
use beadvox::{Device, Result};

use super::report::{Report, median_seconds};

/// The sides of the cubes: for operations that stream through memory, for those that compute, and for the
/// adaptive filter.
pub fn sides(device: &Device, quick: bool) -> [usize; 3] {
    match (device.is_gpu(), quick) {
        (true, false) => [512; 3],
        (true, true) => [256; 3],
        (false, false) => [512, 256, 128],
        (false, true) => [256, 128, 64],
    }
}

/// A rotation that keeps no axis.
pub fn rotation() -> Transform {
    Transform::euler(30.0, 40.0, 50.0)
}

/// Reports every figure for one device, as `volume.gpu.*` or `volume.cpu.*`.
pub fn run(device: &Device, quick: bool, report: &mut Report) -> Result<()> {
    let [streaming, computing, adaptive] = sides(device, quick);
    let mut bench = Bench { device, report, runs: if device.is_gpu() { 21 } else { 5 } };
    bench.streaming(streaming)?;
    bench.computing(computing)?;
    bench.neighbourhoods(computing)?;
    bench.fourier(computing)?;
    bench.rigid_alignment(if quick { 32 } else { 128 })?;
    bench.adaptive(adaptive)?;
    bench.alignment(computing / 2)?;
    bench.scaling(adaptive / 2)
}

struct Bench<'a> {
    device: &'a Device,
    report: &'a mut Report,
    runs: usize,
}

/// The same uniform noise on every device.
pub fn noise(device: &Device, shape: [usize; 3]) -> Result<Volume<f32>> {
    let value = |index: usize| {
        let mixed = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) as f32 / (1 << 24) as f32
    };
    Volume::from_vec(shape, (0..shape.iter().product()).map(value).collect())?.to_device(device)
}

impl Bench<'_> {
    fn name(&self, figure: &str) -> String {
        format!("volume.{}.{figure}", if self.device.is_gpu() { "gpu" } else { "cpu" })
    }

    fn milliseconds<R>(&self, mut work: impl FnMut() -> Result<R>) -> Result<f64> {
        let stream = self.device.default_stream();
        Ok(1e3 * median_seconds(self.runs, || work().and_then(|_| stream.synchronize()))?)
    }

    fn time<R>(
        &mut self,
        figure: &str,
        baseline: (&str, f64),
        work: impl FnMut() -> Result<R>,
    ) -> Result<f64> {
        let milliseconds = self.milliseconds(work)?;
        self.report.add_beside(self.name(figure), milliseconds, "ms", baseline);
        Ok(milliseconds)
    }

    fn streaming(&mut self, side: usize) -> Result<()> {
        let (source, mut target) =
            (noise(self.device, [side; 3])?, Volume::<f32>::zeros(self.device, [side; 3])?);
        self.report.add(self.name("streaming.side"), side as f64, "voxels");
        // With no gaps between rows, this is the driver's copy, or `memcpy` on all threads.
        let copy = ("copy", self.milliseconds(|| target.copy_from(&source))?);
        self.report.add(self.name("copy"), copy.1, "ms");
        self.time("fill", copy, || target.fill(1.5))?;
        self.time("add", copy, || target.add(&source))?;
        self.time("statistics", copy, || source.statistics())?;
        self.time("edge_mean", copy, || source.edge_mean())?;
        self.time("compare", copy, || source.compare(&target))?;
        self.time("histogram", copy, || source.histogram(256, [0.0, 1.0]))?;
        self.time("percentile", copy, || source.percentiles(&[50.0]))?;
        let padding = Padding::uniform(16, Border::Mirror);
        let mut padded = source.padded(&padding)?;
        self.time("mirror_padding", copy, || padding.apply(&source, &mut padded))?;
        drop(padded);

        let rate =
            |side: usize, passes: f64, milliseconds: f64| passes * 4e-6 * side.pow(3) as f64 / milliseconds;
        self.time("fill_box", copy, || target.view_box_mut([0; 3], [side - 1; 3])?.fill(1.5))?;
        self.time("statistics_box", copy, || source.view_box([0; 3], [side - 1; 3])?.statistics())?;
        let copy_rate = ("copy", rate(side, 2.0, copy.1));
        for (label, side) in [("", side), ("_odd", side - 1)] {
            let source = source.view_box([0; 3], [side; 3])?.to_device(self.device)?;
            let mut target = source.to_device(self.device)?;
            let fill = ("fill", 1.0, self.milliseconds(|| target.fill(1.5))?);
            let add = ("add", 3.0, self.milliseconds(|| target.add(&source))?);
            for (figure, passes, milliseconds) in
                [fill, add, ("copy", 2.0, self.milliseconds(|| target.copy_from(&source))?)]
            {
                let name = self.name(&format!("{figure}{label}.bandwidth"));
                self.report.add_beside(name, rate(side, passes, milliseconds), "GB/s", copy_rate);
            }
        }
        Ok(())
    }

    fn computing(&mut self, side: usize) -> Result<()> {
        let (device, shape) = (self.device, [side; 3]);
        let (source, mut target) = (noise(device, shape)?, Volume::<f32>::zeros(device, shape)?);
        self.report.add(self.name("computing.side"), side as f64, "voxels");
        let copy = ("copy", self.milliseconds(|| target.copy_from(&source))?);
        for (figure, sigma) in [("gaussian_sigma_1", 1.0), ("gaussian", 2.0), ("gaussian_sigma_4", 4.0)] {
            let mut blur = GaussianBlur::new(device, [sigma; 3])?;
            self.time(figure, copy, || blur.apply(&source, &mut target))?;
        }

        let mut texture = Texture::new(&source, Interpolation::Linear, Border::Constant(0.0))?;
        self.time("rotation", copy, || texture.resample(&rotation(), &mut target))?;
        self.time("rotation_about_z", copy, || {
            texture.resample(&Transform::euler(0.0, 0.0, 30.0), &mut target)
        })?;
        self.time("texture_update", copy, || texture.update(&source))?;
        self.time("update_and_rotation", copy, || {
            texture.update(&source)?;
            texture.resample(&rotation(), &mut target)
        })?;
        self.time("projection", copy, || texture.project(&rotation(), &mut target.view_slice_mut(0)?))?;
        if device.is_gpu() {
            texture = Texture::new(&source, Interpolation::HardwareLinear, Border::Constant(0.0))?;
            self.time("rotation_in_hardware", copy, || texture.resample(&rotation(), &mut target))?;
        }
        texture = Texture::new(&source, Interpolation::Cubic, Border::Constant(0.0))?;
        self.time("cubic_rotation", copy, || texture.resample(&rotation(), &mut target))?;
        drop(texture);
        for (figure, interpolation) in [
            ("rotation_from_a_volume", Interpolation::Linear),
            ("cubic_rotation_from_a_volume", Interpolation::Cubic),
        ] {
            let mut resampler = Resampler::new(interpolation, Border::Constant(0.0));
            self.time(figure, copy, || resampler.apply(&source, &rotation(), &mut target))?;
        }
        Ok(())
    }

    fn neighbourhoods(&mut self, side: usize) -> Result<()> {
        let (device, shape) = (self.device, [side; 3]);
        let (source, mut target) = (noise(device, shape)?, Volume::<f32>::zeros(device, shape)?);
        let copy = ("copy", self.milliseconds(|| target.copy_from(&source))?);
        let mut median = MedianFilter::new(device, [1; 3])?;
        self.time("median", copy, || median.apply(&source, &mut target))?;
        let mask = Mask::threshold(0.999).grown(3.0).softened(6.0);
        self.time("mask", copy, || mask.make(&source, &mut target))?;
        let mut binned = Volume::zeros(device, [side / 2; 3])?;
        self.time("block_average", copy, || Binning::new([2; 3]).apply(&source, &mut binned))?;
        Ok(())
    }

    fn fourier(&mut self, side: usize) -> Result<()> {
        let (device, shape) = (self.device, [side; 3]);
        let (source, mut target) = (noise(device, shape)?, Volume::<f32>::zeros(device, shape)?);
        let copy = ("copy", self.milliseconds(|| target.copy_from(&source))?);
        let mut fft = Fft::new(device, shape)?;
        let mut spectrum = Volume::zeros_packed(device, fft.half_shape())?;
        let forward = self.time("fft", copy, || fft.forward_real(&source, &mut spectrum))?;
        let pair = self.time("fft_and_inverse", ("two forward FFTs", 2.0 * forward), || {
            fft.forward_real(&source, &mut spectrum)?;
            fft.inverse_real(&spectrum, &mut target)
        })?;
        self.time("low_pass", ("FFT and inverse", pair), || {
            fft.filter(&source, &Filter::low_pass(1.5), &mut target)
        })?;
        self.time("sharpening", ("FFT and inverse", pair), || {
            fft.filter(&source, &Filter::b_factor(-20.0), &mut target)
        })?;
        let mut correlator = ShellCorrelator::new(device, 1, shape)?;
        self.time("fsc", ("two forward FFTs", 2.0 * forward), || correlator.correlate(&source, &target))?;
        let mut resizer = FourierResizer::new(device, 1, shape, [side / 2; 3])?;
        let mut binned = Volume::zeros(device, [side / 2; 3])?;
        self.time("fourier_binning", ("a forward FFT", forward), || resizer.apply(&source, &mut binned))?;
        Ok(())
    }

    /// Finds the pose of a lump of smooth noise, at a signal-to-noise ratio of 1.
    fn rigid_alignment(&mut self, side: usize) -> Result<()> {
        let (device, shape) = (self.device, [side; 3]);
        let mut grain = noise(device, [2 * side, side, side])?;
        grain.normalize_by_edge_mean()?;
        let [first_grain, second_grain] =
            [grain.view_box([0; 3], shape)?, grain.view_box([side, 0, 0], shape)?];
        let [mut moving, mut fixed] = [Volume::zeros(device, shape)?, Volume::zeros(device, shape)?];
        GaussianBlur::new(device, [side as f64 / 32.0; 3])?.apply(&first_grain, &mut moving)?;
        Mask::sphere(Default::default(), 0.3 * side as f64).softened(4.0).make(&moving, &mut fixed)?;
        moving.multiply(&fixed)?;
        moving.normalize_by_edge_mean()?;
        let motion = rotation().shifted([1.5, -2.0, 3.0]);
        Resampler::new(Interpolation::Linear, Border::Constant(0.0)).apply(&moving, &motion, &mut fixed)?;
        moving.add(&second_grain)?;
        fixed.add(&first_grain)?;
        let runs = std::mem::replace(&mut self.runs, if device.is_gpu() { 3 } else { 1 });
        let milliseconds = self.milliseconds(|| Aligner::new().with_one_hand().align(&moving, &fixed))?;
        self.report.add(self.name("rigid_alignment"), milliseconds, "ms");
        self.runs = runs;
        Ok(())
    }

    fn adaptive(&mut self, side: usize) -> Result<()> {
        let device =
            &if self.device.is_gpu() { self.device.clone() } else { self.device.clone().with_threads(2)? };
        let shape = [side; 3];
        let (source, mut target) = (noise(device, shape)?, Volume::<f32>::zeros(device, shape)?);
        self.report.add(self.name("adaptive.side"), side as f64, "voxels");
        let transforms = {
            let mut fft = Fft::new(device, shape)?;
            let mut spectrum = Volume::zeros_packed(device, fft.half_shape())?;
            ("32 FFTs", 32.0 * self.milliseconds(|| fft.forward_real(&source, &mut spectrum))?)
        };
        let (runs, unpadded) = (std::mem::replace(&mut self.runs, 3), Padding::uniform(0, Border::Mirror));
        for (figure, filter) in [
            ("adaptive", AdaptiveFilter::new().with_padding(unpadded)),
            ("adaptive_conrad", AdaptiveFilter::conrad().with_padding(unpadded)),
            ("adaptive_padded", AdaptiveFilter::new()),
        ] {
            let mut plan = filter.plan(device, shape, source.spacing())?;
            self.time(figure, transforms, || plan.run(&source, &mut target, None))?;
            let [peak_mb, input_mb] =
                [plan.peak_memory_bytes() as f64, 4.0 * source.voxel_count() as f64].map(|bytes| bytes / 1e6);
            self.report.add_beside(
                self.name(&format!("{figure}.peak_memory")),
                peak_mb,
                "MB",
                ("the input", input_mb),
            );
        }
        self.runs = runs;
        Ok(())
    }

    /// Normalise, pad from 48³ to 64³, correlate and find the peak.
    fn alignment(&mut self, count: usize) -> Result<()> {
        let mut boxes = Stack::zeros(self.device, count, [48; 3])?;
        boxes.as_volume_mut().copy_from(&noise(self.device, [48 * count, 48, 48])?)?;
        let (padding, mut padded) =
            (Padding::uniform(8, Border::Constant(0.0)), Stack::zeros(self.device, count, [64; 3])?);
        let mut correlator = Correlator::periodic(&noise(self.device, [64; 3])?, count)?;
        let milliseconds = self.milliseconds(|| {
            boxes.normalize_by_edge_mean()?;
            padding.apply(&boxes, &mut padded)?;
            correlator.find_shifts(&padded, &PeakSearch::new())
        })?;
        self.report.add(self.name("alignment"), 1e3 * count as f64 / milliseconds, "boxes/s");
        Ok(())
    }

    /// The same operations on a cube, and on ten times its depth.
    fn scaling(&mut self, side: usize) -> Result<()> {
        let runs = std::mem::replace(&mut self.runs, 3);
        let measure = |depth: usize| {
            let shape = [depth, side, side];
            let (source, mut target) =
                (noise(self.device, shape)?, Volume::<f32>::zeros(self.device, shape)?);
            let mut blur = GaussianBlur::new(self.device, [2.0; 3])?;
            let mut plan = AdaptiveFilter::new().plan(self.device, shape, source.spacing())?;
            Ok::<_, beadvox::Error>([
                ("statistics", self.milliseconds(|| source.statistics())?, "ms"),
                ("gaussian", self.milliseconds(|| blur.apply(&source, &mut target))?, "ms"),
                ("adaptive", self.milliseconds(|| plan.run(&source, &mut target, None))?, "ms"),
                ("adaptive.peak_memory", plan.peak_memory_bytes() as f64 / 1e6, "MB"),
            ])
        };
        for ((figure, tenfold, unit), (_, once, _)) in measure(10 * side)?.into_iter().zip(measure(side)?) {
            self.report.add_beside(
                self.name(&format!("tenfold.{figure}")),
                tenfold,
                unit,
                ("a tenth of the voxels", once),
            );
        }
        self.runs = runs;
        Ok(())
    }
}

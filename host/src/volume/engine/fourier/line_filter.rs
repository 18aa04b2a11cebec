//! Plans and launches the GPU's filters that act on lines while these are being transformed.

use std::f64::consts::TAU;

use beadvox_gpu::volume::fourier::butterfly::RADICES;
use beadvox_gpu::volume::fourier::filter::{Part, Response};
use beadvox_gpu::volume::fourier::line_fft::{LinePlan, Stage};
use beadvox_gpu::volume::fourier::line_filter::{
    Columns, ColumnsParams, ConvolveColumns, ConvolveMagnitudes, InvertBothParts, InvertFiltered,
    InvertParams, RowsParams,
};
use beadvox_gpu::volume::layout::Divisor;
use beadvox_gpu::{Global, Packet};

use crate::device::Buffer;
use crate::driver::Geometry;
use crate::volume::Complex32;
use crate::volume::engine::tuning::{BLOCK_THREADS, LINE_FILTER_BITS, two_blocks_shared_bytes};
use crate::volume::engine::{Layout, Source, Target};
use crate::volume::engine::{acquire_alike, blocks_in_a_row};
use crate::{Device, Result, Stream};

/// How the lines along one axis are transformed.
#[derive(Clone)]
struct Split {
    radices: Vec<u32>,
    /// Without its tables.
    plan: LinePlan,
}

impl Split {
    fn new(length: u32, shared_bytes: u32) -> Option<Self> {
        let (mut radices, mut rest) = (Vec::new(), length);
        for radix in RADICES {
            while rest.is_multiple_of(radix) {
                radices.push(radix);
                rest /= radix;
            }
        }
        let plan = LINE_FILTER_BITS
            .into_iter()
            .map(|line_bits| LinePlan { stages: Global::EMPTY, twiddles: Global::EMPTY, length, line_bits })
            .find(|plan| plan.tile().1 <= shared_bytes)?;
        (rest == 1 && length > 1).then_some(Self { radices, plan })
    }

    fn stages(&self) -> Vec<Packet> {
        let mut parts = 1;
        let stage = |&radix: &u32| {
            parts *= radix;
            Stage::packed(radix, self.plan.length / parts, parts / radix)
        };
        self.radices.iter().map(stage).collect()
    }

    /// The bin that the forward transform leaves at a place: the place's digits, in the opposite order.
    fn bin_at(&self, mut place: u32) -> u32 {
        self.radices.iter().rev().fold(0, |bin, radix| {
            let digit = place % radix;
            place /= radix;
            bin * radix + digit
        })
    }
}

/// The tables of one axis.
struct Axis {
    split: Split,
    stages: Buffer,
    twiddles: Buffer,
    bins: Buffer,
    smoothing_gains: Buffer,
}

impl Axis {
    fn new(stream: &Stream, axis: usize, split: Split, smoothing: Response) -> Result<Self> {
        let length = split.plan.length;
        let twiddle = |step: u32| {
            let (sine, cosine) = (-TAU * f64::from(step) / f64::from(length)).sin_cos();
            [cosine as f32, sine as f32]
        };
        let bins: Vec<u32> = (0..length).map(|place| split.bin_at(place)).collect();
        let smoothing = Response { gain: (length as f32).recip(), ..smoothing };
        let gains: Vec<f32> =
            bins.iter().map(|&bin| smoothing.at(smoothing.terms(axis, bin as i32))).collect();
        Ok(Self {
            stages: Buffer::from_slice(stream, &split.stages())?,
            twiddles: Buffer::from_slice(stream, &(0..length).map(twiddle).collect::<Vec<_>>())?,
            bins: Buffer::from_slice(stream, &bins)?,
            smoothing_gains: Buffer::from_slice(stream, &gains)?,
            split,
        })
    }

    fn plan(&self, stream: &Stream) -> Result<LinePlan> {
        let stages = self.stages.for_reading(stream)?;
        Ok(LinePlan { stages, twiddles: self.twiddles.for_reading(stream)?, ..self.split.plan })
    }

    fn geometry(&self, lines: u32) -> Geometry {
        let blocks = lines.div_ceil(self.split.plan.line_count());
        Geometry { shared_bytes: self.split.plan.tile().1, ..blocks_in_a_row(blocks.into(), BLOCK_THREADS) }
    }
}

/// For the packed half spectra of one real shape, and the real volumes that their memory holds.
pub struct LineFilters {
    axes: [Axis; 3],
}

impl LineFilters {
    fn splits(device: &Device, shape: [usize; 3]) -> Option<[Split; 3]> {
        let shared_bytes = two_blocks_shared_bytes(device.properties()?);
        let [z, y, x] = shape.map(|length| Split::new(length as u32, shared_bytes));
        Some([z?, y?, x?]).filter(|_| shape[2].is_multiple_of(2))
    }

    /// Whether the device is a GPU, the width is even, and each length is above 1, has no prime factor above 7, and
    /// fits in shared memory.
    pub fn take(device: &Device, shape: [usize; 3]) -> bool {
        Self::splits(device, shape).is_some()
    }

    /// `None` unless they [take](Self::take) the shape. `smoothing` is a Gaussian, which is a product over the axes.
    pub fn new(stream: &Stream, shape: [usize; 3], smoothing: Response) -> Result<Option<Self>> {
        let Some([z, y, x]) = Self::splits(stream.device(), shape) else { return Ok(None) };
        let axis = |axis, split| Axis::new(stream, axis, split, smoothing);
        Ok(Some(Self { axes: [axis(0, z)?, axis(1, y)?, axis(2, x)?] }))
    }

    /// Multiplies a spectrum by a response, and transforms it back along z into another.
    pub fn invert_along_z(
        &self,
        source: Source<Complex32>,
        response: Response,
        target: Target<Complex32>,
    ) -> Result<()> {
        let params = self.invert_params(&source, response, &target)?;
        // SAFETY: both spectra are acquired and have the planned shape, and each line has a block.
        unsafe { target.stream.launch::<InvertFiltered>(self.axes[0].geometry(params.target.count), &params) }
    }

    /// The same for the even and the odd part of a response, each into a spectrum of its own.
    pub fn invert_parts_along_z(
        &self,
        source: Source<Complex32>,
        response: Response,
        [even, odd]: [Target<Complex32>; 2],
    ) -> Result<()> {
        let (axis, part) = (&self.axes[0], |part| Response { part, ..response });
        // Half of a narrow tile would read too little of each row.
        if axis.split.plan.line_bits < LINE_FILTER_BITS[0] {
            self.invert_along_z(source.source(), part(Part::Even), even)?;
            return self.invert_along_z(source, part(Part::Odd), odd);
        }
        self.check([&even, &odd]);
        acquire_alike(&[], &[&even, &odd])?;
        let params = InvertParams {
            odd_target_address: odd.address,
            ..self.invert_params(&source, part(Part::Even), &even)?
        };
        // SAFETY: all three spectra are acquired and have the planned shape, and each line of both targets has a block.
        unsafe { even.stream.launch::<InvertBothParts>(axis.geometry(2 * params.target.count), &params) }
    }

    fn check(&self, spectra: [&Layout; 2]) {
        let [depth, height, width] = self.axes.each_ref().map(|axis| axis.split.plan.length as usize);
        let suits = |spectrum: &&Layout| {
            spectrum.is_packed() && (spectrum.layers, spectrum.shape) == (1, [depth, height, width / 2 + 1])
        };
        assert!(spectra.iter().all(suits), "these are not the packed half spectra of the planned shape");
    }

    /// Acquires both spectra.
    fn invert_params(&self, source: &Layout, response: Response, target: &Layout) -> Result<InvertParams> {
        self.check([source, target]);
        acquire_alike(&[source], &[target])?;
        Ok(InvertParams {
            plan: self.axes[0].plan(&target.stream)?,
            bins: self.axes[0].bins.for_reading(&target.stream)?,
            source_address: source.address,
            target: columns(target, 0, target.shape[2]),
            odd_target_address: 0,
            response,
        })
    }

    /// Replaces the real volume in the memory of `real` with the smoothed magnitude of it and that in `imaginary`.
    pub fn smooth_magnitude(&self, real: Target<Complex32>, imaginary: Source<Complex32>) -> Result<()> {
        self.check([&real, &imaginary]);
        acquire_alike(&[&imaginary], &[&real])?;
        let (stream, along_x) = (&real.stream, &self.axes[2]);
        let rows = RowsParams {
            plan: along_x.plan(stream)?,
            gains: along_x.smoothing_gains.for_reading(stream)?,
            real_address: real.address,
            imaginary_address: imaginary.address,
            row_pitch_bytes: real.row_pitch_bytes,
            row_count: real.row_count() as u32,
        };
        // SAFETY: both are acquired and have the planned shape, and each pair of rows has a block.
        unsafe { stream.launch::<ConvolveMagnitudes>(along_x.geometry(rows.row_count.div_ceil(2)), &rows) }?;
        for (index, axis) in self.axes[..2].iter().enumerate() {
            let params = ColumnsParams {
                plan: axis.plan(stream)?,
                gains: axis.smoothing_gains.for_reading(stream)?,
                columns: columns(&real, index, rows.plan.length as usize / 2),
            };
            // SAFETY: the volume is acquired and has the planned shape, and each line has a block.
            unsafe { stream.launch::<ConvolveColumns>(axis.geometry(params.columns.count), &params) }?;
        }
        Ok(())
    }
}

/// The lines along z or y through the first `width` complex numbers of each row.
fn columns(layout: &Layout, axis: usize, width: usize) -> Columns {
    let pitches_bytes = [layout.slice_pitch_bytes, layout.row_pitch_bytes];
    Columns {
        address: layout.address,
        pitch_bytes: pitches_bytes[axis],
        outer_pitch_bytes: pitches_bytes[1 - axis],
        width: Divisor::new(width as u64),
        count: (layout.shape[1 - axis] * width) as u32,
    }
}

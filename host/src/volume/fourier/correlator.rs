//! Cross-correlation against a reference.

use std::fmt;

use beadvox_gpu::volume::measure::faces::SubtractRamp;
use beadvox_gpu::volume::voxelwise::arithmetic::Operation;

use crate::Result;
use crate::error::ensure;
use crate::portable::{LookupTable, map};
use crate::volume::access::sealed::TOKEN;
use crate::volume::engine::arithmetic::{NO_SECOND, Second, compute, formula, weighted_sum};
use crate::volume::engine::faces::joints;
use crate::volume::engine::fourier::Transformer;
use crate::volume::engine::{Source, Storage, Target};
use crate::volume::operations::wrapped_peaks;
use crate::volume::placement::Placement;
use crate::volume::{Access, Boxes, BoxesMut, Centre, Complex32, Peak, PeakSearch, Volume};

/// Correlates one volume, or a batch of boxes, with a reference. It keeps the reference's spectrum, its plans and
/// its scratch space between calls.
///
/// The map at offset d is Σ box(p + d) · reference(p), with both periodic, so it peaks at the shift that takes the
/// reference to the box. NaN in a box makes its map and its peak's value NaN.
///
/// Uneven light would draw the peak towards zero. So where two opposite faces differ in their level, the ramp between them is
/// taken out first.
///
/// ```
/// use beadvox::volume::{Correlator, PeakSearch, Volume};
///
/// let reference = Volume::from_vec([1, 1, 8], vec![0f32, 1.0, 3.0, 1.0, 0.0, 0.0, 0.0, 0.0])?;
/// let moved = Volume::from_vec([1, 1, 8], vec![0f32, 0.0, 0.0, 1.0, 3.0, 1.0, 0.0, 0.0])?;
/// let peaks = Correlator::new(&reference, 1)?.find_shifts(&moved, &PeakSearch::new())?;
/// assert!((peaks[0].offset[2] - 2.0).abs() < 1e-5);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Correlator {
    of_reference: Transformer,
    of_boxes: Transformer,
    /// Scaled for the inverse transform.
    reference: Storage<Complex32>,
    spectra: Storage<Complex32>,
    removes_ramps: bool,
}

impl Correlator {
    /// For `count` boxes at a time, of the reference's shape and on its stream.
    pub fn new(reference: &Volume<f32, impl Access>, count: usize) -> Result<Self> {
        Self::make(reference, count, true)
    }

    /// Likewise for boxes that are known to be periodic, in which it does not look for ramps.
    pub fn periodic(reference: &Volume<f32, impl Access>, count: usize) -> Result<Self> {
        Self::make(reference, count, false)
    }

    fn make(reference: &Volume<f32, impl Access>, count: usize, removes_ramps: bool) -> Result<Self> {
        let transformer = |count| Transformer::new(reference.stream().clone(), count, reference.shape());
        let (of_reference, of_boxes) = (transformer(1)?, transformer(count)?);
        let half = of_boxes.half_shape();
        let mut correlator = Self {
            reference: of_reference.new_buffer(half)?,
            spectra: of_boxes.new_buffer(half)?,
            of_reference,
            of_boxes,
            removes_ramps,
        };
        correlator.set_reference(reference)?;
        Ok(correlator)
    }

    /// Replaces the reference with another of the same shape.
    pub fn set_reference(&mut self, reference: &Volume<f32, impl Access>) -> Result<()> {
        transform(
            &mut self.of_reference,
            reference.voxels.source(),
            self.removes_ramps,
            self.reference.target(),
        )?;
        compute(
            self.reference.target().numbers(),
            None,
            NO_SECOND,
            weighted_sum(self.of_reference.inverse_scale(), 0.0),
        )
    }

    /// Without `maps`, they are left in the memory of the spectra.
    fn correlate_into(&mut self, boxes: Source<f32>, maps: Option<Target<f32>>) -> Result<()> {
        let own = self.of_boxes.shape();
        for other in maps.iter().map(|maps| maps.shape).chain([boxes.shape]) {
            ensure!(
                own == other,
                Mismatch,
                "the reference has the shape {own:?}, but the boxes have {other:?}"
            );
        }
        transform(&mut self.of_boxes, boxes, self.removes_ramps, self.spectra.target())?;
        // Each box becomes one row, and the reference a row that repeats.
        let bins = self.reference.voxel_count();
        let reference =
            self.reference.source().start_of_each_layer(bins).first_row_repeated(self.spectra.layers);
        let products = self.spectra.target().start_of_each_layer(bins).numbers();
        compute(products, None, Second::Volume(reference.numbers()), formula(Operation::MultiplyConjugate))?;
        self.of_boxes.inverse_real(self.spectra.target(), maps)
    }

    /// Writes the correlation map of each box, with offset zero at the first voxel.
    pub fn correlate(&mut self, boxes: &impl Boxes<f32>, maps: &mut impl BoxesMut<f32>) -> Result<()> {
        self.correlate_into(boxes.source(TOKEN), Some(maps.target(TOKEN)))?;
        maps.place(TOKEN, Placement { origin: [0.0; 3], ..boxes.source(TOKEN).placement });
        Ok(())
    }

    /// The peak of each box's map. Only these few numbers come to the host.
    pub fn find_shifts(&mut self, boxes: &impl Boxes<f32>, search: &PeakSearch) -> Result<Vec<Peak>> {
        self.correlate_into(boxes.source(TOKEN), None)?;
        wrapped_peaks(self.of_boxes.real_rows(self.spectra.source()).numbers(), search)
    }
}

fn transform(
    transformer: &mut Transformer,
    boxes: Source<f32>,
    removes_ramps: bool,
    mut spectra: Target<Complex32>,
) -> Result<()> {
    let boxes = transformer.adopt(boxes, transformer.shape())?;
    let joints = if removes_ramps { joints(boxes.source(), [true; 3])? } else { Vec::new() };
    let slopes: Vec<_> = joints.iter().map(|joints| joints.map(|joint| joint.slope as f32)).collect();
    if slopes.iter().all(|slopes| *slopes == [0.0; 3]) {
        return transformer.forward_real(Some(boxes), spectra);
    }
    let slopes = LookupTable::new(transformer.stream(), &slopes)?;
    let kernel = SubtractRamp {
        slopes: slopes.table(),
        middle: Centre::Middle.of(boxes.shape).map(|place| place as f32),
    };
    map(&kernel, boxes, transformer.real_rows(spectra.target()))?;
    transformer.forward_real(None, spectra)
}

impl fmt::Debug for Correlator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Correlator({})", self.of_boxes)
    }
}

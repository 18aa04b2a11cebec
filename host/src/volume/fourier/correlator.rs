//! Cross-correlation against a reference.

use std::fmt;

use beadvox_gpu::volume::formula::Operation;

use super::Transformer;
use crate::Result;
use crate::error::ensure;
use crate::volume::access::sealed::Token;
use crate::volume::engine::map::{NO_SECOND, Second, formula, map, weighted_sum};
use crate::volume::measure::wrapped_peaks;
use crate::volume::region::Region;
use crate::volume::{Access, Boxes, BoxesMut, Peak, PeakSearch, Volume, VoxelType};

/// Correlates one volume, or a batch of boxes, with a reference. It keeps the reference's spectrum, its plans and
/// its scratch space between calls.
///
/// The map at offset d is Σ box(p + d) · reference(p), with both periodic, so it peaks at the shift that takes the
/// reference to the box. NaN in a box makes its map and its peak's value NaN.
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
    reference: Region,
    spectra: Region,
}

impl Correlator {
    /// For `count` boxes at a time, of the reference's shape and on its stream.
    pub fn new(reference: &Volume<f32, impl Access>, count: usize) -> Result<Self> {
        let transformer = |count| Transformer::new(reference.stream().clone(), count, reference.shape());
        let (of_reference, of_boxes) = (transformer(1)?, transformer(count)?);
        let half = of_boxes.half_shape();
        let mut correlator = Self {
            reference: of_reference.new_buffer(half)?,
            spectra: of_boxes.new_buffer(half)?,
            of_reference,
            of_boxes,
        };
        correlator.set_reference(reference)?;
        Ok(correlator)
    }

    /// Replaces the reference with another of the same shape.
    pub fn set_reference(&mut self, reference: &Volume<f32, impl Access>) -> Result<()> {
        let real = self.of_reference.adopt(&reference.region, self.of_reference.shape)?;
        self.of_reference.forward_real(&real, &self.reference)?;
        let spectrum = (&self.reference, VoxelType::Complex32);
        map(spectrum, spectrum, NO_SECOND, weighted_sum(self.of_reference.inverse_scale(), 0.0))
    }

    fn adopt(&self, boxes: &Region) -> Result<Region> {
        let (own, other) = (self.of_boxes.shape, boxes.shape);
        ensure!(own == other, Mismatch, "the reference has the shape {own:?}, but the boxes have {other:?}");
        self.of_boxes.adopt(boxes, own)
    }

    fn correlate_into(&mut self, boxes: &Region, maps: &Region) -> Result<()> {
        self.of_boxes.forward_real(&self.adopt(boxes)?, &self.spectra)?;
        // Each box becomes one row, and the reference a row that repeats.
        let (bins, layer_bytes) = (self.reference.voxel_count(), self.spectra.layer_pitch_bytes());
        let rows = |spectrum: &Region, pitch_bytes| {
            Region { layers: self.spectra.layers, shape: [1, 1, bins], ..spectrum.clone() }
                .with_pitches(pitch_bytes, pitch_bytes)
        };
        let (spectra, reference) = (rows(&self.spectra, layer_bytes), rows(&self.reference, 0));
        let (product, reference) = ((&spectra, VoxelType::Complex32), (&reference, VoxelType::Complex32));
        map(product, product, Second::Volume(reference), formula(Operation::MultiplyConjugate))?;
        self.of_boxes.inverse_real(&self.spectra, maps)
    }

    /// Writes the correlation map of each box, with offset zero at the first voxel.
    pub fn correlate(&mut self, boxes: &impl Boxes<f32>, maps: &mut impl BoxesMut<f32>) -> Result<()> {
        let (boxes, maps) = (boxes.region(Token(())), maps.region_mut(Token(())));
        self.correlate_into(boxes, &self.adopt(maps)?)?;
        (maps.spacing, maps.origin) = (boxes.spacing, [0.0; 3]);
        Ok(())
    }

    /// The peak of each box's map. Only these few numbers come to the host.
    pub fn find_shifts(&mut self, boxes: &impl Boxes<f32>, search: &PeakSearch) -> Result<Vec<Peak>> {
        let maps = self.of_boxes.real_rows(&self.spectra);
        self.correlate_into(boxes.region(Token(())), &maps)?;
        wrapped_peaks((&maps, VoxelType::F32), search)
    }
}

impl fmt::Debug for Correlator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Transformer { batch, shape, stream, .. } = &self.of_boxes;
        write!(f, "Correlator({batch} × {shape:?}, on {})", stream.device())
    }
}

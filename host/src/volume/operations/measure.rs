//! Statistics, edge means, peaks and distances.

use beadvox_gpu::volume::measure::labels::Changes;
use beadvox_gpu::volume::measure::peak::WrappedPeak;
use beadvox_gpu::volume::measure::statistics::{Compare, Mass, SummarizeWithin};

use crate::Result;
use crate::error::ensure;
use crate::portable::{reduce, reduce_each};
use crate::volume::engine::faces::backgrounds;
use crate::volume::engine::measure::{Summary, edge_means, normalize, summaries};
use crate::volume::engine::portable::Indices;
use crate::volume::engine::{AnyNumber, Source};
use crate::volume::{Access, Real, Refinement, Stack, Volume, VoxelType, Writable};

/// What [`Volume::statistics`] finds in one pass.
///
/// Sums are kept in `f64`, and repeat exactly for the same layout on the same kind of device, whatever the number
/// of threads. They are NaN if a voxel is. The extremes skip NaN, and are NaN only if every voxel is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
    /// The number of voxels.
    pub count: u64,
    /// The lowest value.
    pub min: f64,
    /// The highest value: the plain peak.
    pub max: f64,
    /// Where the highest value first stands in memory order, or (0, 0, 0) if there is none.
    pub max_position: [usize; 3],
    /// The sum of all voxels.
    pub sum: f64,
    /// Their mean.
    pub mean: f64,
    /// The standard deviation with divisor N, as `numpy.std` has it.
    pub deviation: f64,
    /// The standard deviation with divisor N - 1.
    pub sample_deviation: f64,
}

/// Sums over two volumes a and b, from [`Volume::compare`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Σ ab.
    pub dot_product: f64,
    /// Σ |a - b|.
    pub l1_distance: f64,
    /// √Σ (a - b)².
    pub l2_distance: f64,
    /// The mean of (a - b)².
    pub mean_squared_error: f64,
}

/// How to search a periodic map, such as a correlation, around its first voxel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PeakSearch {
    reach: Option<[usize; 3]>,
    refinement: Refinement,
}

impl PeakSearch {
    /// Up to a quarter of each axis either way, refined by [parabolas](Refinement::Parabola).
    pub fn new() -> Self {
        Self::default()
    }

    /// The largest offset along each axis. More than half an axis counts as half.
    #[must_use]
    pub fn with_reach(self, voxels: [usize; 3]) -> Self {
        Self { reach: Some(voxels), ..self }
    }

    /// How the peak is placed between voxels.
    #[must_use]
    pub fn with_refinement(self, refinement: Refinement) -> Self {
        Self { refinement, ..self }
    }
}

/// The result of a [`PeakSearch`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Peak {
    /// The signed offset from the first voxel, in voxels. Of equal peaks, the most negative in z, then y, then x.
    pub offset: [f64; 3],
    /// The highest voxel's value. It is NaN, and the offset zero, if every voxel searched is NaN.
    pub value: f64,
}

impl Statistics {
    fn new(((min, max, place), moments): Summary, count: u64, [_, height, width]: [usize; 3]) -> Self {
        let place = if max.is_nan() { 0 } else { place as usize };
        Self {
            count,
            min,
            max,
            max_position: [place / width / height, place / width % height, place % width],
            sum: moments.sum,
            mean: moments.mean,
            deviation: moments.deviation,
            sample_deviation: moments.deviation * (count as f64 / (count - 1) as f64).sqrt(),
        }
    }
}

pub(in crate::volume) fn statistics(source: Source<AnyNumber>) -> Result<Vec<Statistics>> {
    let (shape, count) = (source.shape, (source.voxel_count() / source.layers) as u64);
    Ok(summaries(source)?.into_iter().map(|summary| Statistics::new(summary, count, shape)).collect())
}

fn statistics_within(source: Source<AnyNumber>, mask: Source<AnyNumber>) -> Result<Statistics> {
    let shape = source.shape.map(|length| length as u32);
    let about = |pivot| reduce(&SummarizeWithin { shape, pivot }, (source.source(), mask.source()));
    let (_, rough, count) = about(0.0)?;
    ensure!(count > 0, InvalidInput, "the mask is empty: none of its voxels is 0.5 or more");
    // About the mean, a large offset costs the deviation no accuracy.
    let (extremes, moments, _) = about(if rough.mean.is_finite() { rough.mean } else { 0.0 })?;
    Ok(Statistics { sum: rough.sum, ..Statistics::new((extremes, moments), count, source.shape) })
}

fn centre_of_mass(source: Source<AnyNumber>, background: f64) -> Result<[f64; 3]> {
    ensure!(background.is_finite(), InvalidSetting, "the background must be finite, not {background}");
    let [mass, moments @ ..] = reduce(&Mass { level: background }, source)?;
    ensure!(mass.is_finite(), InvalidInput, "the volume holds NaN or infinite voxels");
    ensure!(
        mass > 0.0,
        InvalidInput,
        "no voxel lies above the background of {background}, so there is no mass"
    );
    Ok(moments.map(|moment| moment / mass))
}

pub(in crate::volume) fn wrapped_peaks(source: Source<AnyNumber>, search: &PeakSearch) -> Result<Vec<Peak>> {
    let reach = search.reach.unwrap_or(source.shape.map(|length| length / 4));
    let reach: [usize; 3] = std::array::from_fn(|axis| reach[axis].min(source.shape[axis] / 2));
    let window = Indices {
        stream: source.stream.clone(),
        layers: source.layers,
        shape: reach.map(|reach| 2 * reach + 1),
    };
    let kernel = WrappedPeak {
        volume: source.as_parameter()?,
        reach: reach.map(|reach| reach as i32),
        refinement: search.refinement,
    };
    let peak = |(value, voxel, between): (f64, [i32; 3], [f64; 3])| Peak {
        offset: std::array::from_fn(|axis| f64::from(voxel[axis]) + between[axis]),
        value,
    };
    Ok(reduce_each(&kernel, window)?.into_iter().map(peak).collect())
}

fn compare(first: Source<AnyNumber>, second: Source<AnyNumber>) -> Result<[f64; 3]> {
    reduce(&Compare, (first, second))
}

impl<T: Real, A: Access> Volume<T, A> {
    /// The extremes, the position of the maximum, the mean and the deviation, in one pass.
    pub fn statistics(&self) -> Result<Statistics> {
        Ok(statistics(self.numbers())?[0])
    }

    /// The same for the voxels where a mask is at least 0.5. That suits masks of 1 or of 255, labels, and soft edges.
    ///
    /// # Errors
    /// If the mask has no such voxel, or another grid or device.
    pub fn statistics_within<U: Real>(&self, mask: &Volume<U, impl Access>) -> Result<Statistics> {
        statistics_within(self.numbers(), mask.numbers())
    }

    /// The centre of what lies above a background, as (z, y, x) in voxels. Each voxel weighs as much as it exceeds that.
    ///
    /// # Errors
    /// If no voxel lies above the background, or one is NaN or infinite.
    pub fn centre_of_mass(&self, background: f64) -> Result<[f64; 3]> {
        centre_of_mass(self.numbers(), background)
    }

    /// The mean of the outer shell, as EMAN2 defines it: in an image, that of the four sides, so that corners
    /// count twice.
    pub fn edge_mean(&self) -> Result<f64> {
        Ok(edge_means(self.numbers())?[0])
    }

    /// The value of [`Border::Background`](crate::volume::Border::Background): the median of the faces.
    pub fn background(&self) -> Result<f64> {
        Ok(backgrounds(self.numbers())?[0])
    }

    /// Whether the voxels are labels, which must not be blended: integers that lie in regions of one value.
    pub fn holds_labels(&self) -> Result<bool> {
        let [depth, height, width] = self.shape();
        if matches!(T::TYPE, VoxelType::F32 | VoxelType::F64) || width < 3 {
            return Ok(false);
        }
        let all = self.by_index();
        let from = |x: usize| all.numbers().part([0, 0, x], [depth, height, width - 2]);
        let [changes, repeated] = reduce(&Changes, (from(0)?, from(1)?, from(2)?))?;
        // Noise or blur makes most changes come in a row, and even single counts on nothing make half of them.
        Ok(3 * repeated < changes)
    }

    /// The highest voxel near the first, with the volume taken as periodic.
    ///
    /// ```
    /// use beadvox::volume::{PeakSearch, Volume};
    ///
    /// let map = Volume::from_vec([1, 1, 8], vec![2f32, 0.0, 0.0, 0.0, 9.0, 0.0, 0.0, 2.0])?;
    /// assert_eq!(map.wrapped_peak(&PeakSearch::new())?.offset, [0.0, 0.0, -0.5]);
    /// # Ok::<(), beadvox::Error>(())
    /// ```
    pub fn wrapped_peak(&self, search: &PeakSearch) -> Result<Peak> {
        Ok(wrapped_peaks(self.numbers(), search)?[0])
    }

    /// The dot product with, and the distances to, a volume of the same grid on the same device.
    pub fn compare<U: Real>(&self, other: &Volume<U, impl Access>) -> Result<Comparison> {
        let [dot_product, l1_distance, squares] = compare(self.numbers(), other.numbers())?;
        let mean_squared_error = squares / self.voxel_count() as f64;
        Ok(Comparison { dot_product, l1_distance, l2_distance: squares.sqrt(), mean_squared_error })
    }
}

impl<A: Writable> Volume<f32, A> {
    /// Subtracts the edge mean and divides by the sample deviation, with no copy to the host.
    ///
    /// As in EMAN2, a volume whose deviation is zero or not finite stays as it is.
    pub fn normalize_by_edge_mean(&mut self) -> Result<()> {
        normalize(self.voxels.target())
    }
}

impl<T: Real> Stack<T> {
    /// [`Volume::statistics`] of each layer, in one launch.
    pub fn statistics(&self) -> Result<Vec<Statistics>> {
        statistics(self.voxels.source().numbers())
    }

    /// [`Volume::edge_mean`] of each layer, in one launch.
    pub fn edge_means(&self) -> Result<Vec<f64>> {
        edge_means(self.voxels.source().numbers())
    }

    /// [`Volume::wrapped_peak`] of each layer, in one launch.
    pub fn wrapped_peaks(&self, search: &PeakSearch) -> Result<Vec<Peak>> {
        wrapped_peaks(self.voxels.source().numbers(), search)
    }
}

impl Stack<f32> {
    /// [`Volume::normalize_by_edge_mean`] on each layer.
    pub fn normalize_by_edge_mean(&mut self) -> Result<()> {
        normalize(self.voxels.target())
    }
}

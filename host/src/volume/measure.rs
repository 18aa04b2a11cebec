//! Statistics, edge means, peaks and distances.

use beadvox_gpu::volume::peak::WrappedPeak;

use super::engine::map::Numbers;
use super::engine::reduce::{Reducer, compare, edge_mean, normalize, summaries};
use super::{Access, Real, Refinement, Stack, Volume, Writable};
use crate::Result;

/// What [`Volume::statistics`] finds in one pass.
///
/// Sums are kept in `f64`, and repeat exactly for the same layout on the same kind of device, whatever the number
/// of threads. They are NaN if a voxel is. The extremes skip NaN, and are NaN only if every voxel is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics {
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

fn statistics(numbers: Numbers) -> Result<Vec<Statistics>> {
    let [depth, height, width] = numbers.0.shape;
    let count = (depth * height * width) as f64;
    let described = summaries(numbers)?.into_iter().map(|summary| {
        let index = summary.max.index as usize;
        Statistics {
            min: summary.min,
            max: summary.max.value,
            max_position: [index / width / height, index / width % height, index % width],
            sum: summary.sum,
            mean: summary.mean,
            deviation: (summary.scatter / count).sqrt(),
            sample_deviation: (summary.scatter / (count - 1.0)).sqrt(),
        }
    });
    Ok(described.collect())
}

pub(super) fn edge_means(numbers: Numbers) -> Result<Vec<f64>> {
    Reducer::new(&numbers.0.stream, &[numbers.0])?.fetch(edge_mean(numbers))
}

pub(super) fn wrapped_peaks((region, voxel_type): Numbers, search: &PeakSearch) -> Result<Vec<Peak>> {
    let reach = search.reach.unwrap_or(region.shape.map(|length| length / 4));
    let reach = std::array::from_fn(|axis| reach[axis].min(region.shape[axis] / 2) as u32);
    let shape = region.shape.map(|length| length as u32);
    let reduction = WrappedPeak::new(region.typed(voxel_type), shape, reach, search.refinement);
    let found = Reducer::new(&region.stream, &[region])?.fetch(reduction)?;
    Ok(found.into_iter().map(|[z, y, x, value]| Peak { offset: [z, y, x], value }).collect())
}

impl<T: Real, A: Access> Volume<T, A> {
    /// The extremes, the position of the maximum, the mean and the deviation, in one pass.
    pub fn statistics(&self) -> Result<Statistics> {
        Ok(statistics(self.numbers())?[0])
    }

    /// The mean of the outer shell, as EMAN2 defines it: in an image, that of the four sides, so that corners
    /// count twice.
    pub fn edge_mean(&self) -> Result<f64> {
        Ok(edge_means(self.numbers())?[0])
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

    /// The dot product with, and the distances to, a volume of the same shape on the same device.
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
        normalize(&self.region)
    }
}

impl<T: Real> Stack<T> {
    /// [`Volume::statistics`] of each layer, in one launch.
    pub fn statistics(&self) -> Result<Vec<Statistics>> {
        statistics((&self.region, T::TYPE))
    }

    /// [`Volume::edge_mean`] of each layer, in one launch.
    pub fn edge_means(&self) -> Result<Vec<f64>> {
        edge_means((&self.region, T::TYPE))
    }

    /// [`Volume::wrapped_peak`] of each layer, in one launch.
    pub fn wrapped_peaks(&self, search: &PeakSearch) -> Result<Vec<Peak>> {
        wrapped_peaks((&self.region, T::TYPE), search)
    }
}

impl Stack<f32> {
    /// [`Volume::normalize_by_edge_mean`] on each layer.
    pub fn normalize_by_edge_mean(&mut self) -> Result<()> {
        normalize(&self.region)
    }
}

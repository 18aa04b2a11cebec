//! Where the voxels of a volume lie.

use std::array::from_fn;
use std::fmt;

use super::sampling::transform::{IDENTITY, Matrix, determinant, inverse, product, times};
use crate::Result;
use crate::error::ensure;
use crate::unit::LengthUnit;

/// Headers round their cells, so spacings count as equal within this share.
pub(crate) const SPACING_TOLERANCE: f64 = 1e-4;
const ORIGIN_TOLERANCE_VOXELS: f64 = 0.01;
const ORIENTATION_TOLERANCE_DEGREES: f64 = 0.1;

/// Where a volume is: its spacing, origin, unit and orientation, and whether its slices are separate images. It goes with
/// the voxels through every operation and file. All triples are in (z, y, x) order.
///
/// The default knows nothing, and so agrees with any other.
///
/// ```
/// use beadvox::volume::{Placement, Volume};
///
/// let mut map = Volume::from_vec([1, 1, 2], vec![1f32, 2.0])?;
/// map.set_placement(Placement::new([2.0; 3])?.with_origin([0.0, 0.0, 10.0])?);
/// let mut other = map.try_clone()?;
/// other.set_origin([0.0; 3])?;
/// assert!(map.subtract(&other).is_err(), "their voxels are not in the same places");
/// map.subtract(&other.by_index())?;
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub(crate) spacing: [f64; 3],
    pub(crate) is_spacing_known: [bool; 3],
    pub(crate) origin: [f64; 3],
    pub(crate) unit: Option<LengthUnit>,
    pub(crate) orientation: Option<Matrix>,
    pub(crate) is_stack: bool,
}

impl Default for Placement {
    fn default() -> Self {
        Self::UNKNOWN
    }
}

pub(super) fn check_spacing(spacing: [f64; 3]) -> Result<()> {
    let valid = spacing.iter().all(|step| step.is_finite() && *step > 0.0);
    ensure!(valid, InvalidSetting, "the spacing must be positive and finite, not {spacing:?}");
    Ok(())
}

impl Placement {
    pub(crate) const UNKNOWN: Self = Self {
        spacing: [1.0; 3],
        is_spacing_known: [false; 3],
        origin: [0.0; 3],
        unit: None,
        orientation: None,
        is_stack: false,
    };

    /// With this spacing, and the origin at 0.
    pub fn new(spacing: [f64; 3]) -> Result<Self> {
        Self::UNKNOWN.with_spacing(spacing)
    }

    /// The distance between voxel centres. Where it is not [known](Self::is_spacing_known), it starts as 1.
    pub fn spacing(&self) -> [f64; 3] {
        self.spacing
    }

    /// Whether a file or a caller has stated the spacing along each axis.
    pub fn is_spacing_known(&self) -> [bool; 3] {
        self.is_spacing_known
    }

    /// The spacing with which operations work: an axis whose own is unknown takes the finest that is known.
    pub fn assumed_spacing(&self) -> [f64; 3] {
        let known = (0..3).filter(|&axis| self.is_spacing_known[axis]);
        let finest = known.map(|axis| self.spacing[axis]).reduce(f64::min);
        from_fn(|axis| finest.filter(|_| !self.is_spacing_known[axis]).unwrap_or(self.spacing[axis]))
    }

    /// The position of the first voxel's centre, measured along the volume's own axes.
    pub fn origin(&self) -> [f64; 3] {
        self.origin
    }

    /// The unit of the spacing and the origin.
    pub fn unit(&self) -> Option<LengthUnit> {
        self.unit
    }

    /// For each of the volume's axes, the unit vector along which it runs in a scanner: to the patient's top, front and
    /// right. The identity is NIfTI's RAS.
    pub fn orientation(&self) -> Option<[[f64; 3]; 3]> {
        self.orientation
    }

    /// Whether the slices are separate images, such as particles or tilts. Operations then refuse to mix them.
    pub fn is_stack(&self) -> bool {
        self.is_stack
    }

    /// The spacing must be positive and finite.
    pub fn with_spacing(self, spacing: [f64; 3]) -> Result<Self> {
        check_spacing(spacing).map(|()| Self { spacing, is_spacing_known: [true; 3], ..self })
    }

    /// The origin must be finite.
    pub fn with_origin(self, origin: [f64; 3]) -> Result<Self> {
        let finite = origin.iter().all(|position| position.is_finite());
        ensure!(finite, InvalidSetting, "the origin must be finite, not {origin:?}");
        Ok(Self { origin, ..self })
    }

    /// Names the unit. The numbers stay as they are.
    #[must_use]
    pub fn with_unit(self, unit: LengthUnit) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// The three directions may have any length, but must not lie in one plane.
    pub fn with_orientation(self, directions: [[f64; 3]; 3]) -> Result<Self> {
        let units = directions.map(|[z, y, x]| [z, y, x].map(|part| part / z.hypot(y).hypot(x)));
        ensure!(determinant(units).abs() > 1e-6, InvalidSetting, "the axes {directions:?} span no volume");
        Ok(Self { orientation: Some(units), ..self })
    }

    /// Says whether the slices are separate images.
    #[must_use]
    pub fn with_stack(self, is_stack: bool) -> Self {
        Self { is_stack, ..self }
    }

    /// That of a box of another shape over the same extent, whose centre voxel n/2 lies on this one's.
    #[must_use]
    pub fn resized(self, shape: [usize; 3], new_shape: [usize; 3]) -> Self {
        let factors = from_fn(|axis| shape[axis] as f64 / new_shape[axis] as f64);
        self.starting_at(from_fn(|axis| first_resized_voxel(shape[axis], new_shape[axis])))
            .coarser_by(factors)
    }

    /// Fails unless boxes of `shape` have their voxels in the same places with both placements. What either does not know
    /// agrees with anything.
    pub fn check_same_grid(&self, other: &Self, shape: [usize; 3]) -> Result<()> {
        let other = other.in_unit_of(self);
        let long_axes =
            || (0..3).filter(|&axis| shape[axis] > 1 && (axis > 0 || !(self.is_stack || other.is_stack)));
        let known_axes =
            || long_axes().filter(|&axis| self.is_spacing_known[axis] && other.is_spacing_known[axis]);
        let least_cosine = ORIENTATION_TOLERANCE_DEGREES.to_radians().cos();
        let are_parallel = |(own, others): (Matrix, Matrix)| {
            long_axes().all(|axis| times(own, others[axis])[axis] >= least_cosine)
        };
        let difference = if !self.orientation.zip(other.orientation).is_none_or(are_parallel) {
            "orientations"
        } else if known_axes()
            .any(|axis| (self.spacing[axis] / other.spacing[axis] - 1.0).abs() > SPACING_TOLERANCE)
        {
            "spacings"
        } else if known_axes().any(|axis| {
            (self.origin[axis] - other.origin[axis]).abs() > ORIGIN_TOLERANCE_VOXELS * self.spacing[axis]
        }) {
            "origins"
        } else {
            return Ok(());
        };
        Err(crate::error::error!(
            Mismatch,
            "the {difference} differ: one volume has {self}, and the other {other}; resample one onto the other's grid, or pair \
             their voxels by index"
        ))
    }

    /// That of a volume whose first voxel lies at a place of this one, given in voxels.
    pub(crate) fn starting_at(self, place: [f64; 3]) -> Self {
        Self { origin: from_fn(|axis| self.origin[axis] + place[axis] * self.spacing[axis]), ..self }
    }

    /// That of a volume whose voxels are so many times as long.
    pub(super) fn coarser_by(self, factors: [f64; 3]) -> Self {
        Self { spacing: from_fn(|axis| self.spacing[axis] * factors[axis]), ..self }
    }

    /// The same places in the unit of another, if both have one.
    pub(crate) fn in_unit_of(self, other: &Self) -> Self {
        let Some((own, unit)) = self.unit.zip(other.unit) else { return self };
        let [spacing, origin] =
            [self.spacing, self.origin].map(|lengths| lengths.map(|length| length * own.in_units_of(unit)));
        Self { spacing, origin, unit: Some(unit), ..self }
    }

    /// The matrix and the offset that take an index of this grid to the index of the same place in another. Without an
    /// orientation, one runs as the other does.
    pub(super) fn indices_in(&self, other: &Self) -> (Matrix, [f64; 3]) {
        let own = self.in_unit_of(other);
        let turn = match own.orientation.zip(other.orientation) {
            Some((from, to)) if from != to => product(inverse(transposed(to)), transposed(from)),
            _ => IDENTITY,
        };
        let (from, to, origin) = (own.assumed_spacing(), other.assumed_spacing(), times(turn, own.origin));
        (
            from_fn(|row| from_fn(|column| turn[row][column] * from[column] / to[row])),
            from_fn(|axis| (origin[axis] - other.origin[axis]) / to[axis]),
        )
    }

    /// A position in the scanner, measured along the volume's axes as the origin is.
    #[cfg(feature = "io")]
    pub(crate) fn along_own_axes(&self, position: [f64; 3]) -> [f64; 3] {
        times(inverse(transposed(self.orientation.unwrap_or(IDENTITY))), position)
    }

    /// Whether one is stored as the mirror image of the other.
    pub(super) fn has_other_hand_than(&self, other: &Self) -> bool {
        self.orientation.zip(other.orientation).is_some_and(|(a, b)| determinant(a) * determinant(b) < 0.0)
    }
}

fn transposed(rows: Matrix) -> Matrix {
    from_fn(|row| from_fn(|column| rows[column][row]))
}

/// Where the first voxel of a resized axis lies, in voxels of the original.
pub(super) fn first_resized_voxel(length: usize, new_length: usize) -> f64 {
    (length / 2) as f64 - (new_length / 2) as f64 * length as f64 / new_length as f64
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [spacing, origin] =
            [self.spacing, self.origin].map(|lengths| lengths.map(|length| length as f32));
        let unit = self.unit.map_or(String::new(), |unit| format!(" {unit}"));
        write!(f, "voxels of {spacing:?}{unit} that start at {origin:?}")?;
        let Some(directions) = self.orientation else { return Ok(()) };
        let nearest_axis = |direction: [f64; 3]| {
            (0..3).max_by(|&a, &b| direction[a].abs().total_cmp(&direction[b].abs())).unwrap_or(0)
        };
        let letter = |direction: &[f64; 3]| {
            let axis = nearest_axis(*direction);
            [['I', 'S'], ['P', 'A'], ['L', 'R']][axis][usize::from(direction[axis] > 0.0)]
        };
        write!(f, " and run along {}", directions.iter().rev().map(letter).collect::<String>())?;
        let cosine = directions
            .map(|direction| direction[nearest_axis(direction)].abs())
            .into_iter()
            .fold(1.0, f64::min);
        let degrees = cosine.acos().to_degrees();
        if degrees > ORIENTATION_TOLERANCE_DEGREES { write!(f, ", tilted by {degrees:.1}°") } else { Ok(()) }
    }
}

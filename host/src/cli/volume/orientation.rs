//! Whether the axes of two inputs run the same way in space.

use super::input::Opened;
use crate::cli::Outcome;
use crate::cli::console::{fail, warn};

/// Axes that are this close, in degrees, are the same.
const TOLERANCE_DEGREES: f64 = 0.1;
/// Beyond this many degrees, axes are swapped or reversed, and not merely tilted.
const OTHER_AXIS_DEGREES: f64 = 45.0;

/// For z, y and x, the unit vector in the scanner's space.
type Directions = [[f64; 3]; 3];

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

/// The usual letters for x, y and z, such as `RAS`.
fn code(directions: Directions) -> String {
    let letter = |direction: &[f64; 3]| {
        let size = |axis: &usize| direction[*axis].abs();
        let axis = (0..3).max_by(|a, b| size(a).total_cmp(&size(b))).unwrap_or(0);
        [['L', 'R'], ['P', 'A'], ['I', 'S']][axis][usize::from(direction[axis] > 0.0)]
    };
    directions.iter().rev().map(letter).collect()
}

fn is_right_handed([z, y, x]: Directions) -> bool {
    let cross = std::array::from_fn(|axis| {
        x[(axis + 1) % 3] * y[(axis + 2) % 3] - x[(axis + 2) % 3] * y[(axis + 1) % 3]
    });
    dot(cross, z) > 0.0
}

fn refuse(first: &Opened, second: &Opened, directions: [Directions; 2]) -> Outcome {
    let (first_name, name) = (first.path.display(), second.path.display());
    let [first_code, code] = directions.map(code);
    fail!(
        "the orientations differ: {first_name} is {first_code}, and {name} is {code}; reorient them, as with \
         nibabel's as_closest_canonical"
    );
}

/// Fails if one input is stored as the mirror image of the other, which no rotation undoes.
pub fn check_handedness(first: &Opened, second: &Opened) -> Outcome {
    match first.file.axis_directions().zip(second.file.axis_directions()) {
        Some((a, b)) if is_right_handed(a) != is_right_handed(b) => refuse(first, second, [a, b]),
        _ => Ok(()),
    }
}

/// Fails if an axis is swapped or reversed, and warns if it is tilted.
pub fn check_parallel(first: &Opened, second: &Opened) -> Outcome {
    let Some((a, b)) = first.file.axis_directions().zip(second.file.axis_directions()) else { return Ok(()) };
    let degrees = (0..3).map(|axis| dot(a[axis], b[axis])).fold(1.0, f64::min).max(-1.0).acos().to_degrees();
    if degrees > OTHER_AXIS_DEGREES {
        return refuse(first, second, [a, b]);
    }
    if degrees > TOLERANCE_DEGREES {
        let (first_name, name) = (first.path.display(), second.path.display());
        warn(format_args!(
            "the axes of {first_name} and {name} differ by up to {degrees:.1}°; voxels are paired by their index"
        ));
    }
    Ok(())
}

//! Rigid motions in physical space.

use std::array::from_fn;

use crate::volume::Transform;
use crate::volume::sampling::transform::{Matrix, determinant, product, turn};

/// A rotation about the centre, perhaps with a mirror, and then a shift in the unit of the spacing. Both act on (z, y, x).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    pub rotation: Matrix,
    pub shift: [f64; 3],
}

impl Pose {
    /// Turns by `radians` about z, y and x. For small angles their order does not matter.
    pub fn new(radians: [f64; 3], shift: [f64; 3]) -> Self {
        let [about_z, about_y, about_x] = radians.map(f64::to_degrees);
        Self {
            rotation: product(turn(about_z, 2, 1), product(turn(about_y, 0, 2), turn(about_x, 1, 0))),
            shift,
        }
    }

    /// This motion, and then `next`.
    pub fn then(self, next: Self) -> Self {
        let turned = |row: usize| (0..3).map(|axis| next.rotation[row][axis] * self.shift[axis]).sum::<f64>();
        Self {
            rotation: product(next.rotation, self.rotation),
            shift: from_fn(|row| turned(row) + next.shift[row]),
        }
    }

    pub fn transform(&self, spacing: [f64; 3]) -> Transform {
        Transform::linear(self.rotation).shifted(self.shift).in_physical_units(spacing)
    }

    fn degrees_from(&self, other: &Self) -> f64 {
        let entries = self.rotation.as_flattened().iter().zip(other.rotation.as_flattened());
        let trace: f64 = entries.map(|(own, others)| own * others).sum();
        ((trace - 1.0) / 2.0).clamp(-1.0, 1.0).acos().to_degrees()
    }

    pub fn is_mirrored(&self) -> bool {
        determinant(self.rotation) < 0.0
    }

    /// EMAN2's azimuth, altitude and phi, of the rotation that comes before a mirror of x.
    pub fn euler_degrees(&self) -> [f64; 3] {
        let rotation = if self.is_mirrored() {
            Transform::linear(self.rotation).mirrored().matrix()
        } else {
            self.rotation
        };
        let [[zz, zy, zx], [yz, ..], [xz, xy, xx]] = rotation;
        let sine = zy.hypot(zx);
        // Without an altitude the other two turn about the same axis, and phi takes it all.
        let (azimuth, phi) =
            if sine < 1e-9 { (0.0, (xy * zz).atan2(xx)) } else { (zx.atan2(-zy), xz.atan2(yz)) };
        [azimuth, sine.atan2(zz), phi].map(f64::to_degrees)
    }
}

/// Up to `count` poses from the highest score down, each turned by more than `degrees` from those before it.
pub fn best_apart(mut scored: Vec<(Pose, f64)>, degrees: f64, count: usize) -> Vec<(Pose, f64)> {
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut best: Vec<(Pose, f64)> = Vec::new();
    for (pose, score) in scored {
        if best.len() < count && best.iter().all(|(other, _)| pose.degrees_from(other) > degrees) {
            best.push((pose, score));
        }
    }
    best
}

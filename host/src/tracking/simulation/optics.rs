//! An imperfect bright-field microscope, and the image that it makes of a sphere.

use std::f64::consts::TAU;

use rustfft::FftPlanner;
use rustfft::num_complex::Complex64;

const WATER_INDEX: f64 = 1.33;
/// Polystyrene with iron oxide in it: its refractive index above that of water, and its loss of amplitude.
const BEAD_EXCESS_INDEX: f64 = 0.26;
const BEAD_ABSORPTION_PER_UM: f64 = 0.5;
/// The pupil has a soft edge, and passes nothing beyond this multiple of its radius.
const PUPIL_REACH: f64 = 1.4;
/// The side of the square on which the wave is worked out is a multiple of the first, and at most the second.
const GRID_STEP_PX: usize = 16;
const LARGEST_GRID_PX: usize = 2048;

/// The microscope through which a [`BeadShape::sphere`](super::BeadShape::sphere) is seen. By default it is perfect,
/// with light of 0.64 µm, a numerical aperture of 0.9 and pixels of 0.11 µm.
///
/// Aberrations are in waves at the edge of the pupil. A direction turns from the x axis toward the y axis.
///
/// ```
/// use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
///
/// let optics = Optics::default().with_coma(0.2, 1.0).with_astigmatism(0.1, 0.0);
/// let scene = Scene::new(64, 64)?.with_bead(BeadShape::sphere(1.4, optics), [31.5, 32.0, 6.0]);
/// assert_eq!(scene.render::<u16>(2400.0, 1).len(), 64 * 64);
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Optics {
    wavelength_um: f64,
    aperture: f64,
    pixel_um: f64,
    /// Each of the three has its size as the modulus, and its direction as the argument.
    coma: Complex64,
    astigmatism: Complex64,
    lamp_shift: Complex64,
}

impl Default for Optics {
    fn default() -> Self {
        let none = Complex64::ZERO;
        Self {
            wavelength_um: 0.64,
            aperture: 0.9,
            pixel_um: 0.11,
            coma: none,
            astigmatism: none,
            lamp_shift: none,
        }
    }
}

impl Optics {
    /// The wavelength of the light in a vacuum.
    #[must_use]
    pub fn with_wavelength_um(self, wavelength_um: f64) -> Self {
        Self { wavelength_um, ..self }
    }

    /// The numerical aperture of the objective.
    #[must_use]
    pub fn with_aperture(self, aperture: f64) -> Self {
        Self { aperture, ..self }
    }

    /// The side of a pixel in the sample.
    #[must_use]
    pub fn with_pixel_um(self, pixel_um: f64) -> Self {
        Self { pixel_um, ..self }
    }

    /// Coma, which gives the rings more contrast on one side, and moves their centre with z.
    #[must_use]
    pub fn with_coma(self, waves: f64, direction_rad: f64) -> Self {
        Self { coma: Complex64::from_polar(waves, direction_rad), ..self }
    }

    /// Astigmatism, which makes the rings elliptical, most of all near the focus.
    #[must_use]
    pub fn with_astigmatism(self, waves: f64, direction_rad: f64) -> Self {
        Self { astigmatism: Complex64::from_polar(waves, 2.0 * direction_rad), ..self }
    }

    /// Moves the lamp off the axis by a share of the pupil's radius. The light then falls at a slant, so the pattern
    /// moves sideways with z.
    #[must_use]
    pub fn with_shifted_lamp(self, pupil_share: f64, direction_rad: f64) -> Self {
        Self { lamp_shift: Complex64::from_polar(pupil_share, direction_rad), ..self }
    }

    /// Gives `put` the column, the row and the intensity of each pixel of a frame that the sphere's light reaches.
    /// The background is 1. Nothing is drawn for values that are not finite.
    pub(super) fn draw_sphere(
        &self,
        radius_um: f64,
        [x, y, z_um]: [f64; 3],
        frame_size: [usize; 2],
        mut put: impl FnMut(usize, usize, f64),
    ) {
        // 1. Choose a grid on which no light wraps around into the frame.
        let steepest = (self.aperture / WATER_INDEX).abs().min(0.9).asin().tan();
        let reach_px = ((radius_um + z_um.abs() * steepest) / self.pixel_um + 12.0)
            .min(LARGEST_GRID_PX as f64 / 2.0 - 2.0);
        let covered = |centre: f64, size: usize| {
            (centre - reach_px) as usize..((centre + reach_px + 1.0) as usize).min(size)
        };
        let (columns, rows) = (covered(x, frame_size[0]), covered(y, frame_size[1]));
        if columns.is_empty() || rows.is_empty() || !(x + y + z_um + radius_um).is_finite() || reach_px < 1.0
        {
            return;
        }
        let ends =
            [x - columns.start as f64, columns.end as f64 - x, y - rows.start as f64, rows.end as f64 - y];
        let farthest_px = ends.into_iter().fold(radius_um / self.pixel_um, f64::max).min(reach_px + 1.0);
        let side = ((reach_px + farthest_px) as usize + 1).next_multiple_of(GRID_STEP_PX);
        let signed = |index: usize| if 2 * index < side { index as f64 } else { index as f64 - side as f64 };
        let mut planner = FftPlanner::new();
        let (forward, inverse) = (planner.plan_fft_forward(side), planner.plan_fft_inverse(side));

        // 2. What the sphere, at the grid's origin, takes from the wave; transformed along its rows.
        let mut field = vec![Complex64::ZERO; side * side];
        for (row, values) in field.chunks_exact_mut(side).enumerate() {
            if (signed(row).abs() - 1.0) * self.pixel_um < radius_um {
                for (column, value) in values.iter_mut().enumerate() {
                    *value = self.scattered(radius_um, signed(column), signed(row));
                }
                forward.process(values);
            }
        }

        // 3. Take each column that meets the pupil through the transform, the microscope and back.
        let mut line = vec![Complex64::ZERO; side];
        let per_um = 1.0 / (side as f64 * self.pixel_um);
        let passes = |pupil: f64| pupil.abs() < PUPIL_REACH + self.lamp_shift.norm();
        for column in 0..side {
            if passes(signed(column) * per_um * self.wavelength_um / self.aperture) {
                line.iter_mut().zip(field[column..].iter().step_by(side)).for_each(|(to, from)| *to = *from);
                forward.process(&mut line);
                for (row, value) in line.iter_mut().enumerate() {
                    *value *=
                        self.transfer(Complex64::new(signed(column), signed(row)) * per_um, [x, y, z_um]);
                }
                inverse.process(&mut line);
            } else {
                line.fill(Complex64::ZERO);
            }
            field[column..].iter_mut().step_by(side).zip(&line).for_each(|(to, from)| *to = *from);
        }

        // 4. Transform back the rows that the frame shows, and let them interfere with the direct light.
        let scale = self.transfer(Complex64::ZERO, [0.0, 0.0, z_um]).inv() / (side * side) as f64;
        for row in rows {
            line.copy_from_slice(&field[row % side * side..][..side]);
            inverse.process(&mut line);
            for column in columns.clone() {
                put(column, row, (1.0 + line[column % side] * scale).norm_sqr());
            }
        }
    }

    /// What the sphere adds to a wave of amplitude 1, averaged over the pixel at this offset from its centre.
    fn scattered(&self, radius_um: f64, x_px: f64, y_px: f64) -> Complex64 {
        const POINTS: [f64; 3] = [-1.0 / 3.0, 0.0, 1.0 / 3.0];
        if (x_px * x_px + y_px * y_px).sqrt() - 1.0 > radius_um / self.pixel_um {
            return Complex64::ZERO;
        }
        let per_um = Complex64::new(-BEAD_ABSORPTION_PER_UM, TAU * BEAD_EXCESS_INDEX / self.wavelength_um);
        let at = |dx: f64, dy: f64| {
            let squared_um = ((x_px + dx).powi(2) + (y_px + dy).powi(2)) * self.pixel_um.powi(2);
            (per_um * 2.0 * (radius_um * radius_um - squared_um).max(0.0).sqrt()).exp() - 1.0
        };
        POINTS.iter().flat_map(|&dy| POINTS.map(|dx| at(dx, dy))).sum::<Complex64>() / 9.0
    }

    /// The factor on the wave that leaves a sphere with this frequency, in cycles per µm, beside the lamp's own.
    fn transfer(&self, frequency: Complex64, [x, y, z_um]: [f64; 3]) -> Complex64 {
        let pupil = frequency * self.wavelength_um / self.aperture + self.lamp_shift;
        let squared = pupil.norm_sqr();
        if squared > PUPIL_REACH * PUPIL_REACH {
            return Complex64::ZERO;
        }
        let aberration =
            squared * (pupil * self.coma.conj()).re + (pupil * pupil * self.astigmatism.conj()).re;
        let along_axis =
            (WATER_INDEX.powi(2) - squared * self.aperture.powi(2)).max(0.0).sqrt() / self.wavelength_um;
        let shift = (frequency.re * x + frequency.im * y) * self.pixel_um;
        Complex64::new(-squared.powi(4), TAU * (aberration + z_um * along_axis - shift)).exp()
    }
}

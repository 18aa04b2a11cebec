//! What a tracker does.

mod text;

use crate::Result;
use crate::error::ensure;

/// A family of algorithms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preset {
    /// beadvox's own: a robust start, no pull toward the ROI's middle, and a stop on convergence.
    #[default]
    Default,
    /// qtrk's, with its numbers and its biases, for comparison with old data.
    Qtrk,
}

/// How x and y are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// Quadrant Interpolation, for any round pattern.
    #[default]
    Qi,
    /// The centre of mass of each pixel's difference from the mean.
    CentreOfMass,
    /// A band along each axis, correlated with its mirror image.
    CrossCorrelation,
    /// The maximum-likelihood fit of a Gaussian spot of known width.
    Gaussian,
}

/// Which GPU kernels run. Both paths give the same results to rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GpuPath {
    /// Fused if the ROI fits in shared memory, else staged.
    #[default]
    Auto,
    /// One launch, with the ROI in shared memory.
    Fused,
    /// The ROI in device memory, for any size. qtrk's QI then has a kernel for each stage, and needs cuFFT.
    Staged,
}

/// How much each ring counts when a profile is matched with a Z table.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ZWeights {
    /// None of their own. The default preset then counts each ring by its pixels, and qtrk's all alike.
    #[default]
    Uniform,
    /// qtrk's window, which fades the innermost and outermost rings.
    Window,
    /// A factor on each ring's difference. There must be [`Settings::z_rings`] of them.
    Custom(Vec<f32>),
}

/// Where the qtrk preset samples a ROI. The default preset uses every pixel, and has only the `roi_coverage`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// The radius of the first ring. 1 by default.
    pub min_radius_px: f32,
    /// Rings per pixel of radius. 3 by default.
    pub radial_coverage: f32,
    /// Angles per pixel of the outer circumference. 0.7 by default.
    pub angular_coverage: f32,
    /// The outer radius as a share of half the ROI. 1 by default.
    pub roi_coverage: f32,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { min_radius_px: 1.0, radial_coverage: 3.0, angular_coverage: 0.7, roi_coverage: 1.0 }
    }
}

/// The settings of a [`Tracker`](super::Tracker). Only the ROI's size has no default.
///
/// ```
/// use beadvox::tracking::{Preset, Settings};
///
/// let settings = Settings::new(64, 64).with_preset(Preset::Qtrk).with_iterations(3);
/// assert!(settings.validate().is_ok());
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub(crate) roi_width: usize,
    pub(crate) roi_height: usize,
    pub(crate) preset: Preset,
    pub(crate) method: Method,
    pub(crate) iterations: Option<u32>,
    pub(crate) com_background: f32,
    pub(crate) qi_sampling: Sampling,
    pub(crate) qi_angle_growth: f32,
    pub(crate) z_sampling: Sampling,
    pub(crate) z_weights: ZWeights,
    pub(crate) z_bias_entries: usize,
    pub(crate) xy_tolerance_px: f32,
    pub(crate) z_tolerance: Option<f32>,
    pub(crate) z_tolerance_planes: Option<f32>,
    pub(crate) fit_images: bool,
    pub(crate) xcor_length_px: Option<usize>,
    pub(crate) xcor_width_px: usize,
    pub(crate) gaussian_sigma_px: f32,
    pub(crate) blank_pixels: usize,
    pub(crate) saturation_level: Option<f32>,
    pub(crate) edge_margin_px: Option<f32>,
    pub(crate) gpu_path: GpuPath,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $setter:ident($field:ident: $type:ty);)+) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $setter(mut self, $field: $type) -> Self {
            self.$field = $field.into();
            self
        }
    )+};
}

impl Settings {
    /// The least width and height of a ROI.
    pub const MIN_ROI_PX: usize = 16;
    /// The greatest width and height of a ROI.
    pub const MAX_ROI_PX: usize = 512;
    pub(crate) const XY_TOLERANCE_PX: f32 = 0.5;
    pub(crate) const MAX_ITERATIONS: u32 = 1000;
    pub(crate) const MAX_BIAS_ENTRIES: usize = 4096;

    /// The defaults for ROIs of this size.
    pub fn new(roi_width: usize, roi_height: usize) -> Self {
        Self {
            roi_width,
            roi_height,
            preset: Preset::Default,
            method: Method::Qi,
            iterations: None,
            com_background: 0.0,
            qi_sampling: Sampling::default(),
            qi_angle_growth: 1.0,
            z_sampling: Sampling::default(),
            z_weights: ZWeights::Uniform,
            z_bias_entries: 0,
            xy_tolerance_px: Self::XY_TOLERANCE_PX,
            z_tolerance: None,
            z_tolerance_planes: None,
            fit_images: true,
            xcor_length_px: None,
            xcor_width_px: 32,
            gaussian_sigma_px: 4.0,
            blank_pixels: 0,
            saturation_level: None,
            edge_margin_px: None,
            gpu_path: GpuPath::Auto,
        }
    }

    setters! {
        /// The family of algorithms.
        with_preset(preset: Preset);
        /// How x and y are found.
        with_method(method: Method);
        /// The iterations of the method. For the default QI this is a limit, 16 unless set. qtrk runs 5 of QI,
        /// 2 of cross-correlation and 6 of the Gaussian fit; the default preset runs 4 and 16 of those two.
        with_iterations(iterations: u32);
        /// For the centre of mass, the standard deviations taken off each pixel's weight. 0 by default.
        with_com_background(com_background: f32);
        /// Where QI samples.
        with_qi_sampling(qi_sampling: Sampling);
        /// For qtrk's QI, the factor by which the number of angles grows each iteration. 1 by default.
        with_qi_angle_growth(qi_angle_growth: f32);
        /// Where qtrk samples the radial profile for z. The default preset uses the rings of QI.
        with_z_sampling(z_sampling: Sampling);
        /// How much each ring counts for z.
        with_z_weights(z_weights: ZWeights);
        /// Corrects z by tracking this many images drawn from each bead's table. 0, for none, by default.
        with_z_bias_entries(z_bias_entries: usize);
        /// A row is flagged if its x or y may be wrong by more than this. 0.5 by default.
        with_xy_tolerance_px(xy_tolerance_px: f32);
        /// A row is flagged if its z may be wrong by more than this, in the unit of the Z table. By default it is 100 nm; see
        /// [`ZTable::z_tolerance`](super::ZTable::z_tolerance). With infinity only gross faults are flagged.
        with_z_tolerance(z_tolerance: f32);
        /// Sets the tolerance of z to half this many of the table's planes, unless it is set in the table's unit.
        with_z_tolerance_planes(z_tolerance_planes: f32);
        /// Whether the method `qi` of the default preset goes on to fit the beads' own images, where the Z table
        /// [has them](super::ZTableBuilder::with_images). It does by default.
        with_fit_images(fit_images: bool);
        /// The even length of the cross-correlation's bands: 128 in qtrk, else three quarters of the ROI.
        with_xcor_length_px(xcor_length_px: usize);
        /// The width of the cross-correlation's bands. 32 by default.
        with_xcor_width_px(xcor_width_px: usize);
        /// The standard deviation of the Gaussian spot. 4 by default.
        with_gaussian_sigma_px(gaussian_sigma_px: f32);
        /// Ignores this many pixels at the start of each ROI's first row, where some cameras put a time stamp.
        /// qtrk zeroes them; the default preset uses the pixels below.
        with_blank_pixels(blank_pixels: usize);
        /// The raw value from which a pixel is saturated. By default it is the format's largest, or the ROI's highest
        /// if pixels pile up there. Only infinity turns that off.
        with_saturation_level(saturation_level: f32);
        /// How near its ROI's edge a bead is flagged. By default a sixth of the ROI, and 6.5 px for small ones.
        with_edge_margin_px(edge_margin_px: f32);
        /// Which GPU kernels run.
        with_gpu_path(gpu_path: GpuPath);
    }

    /// The width of a ROI in pixels.
    pub fn roi_width(&self) -> usize {
        self.roi_width
    }

    /// The height of a ROI in pixels.
    pub fn roi_height(&self) -> usize {
        self.roi_height
    }

    /// The family of algorithms.
    pub fn preset(&self) -> Preset {
        self.preset
    }

    /// How x and y are found.
    pub fn method(&self) -> Method {
        self.method
    }

    /// The number of values in a radial profile for z.
    pub fn z_rings(&self) -> Result<usize> {
        self.check_ranges()?;
        Ok(super::plan::z_ring_radii_px(self)?.len())
    }

    /// Fails, naming the setting, if a tracker would refuse these settings on every device.
    pub fn validate(&self) -> Result<()> {
        super::plan::Model::new(self, super::plan::ZUse::None).map(drop)
    }

    pub(crate) fn is_qtrk(&self) -> bool {
        self.preset == Preset::Qtrk
    }

    pub(crate) fn smaller_side_px(&self) -> usize {
        self.roi_width.min(self.roi_height)
    }

    pub(crate) fn iterations(&self) -> u32 {
        self.iterations.unwrap_or(match (self.method, self.preset) {
            (Method::CentreOfMass, _) => 0,
            (Method::Qi, Preset::Qtrk) => 5,
            (Method::CrossCorrelation, Preset::Qtrk) => 2,
            (Method::Gaussian, Preset::Qtrk) => 6,
            (Method::CrossCorrelation, Preset::Default) => 4,
            (Method::Qi | Method::Gaussian, Preset::Default) => 16,
        })
    }

    pub(crate) fn xcor_length_px(&self) -> usize {
        self.xcor_length_px.unwrap_or(if self.is_qtrk() { 128 } else { self.smaller_side_px() * 3 / 8 * 2 })
    }

    pub(crate) fn edge_margin_px(&self) -> f32 {
        let side_px = self.smaller_side_px() as f32;
        self.edge_margin_px.unwrap_or((side_px / 6.0).max((side_px / 4.0).min(6.5)))
    }

    /// Checks each setting alone. What they come to together is checked where the grids are made.
    pub(crate) fn check_ranges(&self) -> Result<()> {
        fn within<T: PartialOrd + std::fmt::Display>(name: &str, value: T, least: T, most: T) -> Result<()> {
            ensure!(
                value >= least && value <= most,
                InvalidSetting,
                "{name} must be {least} to {most}, not {value}"
            );
            Ok(())
        }
        within("roi_width", self.roi_width, Self::MIN_ROI_PX, Self::MAX_ROI_PX)?;
        within("roi_height", self.roi_height, Self::MIN_ROI_PX, Self::MAX_ROI_PX)?;
        let least_iterations = u32::from(!self.is_qtrk() && self.method == Method::Qi);
        within("iterations", self.iterations(), least_iterations, Self::MAX_ITERATIONS)?;
        within("com_background", self.com_background, 0.0, 100.0)?;
        within("qi_angle_growth", self.qi_angle_growth, 1.0, 100.0)?;
        for (stage, sampling) in [("qi", self.qi_sampling), ("z", self.z_sampling)] {
            within(&format!("{stage}_min_radius_px"), sampling.min_radius_px, 0.0, Self::MAX_ROI_PX as f32)?;
            within(&format!("{stage}_radial_coverage"), sampling.radial_coverage, 0.01, 100.0)?;
            within(&format!("{stage}_angular_coverage"), sampling.angular_coverage, 0.01, 100.0)?;
            within(
                &format!("{stage}_roi_coverage"),
                sampling.roi_coverage,
                0.01,
                if self.is_qtrk() { 2.0 } else { 1.0 },
            )?;
        }
        let polar_settings =
            (Sampling { roi_coverage: 1.0, ..self.qi_sampling }, self.z_sampling, self.qi_angle_growth);
        ensure!(
            self.is_qtrk() || polar_settings == (Sampling::default(), Sampling::default(), 1.0),
            InvalidSetting,
            "of the sampling settings the default preset has only qi_roi_coverage; the others need the preset qtrk"
        );
        if self.z_bias_entries != 0 {
            within("z_bias_entries", self.z_bias_entries, 2, Self::MAX_BIAS_ENTRIES)?;
        }
        within("xy_tolerance_px", self.xy_tolerance_px, 0.001, f32::INFINITY)?;
        let z_tolerance = self.z_tolerance.unwrap_or(1.0);
        ensure!(z_tolerance > 0.0, InvalidSetting, "z_tolerance must be more than 0, not {z_tolerance}");
        within("z_tolerance_planes", self.z_tolerance_planes.unwrap_or(1.0), 0.01, f32::INFINITY)?;
        let length_px = self.xcor_length_px();
        within(
            "xcor_length_px",
            length_px,
            8,
            if self.is_qtrk() { Self::MAX_ROI_PX } else { self.smaller_side_px() },
        )?;
        ensure!(length_px.is_multiple_of(2), InvalidSetting, "xcor_length_px must be even, not {length_px}");
        within("xcor_width_px", self.xcor_width_px, 1, Self::MAX_ROI_PX)?;
        within("gaussian_sigma_px", self.gaussian_sigma_px, 0.1, Self::MAX_ROI_PX as f32)?;
        within("blank_pixels", self.blank_pixels, 0, self.roi_width)?;
        within("edge_margin_px", self.edge_margin_px(), 0.0, self.smaller_side_px() as f32 / 2.0)?;
        ensure!(
            !self.saturation_level.is_some_and(f32::is_nan),
            InvalidSetting,
            "saturation_level must be a number"
        );
        Ok(())
    }
}

//! The localisation mode, and the settings of beadvox that stand for it.

use beadvox::tracking::{Method, Preset, Sampling, Settings};

use super::records::Config;
use crate::failure::{Outcome, ensure};
use crate::pointers::count;

/// The pixels in which some cameras put a time stamp.
pub const STAMP_PIXELS: usize = 4;

const CROSS_CORRELATION: i32 = 1;
const QI: i32 = 2;
const GAUSSIAN: i32 = 4;
const FIND_Z: i32 = 16;
const NORMALISE: i32 = 64;
const BLANK_STAMP: i32 = 128;
const KNOWN: i32 = CROSS_CORRELATION | QI | GAUSSIAN | FIND_Z | NORMALISE | BLANK_STAMP;
/// These change only how z is found.
const ABSENT: [(i32, &str); 3] = [
    (8, "8 (aligning x and y against the Z table)"),
    (256, "256 (a Fourier table, of the power spectrum)"),
    (512, "512 (a second z pass, weighted by the table)"),
];

#[derive(Clone, Copy, Default)]
pub struct Mode(pub i32);

impl Mode {
    pub const QI: Self = Self(QI);

    fn has(self, bits: i32) -> bool {
        self.0 & bits != 0
    }

    pub fn finds_z(self) -> bool {
        self.has(FIND_Z)
    }

    pub fn normalises(self) -> bool {
        self.has(NORMALISE)
    }

    pub fn blanks_stamp(self) -> bool {
        self.has(BLANK_STAMP)
    }

    pub fn method(self) -> Method {
        [(CROSS_CORRELATION, Method::CrossCorrelation), (QI, Method::Qi), (GAUSSIAN, Method::Gaussian)]
            .into_iter()
            .find(|&(bit, _)| self.has(bit))
            .map_or(Method::CentreOfMass, |(_, method)| method)
    }

    fn unknown_bits(self) -> i32 {
        ABSENT.iter().fold(self.0 & !KNOWN, |bits, (bit, _)| bits & !bit)
    }

    /// Whether qtrk would have done something with a part of the mode that we do not have.
    pub fn is_refused(self) -> bool {
        self.unknown_bits() != 0 || (self.finds_z() && self.has(!KNOWN))
    }

    /// Names the parts of the mode that we do not have, if there are any.
    pub fn refusal(self) -> Option<String> {
        let mut parts: Vec<String> =
            ABSENT.iter().filter(|(bit, _)| self.has(*bit)).map(|(_, name)| (*name).into()).collect();
        parts.extend((self.unknown_bits() != 0).then(|| format!("{} (unknown)", self.unknown_bits())));
        let effect =
            if self.is_refused() { "so its results are NaN" } else { "which matters once z is asked for" };
        (!parts.is_empty()).then(|| {
            format!("the mode {} is refused, {effect}: beadvox has no mode {}", self.0, parts.join(" or "))
        })
    }

    /// The settings for x and y. Those of other methods are left out, so that a wrong one does no harm.
    pub fn settings(self, config: &Config, preset: Preset) -> Outcome<Settings> {
        let downsample = config.downsample;
        ensure!(
            downsample == 0,
            BEADVOX_ERROR_UNSUPPORTED,
            "downsample is {downsample}, and beadvox has only 0"
        );
        let common = Settings::new(count("width", config.width)?, count("height", config.height)?)
            .with_preset(preset)
            .with_method(self.method())
            .with_com_background(config.com_background);
        let settings = match preset {
            Preset::Qtrk => self.with_qtrks(common, config)?,
            _ => self.with_defaults(common, config),
        };
        settings.validate()?;
        Ok(settings)
    }

    fn with_qtrks(self, settings: Settings, config: &Config) -> Outcome<Settings> {
        Ok(match self.method() {
            Method::Qi => settings
                .with_iterations(count("qi_iterations", config.qi_iterations)? as u32)
                .with_qi_sampling(config.qi_coverage.sampling())
                .with_qi_angle_growth(config.qi_angle_growth),
            Method::CrossCorrelation => settings
                .with_iterations(count("xc1_iterations", config.xcor_iterations)? as u32)
                .with_xcor_length_px(count("xc1_profileLength", config.xcor_length_px)?)
                .with_xcor_width_px(count("xc1_profileWidth", config.xcor_width_px)?),
            Method::Gaussian => settings
                .with_iterations(count("gauss2D_iterations", config.gaussian_iterations)? as u32)
                .with_gaussian_sigma_px(config.gaussian_sigma_px),
            _ => settings,
        })
    }

    /// The default tracker uses every pixel and stops when it has converged, so it takes only what describes the bead.
    fn with_defaults(self, settings: Settings, config: &Config) -> Settings {
        let mut sampling = Sampling::default();
        sampling.roi_coverage = config.qi_coverage.roi.min(1.0);
        let settings = settings.with_qi_sampling(sampling).with_blank_pixels(if self.blanks_stamp() {
            STAMP_PIXELS
        } else {
            0
        });
        match self.method() {
            Method::Gaussian => settings.with_gaussian_sigma_px(config.gaussian_sigma_px),
            _ => settings,
        }
    }
}

//! Settings by name, for files and command lines. The names and words here are stored, so they never change.

use std::fmt;
use std::str::FromStr;

use super::{GpuPath, Method, Preset, Settings, ZWeights};
use crate::error::error;
use crate::{Error, Result};

/// A value that is written as text and read back exactly.
trait Text: Sized {
    fn write(&self) -> String;
    fn read(text: &str) -> Result<Self>;
}

macro_rules! numbers {
    ($($type:ty: $description:literal),+) => {$(
        impl Text for $type {
            fn write(&self) -> String {
                self.to_string()
            }

            fn read(text: &str) -> Result<Self> {
                text.trim().parse().map_err(|_| error!(InvalidSetting, "`{text}` is not {}", $description))
            }
        }
    )+};
}

numbers!(usize: "a whole number", u32: "a whole number", f32: "a number with a decimal point");

macro_rules! words {
    ($($type:ident { $($variant:ident = $word:literal),+ })+) => {$(
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(error!(InvalidSetting, "`{text}` is not one of {}", [$($word),+].join(", "))),
                }
            }
        }

        impl Text for $type {
            fn write(&self) -> String {
                self.to_string()
            }

            fn read(text: &str) -> Result<Self> {
                text.parse()
            }
        }
    )+};
}

words! {
    Preset { Default = "default", Qtrk = "qtrk" }
    Method { Qi = "qi", CentreOfMass = "com", CrossCorrelation = "xcor", Gaussian = "gauss" }
    GpuPath { Auto = "auto", Fused = "fused", Staged = "staged" }
}

impl<T: Text> Text for Option<T> {
    fn write(&self) -> String {
        self.as_ref().map_or("auto".into(), T::write)
    }

    fn read(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("auto") { Ok(None) } else { T::read(text).map(Some) }
    }
}

impl Text for bool {
    fn write(&self) -> String {
        self.to_string()
    }

    fn read(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(error!(InvalidSetting, "`{text}` is not true or false")),
        }
    }
}

impl Text for ZWeights {
    fn write(&self) -> String {
        match self {
            Self::Uniform => "uniform".into(),
            Self::Window => "window".into(),
            Self::Custom(weights) => weights.iter().map(f32::write).collect::<Vec<_>>().join(" "),
        }
    }

    fn read(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "uniform" => Ok(Self::Uniform),
            "window" => Ok(Self::Window),
            numbers => (numbers.split_whitespace().map(f32::read).collect::<Result<_>>().map(Self::Custom))
                .map_err(|cause| cause.context("expected uniform, window, or numbers between spaces")),
        }
    }
}

macro_rules! names {
    ($($name:literal = $($field:ident).+,)+) => {
        impl Settings {
            /// The name and value of every setting, as [`set`](Self::set) takes them.
            pub fn entries(&self) -> Vec<(&'static str, String)> {
                vec![$(($name, self.$($field).+.write())),+]
            }

            /// Changes a setting by its name. `auto` restores a default that depends on other settings.
            pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
                match name.trim().to_ascii_lowercase().as_str() {
                    $($name => self.$($field).+ = Text::read(value).map_err(|cause| cause.context($name))?,)+
                    _ => return Err(error!(InvalidSetting, "`{name}` is not a setting; they are {}", [$($name),+].join(", "))),
                }
                Ok(())
            }
        }
    };
}

names! {
    "roi_width" = roi_width,
    "roi_height" = roi_height,
    "preset" = preset,
    "method" = method,
    "iterations" = iterations,
    "com_background" = com_background,
    "qi_min_radius_px" = qi_sampling.min_radius_px,
    "qi_radial_coverage" = qi_sampling.radial_coverage,
    "qi_angular_coverage" = qi_sampling.angular_coverage,
    "qi_roi_coverage" = qi_sampling.roi_coverage,
    "qi_angle_growth" = qi_angle_growth,
    "z_min_radius_px" = z_sampling.min_radius_px,
    "z_radial_coverage" = z_sampling.radial_coverage,
    "z_angular_coverage" = z_sampling.angular_coverage,
    "z_roi_coverage" = z_sampling.roi_coverage,
    "z_weights" = z_weights,
    "z_bias_entries" = z_bias_entries,
    "xy_tolerance_px" = xy_tolerance_px,
    "z_tolerance" = z_tolerance,
    "z_tolerance_planes" = z_tolerance_planes,
    "fit_images" = fit_images,
    "xcor_length_px" = xcor_length_px,
    "xcor_width_px" = xcor_width_px,
    "gaussian_sigma_px" = gaussian_sigma_px,
    "blank_pixels" = blank_pixels,
    "saturation_level" = saturation_level,
    "edge_margin_px" = edge_margin_px,
    "gpu_path" = gpu_path,
}

//! The options that give a trace times, and other values for each frame.

use std::path::PathBuf;

use beadvox::io::{FrameValues, TraceSettings};
use beadvox::run::recorded::Setup;
use clap::Args;

use crate::cli::console::{fail, note, warn};
use crate::cli::{Outcome, values};

/// A stated scale differs from the given one if they are more than this share apart.
const TOLERANCE: f64 = 0.01;

#[derive(Args)]
#[group(id = "units")]
#[command(next_help_heading = "Time")]
pub struct Options {
    /// Add the column time_s, counted from frame 0
    #[arg(long, value_name = "HZ", value_parser = values::positive)]
    frame_rate: Option<f64>,
    /// Add the columns of this table, which has a row for each frame: time stamps, the magnet's position and the like
    #[arg(long, value_name = "FILE")]
    frame_values: Option<PathBuf>,
}

impl Options {
    pub fn apply(&self, settings: &mut TraceSettings) -> Outcome {
        if let Some(path) = &self.frame_values {
            settings.frame_values = Some(path.clone());
            settings.checksums.remove("frame_values");
        }
        if let Some(path) = settings.frame_values.as_ref().filter(|_| self.frame_rate.is_some())
            && FrameValues::read(path)?.names().iter().any(|name| name == "time_s")
        {
            fail!(usage: "the table of frame values has times, so --frame-rate cannot give them too");
        }
        settings.frame_rate_hz = self.frame_rate.or(settings.frame_rate_hz);
        Ok(())
    }
}

/// Names the scales that the recording states, unless they are the ones in use. A camera's program may state its
/// sensor's pixel, or the rate for playing back, so they are not used unasked.
pub fn tell_of_stated_scales(setup: &Setup) {
    let differ = |stated: f64, given: f64| (stated / given - 1.0).abs() > TOLERANCE;
    if let Some(stated @ [width, height]) = setup.recording.pixel_size_nm() {
        let size = if differ(width, height) {
            format!("{}x{}", width as f32, height as f32)
        } else {
            (width as f32).to_string()
        };
        match setup.settings.pixel_size_nm {
            None => note(format_args!(
                "The recording states its pixel size; for columns in nm, add --pixel-size {size}."
            )),
            Some(given) if (0..2).any(|axis| differ(stated[axis], given[axis])) => {
                warn(format_args!("the recording states another pixel size, {size} nm"))
            }
            Some(_) => {}
        }
    }
    if let Some(stated) = setup.recording.frame_rate_hz().filter(|_| setup.settings.frame_columns.is_empty())
    {
        let rate = stated as f32;
        match setup.settings.frame_rate_hz {
            None => note(format_args!(
                "The recording states its frame rate; for the column time_s, add --frame-rate {rate}."
            )),
            Some(given) if differ(stated, given) => {
                warn(format_args!("the recording states another frame rate, {rate} Hz"))
            }
            Some(_) => {}
        }
    }
}

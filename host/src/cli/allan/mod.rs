//! `beadvox allan`.

mod by_bead;
mod clock;
mod parts;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use beadvox::io::{Destination, write_atomically};
use beadvox::tracking::{Status, allan_deviation, power_spectrum};
use by_bead::Rows;
use clap::Args;
use parts::Trace;

use crate::cli::console::{fail, listed, spinner, warn};
use crate::cli::outputs::{self, Kind};
use crate::cli::{Outcome, values};

const AXES: [&str; 3] = ["x", "y", "z"];
/// Unless it is given, a segment is a power of two that is at most a quarter of the trace, and at most this long.
const USUAL_SEGMENT_FRAMES: usize = 4096;
const LEAST_SEGMENT_FRAMES: u32 = 4;

#[derive(Args)]
pub struct Options {
    /// A trace in any format, or its parts in order. Corrected columns are used if there are any, and rows that do not count are gaps
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// The CSV file to write, with the columns bead, axis, window_frames, deviation and pairs; window_s and
    /// deviation_nm if the trace has seconds and nanometres; share_used; and status, which is ok or biased
    #[arg(short, long, value_name = "OUT.csv")]
    output: PathBuf,
    /// Also write the power spectral density, by Welch's method
    #[arg(long, value_name = "OUT.csv")]
    spectrum: Option<PathBuf>,
    /// The length of its segments [default: at most 4096]
    #[arg(long, value_name = "FRAMES", requires = "spectrum", value_parser = clap::value_parser!(u32).range(i64::from(LEAST_SEGMENT_FRAMES)..))]
    segment: Option<u32>,
    /// The frame rate, in place of the trace's times
    #[arg(long, value_name = "HZ", value_parser = values::positive)]
    frame_rate: Option<f64>,
    /// The statuses whose rows count beside ok [default: for x and y, those that concern z alone]
    #[arg(long, value_name = "STATUS,...", value_delimiter = ',')]
    statuses: Vec<Status>,
}

pub fn run(options: &Options) -> Outcome {
    let tables = Kind::Table("bead,axis").at([&options.output].into_iter().chain(&options.spectrum));
    outputs::check(&options.traces, &[tables])?;
    let _spinner = spinner("Computing");
    // The system's folder for temporary files is often in memory.
    let scratch_folder = match Destination::of(&options.output)? {
        Destination::File(file) => std::path::absolute(file)?.with_file_name(""),
        _ => std::env::temp_dir(),
    };
    let mut trace =
        parts::read(&options.traces, options.statuses.iter().copied().reduce(|a, b| a | b), scratch_folder)?;
    trace.frame_interval_s = options.frame_rate.map(f64::recip).or(trace.frame_interval_s);

    let header = trace.header("bead,axis,window_frames,deviation,pairs", ",window_s", ",deviation_nm");
    let too_few = "too few consecutive rows that are not flagged";
    write_table(options, &options.output, &header, too_few, &trace, |rows, axis| {
        trace.deviations(rows, axis)
    })?;
    if let Some(path) = &options.spectrum {
        let usual_frames = 1
            << (trace.rows.most_rows() / 4)
                .clamp(LEAST_SEGMENT_FRAMES as usize, USUAL_SEGMENT_FRAMES)
                .ilog2();
        let segment_frames = options.segment.map_or(usual_frames, |frames| frames as usize);
        let in_nanometres =
            if trace.frame_interval_s.is_some() { ",density_nm2_per_hz" } else { ",density_nm2" };
        let header = trace.header(
            "bead,axis,frequency,density,segments",
            ",frequency_hz,density_per_hz",
            in_nanometres,
        );
        let too_few =
            format!("no {segment_frames} rows of which 80% are not flagged; try a shorter --segment");
        write_table(options, path, &header, &too_few, &trace, |rows, axis| {
            trace.densities(rows, axis, segment_frames)
        })?;
    }
    Ok(())
}

/// Writes the lines that `compute` gives for each bead and axis. `too_few` says what a bead without any has.
fn write_table(
    options: &Options,
    path: &Path,
    header: &str,
    too_few: &str,
    trace: &Trace,
    compute: impl Fn(&Rows, usize) -> beadvox::Result<Vec<String>>,
) -> Outcome {
    let name = listed(options.traces.iter().map(|trace| trace.display()));
    let write = |file: &mut dyn Write| -> Outcome {
        writeln!(file, "{header},share_used,status")?;
        let (mut left_out, mut biased) = (Vec::new(), Vec::new());
        for bead in trace.rows.beads() {
            let rows = trace.rows.rows_of(bead, &trace.pauses)?;
            let mut count = 0;
            for (axis, letter) in AXES.into_iter().enumerate() {
                let lines = compute(&rows, axis).map_err(|error| format!("{name}: bead {bead}: {error}"))?;
                let used = rows.row_use(axis);
                let (share, status) = (used.share as f32, if used.is_biased() { "biased" } else { "ok" });
                lines
                    .iter()
                    .try_for_each(|line| writeln!(file, "{bead},{letter},{line},{share:?},{status}"))?;
                biased.extend(
                    (used.is_biased() && !lines.is_empty()).then(|| format!("{letter} of bead {bead}")),
                );
                count += lines.len();
            }
            left_out.extend((count == 0).then_some(bead));
        }
        if left_out.len() == trace.rows.beads().count() {
            fail!("every bead in {name} has {too_few}");
        }
        if !biased.is_empty() {
            warn(format_args!(
                "{} marks {} as biased: the rows that are left out change the variance by over 10%; see --statuses",
                path.display(),
                listed(biased)
            ));
        }
        if !left_out.is_empty() {
            warn(format_args!("the beads {} are left out, since they have {too_few}", listed(left_out)));
        }
        Ok(())
    };
    // A refusal is about the trace, and not about the file that is then left as it was.
    let mut refusal = None;
    let written = write_atomically(path, |file| {
        write(file).map_err(|error| match error.downcast::<io::Error>() {
            Ok(cause) => (*cause).into(),
            Err(error) => io::Error::other(refusal.insert(error).to_string()).into(),
        })
    });
    refusal.map_or(written.map_err(Into::into), Err)
}

impl Trace {
    fn header(&self, always: &str, in_seconds: &str, in_nanometres: &str) -> String {
        let in_seconds = if self.frame_interval_s.is_some() { in_seconds } else { "" };
        format!("{always}{in_seconds}{}", if self.has_nanometres { in_nanometres } else { "" })
    }

    /// What `compute` makes of an axis as it is, and in nanometres if the trace has them.
    fn in_both_units<T>(
        &self,
        axis: usize,
        compute: impl Fn(usize) -> beadvox::Result<T>,
    ) -> beadvox::Result<(T, Option<T>)> {
        Ok((compute(axis)?, self.has_nanometres.then(|| compute(AXES.len() + axis)).transpose()?))
    }

    fn deviations(&self, rows: &Rows, axis: usize) -> beadvox::Result<Vec<String>> {
        let (points, in_nanometres) =
            self.in_both_units(axis, |place| allan_deviation(rows.series(place)))?;
        let line = |point: &beadvox::tracking::AllanPoint| {
            let window_s = self.frame_interval_s.map(|interval_s| point.window_frames as f64 * interval_s);
            let deviation_nm = in_nanometres.as_ref().map(|points| {
                let same = points.iter().find(|other| other.window_frames == point.window_frames);
                same.map_or(f64::NAN, |point| point.deviation)
            });
            let more = cells(window_s.into_iter().chain(deviation_nm));
            format!("{},{:?},{}{more}", point.window_frames, point.deviation as f32, point.pairs)
        };
        Ok(points.iter().map(line).collect())
    }

    fn densities(&self, rows: &Rows, axis: usize, segment_frames: usize) -> beadvox::Result<Vec<String>> {
        let (spectrum, in_nanometres) =
            self.in_both_units(axis, |place| power_spectrum(rows.series(place), segment_frames))?;
        let line = |(index, &density): (usize, &f64)| {
            let frequency = (index + 1) as f64 * spectrum.step_per_frame;
            let in_seconds =
                self.frame_interval_s.map(|interval_s| [frequency / interval_s, density * interval_s]);
            let density_nm2 = in_nanometres.as_ref().map(|spectrum| {
                spectrum.densities.get(index).unwrap_or(&f64::NAN) * self.frame_interval_s.unwrap_or(1.0)
            });
            let more = cells(in_seconds.into_iter().flatten().chain(density_nm2));
            format!("{:?},{:?},{}{more}", frequency as f32, density as f32, spectrum.segments)
        };
        Ok(spectrum.densities.iter().enumerate().map(line).collect())
    }
}

/// Each number after a comma.
fn cells(numbers: impl Iterator<Item = f64>) -> String {
    numbers
        .map(|number| if number.is_nan() { ",nan".into() } else { format!(",{:?}", number as f32) })
        .collect()
}

//! `beadvox lut`.

mod build;
mod describe;
mod stage;

use std::path::{Path, PathBuf};

use beadvox::Device;
use beadvox::io::ZTableFile;
use beadvox::run::recorded::read_table;
use beadvox::tracking::{Preset, Settings};
use clap::{Args, Subcommand};

use crate::cli::console::fail;
use crate::cli::outputs::{self, Kind};
use crate::cli::picture::z_table;
use crate::cli::setup::Overrides;
use crate::cli::{Outcome, values};

#[derive(Subcommand)]
pub enum Command {
    /// Measure a table for each bead from a stack taken at several stage positions
    Build(Box<build::Options>),
    /// Convert qtrk's .radialzlut, for tracking with --preset qtrk
    Import(ImportOptions),
    /// Print a table's geometry, and each bead's usable range and bad planes
    Info {
        /// The table
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        picture: Picture,
    },
}

#[derive(Args)]
pub struct ImportOptions {
    /// The .radialzlut file
    input: PathBuf,
    /// The table to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The size of the ROIs that it was measured with: N, or WxH
    #[arg(long, value_name = "N", value_parser = values::each::<usize, 2>)]
    roi_size: [usize; 2],
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    stage: stage::Options,
    #[command(flatten)]
    picture: Picture,
}

#[derive(Args)]
#[group(id = "drawing")]
#[command(next_help_heading = "Picture")]
pub struct Picture {
    /// Draw one bead's table
    #[arg(long, value_name = "PNG")]
    picture: Option<PathBuf>,
    /// The bead to draw [default: the first]
    #[arg(long, value_name = "BEAD", requires = "picture")]
    show: Option<u32>,
}

impl Picture {
    fn draw(&self, file: &ZTableFile) -> Outcome {
        let bead = self.show.or(file.rois.first().map(|roi| roi.bead)).unwrap_or(0);
        self.picture.as_ref().map_or(Ok(()), |path| z_table::draw(&file.table, bead as usize)?.save(path))
    }
}

pub fn run(command: Command, device: &Device) -> Outcome {
    match command {
        Command::Build(options) => build::run(&options, device),
        Command::Import(ImportOptions {
            input,
            output,
            roi_size: [width, height],
            overrides,
            stage,
            picture,
        }) => {
            outputs::check(
                [&input].into_iter().chain(&stage.z_positions),
                &[Kind::ZTable.at([&output]), Kind::Picture.at(&picture.picture)],
            )?;
            let mut settings = Settings::new(width, height).with_preset(Preset::Qtrk);
            overrides.apply(&mut settings)?;
            let planes =
                ZTableFile::import_radialzlut(&input, &settings, None)?.table.stage_positions().len();
            let (positions, unit) = stage.positions(planes)?;
            let mut file = ZTableFile::import_radialzlut(&input, &settings, Some(&positions))?;
            file.table = stage.label(file.table, &unit)?;
            finish(&file, &output, &picture)
        }
        Command::Info { file, json, picture } => {
            outputs::check([&file], &[Kind::Picture.at(&picture.picture)])?;
            let file = read_table(&file)?;
            if json { describe::as_json(&file) } else { describe::as_text(&file) }?;
            picture.draw(&file)
        }
    }
}

/// Writes a new table, unless it is of no use, and describes it.
fn finish(file: &ZTableFile, output: &Path, picture: &Picture) -> Outcome {
    if describe::reports(file)?.iter().all(|(_, report)| report.usable_range.is_none()) {
        fail!(
            "no bead has enough good planes for a table; check the ROIs, and that the frames are in order of z"
        );
    }
    file.write(output)?;
    picture.draw(file)?;
    describe::as_text(file)
}

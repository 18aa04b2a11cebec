//! `beadvox demo`: a simulated experiment, taken through the same commands as a real one.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};
use std::time::Instant;

use beadvox::io::{TraceReader, TraceRow, ZTableFile, write_atomically, write_volume};
use beadvox::tracking::simulation::{BeadShape, Optics, Scene};
use beadvox::tracking::{Frames, Roi, Settings, Tracker};
use beadvox::volume::Volume;
use beadvox::{Device, DeviceChooser};
use clap::{Args, CommandFactory, FromArgMatches};

use crate::cli::console::{fail, note, progress_bar, say};
use crate::cli::{Outcome, Program, outputs};

const WIDTH: usize = 320;
const HEIGHT: usize = 200;
const ROI_PX: usize = 64;
const PLANES: usize = 40;
const FRAMES: usize = 256;
/// Where the beads rest, from top to bottom. The last two are stuck to the glass.
const HOMES: [[f64; 2]; 6] =
    [[52.3, 44.1], [158.8, 52.6], [266.4, 61.2], [60.7, 138.9], [166.2, 147.4], [270.6, 155.8]];
const TETHERED: usize = 4;
const BEAD_RADIUS_UM: f64 = 0.5;
/// The flaws of the microscope, in waves.
const COMA: f64 = 0.2;
const ASTIGMATISM: f64 = 0.1;
/// Its background, as shares of the light.
const TEXTURE: f64 = 0.03;
const GRAIN: f64 = 0.01;
const FILES: [&str; 10] = [
    "stack.tif",
    "movie.npy",
    "stage.csv",
    "beads.zlut",
    "trace.csv",
    "trace.csv.settings.json",
    "radial.csv",
    "radial.csv.settings.json",
    "images.csv",
    "images.csv.settings.json",
];

#[derive(Args)]
pub struct Options {
    /// The folder for the simulated recordings, the trace and the pictures
    #[arg(short, long, value_name = "FOLDER", default_value = "beadvox-demo")]
    output: PathBuf,
}

/// A piezo's steps are not quite even.
fn stage_nm(plane: usize) -> f64 {
    2000.0 + 60.0 * plane as f64 + (12.0 * (1.7 * plane as f64).sin()).round()
}

/// x and y in pixels and z in nm. The sample drifts; tethered beads also sway, and rise when the force goes up.
fn truth(bead: usize, frame: usize) -> [f64; 3] {
    let (time, [x, y]) = (frame as f64 / FRAMES as f64, HOMES[bead]);
    let drifted = [x + 2.0 * time, y - 1.2 * time * time, 2800.0 + 80.0 * time];
    if bead >= TETHERED {
        return drifted;
    }
    let pulled = frame > (bead + 2) * FRAMES / 8;
    let sway = |axis: usize| {
        let wave = |harmonic: usize| {
            (TAU * (1.31 * harmonic as f64 * time
                + ((7 * bead + 3 * axis + 1) as f64 * (harmonic as f64).powf(1.5)).fract() * 17.0))
                .sin()
        };
        (2..90).map(|harmonic| wave(harmonic) / (harmonic as f64).hypot(12.0)).sum::<f64>()
            * if pulled { 0.6 } else { 1.5 }
    };
    [
        drifted[0] + sway(0),
        drifted[1] + sway(1),
        drifted[2] + 25.0 * sway(2) + if pulled { 450.0 + 120.0 * bead as f64 } else { 0.0 },
    ]
}

fn scene(position: impl Fn(usize) -> [f64; 3]) -> beadvox::Result<Scene> {
    let optics = Optics::default().with_coma(COMA, 0.6).with_astigmatism(ASTIGMATISM, 2.0);
    let add = |scene: Scene, [x, y, z_nm]: [f64; 3]| {
        scene.with_bead(BeadShape::sphere(BEAD_RADIUS_UM, optics), [x, y, z_nm / 1000.0])
    };
    Ok((0..HOMES.len())
        .map(position)
        .fold(Scene::new(WIDTH, HEIGHT)?.with_light_gradient(0.2, 0.1).with_dirt(TEXTURE, GRAIN, 1), add))
}

/// Makes the folder, and marks it as the demo's if it is empty. The demo's files have names that real data may have too.
fn claim_folder(folder: &Path) -> Outcome {
    outputs::make_folder(folder)?;
    let mark = folder.join("made-by-demo.txt");
    let mut names = FILES.iter().chain(&crate::cli::track::PICTURES);
    if let Some(taken) = names.find(|name| !mark.exists() && folder.join(name).exists()) {
        fail!("the demo would replace {}; choose another folder", folder.join(taken).display());
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        write_atomically(mark, |file| {
            Ok(writeln!(file, "`beadvox demo` replaces its files in this folder.")?)
        })?;
    }
    Ok(())
}

pub fn run(options: &Options, device: &Device, chooser: &DeviceChooser) -> Outcome {
    claim_folder(&options.output)?;
    let path = |name: &str| options.output.join(name);
    note(format_args!(
        "Simulating {} beads through dirty optics with {COMA} waves of coma and {ASTIGMATISM} of astigmatism: a Z stack of \
         {PLANES} planes and a movie of {FRAMES} frames.",
        HOMES.len()
    ));
    let bar = progress_bar("Simulating", (PLANES + FRAMES) as u64);
    let (mut stack, mut movie) = (Vec::<u16>::new(), Vec::<u8>::new());
    for plane in bar.wrap_iter(0..PLANES) {
        // The stack is exposed longer than the movie.
        let scene = scene(|bead| [HOMES[bead][0], HOMES[bead][1], stage_nm(plane)])?.with_photons(50_000.0);
        stack.extend(scene.render::<u16>(2000.0, plane as u64));
    }
    for frame in 0..FRAMES {
        movie.extend(scene(|bead| truth(bead, frame))?.render::<u8>(70.0, (PLANES + frame) as u64));
        bar.inc(1);
    }
    drop(bar);
    write_volume(path("stack.tif"), &Volume::from_vec([PLANES, HEIGHT, WIDTH], stack)?, None)?;
    write_volume(path("movie.npy"), &Volume::from_vec([FRAMES, HEIGHT, WIDTH], movie.clone())?, None)?;
    let positions: String = (0..PLANES).map(|plane| format!("{}\n", stage_nm(plane))).collect();
    write_atomically(path("stage.csv"), |file| Ok(write!(file, "z (nm)\n{positions}")?))?;

    for command in [
        "lut build /stack.tif --find-beads --roi-size 64 --z-positions /stage.csv -o /beads.zlut",
        "track /movie.npy --lut /beads.zlut --follow --set fit_images=false -o /radial.csv",
        "track /movie.npy --lut /beads.zlut --follow --no-background -o /images.csv",
        "track /movie.npy --lut /beads.zlut --follow --references 4,5 --pictures / -o /trace.csv",
    ] {
        let word = |word: &str| word.strip_prefix('/').map_or_else(|| word.into(), path);
        let words: Vec<_> = ["beadvox"].into_iter().chain(command.split(' ')).map(word).collect();
        say!("\n$ {}", words.iter().map(|word| word.display().to_string()).collect::<Vec<_>>().join(" "))?;
        let arguments = Program::command().try_get_matches_from(words)?;
        Program::from_arg_matches(&arguments)?.command.run(&arguments, chooser)?;
    }

    say!("\nRMS errors against the truth, apart from each bead's constant offset")?;
    for (label, name) in [
        ("With the radial table:", "radial.csv"),
        ("With the beads' images:", "images.csv"),
        ("With the background learnt:", "trace.csv"),
    ] {
        report(label, errors(TraceReader::open(path(name))?.collect::<Result<_, _>>()?)?)?;
    }
    report("The limit set by shot noise:", bounds()?)?;
    let mut tracker = Tracker::new(device, &Settings::new(ROI_PX, ROI_PX))?;
    tracker.set_z_table(Some(&ZTableFile::read(path("beads.zlut"))?.table))?;
    say!("Speed on {device}: {:.0} ROIs/s for x, y and z.", rois_per_second(tracker, &movie)?)?;
    Ok(say!(
        "Pictures in {}: frame.png, traces.png, allan.png, z_table.png and background.png.",
        options.output.display()
    )?)
}

fn report(label: &str, [x, y, z_nm]: [f64; 3]) -> Outcome {
    Ok(say!("{label:30} x {x:.4} px, y {y:.4} px, z {z_nm:.1} nm")?)
}

fn errors(rows: Vec<TraceRow>) -> Outcome<[f64; 3]> {
    let (count, expected) =
        (rows.iter().filter(|row| row.localization.status.is_ok()).count(), FRAMES * HOMES.len());
    if 100 * count < 95 * expected || rows.len() != expected {
        fail!("{count} rows are ok, of {expected}; please report this");
    }
    let variance = |bead: usize, axis: usize| {
        let error = |TraceRow { frame, localization: found, .. }: &TraceRow| {
            [found.x, found.y, found.z][axis] - truth(bead, *frame as usize)[axis]
        };
        let errors = || rows.iter().filter(|row| row.localization.bead as usize == bead).map(error);
        let offset = errors().sum::<f64>() / FRAMES as f64;
        errors().map(|error| (error - offset).powi(2)).sum::<f64>() / FRAMES as f64
    };
    let mean_variance =
        |axis| (0..HOMES.len()).map(|bead| variance(bead, axis)).sum::<f64>() / HOMES.len() as f64;
    Ok([0, 1, 2].map(|axis| mean_variance(axis).sqrt()))
}

/// The Cramér-Rao bound, over all beads in the middle of the movie.
fn bounds() -> beadvox::Result<[f64; 3]> {
    let (scene, mut variances) = (scene(|bead| truth(bead, FRAMES / 2))?, [0.0; 3]);
    for bead in 0..HOMES.len() {
        let [x, y, z_um] = scene.cramer_rao_bound(bead)?;
        for (variance, bound) in variances.iter_mut().zip([x, y, 1000.0 * z_um]) {
            *variance += bound * bound / HOMES.len() as f64;
        }
    }
    Ok(variances.map(f64::sqrt))
}

/// From frames in ordinary memory to results, after one pass to warm up.
fn rois_per_second(mut tracker: Tracker, movie: &[u8]) -> beadvox::Result<f64> {
    let frames = Frames::new(movie, WIDTH, HEIGHT)?;
    let (rois, mut rows) = (HOMES.map(|[x, y]| Roi::centred_on(x, y, tracker.settings())), Vec::new());
    tracker.track_frames(&frames, &rois, &mut rows)?;
    let (started, mut count) = (Instant::now(), 0);
    while started.elapsed().as_secs_f64() < 0.2 {
        tracker.track_frames(&frames, &rois, &mut rows)?;
        count += rows.len();
    }
    Ok(count as f64 / started.elapsed().as_secs_f64())
}

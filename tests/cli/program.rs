//! Running the program in a scratch folder, and making and reading its files.

use std::collections::HashMap;
use std::process::Command;

use beadvox::io::write_volume;
use beadvox::tracking::simulation::{BeadShape, Scene};
use beadvox::volume::Volume;

use crate::support::Scratch;

pub struct Run {
    pub out: String,
    pub err: String,
}

/// A row of a CSV file.
#[derive(Debug, PartialEq)]
pub struct Row(HashMap<String, String>);

impl Row {
    pub fn text(&self, name: &str) -> &str {
        &self.0[name]
    }

    pub fn number(&self, name: &str) -> f64 {
        self.0[name].parse().unwrap()
    }

    #[track_caller]
    pub fn assert_near(&self, name: &str, expected: f64, tolerance: f64) {
        assert!((self.number(name) - expected).abs() <= tolerance, "{name} is not {expected}: {self:?}");
    }
}

pub fn program() -> std::ffi::OsString {
    std::env::var_os("BEADVOX_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_beadvox").into())
}

impl Scratch {
    /// The program with these arguments, on the CPU unless they say otherwise.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(program());
        command.args(arguments.split_whitespace()).current_dir(self.path("")).env("BEADVOX_DEVICE", "cpu");
        command
    }

    #[track_caller]
    fn exits(&self, arguments: &str, status: i32) -> Run {
        let output = self.command(arguments).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "beadvox {arguments}\n{out}{err}");
        Run { out, err }
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Run {
        self.exits(arguments, 0)
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, status: i32, words: &str) {
        let Run { err, .. } = self.exits(arguments, status);
        assert!(err.contains(words), "beadvox {arguments}\nexpected `{words}` in: {err}");
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(arguments).out).unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn rows(&self, name: &str) -> Vec<Row> {
        let text = String::from_utf8(self.bytes(name)).unwrap();
        let mut lines = text.lines().map(|line| line.split(',').map(String::from));
        let names: Vec<_> = lines.next().unwrap().collect();
        lines.map(|cells| Row(names.iter().cloned().zip(cells).collect())).collect()
    }

    /// Runs `track` with these arguments, and returns the trace.
    #[track_caller]
    pub fn track(&self, arguments: &str) -> Vec<Row> {
        self.run(&format!("track {arguments} -o trace.csv"));
        self.rows("trace.csv")
    }

    /// Writes a recording with dark beads at each frame's x, y and z.
    pub fn record(
        &self,
        name: &str,
        [frames, height, width]: [usize; 3],
        beads: impl Fn(f64) -> Vec<[f64; 3]>,
    ) {
        let render = |frame: usize| {
            let add = |scene: Scene, position| scene.with_bead(BeadShape::dark(2.0), position);
            beads(frame as f64)
                .into_iter()
                .fold(Scene::new(width, height).unwrap().with_photons(20_000.0), add)
                .render::<u16>(2000.0, frame as u64)
        };
        let pixels: Vec<u16> = (0..frames).flat_map(render).collect();
        write_volume(self.path(name), &Volume::from_vec([frames, height, width], pixels).unwrap(), None)
            .unwrap();
    }

    /// The share of a picture's pixels that have this colour.
    pub fn share_of_colour(&self, name: &str, colour: [u8; 3]) -> f64 {
        let mut reader = png::Decoder::new(std::io::Cursor::new(self.bytes(name))).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        reader.next_frame(&mut bytes).unwrap();
        bytes.chunks(3).filter(|&pixel| pixel == colour).count() as f64 / (bytes.len() / 3) as f64
    }
}

//! A machine whose driver and cuFFT are copies of `tests/fake-cuda`, which lists the settings.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const DRIVER: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
/// Those of CUDA 13, 12 and 11.
pub const CUFFTS: [&str; 3] = match cfg!(windows) {
    true => ["cufft64_12.dll", "cufft64_11.dll", "cufft64_10.dll"],
    false => ["libcufft.so.12", "libcufft.so.11", "libcufft.so.10"],
};
const LOG_VARIABLE: &str = "FAKE_CUDA_LOG";
const LIBRARY_VARIABLE: &str = "FAKE_CUDA_LIBRARY";

/// Beside the tests, unless this process is a copy of them, which has been told the place.
fn built_library() -> PathBuf {
    let name = format!("{DLL_PREFIX}fake_cuda{DLL_SUFFIX}");
    std::env::var_os(LIBRARY_VARIABLE)
        .map_or_else(|| std::env::current_exe().unwrap().with_file_name(name), PathBuf::from)
}

pub struct Machine(tempfile::TempDir);

pub struct Run {
    pub status: Option<i32>,
    /// Standard output, and then standard error.
    pub text: String,
}

impl Run {
    #[track_caller]
    pub fn assert(&self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{}", self.text);
        for phrase in phrases {
            assert!(self.text.contains(phrase), "expected `{phrase}` in: {}", self.text);
        }
    }
}

impl Machine {
    /// Files that do not load hide the libraries that this computer really has.
    pub fn without_driver() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        for name in CUFFTS.into_iter().chain([DRIVER]) {
            fs::write(machine.path(name), "no library").unwrap();
        }
        machine
    }

    /// It has no cuFFT.
    pub fn with_driver(settings: &str) -> Self {
        Self::without_driver().and(DRIVER, settings)
    }

    pub fn and(self, library: &str, settings: &str) -> Self {
        const MARK: &[u8] = b"fake-cuda-settings: ";
        let mut bytes = fs::read(built_library()).unwrap();
        let start = bytes.windows(MARK.len()).position(|window| window == MARK).unwrap() + MARK.len();
        bytes[start..][..settings.len()].copy_from_slice(settings.as_bytes());
        fs::write(self.path(library), bytes).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, program: &Path) -> Command {
        // Windows looks for libraries beside the program first.
        let beside = self.0.path().join(program.file_name().unwrap());
        if cfg!(windows) && !beside.exists() {
            fs::copy(program, &beside).unwrap();
        }
        let mut command = Command::new(if cfg!(windows) { &beside } else { program });
        command
            .current_dir(self.0.path())
            .env_remove("BEADVOX_DEVICE")
            .env(LIBRARY_VARIABLE, built_library());
        command.env("LD_LIBRARY_PATH", self.0.path()).env(LOG_VARIABLE, self.path("calls.log"));
        command
    }

    pub fn beadvox(&self, arguments: &str) -> Command {
        let program = std::env::var_os("BEADVOX_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_beadvox").into());
        let mut command = self.command(program.as_ref());
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        finish(&mut self.beadvox(arguments))
    }

    /// The calls that the fake libraries have had.
    pub fn calls(&self) -> String {
        fs::read_to_string(self.path("calls.log")).unwrap_or_default()
    }
}

pub fn finish(command: &mut Command) -> Run {
    let output = command.output().unwrap();
    Run {
        status: output.status.code(),
        text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    }
}

/// Runs `body` on a machine. A process loads its driver only once, so that takes a new one, which runs just the
/// calling test.
pub fn in_process_on(machine: impl FnOnce() -> Machine, body: impl FnOnce()) {
    if std::env::var_os(LOG_VARIABLE).is_some() {
        return body();
    }
    let machine = machine();
    let test = std::thread::current().name().unwrap().to_owned();
    finish(machine.command(&std::env::current_exe().unwrap()).args(["--exact", &test]))
        .assert(0, &["1 passed"]);
}

/// Within [`in_process_on`]: the calls that the fake libraries get during `work`.
pub fn calls_during(work: impl FnOnce()) -> Vec<String> {
    let read = || fs::read_to_string(std::env::var_os(LOG_VARIABLE).unwrap()).unwrap_or_default();
    let earlier_bytes = read().len();
    work();
    read()[earlier_bytes..].lines().map(String::from).collect()
}

/// The first GPU, real or fake.
pub fn gpu() -> beadvox::Device {
    beadvox::Device::open(beadvox::DeviceChoice::Cuda(0)).unwrap()
}

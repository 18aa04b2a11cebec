//! What stands behind a tracker's handle.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use beadvox::tracking::{FrameLayout, Frames, Method, PixelFormat, Preset};
use beadvox::{Device, DeviceChoice};

use super::mode::Mode;
use super::queue::{Queue, Waiting};
use super::recipe::Recipe;
use super::records::{ComputedConfig, Config, Job};
use super::table::Table;
use crate::failure::{Outcome, ensure, failure};
use crate::handles::lock;
use crate::pointers::{self, count};

/// The switch from qtrk's numbers to the default tracker. It is read when a tracker is made.
const PRESET_VARIABLE: &str = "BEADVOX_QTRK_PRESET";
/// Threads that feed a GPU. Each also takes the means and the centres of mass of its jobs.
const MOST_GPU_THREADS: usize = 4;

#[derive(Default)]
pub struct Setup {
    pub mode: Mode,
    pub table: Table,
    pub weights: Option<Vec<f32>>,
    /// Made from the above when the next job comes.
    recipe: Option<Arc<Recipe>>,
}

pub struct QueuedTracker {
    pub computed: ComputedConfig,
    pub queue: Arc<Queue>,
    /// Or why nothing is tracked: the switch cannot be read, or the named device cannot be opened.
    preset: Result<Preset, String>,
    setup: Mutex<Setup>,
    pub device: Device,
    threads: Vec<JoinHandle<()>>,
}

impl QueuedTracker {
    pub fn new(config: Config) -> Outcome<Self> {
        // A program for qtrk's CPU tracker may leave anything in `cuda_device`, so only the variable names a device.
        let may_leave_gpu = matches!(DeviceChoice::Auto.resolved(), Ok(DeviceChoice::Auto));
        let (device, failure) = match open_device(config.cuda_device) {
            Ok(device) if may_leave_gpu => (device.with_cpu_in_reserve(), None),
            Ok(device) => (device, None),
            Err(error) => (Device::cpu(), Some(error.to_string())),
        };
        let threads = match usize::try_from(config.threads) {
            _ if device.is_gpu() => device.threads().min(MOST_GPU_THREADS),
            Ok(asked) => asked.clamp(1, Device::MAX_THREADS),
            Err(_) => device.threads(),
        };
        let queue = Arc::new(Queue::new(threads, device.is_gpu()));
        let preset = match std::env::var(PRESET_VARIABLE) {
            Ok(name) if !name.trim().is_empty() => {
                name.parse().map_err(|error| format!("{PRESET_VARIABLE}: {error}"))
            }
            _ => Ok(Preset::Qtrk),
        };
        let preset = match failure {
            Some(cause) if may_leave_gpu => {
                queue.warnings.add(format!("the CPU is tracking, because of this: {cause}"));
                preset
            }
            Some(cause) => Err(format!("BEADVOX_DEVICE: {cause}")),
            None => preset,
        };

        let mut tracker = Self {
            computed: config.computed(),
            queue,
            preset,
            setup: Mutex::default(),
            device,
            threads: Vec::new(),
        };
        for _ in 0..threads {
            let (queue, device) = (tracker.queue.clone(), tracker.device.clone().with_threads(1)?);
            let thread =
                std::thread::Builder::new().name("beadvox-qtrk".into()).spawn(move || queue.work(device));
            tracker.threads.push(thread.map_err(beadvox::Error::from)?);
        }
        Ok(tracker)
    }

    pub fn preset(&self) -> Outcome<Preset> {
        self.preset.clone().map_err(|cause| failure!(BEADVOX_ERROR_INVALID_SETTING, "{cause}"))
    }

    pub fn look<T>(&self, at: impl FnOnce(&Setup) -> T) -> T {
        at(&lock(&self.setup))
    }

    /// Jobs that are already queued keep the setup that they had.
    pub fn change(&self, change: impl FnOnce(&mut Setup) -> Outcome) -> Outcome {
        let mut setup = lock(&self.setup);
        setup.recipe = None;
        change(&mut setup)
    }

    /// What is wrong with the settings and the mode as they are now.
    pub fn standing_warnings(&self) -> Vec<String> {
        let (mode, has_weights) =
            self.look(|setup| (setup.mode, setup.weights.is_some() && setup.table.own.is_some()));
        let config = &self.computed.config;
        let mut warnings = Vec::from_iter(mode.refusal());
        match self.preset().and_then(|preset| mode.settings(config, preset)) {
            Err(failure) => warnings.push(format!("results are NaN: {}", failure.message)),
            Ok(settings) => {
                let is_qtrks_xcor =
                    settings.preset() == Preset::Qtrk && mode.method() == Method::CrossCorrelation;
                if is_qtrks_xcor && config.xcor_length_px > config.width.min(config.height) {
                    warnings.push(
                        "xc1_profileLength exceeds the ROI, so as in qtrk the result is the centre of mass"
                            .into(),
                    );
                }
            }
        }
        if has_weights {
            warnings.push(
                "the default tracker weights its own rings, and has no use for the radial weights".into(),
            );
        }
        warnings
    }

    fn recipe(&self) -> Outcome<Arc<Recipe>> {
        let setup = &mut *lock(&self.setup);
        if let Some(refusal) = setup.mode.refusal().filter(|_| setup.mode.is_refused()) {
            return Err(failure!(BEADVOX_ERROR_UNSUPPORTED, "{refusal}"));
        }
        if let Some(recipe) = &setup.recipe {
            return Ok(recipe.clone());
        }
        let recipe =
            Recipe::new(self.computed, self.preset()?, setup.mode, &setup.table, setup.weights.as_deref())?;
        Ok(setup.recipe.insert(Arc::new(recipe)).clone())
    }

    /// Queues a job, whose pixels are asked for only if it can be tracked. If it cannot, its result is NaN.
    pub fn schedule(&self, job: Job, pixels: impl FnOnce() -> Outcome<Vec<f32>>) {
        match self.recipe().and_then(|recipe| Ok(Waiting { job, pixels: pixels()?, recipe })) {
            Ok(waiting) => self.queue.push(waiting),
            Err(failure) => {
                self.queue.warnings.add(failure.message);
                self.queue.refuse(job);
            }
        }
    }

    /// Copies `rois` ROIs that lie under each other, from `corner`, as column and row, of the caller's pixels on.
    ///
    /// # Safety
    /// `pixels` is null, or leads to rows of `pitch_bytes` that hold those ROIs.
    pub unsafe fn copy_rois(
        &self,
        pixels: *const c_void,
        pitch_bytes: i32,
        pixel_type: i32,
        [left, top]: [usize; 2],
        rois: usize,
    ) -> Outcome<Vec<f32>> {
        let (format, pixel_bytes) = match pixel_type {
            0 => (PixelFormat::U8, 1),
            1 => (PixelFormat::U16, 2),
            2 => (PixelFormat::F32, 4),
            _ => return Err(failure!(BEADVOX_ERROR_INVALID_INPUT, "{pixel_type} is not a pixel type")),
        };
        pointers::check("the image", pixels.cast::<u8>(), 1)?;
        let Config { width, height, .. } = self.computed.config;
        let (width, height) = (count("width", width)?, count("height", height)?.saturating_mul(rois));
        let pitch_bytes = count("the pitch", pitch_bytes)?;
        let layout = FrameLayout::new(format, width, height)?.with_row_stride_bytes(pitch_bytes)?;
        let fits = left + width <= pitch_bytes / pixel_bytes;
        ensure!(fits, BEADVOX_ERROR_WRONG_SIZE, "a ROI ends beyond the pitch of {pitch_bytes} bytes");
        let start =
            pixels.cast::<u8>().wrapping_add(top.wrapping_mul(pitch_bytes)).wrapping_add(left * pixel_bytes);
        // SAFETY: these are the bytes from the first ROI's first pixel to the last one's last.
        let bytes = unsafe {
            pointers::borrow("the image", start, (height - 1) * pitch_bytes + width * pixel_bytes)
        }?;
        Ok(Frames::from_bytes(layout, bytes)?.values(0)?)
    }
}

/// What `BEADVOX_DEVICE` names, or else what the program asks for.
fn open_device(cuda_device: i32) -> beadvox::Result<Device> {
    Device::open(match (DeviceChoice::Auto.resolved()?, usize::try_from(cuda_device)) {
        (DeviceChoice::Auto, Ok(index)) => DeviceChoice::Cuda(index),
        (choice, _) => choice,
    })
}

impl Drop for QueuedTracker {
    fn drop(&mut self) {
        self.queue.close();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

//! The blocking tracker.

use std::fmt;
use std::sync::Arc;

use super::cpu::CpuEngine;
use super::gpu::{GpuEngine, Lane};
use super::plan::{Model, ZUse};
use super::work::{Placement, Work};
use super::z::Lookup;
use super::{
    Calibration, Frames, GpuPath, Localization, Method, Pixel, Preset, QiIteration, Roi, Settings, ZMatch,
    ZTable, inspection,
};
use crate::error::{ensure, error};
use crate::{Device, Result, Warning};

pub(super) enum Engine {
    Cpu(CpuEngine),
    Gpu(GpuEngine),
}

/// Finds beads' positions. Each call returns when its results are ready and its frames are free again.
///
/// A tracker can move between threads, and several can share a GPU. To overlap tracking with acquisition, put
/// it in a [`Pipeline`](super::Pipeline).
///
/// ```
/// use beadvox::Device;
/// use beadvox::tracking::simulation::{BeadShape, Scene};
/// use beadvox::tracking::{Frames, Roi, Settings, Tracker};
///
/// let scene = Scene::new(300, 200)?.with_bead(BeadShape::dark(2.0), [140.25, 90.5, 3.0]);
/// let pixels: Vec<u8> = scene.render(150.0, 1);
///
/// let mut tracker = Tracker::new(&Device::cpu(), &Settings::new(64, 64))?;
/// let mut beads = Vec::new();
/// tracker.track_frames(&Frames::new(&pixels, 300, 200)?, &[Roi::new(110, 60)], &mut beads)?;
/// assert!(beads[0].status.is_ok() && (beads[0].x - 140.25).abs() < 0.03);
/// # Ok::<(), beadvox::Error>(())
/// ```
pub struct Tracker {
    devices: Vec<Device>,
    pub(super) model: Arc<Model>,
    pub(super) engine: Engine,
    pub(super) placement: Placement,
    /// By bead, as its Z table has it. Empty without a table.
    bead_places: Vec<Option<[f64; 2]>>,
}

impl Tracker {
    /// The most ROIs in a frame, and the most beads in a Z table.
    pub const MAX_BEADS: usize = 1 << 20;

    /// A tracker on one device.
    pub fn new(device: &Device, settings: &Settings) -> Result<Self> {
        Self::on_devices(std::slice::from_ref(device), settings)
    }

    /// A tracker that shares each call's work among several GPUs, or runs on the one device listed.
    pub fn on_devices(devices: &[Device], settings: &Settings) -> Result<Self> {
        Self::with_model(devices, Model::new(settings, ZUse::None)?)
    }

    pub(super) fn with_model(devices: &[Device], model: Model) -> Result<Self> {
        let engine = match devices {
            [] => return Err(error!(InvalidSetting, "a tracker needs a device")),
            [device] if !device.is_gpu() => Engine::Cpu(CpuEngine::new(device)),
            gpus => Engine::Gpu(GpuEngine::new(gpus, &model)?),
        };
        Ok(Self {
            devices: devices.to_vec(),
            model: Arc::new(model),
            engine,
            placement: Placement::default(),
            bead_places: Vec::new(),
        })
    }

    /// See [`table_centre_tracker`](crate::for_bindings::table_centre_tracker).
    pub(crate) fn for_qtrk_tables(device: &Device, settings: &Settings) -> Result<Self> {
        let settings =
            settings.clone().with_preset(Preset::Qtrk).with_method(Method::Qi).with_com_background(0.0);
        Self::with_model(std::slice::from_ref(device), Model::new(&settings, ZUse::Profile)?)
    }

    /// Finds z from now on, or with `None` no longer. After an error the tracker is as it was.
    ///
    /// The table must have been made for the same ROI size, preset and rings.
    pub fn set_z_table(&mut self, table: Option<&ZTable>) -> Result<()> {
        let lookup =
            table.map(|table| Lookup::new(table, &self.model.settings, &self.devices[0])).transpose()?;
        self.rebuild(lookup.map(Arc::new), self.model.calibration.clone())?;
        self.bead_places = table.map_or(Vec::new(), ZTable::bead_places);
        Ok(())
    }

    /// Gives `bead` the table of `table_bead` in `table`, and leaves the other beads theirs. After an error the
    /// tracker is as it was.
    ///
    /// The new table may have other stage positions than the one in use, but must have the same unit.
    pub fn set_bead_table(&mut self, bead: u32, table: &ZTable, table_bead: usize) -> Result<()> {
        let settings = &self.model.settings;
        let single = Lookup::new(&table.select(&[table_bead])?, settings, &self.devices[0])?;
        let lookup = Lookup::with_bead(self.model.z.as_deref(), bead, &single, settings.preset)?;
        self.rebuild(Some(Arc::new(lookup)), self.model.calibration.clone())?;
        self.bead_places.resize(self.bead_places.len().max(bead as usize + 1), None);
        self.bead_places[bead as usize] = table.bead_places()[table_bead];
        Ok(())
    }

    /// Corrects pixels from now on, or with `None` no longer. After an error the tracker is as it was.
    pub fn set_calibration(&mut self, calibration: Option<&Calibration>) -> Result<()> {
        self.rebuild(self.model.z.clone(), calibration.cloned().map(Arc::new))
    }

    fn rebuild(&mut self, z: Option<Arc<Lookup>>, calibration: Option<Arc<Calibration>>) -> Result<()> {
        let rebuilt =
            Self::with_model(&self.devices, Model::for_tracker(&self.model.settings, z, calibration)?)?;
        *self = Self { bead_places: std::mem::take(&mut self.bead_places), ..rebuilt };
        Ok(())
    }

    /// A tracker with the same settings, Z table and calibration on another device, such as the CPU after a GPU
    /// is lost.
    pub fn clone_to(&self, device: &Device) -> Result<Self> {
        self.clone_to_devices(std::slice::from_ref(device))
    }

    pub(crate) fn clone_to_devices(&self, devices: &[Device]) -> Result<Self> {
        let model =
            Model::for_tracker(&self.model.settings, self.model.z.clone(), self.model.calibration.clone())?;
        Ok(Self { bead_places: self.bead_places.clone(), ..Self::with_model(devices, model)? })
    }

    /// Another tracker on the same devices, which shares the tables that are there.
    pub(crate) fn twin(&self) -> Result<Self> {
        let engine = match &self.engine {
            Engine::Cpu(_) => Engine::Cpu(CpuEngine::new(&self.devices[0])),
            Engine::Gpu(engine) => Engine::Gpu(GpuEngine::with_residents(engine.residents.clone())?),
        };
        Ok(Self {
            devices: self.devices.clone(),
            model: self.model.clone(),
            engine,
            placement: Placement::default(),
            bead_places: self.bead_places.clone(),
        })
    }

    /// Runs `work` on this tracker. If that fails as [`Device::or_on_cpu`] describes, the tracker moves to the CPU for
    /// good, and `work` runs again.
    pub fn or_on_cpu<T>(
        &mut self,
        warn: impl FnOnce(Warning),
        mut work: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        work(self).or_else(|error| {
            self.move_to_cpu_after(error, warn)?;
            work(self)
        })
    }

    /// Returns `error` unless the CPU takes over.
    pub(crate) fn move_to_cpu_after(
        &mut self,
        error: crate::Error,
        warn: impl FnOnce(Warning),
    ) -> Result<()> {
        let [device] = &self.devices[..] else { return Err(error) };
        *self = self.clone_to(&device.cpu_after(&error, warn).ok_or(error)?)?;
        Ok(())
    }

    /// The calibration, if there is one.
    pub fn calibration(&self) -> Option<&Calibration> {
        self.model.calibration.as_deref()
    }

    /// The unit of z, if there is a Z table.
    pub fn z_unit(&self) -> Option<&str> {
        self.model.z.as_ref().map(|lookup| lookup.unit.as_str())
    }

    /// For each bead of the Z table, [where it was](ZTable::bead_places) when that was measured.
    pub fn bead_places(&self) -> &[Option<[f64; 2]>] {
        &self.bead_places
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.model.settings
    }

    /// The devices, of which there is at least one.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The path that runs on the first GPU, fused or staged. `None` on the CPU. `f32` pixels need more shared
    /// memory than integers, so they may be staged where this says fused.
    pub fn gpu_path(&self) -> Option<GpuPath> {
        match &self.engine {
            Engine::Cpu(_) => None,
            Engine::Gpu(engine) => Some(engine.residents[0].path),
        }
    }

    /// The device memory that each stream holds now, with its FFT work area. It grows to the largest batch.
    pub fn stream_memory_bytes(&self) -> Vec<u64> {
        match &self.engine {
            Engine::Cpu(_) => Vec::new(),
            Engine::Gpu(engine) => engine.lanes.iter().map(Lane::device_bytes).collect(),
        }
    }

    /// Tracks ROIs that are already cut out and lie one after the other. x and y are in the ROI's pixels.
    ///
    /// If the Z table or the calibration has several beads, the ROIs belong to them in turn.
    pub fn track_rois<P: Pixel>(&mut self, pixels: &[P]) -> Result<Vec<Localization>> {
        let frames = Frames::new(pixels, self.model.settings.roi_width, self.model.settings.roi_height)?;
        self.placement.place_stack(&self.model, frames.layout())?;
        let mut results = Vec::new();
        self.engine.run(&Work::new(&self.model, &self.placement, &frames), &mut results)?;
        Ok(results)
    }

    /// Tracks every ROI in every frame. `results` is emptied, then gets a row for each, frame by frame.
    ///
    /// Once warmed up, a call for a few beads on the CPU stays on the caller's thread and makes no allocation,
    /// lock or system call. So does any call on a device with one thread.
    pub fn track_frames(
        &mut self,
        frames: &Frames,
        rois: &[Roi],
        results: &mut Vec<Localization>,
    ) -> Result<()> {
        results.clear();
        self.placement.place(&self.model, frames.layout(), rois)?;
        self.engine
            .run(&Work::new(&self.model, &self.placement, frames), results)
            .inspect_err(|_| results.clear())
    }

    /// The radial profile of one ROI in the first frame, and how well it matches each plane of its Z table, for
    /// display. It is worked out on the caller's thread, from frames on the host.
    pub fn z_match(&self, frames: &Frames, roi: Roi) -> Result<ZMatch> {
        ZMatch::new(&self.model, frames, roi)
    }

    /// The quadrants, profiles and correlations of qtrk's QI for one ROI of the first frame. A GPU reads them
    /// back from its staged path.
    pub fn inspect(&mut self, frames: &Frames, roi: Roi) -> Result<Vec<QiIteration>> {
        ensure!(
            self.model.is_qtrk_qi(),
            Unsupported,
            "only the method qi of the preset qtrk can be inspected"
        );
        ensure!(!frames.is_empty(), InvalidInput, "there is no frame to inspect");
        self.placement.place(&self.model, frames.layout(), &[roi])?;
        let work = Work::new(&self.model, &self.placement, frames);
        match &mut self.engine {
            Engine::Cpu(_) => Ok(inspection::on_cpu(&work, frames.host_bytes()?)),
            Engine::Gpu(engine) => engine.lanes[0].inspect(&work, 0),
        }
    }
}

impl Engine {
    /// Appends the results of `work`.
    pub fn run(&mut self, work: &Work, results: &mut Vec<Localization>) -> Result<()> {
        if work.count == 0 {
            return Ok(());
        }
        results
            .try_reserve(work.count)
            .map_err(|_| error!(OutOfMemory, "no memory for {} results", work.count))?;
        match self {
            Self::Cpu(engine) => engine.run(work, 0..work.count, work.memory.host_bytes()?, results),
            Self::Gpu(engine) => engine.run(work, results, &mut |_| true)?,
        }
        Ok(())
    }
}

impl fmt::Debug for Tracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracker")
            .field("devices", &self.devices)
            .field("settings", self.settings())
            .finish_non_exhaustive()
    }
}

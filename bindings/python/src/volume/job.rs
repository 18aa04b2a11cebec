//! Bringing arrays to the device that works on them, and results back.

use beadvox::volume::{Volume, VolumeView, VolumeViewMut};
use beadvox::{Device, Effort, Stream, Workload};
use pyo3::prelude::*;

use crate::array::{Array, Element};
use crate::call::stoppable;
use crate::device::Chooser;
use crate::failure::{Failure, Outcome};

/// A volume, and what chooses the device for an operation on it.
#[pyclass(frozen)]
pub struct VolumeJob {
    pub(super) chooser: Chooser,
    pub(super) source: Array,
    pub(super) spacing: [f64; 3],
}

/// The device that works on a job, and the spacing of the job's volumes.
pub(super) struct Workplace {
    pub device: Device,
    pub spacing: [f64; 3],
}

/// Waits for a stream on every way out, so that no array is freed under its work.
struct Finishing(Stream);

impl Drop for Finishing {
    fn drop(&mut self) {
        _ = self.0.synchronize();
    }
}

impl Workplace {
    fn needs_transfer(&self, array: &Array) -> bool {
        self.device.is_gpu() && !array.is_on_gpu()
    }

    /// On the device where the array is.
    pub fn beside(&self, array: &Array) -> Self {
        Self { device: if array.is_on_gpu() { self.device.clone() } else { self.host() }, ..*self }
    }

    fn host(&self) -> Device {
        if self.device.is_gpu() { Device::cpu() } else { self.device.clone() }
    }

    /// Gives `work` an array as a volume on the job's device, and waits for what it has queued.
    pub fn reading<T: Element, R>(
        &self,
        array: &Array,
        work: impl FnOnce(&VolumeView<T>) -> Outcome<R>,
    ) -> Outcome<R> {
        let stream = Finishing(self.device.default_stream());
        // SAFETY: the array is borrowed until `stream` has waited.
        let mut view = unsafe { array.volume::<T>(&self.host()) }?;
        view.set_spacing(self.spacing)?;
        let result = match self.needs_transfer(array) {
            true => work(&view.to_device(&self.device)?.view()),
            false => work(&view),
        }?;
        stream.0.synchronize()?;
        Ok(result)
    }

    /// Has `work` fill `target`, which is a new array, from `source`.
    pub fn fill(
        &self,
        source: &Array,
        target: &Array,
        work: impl FnOnce(&VolumeView<f32>, &mut VolumeViewMut<f32>) -> beadvox::Result<()>,
    ) -> Outcome {
        // SAFETY: nothing else has the new array, and `reading` waits for the stream.
        let mut result = unsafe { target.volume_mut(&self.host()) }?;
        result.set_spacing(self.spacing)?;
        self.reading(source, |source| {
            if !self.needs_transfer(target) {
                return Ok(work(source, &mut result)?);
            }
            let mut on_device = Volume::zeros_packed(&self.device, result.shape())?;
            on_device.set_spacing(self.spacing)?;
            work(source, &mut on_device.view_mut())?;
            Ok(result.copy_from(&on_device)?)
        })
    }
}

impl VolumeJob {
    /// That of so many operations on the source.
    pub(super) fn workload(&self, effort: Effort, times: usize) -> Workload {
        Workload::voxels(self.source.shape.iter().product::<usize>() as f64 * times as f64, effort)
    }

    /// Runs `work` on the device for its workload, and again on the CPU if that takes over.
    pub(super) fn run<R: Send>(
        &self,
        py: Python,
        workload: Workload,
        work: impl Fn(&Workplace) -> Outcome<R> + Sync,
    ) -> Outcome<R> {
        stoppable(py, |warn| {
            let on = |device: &Device| work(&Workplace { device: device.clone(), spacing: self.spacing });
            self.chooser
                .device_for(workload, warn)?
                .or_on_cpu(warn, |device| Failure::library_outside(on(device)))?
        })
    }

    /// Works out numbers from the source.
    pub(super) fn measure<T: Element, R: Send>(
        &self,
        py: Python,
        workload: Workload,
        work: impl Fn(&Workplace, &VolumeView<T>) -> Outcome<R> + Sync,
    ) -> Outcome<R> {
        self.run(py, workload, |workplace| workplace.reading(&self.source, |source| work(workplace, source)))
    }

    /// Has `work` fill `target`, which is a new array, from the source.
    pub(super) fn fill(
        &self,
        py: Python,
        effort: Effort,
        target: &Array,
        work: impl Fn(&VolumeView<f32>, &mut VolumeViewMut<f32>) -> beadvox::Result<()> + Sync,
    ) -> Outcome {
        self.run(py, self.workload(effort, 1), |workplace| workplace.fill(&self.source, target, &work))
    }
}

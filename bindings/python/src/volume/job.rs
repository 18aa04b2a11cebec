//! Bringing arrays to the device that works on them, and results back.

use beadvox::volume::{Volume, VolumeView, VolumeViewMut};
use beadvox::{Device, Stream};
use pyo3::prelude::*;

use crate::array::{Array, Element};
use crate::failure::Outcome;
use crate::interrupt::{Caller, in_background};

/// A volume, and the device on which to process it.
#[pyclass(frozen)]
#[derive(Clone)]
pub struct VolumeJob {
    pub(super) device: Device,
    pub(super) source: Array,
    pub(super) spacing: [f64; 3],
}

/// Waits for a stream on every way out, so that no array is freed under its work.
struct Finishing(Stream);

impl Drop for Finishing {
    fn drop(&mut self) {
        _ = self.0.synchronize();
    }
}

impl VolumeJob {
    fn needs_transfer(&self, array: &Array) -> bool {
        self.device.is_gpu() && !array.is_on_gpu()
    }

    /// Where the array is.
    pub(super) fn device_of(&self, array: &Array) -> Device {
        if array.is_on_gpu() { self.device.clone() } else { self.host() }
    }

    fn host(&self) -> Device {
        if self.device.is_gpu() { Device::cpu() } else { self.device.clone() }
    }

    /// Gives `work` an array as a volume on the job's device, and waits for what it has queued.
    pub(super) fn reading<T: Element, R>(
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

    /// Works out numbers from the source.
    pub(super) fn measure<T: Element, R: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&Self, &VolumeView<T>, &Caller) -> Outcome<R> + Send + 'static,
    ) -> Outcome<R> {
        let job = self.clone();
        in_background(py, move |caller| job.reading(&job.source, |source| work(&job, source, caller)))
    }

    /// Has `work` fill `target`, which is a new array, from the source.
    pub(super) fn fill(
        &self,
        py: Python,
        target: &Array,
        work: impl FnOnce(&VolumeView<f32>, &mut VolumeViewMut<f32>, &Caller) -> beadvox::Result<()>
        + Send
        + 'static,
    ) -> Outcome {
        let (job, target) = (self.clone(), target.clone());
        in_background(py, move |caller| {
            // SAFETY: nothing else has the new array, and `reading` waits for the stream.
            let mut result = unsafe { target.volume_mut(&job.host()) }?;
            result.set_spacing(job.spacing)?;
            job.reading(&job.source, |source| {
                if !job.needs_transfer(&target) {
                    return Ok(work(source, &mut result, caller)?);
                }
                let mut on_device = Volume::zeros_packed(&job.device, result.shape())?;
                on_device.set_spacing(job.spacing)?;
                work(source, &mut on_device.view_mut(), caller)?;
                Ok(result.copy_from(&on_device)?)
            })
        })
    }
}

//! The speed, latency and precision of tracking, each beside its limit or baseline.

mod camera;
mod cpu;
mod gpu;
mod scalar;
mod scaling;
pub mod workload;

use beadvox::{Device, Result};
use workload::{Beads, Workload};

use super::report::Report;

/// With `quick`, the data may fit in the caches.
pub fn run(device: &Device, quick: bool, report: &mut Report) -> Result<()> {
    let pixels = match (device.is_gpu(), quick) {
        (true, false) => 256 << 20,
        (true, true) | (false, false) => 64 << 20,
        (false, true) => 4 << 20,
    };
    for size in [100, 64, 32] {
        let workload = Workload::new(Beads::Round, size, pixels, quick)?;
        match device.is_gpu() {
            true => gpu::run(device, &workload, quick, report)?,
            false => cpu::run(device, &workload, quick, report)?,
        }
        workload.report_precision(device, report)?;
        if size == 100 {
            for radial in [&workload, &Workload::new(Beads::Lab, size, pixels / 2, quick)?] {
                let with_images = radial.with_images()?;
                match device.is_gpu() {
                    true => gpu::run_images(device, &with_images, radial, quick, report)?,
                    false => cpu::run_images(device, &with_images, radial, report)?,
                }
                with_images.report_precision(device, report)?;
            }
        }
        if size == 64 {
            scaling::run(device, &workload, report)?;
        }
    }
    camera::run(device, quick, report)
}

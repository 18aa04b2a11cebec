//! `beadvox devices`.

use beadvox::{Device, DeviceChoice};

use crate::cli::Outcome;
use crate::cli::console::say;

pub fn list() -> Outcome {
    for device in Device::list() {
        let detail = match (&device.problem, device.memory_bytes) {
            (Some(problem), _) => format!("not usable: {problem}"),
            (None, Some(memory_bytes)) => format!("{:.1} GiB", memory_bytes as f64 / f64::from(1 << 30)),
            (None, None) if device.choice == DeviceChoice::Cpu => {
                format!("{} threads", Device::cpu().threads())
            }
            (None, None) => "usable".into(),
        };
        say!("{:8}{}, {detail}", device.choice.to_string(), device.name)?;
        if device.problem.is_none() {
            match Device::open(device.choice).map(|opened| opened.check_fft()) {
                Ok(Ok(())) => {}
                Ok(Err(problem)) => say!("{:8}limited: {problem}", "")?,
                Err(problem) => say!("{:8}not usable now: {problem}", "")?,
            }
        }
    }
    Ok(())
}

pub fn say_which_is_used(device: &Device) -> Outcome {
    if device.is_automatic() {
        say!("Short jobs, and those that the GPU cannot do, run on the CPU.")?;
    }
    Ok(say!("Commands run on {device}.")?)
}

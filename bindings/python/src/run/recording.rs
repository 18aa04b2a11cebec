//! Recordings on disk: their frames, and tracking them.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;

use beadvox::io::{self, Selection, TraceSettings};
use beadvox::run::{Progress, Run};
use beadvox::tracking::{FrameLayout, PixelFormat};
use pyo3::prelude::*;

use crate::array::{Array, Element};
use crate::call::{check_signals, issue};
use crate::device::Chooser;
use crate::failure::{Outcome, ensure};
use crate::lock;

/// About so many bytes are read between two looks for Ctrl-C.
const BYTES_PER_STEP: usize = 16 << 20;

#[pyclass(frozen)]
pub struct Recording {
    recording: Mutex<io::Recording>,
    layout: FrameLayout,
    #[pyo3(get)]
    shape: [usize; 3],
    #[pyo3(get)]
    element: &'static str,
    #[pyo3(get)]
    pixel_size_nm: Option<(f64, f64)>,
    #[pyo3(get)]
    frame_rate_hz: Option<f64>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

#[pymethods]
impl Recording {
    #[new]
    fn new(py: Python, path: PathBuf, position: Option<usize>, channel: Option<usize>) -> Outcome<Self> {
        let selection = Selection::default().with_position(position).with_channel(channel);
        let open = move || Ok(io::Recording::open_selected(path, selection, &beadvox::Device::cpu())?);
        let recording = py.detach(|| crate::call::on_own_thread(open))?;
        let layout = recording.layout();
        Ok(Self {
            layout,
            shape: [recording.frame_count(), layout.height(), layout.width()],
            element: match layout.format() {
                PixelFormat::U8 => u8::NAME,
                PixelFormat::U16 => u16::NAME,
                _ => f32::NAME,
            },
            pixel_size_nm: recording.pixel_size_nm().map(Into::into),
            frame_rate_hz: recording.frame_rate_hz(),
            warnings: recording.warnings().into(),
            recording: Mutex::new(recording),
        })
    }

    fn frame_numbers(&self) -> Vec<u64> {
        let recording = lock(&self.recording);
        (0..recording.frame_count()).map(|index| recording.frame_number(index)).collect()
    }

    fn frame_times_s(&self) -> Option<Vec<f64>> {
        lock(&self.recording).frame_times_s().map(Into::into)
    }

    /// The bytes of `count` frames, each `step` after the one before.
    fn read(&self, py: Python, first: usize, count: usize, step: isize) -> Outcome<Py<PyAny>> {
        let frame_bytes = self.layout.frame_bytes();
        let mut array = Array::empty::<u8>(py, &[count, frame_bytes])?;
        // SAFETY: the array is new.
        let mut unread = unsafe { array.values_mut::<u8>() }?;
        let most_bytes = frame_bytes * if step == 1 { BYTES_PER_STEP.div_ceil(frame_bytes) } else { 1 };
        py.detach(|| {
            let recording = &mut *lock(&self.recording);
            let mut frame = first;
            while !unread.is_empty() {
                check_signals()?;
                let room_bytes = unread.len().min(most_bytes);
                recording.seek(frame);
                let frames_read = recording.read(&mut unread[..room_bytes])?;
                ensure!(frames_read > 0, "the recording has no frame {frame}");
                unread = &mut std::mem::take(&mut unread)[frames_read * frame_bytes..];
                frame = frame.wrapping_add_signed(step.saturating_mul(frames_read as isize));
            }
            Ok(())
        })?;
        Ok(array.to_python(py))
    }
}

/// Returns the number of frames that were tracked.
#[pyfunction]
pub fn track_recording(
    py: Python,
    recording: PathBuf,
    trace: PathBuf,
    settings: PathBuf,
    after: Vec<PathBuf>,
    frames: Option<(usize, usize)>,
    chooser: Chooser,
) -> Outcome<u64> {
    let mut warnings = Vec::new();
    let mut raised = None;
    let outcome = py.detach(|| {
        let mut run = Run::new(recording, TraceSettings::read(settings)?);
        run.after = after;
        run.frames = frames.map(|(start, end)| start..end);
        run.chooser = Some(chooser.0);
        run.write_trace(trace, |progress| {
            if let Progress::Warning(warning) = progress {
                warnings.push(warning);
            }
            raised = raised.take().or_else(|| check_signals().err());
            if raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    });
    issue(py, warnings)?;
    if let Some(raised) = raised {
        // The library's error names the partial trace.
        raised.set_cause(py, outcome.err().map(|error| crate::failure::Failure::from(error).into()));
        return Err(raised.into());
    }
    Ok(outcome?.frames)
}

//! A run on a recording: from settings to a trace.

mod background;
mod feed;
mod frame_columns;
pub(crate) mod provenance;
mod resume;
mod rois;
mod setup;
mod z;

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

pub use rois::RoiSource;
pub(crate) use setup::Setup;
pub(crate) use z::read_table;

use super::acquisition::{check_beads, check_fit};
use super::beads::{Follower, References};
use super::recorder::Recorder;
use super::{Summary, TrackedFrames, Warn};
use crate::error::ensure;
use crate::io::{FrameValues, TraceSettings, TraceWriter, protect_input};
use crate::tracking::{Tracker, ZTable};
use crate::{Device, DeviceChoice, DeviceChooser, Error, Result, Warning, WarningKind, Workload};

/// Turns a recording into a trace, as `beadvox track` does.
///
/// ```no_run
/// use std::ops::ControlFlow;
///
/// use beadvox::io::TraceSettings;
/// use beadvox::run::{Progress, Run};
///
/// let settings = TraceSettings::read("monday.csv.settings.json")?;
/// Run::new("tuesday.tif", settings).write_trace("tuesday.csv", |progress| {
///     if let Progress::Warning(warning) = progress {
///         eprintln!("{warning}");
///     }
///     ControlFlow::Continue(())
/// })?;
/// # Ok::<(), beadvox::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// A file or a folder that a [`Recording`](crate::io::Recording) opens.
    pub recording: PathBuf,
    /// A ROI size of zero stands for that of the list of ROIs, the Z table, or else the frame.
    pub settings: TraceSettings,
    /// Only the frames with these [numbers](crate::io::Recording::frame_number). The end may lie beyond the recording's.
    pub frames: Option<Range<usize>>,
    /// Where the ROIs come from.
    pub rois: RoiSource,
    /// The earlier parts of the trace, in order. The run goes on after their last whole frame, with the ROIs and the drift
    /// as they were there. It refuses parts that were made with other settings, or from another recording.
    pub after: Vec<PathBuf>,
    /// Gives the run its device. By default it is `auto`.
    pub chooser: Option<DeviceChooser>,
    /// Further GPUs that share the work.
    pub more_gpus: Vec<DeviceChoice>,
}

/// What a [`Run`] tells while it goes on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// Something that the user should hear of.
    Warning(Warning),
    /// The next rows, which the trace has too.
    Rows(&'a TrackedFrames),
}

/// A run that can no longer be refused. Nothing has been written yet.
pub(crate) struct PreparedRun {
    pub setup: Setup,
    /// For the program's pictures.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub table: Option<ZTable>,
    frame_values: Option<FrameValues>,
    follower: Follower,
    references: References,
}

impl Run {
    /// A run on all frames, with the ROIs of the settings or else of their Z table.
    pub fn new(recording: impl Into<PathBuf>, settings: TraceSettings) -> Self {
        Self {
            recording: recording.into(),
            settings,
            frames: None,
            rois: RoiSource::Stored,
            after: Vec::new(),
            chooser: None,
            more_gpus: Vec::new(),
        }
    }

    /// Tracks the frames, and writes the trace with its settings beside it. If `observe` breaks, the run stops with the error
    /// `Interrupted`.
    ///
    /// # Errors
    /// After a failure the rows so far are in `OUTPUT.partial`, which the message names and [`after`](Self::after) continues.
    /// A recording that is cut short gives `Truncated`, and a finished trace of its whole frames.
    pub fn write_trace(
        &self,
        output: impl AsRef<Path>,
        mut observe: impl FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<Summary> {
        let output = output.as_ref();
        let listed = if let RoiSource::List(path) = &self.rois { Some(path) } else { None };
        let named = self.settings.files().into_iter().filter_map(|(_, path)| path);
        for input in named.chain(listed).chain(&self.after).chain([&self.recording]) {
            protect_input(input, output)?;
        }
        let mut flow = ControlFlow::Continue(());
        let prepared = self.prepare(&mut |warning| {
            if observe(Progress::Warning(warning)).is_break() {
                flow = ControlFlow::Break(());
            }
        })?;
        ensure!(flow.is_continue(), Interrupted, "interrupted");
        let (_, summary, truncation) = prepared.write_trace(output, &mut observe)?;
        truncation.map_or(Ok(summary), Err)
    }

    pub(crate) fn prepare(&self, warn: Warn) -> Result<PreparedRun> {
        let starts_late = self.frames.as_ref().is_some_and(|frames| frames.start > 0);
        ensure!(
            self.after.is_empty() || !starts_late,
            InvalidSetting,
            "a run that goes on after a trace cannot choose its first frame"
        );
        let chooser = self.chooser.clone().map_or_else(|| DeviceChooser::new(DeviceChoice::Auto), Ok)?;
        let mut settings = self.settings.clone();
        settings.refind_every_frames.take_if(|every| *every == 0);
        settings.follow |= settings.refind_every_frames.is_some();
        settings.references.sort_unstable();
        settings.references.dedup();
        provenance::forget_replaced_table(&mut settings)?;
        let table_file = settings.z_table.as_deref().map(read_table).transpose()?;

        let mut setup = Setup::open(&self.recording, settings, self.frames.clone(), chooser.cpu(), warn)?;
        let frame_values = frame_columns::choose(&mut setup, warn)?;
        setup.place_rois(&self.rois, table_file.as_ref(), 0.0, warn)?;
        check_beads(&setup.settings.references, &setup.beads())?;
        let table = table_file.map(|file| z::fit_to_run(file, &mut setup.settings)).transpose()?;
        let table = table.map(|table| background::usable(table, &setup));
        self.choose_background_frames(&mut setup, table.as_ref())?;

        let mut tracker = Tracker::new(chooser.cpu(), &setup.settings.tracker)?;
        if let Some((table, path)) = table.as_ref().zip(setup.settings.z_table.as_ref()) {
            tracker.set_z_table(Some(table)).map_err(|error| error.context(path.display()))?;
        }
        if let Some(calibration) = setup.calibration()? {
            tracker.set_calibration(Some(&calibration))?;
        }
        let TraceSettings { follow, refind_every_frames, .. } = setup.settings;
        check_fit(&mut tracker, setup.recording.layout(), &setup.rois(), follow)?;
        let mut follower = Follower::new(tracker, &setup.rois(), follow, refind_every_frames)?;
        let table = table
            .map(|table| background::learn(table, &follower.tracker, follower.beads.clone(), &mut setup))
            .transpose()?;
        if let Some(table) = table.as_ref().filter(|table| table.backgrounds().iter().any(Option::is_some)) {
            follower.tracker.set_z_table(Some(table))?;
        }
        let mut references = References::new(&setup.settings.references);
        resume::replay(&self.after, &mut setup, &mut follower, &mut references, warn)?;
        frame_values.iter().for_each(|values| frame_columns::check_table(&setup, values, warn));

        follower.tracker = self.on_best_devices(follower.tracker, &chooser, setup.workload(), warn)?;
        setup.settings.device = follower.tracker.devices()[0].to_string();
        Ok(PreparedRun { setup, table, frame_values, follower, references })
    }

    /// Those of the trace that is continued or repeated, or else all from the first chosen one on. So where a run ends does not
    /// change its rows.
    fn choose_background_frames(&self, setup: &mut Setup, table: Option<&ZTable>) -> Result<()> {
        let onward = [setup.frames.start, setup.recording.frame_count()];
        let settings = &mut setup.settings;
        let earlier = self.after.first().map(TraceSettings::of_trace).transpose()?.flatten();
        let frames = match earlier {
            Some(earlier) => earlier.background_frames,
            None => {
                Some(settings.background_frames.filter(|[first, _]| *first == onward[0]).unwrap_or(onward))
            }
        };
        settings.background_frames =
            frames.filter(|_| settings.learn_background && table.is_some_and(ZTable::has_images));
        Ok(())
    }

    fn on_best_devices(
        &self,
        tracker: Tracker,
        chooser: &DeviceChooser,
        workload: Workload,
        warn: Warn,
    ) -> Result<Tracker> {
        if self.more_gpus.is_empty() {
            let device = chooser.device_for(workload, &mut *warn)?;
            return if device.is_gpu() {
                device.or_on_cpu(warn, |device| tracker.clone_to(device))
            } else {
                Ok(tracker)
            };
        }
        let first = chooser.device_for(Workload::OPEN_ENDED, warn);
        let devices = [first].into_iter().chain(self.more_gpus.iter().map(|&choice| Device::open(choice)));
        tracker.clone_to_devices(&devices.collect::<Result<Vec<_>>>()?)
    }
}

impl PreparedRun {
    /// The setup, and the tracker on the device on which the run begins.
    #[cfg(feature = "cli")]
    pub fn parts(&mut self) -> (&mut Setup, &mut Tracker) {
        (&mut self.setup, &mut self.follower.tracker)
    }

    /// Also returns the setup, and the error of a recording that is cut short, whose trace is finished all the same.
    pub fn write_trace(
        self,
        output: &Path,
        observe: &mut dyn FnMut(Progress) -> ControlFlow<()>,
    ) -> Result<(Setup, Summary, Option<Error>)> {
        let Self { mut setup, frame_values, follower, references, .. } = self;
        let trace = TraceWriter::create(output, &setup.settings)?;
        let mut feed = feed::Feed::new(&mut setup, frame_values, observe);
        if let Some(partial) =
            trace.partial_path().filter(|path| path.extension() != Some("partial".as_ref()))
        {
            let message = format!(
                "an earlier run has left a partial trace; until this one ends, its rows are in {}",
                partial.display()
            );
            feed.tell(Progress::Warning(Warning::new(WarningKind::OddFile, message)));
        }
        let summary = feed.run(follower, Recorder::new(references).writing(trace))?;
        let truncation = feed.truncation.take();
        let with_output = |error: Error| {
            error.with_consequence(format_args!("{} holds the frames before that", output.display()))
        };
        Ok((setup, summary, truncation.map(with_output)))
    }
}

//! The jobs that wait, the threads that track them, and the results that wait to be fetched.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use beadvox::tracking::Tracker;
use beadvox::{Device, Warning};

use super::recipe::Recipe;
use super::records::{Job, JobResult};
use super::warnings::Warnings;
use crate::failure::{Outcome, caught};
use crate::handles::lock;

/// qtrk's limit on the CPU. It counts at least two threads.
const JOBS_PER_THREAD: usize = 50;
/// The most jobs that a thread takes at a time.
const CPU_BATCH: usize = 8;
const GPU_BATCH: usize = 256;

pub struct Waiting {
    pub job: Job,
    pub pixels: Vec<f32>,
    pub recipe: Arc<Recipe>,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Waiting>,
    /// The thread and the frame of each job that is being tracked.
    running: Vec<(ThreadId, u32)>,
    results: VecDeque<JobResult>,
    is_closed: bool,
}

impl State {
    fn len(&self) -> usize {
        self.waiting.len() + self.running.len()
    }

    /// The frame of each job that waits or runs.
    fn unfinished_frames(&self) -> impl Iterator<Item = u32> {
        self.running
            .iter()
            .map(|&(_, frame)| frame)
            .chain(self.waiting.iter().map(|waiting| waiting.job.frame))
    }
}

pub struct Queue {
    state: Mutex<State>,
    job_added: Condvar,
    jobs_finished: Condvar,
    threads: usize,
    batch: usize,
    /// The most jobs that wait or run.
    pub limit: usize,
    pub warnings: Warnings,
}

impl Queue {
    pub fn new(threads: usize, is_on_gpu: bool) -> Self {
        let (batch, per_thread) =
            if is_on_gpu { (GPU_BATCH, 2 * GPU_BATCH) } else { (CPU_BATCH, JOBS_PER_THREAD) };
        Self {
            state: Mutex::default(),
            job_added: Condvar::new(),
            jobs_finished: Condvar::new(),
            threads,
            batch,
            limit: per_thread * threads.max(2),
            warnings: Warnings::default(),
        }
    }

    fn when_shorter_than(&self, len: usize) -> MutexGuard<'_, State> {
        let is_too_long = |state: &mut State| state.len() >= len;
        self.jobs_finished.wait_while(lock(&self.state), is_too_long).unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for room.
    pub fn push(&self, job: Waiting) {
        self.when_shorter_than(self.limit).waiting.push_back(job);
        self.job_added.notify_one();
    }

    /// Gives a job that cannot be tracked its result, so that a program which counts them does not wait for ever.
    pub fn refuse(&self, job: Job) {
        lock(&self.state).results.push_back(JobResult::unknown(job));
    }

    pub fn wait_until_idle(&self) {
        drop(self.when_shorter_than(1));
    }

    /// The jobs that wait or run.
    pub fn len(&self) -> usize {
        lock(&self.state).len()
    }

    /// Waits for the frames that are in the queue now, unless the tracker has been freed.
    pub fn wait_for_queued_frames(&self) {
        let state = lock(&self.state);
        let last = state.unfinished_frames().max();
        let goes_on = |state: &mut State| {
            !state.is_closed && state.unfinished_frames().any(|frame| Some(frame) <= last)
        };
        drop(self.jobs_finished.wait_while(state, goes_on));
    }

    /// The first frame from `first` on of which a result is still to be fetched.
    pub fn first_owed_frame(&self, first: u32) -> Option<u32> {
        let state = lock(&self.state);
        let unfetched = state.results.iter().map(|result| result.job.frame);
        state.unfinished_frames().chain(unfetched).filter(|&frame| frame >= first).min()
    }

    pub fn result_count(&self) -> usize {
        lock(&self.state).results.len()
    }

    /// Takes the oldest results.
    pub fn fetch(&self, most: usize) -> Vec<JobResult> {
        let results = &mut lock(&self.state).results;
        results.drain(..most.min(results.len())).collect()
    }

    /// Ends the threads once they have finished what they are tracking.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.job_added.notify_all();
        self.jobs_finished.notify_all();
    }

    /// A thread's share of the jobs that have the recipe of the oldest.
    fn take(&self) -> Option<Vec<Waiting>> {
        let has_nothing = |state: &mut State| state.waiting.is_empty() && !state.is_closed;
        let mut state =
            self.job_added.wait_while(lock(&self.state), has_nothing).unwrap_or_else(PoisonError::into_inner);
        let oldest = state.waiting.front().filter(|_| !state.is_closed)?;
        let share = state.waiting.len().div_ceil(self.threads).min(self.batch);
        let count = state
            .waiting
            .iter()
            .take(share)
            .take_while(|job| Arc::ptr_eq(&job.recipe, &oldest.recipe))
            .count();
        let (batch, own_thread): (Vec<_>, _) =
            (state.waiting.drain(..count).collect(), thread::current().id());
        state.running.extend(batch.iter().map(|waiting| (own_thread, waiting.job.frame)));
        Some(batch)
    }

    /// The life of one thread.
    pub fn work(&self, device: Device) {
        let own_thread = thread::current().id();
        let mut worker = Worker { device, current: None, pixels: Vec::new() };
        while let Some(batch) = self.take() {
            let results = caught(|| worker.track(&batch, &self.warnings)).unwrap_or_else(|failure| {
                self.warnings.add(format!("results are NaN: {}", failure.message));
                batch.iter().map(|waiting| JobResult::unknown(waiting.job)).collect()
            });
            let mut state = lock(&self.state);
            state.running.retain(|&(thread, _)| thread != own_thread);
            state.results.extend(results);
            self.jobs_finished.notify_all();
        }
    }
}

struct Worker {
    device: Device,
    current: Option<(Arc<Recipe>, Tracker)>,
    pixels: Vec<f32>,
}

impl Worker {
    fn track(&mut self, batch: &[Waiting], warnings: &Warnings) -> Outcome<Vec<JobResult>> {
        let recipe = &batch[0].recipe;
        let mut tracker = match self.current.take() {
            Some((last, tracker)) if Arc::ptr_eq(&last, recipe) => tracker,
            _ => {
                let warn = |warning: Warning| warnings.add(warning.to_string());
                self.device.or_on_cpu(warn, |device| recipe.tracker_on(device))?
            }
        };
        self.pixels.clear();
        batch.iter().for_each(|waiting| self.pixels.extend_from_slice(&waiting.pixels));
        let jobs: Vec<Job> = batch.iter().map(|waiting| waiting.job).collect();
        let results = recipe.track(&mut tracker, &jobs, &mut self.pixels, warnings)?;
        // If the CPU has taken over, it also gets the later recipes.
        self.device = tracker.devices()[0].clone();
        self.current = Some((recipe.clone(), tracker));
        Ok(results)
    }
}

//! Tracking. One suite runs on the CPU backend, on the kernels' source under the emulator, and on a GPU.

mod accuracy;
mod allocations;
mod bad_input;
mod faults;
mod following;
mod frames;
mod goldens;
mod paths;
mod pipeline;
mod reference;
mod soak;
mod statuses;
mod support;
mod z;

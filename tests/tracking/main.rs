//! Tracking. One suite runs on the CPU backend, on the kernels' source under the emulator, and on a GPU.

mod accuracy;
mod allocations;
mod background;
mod bad_input;
mod default_reference;
mod experiments;
mod faults;
mod following;
mod frames;
mod goldens;
mod image_precision;
mod image_reference;
mod image_tables;
mod legs;
mod live;
mod optics;
mod paths;
mod pipeline;
mod plain;
mod reference;
mod soak;
mod stacks;
mod statuses;
mod support;
mod sweep;
mod z;

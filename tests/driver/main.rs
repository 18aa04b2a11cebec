//! Machines with every kind of driver, and sharing a GPU with a host program.

mod automatic;
#[cfg(feature = "cust")]
mod cust_types;
mod discovery;
mod faults;
mod foreign_frames;
mod host_program;
mod machine;
mod sharing;
